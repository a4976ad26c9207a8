"""Every agent in the real Stable-Baselines3's tools."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import callbacks as sb3
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pbrl_gym import CVQNN, PBRL, UCB, QLearning, Thompson, TugOfWar
from pbrl_gym.experiments import evaluate
from pbrl_gym.wrappers import EntropyObservation
from tests.toys import Match, python

BANDIT = "pbrl_gym/ContextualBandit-v0"
every_agent = pytest.mark.parametrize("kind", [PBRL, QLearning, CVQNN, TugOfWar, UCB, Thompson])


class Diary(sb3.BaseCallback):
    def __init__(self):
        super().__init__()
        self.events, self.returns = [], []
        for event in ("training_start", "rollout_start", "rollout_end", "training_end"):
            setattr(self, f"_on_{event}", lambda event=event: self.events.append(event))

    def _on_step(self):
        self.events.append("step")
        self.logger.record("mine/steps", self.num_timesteps)
        assert (
            len(self.locals["rewards"]) == len(self.locals["actions"]) == self.training_env.num_envs
        )
        self.returns += [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]


@every_agent
def test_a_script_with_evaluation_and_checkpoints(kind, tmp_path):
    evaluation = sb3.EvalCallback(
        make_vec_env(BANDIT, 2, seed=1),
        eval_freq=400,
        n_eval_episodes=20,
        best_model_save_path=tmp_path,
        log_path=tmp_path,
        verbose=0,
    )
    checkpoints = sb3.CheckpointCallback(400, str(tmp_path))
    model = kind(make_vec_env(BANDIT, 4, seed=0), seed=0, device="auto")
    model.learn(4800, [evaluation, checkpoints, sb3.ProgressBarCallback()])
    assert evaluation.evaluations_timesteps == [1600, 3200, 4800]
    assert kind.load(tmp_path / "rl_model_3200_steps.zip").num_timesteps == 3200
    assert kind.load(tmp_path / "best_model").num_timesteps in evaluation.evaluations_timesteps
    assert evaluate_policy(model, model.get_env(), 200)[0] > 0.7


@every_agent
def test_the_order_of_a_users_callback(kind):
    diary = Diary()
    model = kind(BANDIT, seed=0).learn(3, diary)
    assert diary.events == [
        "training_start",
        "rollout_start",
        *["step"] * 3,
        "rollout_end",
        "training_end",
    ]
    rounded = pytest.approx(diary.returns, abs=1e-6)  # as a `Monitor` rounds them
    assert model.history.returns.tolist() == rounded
    assert [each["r"] for each in model.ep_info_buffer] == rounded


@every_agent
def test_stopping(kind):
    assert kind(BANDIT).learn(999, sb3.StopTrainingOnMaxEpisodes(7)).num_timesteps == 7
    both = sb3.CallbackList([sb3.StopTrainingOnMaxEpisodes(7), Diary()])
    assert kind(make_vec_env(BANDIT, 2)).learn(999, both).num_timesteps == 14
    for stop in (
        {"callback_on_new_best": sb3.StopTrainingOnRewardThreshold(0.5, verbose=0)},
        {"callback_after_eval": sb3.StopTrainingOnNoModelImprovement(1)},
    ):
        evaluation = sb3.EvalCallback(
            make_vec_env(BANDIT, seed=0), eval_freq=200, verbose=0, **stop
        )
        assert kind(BANDIT, seed=0).learn(50_000, evaluation).num_timesteps < 5000


@every_agent
def test_loggers_and_tensorboard(kind, tmp_path):
    model = kind(BANDIT, seed=0)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(300, [Diary(), sb3.LogEveryNTimesteps(100)], log_interval=None)
    with (tmp_path / "progress.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["time/total_timesteps"] for row in rows] == ["100", "200", "300"]
    assert float(rows[-1]["rollout/ep_rew_mean"]) == pytest.approx(
        model.history.returns[-100:].mean()
    )
    assert (rows[-1]["mine/steps"], rows[-1]["train/agent"]) == ("300", model.label)

    model = kind(BANDIT, tensorboard_log=tmp_path).learn(200, log_interval=50, tb_log_name="run")
    events = EventAccumulator(str(tmp_path / "run_1")).Reload()
    assert [event.step for event in events.Scalars("rollout/ep_len_mean")] == [50, 100, 150, 200]
    assert model.engine == "compiled"


def test_monitor_agrees_with_the_history(tmp_path):
    model = PBRL(Monitor(gym.make("CartPole-v1"), str(tmp_path)), seed=0).learn(2000)
    assert load_results(str(tmp_path))["r"].tolist() == model.history.returns.tolist()


def test_evaluating_on_the_training_environment_gives_up_its_episode():
    model = QLearning("CartPole-v1", seed=0).learn(1003)
    evaluate_policy(model, model.get_env(), 1)
    model.learn(500, reset_num_timesteps=False)
    assert model.history.lengths.sum() + model.env._elapsed_steps < 1503


def test_subprocesses_train_as_one_process_does():
    apart = make_vec_env("CartPole-v1", 2, vec_env_cls=SubprocVecEnv)
    for settings in ({}, {"rule": "paper"}):
        one = PBRL(make_vec_env("CartPole-v1", 2), seed=0, **settings).learn(1500)
        other = PBRL(apart, seed=0, **settings).learn(1500)
        assert one.history.returns.tolist() == other.history.returns.tolist()
    apart.close()


@every_agent
def test_vec_normalize(kind, tmp_path):
    def normalized(**settings):
        shown = np.float32([[100], [300]])
        envs = [lambda: Monitor(Match(gym.spaces.Box(0, 400, (1,)), shown, scale=50))] * 2
        return VecNormalize(DummyVecEnv(envs), **settings)

    evaluation = sb3.EvalCallback(normalized(training=False), eval_freq=1500, n_eval_episodes=40)
    checkpoint = sb3.CheckpointCallback(1500, str(tmp_path), save_vecnormalize=True)
    model = kind(normalized(), seed=0).learn(3000, [evaluation, checkpoint])
    assert evaluation.last_mean_reward > 45 and model.history.returns[-300:].mean() > 40
    assert (tmp_path / "rl_model_vecnormalize_3000_steps.pkl").exists()


def test_vec_normalize_changes_nothing_that_is_learned(tmp_path):
    def envs():
        return DummyVecEnv([lambda: EntropyObservation(gym.make("CartPole-v1"))] * 2)

    wrapped = VecNormalize(envs())
    model, plain = (PBRL(env, rule="paper", seed=0).learn(3000) for env in (wrapped, envs()))
    assert model.history.returns.tolist() == plain.history.returns.tolist()
    model.save(tmp_path / "model")
    shown, raw = wrapped.reset(), wrapped.get_original_obs()
    for each in (model, PBRL.load(tmp_path / "model")):
        np.testing.assert_array_equal(each.thresholds_at(shown), plain.thresholds_at(raw))
        scores = (evaluate(one, wrapped.venv.envs[0], episodes=5).returns for one in (each, plain))
        np.testing.assert_array_equal(*scores)


def test_tuple_observations_in_evaluate_policy():
    model = QLearning(make_vec_env("Blackjack-v1", 3), seed=0).learn(15_000)
    assert evaluate_policy(model, model.get_env(), 1500)[0] > -0.2


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_gymnasium_vector_as_a_vec_env(mode):
    envs = gym.make_vec(BANDIT, 3, "sync", vector_kwargs={"autoreset_mode": mode})
    diary = Diary()
    model = Thompson(envs, seed=0).learn(1500, diary)
    assert isinstance(model.get_env(), VecEnv) and diary.returns == model.history.returns.tolist()
    assert evaluate_policy(model, model.get_env(), 300, warn=False)[0] > 0.7


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN])
def test_sb3_trains_on_our_wrappers_and_bandits(algorithm):
    settings = {"n_steps": 64} if algorithm is PPO else {}
    for policy, env in [
        ("MlpPolicy", gym.make("pbrl_gym/PaperCartPole-v0")),
        ("MlpPolicy", gym.make(BANDIT)),
        ("MultiInputPolicy", EntropyObservation(gym.make("Blackjack-v1"))),
    ]:
        check_env(env)
        model = algorithm(policy, env, seed=0, **settings)
        before = model.policy.parameters_to_vector()
        assert (model.learn(128).policy.parameters_to_vector() != before).any()


def test_everything_else_works_without_sb3(tmp_path):
    code = """
import sys
sys.modules["stable_baselines3"] = sys.modules["torch"] = None
from pbrl_gym import QLearning
model = QLearning("Taxi-v4", verbose=1).learn(500, callback=lambda *_: None)
assert model.get_env() is model.env
try:
    QLearning("Taxi-v4", tensorboard_log="logs").learn(5)
except ImportError as error:
    print(error)
"""
    printed = python(code, tmp_path)
    assert "rollout/ep_rew_mean" in printed and 'pip install ".[sb3]"' in printed.splitlines()[-1]
