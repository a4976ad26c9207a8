"""Logs and callbacks see what they see under Stable-Baselines3."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics, TransformReward
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor

from pbrl_gym import QLearning
from tests.toys import Script


class Rounds(gym.Wrapper):
    """Episodes of two steps that pay 3 each. One in four is a success."""

    def __init__(self):
        super().__init__(Script([(0, 3.0, False, False), (0, 3.0, True, False)]))

    def step(self, action):
        *rest, _ = self.env.step(action)
        return *rest, {"is_success": len(self.env.actions) % 8 == 0}


def scaled(env):
    return TransformReward(env, lambda reward: reward / 100)


def last_log(model, folder):
    model.set_logger(configure(str(folder), ["csv"]))
    model.learn(160, log_interval=1)
    with (folder / "progress.csv").open() as file:
        row = list(csv.DictReader(file))[-1]
    return {key: float(value) for key, value in row.items() if key.startswith("rollout/")}


MAKERS = {
    "Monitor": lambda: scaled(Monitor(Rounds())),
    "VecEnv": lambda: make_vec_env(Rounds, 2, wrapper_class=scaled),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_the_logs_are_sb3s(make, tmp_path):
    ours = last_log(QLearning(make()), tmp_path / "ours")
    assert ours == last_log(A2C("MlpPolicy", make()), tmp_path / "theirs")
    assert (ours["rollout/ep_rew_mean"], ours["rollout/success_rate"]) == (6, 0.25)


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_gymnasiums_episode_statistics_are_followed(mode, tmp_path):
    makers = [lambda: scaled(RecordEpisodeStatistics(Rounds()))] * 2
    logged = last_log(QLearning(gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)), tmp_path)
    assert (logged["rollout/ep_rew_mean"], logged["rollout/success_rate"]) == (6, 0.25)


def test_the_monitors_episodes_are_saved_and_give_way_to_a_later_environments(tmp_path):
    QLearning(MAKERS["Monitor"]()).learn(16).save(tmp_path / "model")
    model = QLearning.load(tmp_path / "model", scaled(Rounds()))
    assert model.ep_info_buffer[-1]["r"] == 6 and np.mean(model.ep_success_buffer) == 0.25
    assert model.learn(16, reset_num_timesteps=False).ep_info_buffer[-1]["r"] == 0.06


class Calling(BaseCallback):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def _on_step(self):
        self.call(self)
        return True


def test_training_env_is_the_environment_being_stepped():
    model = QLearning("CartPole-v1", seed=0).learn(5)
    spy = Calling(lambda _: None)
    model.learn(300, spy, reset_num_timesteps=False)
    assert spy.locals["env"] is spy.training_env
    assert spy.training_env.env_method("get_episode_rewards")[0] == model.history.returns.tolist()


@pytest.mark.parametrize("vector", [False, True])
def test_a_callback_that_plays_on_the_training_environment_ends_the_episode(vector):
    class Chain(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            self.place = 0
            return 0, {}

        def step(self, action):
            self.place += 1
            return self.place, 1.0, self.place == 5, False, {}

    def play(callback):
        if callback.n_calls % 7 == 0:
            evaluate_policy(callback.model, callback.training_env, 1)

    model = QLearning(make_vec_env(Chain) if vector else Chain(), gamma=1, learning_rate=1)
    model.learn(200, Calling(play))
    assert model.q_table[:, 0].tolist() == [5, 4, 3, 2, 1, 0]
    assert set(model.history.lengths) == {5}
