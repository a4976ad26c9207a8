"""A model is scored on observations like those it trained on, and in the environment's units."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, TransformObservation
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize

from pbrl_gym import PBRL, QLearning
from pbrl_gym.experiments import compare, evaluate
from pbrl_gym.experiments.scoring.evaluation import episode_seeds
from tests.toys import Match

POLE = "CartPole-v1"


def two_points():
    """Observations of 100 and 300: with other statistics, they fall in other cells."""
    return Match(gym.spaces.Box(0, 400, (1,)), np.float32([[100], [300]]), scale=10)


class Centred(gym.Wrapper):
    """A user's own wrapper that learns, and slowly."""

    def __init__(self, env, gain=1.0):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
        self.mean, self.gain = None, gain

    def centred(self, observation):
        self.mean = 0.0 if self.mean is None else self.mean + (observation - self.mean) / 300
        return np.float32(observation - self.mean)

    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        return self.centred(observation), info

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return self.centred(observation), self.gain * reward, *rest


SIGN = {"bins": 2, "bounds": [(-1, 1)]}


@pytest.mark.parametrize("wrapper", [NormalizeObservation, Centred])
def test_a_wrapper_that_learns_scores_with_its_training(wrapper, tmp_path):
    def make():
        return wrapper(two_points())

    model = QLearning(make(), seed=0, **SIGN).learn(2000)
    model.save(tmp_path / "model")
    for each in (model, QLearning.load(tmp_path / "model")):
        assert min(evaluate(each, make, episodes=1, seed=seed).mean for seed in range(8)) > 6
    (run,) = compare(make, ("q", SIGN), steps=2000, eval_every=2000, seeds=1, episodes=30).runs
    assert run.scorings[-1].score > 9


def test_the_settings_of_such_a_wrapper_stay_the_scorers():
    model = QLearning(Centred(two_points()), seed=0, **SIGN).learn(2000)
    assert evaluate(model, lambda: Centred(two_points(), gain=2.0)).mean == pytest.approx(20, abs=1)


def test_normalize_observation_scores_as_a_frozen_copy_does():
    env = NormalizeObservation(gym.make(POLE))
    model = PBRL(env, seed=0).learn(1000)
    frozen, count, lengths = copy.deepcopy(env), env.obs_rms.count, []
    frozen.update_running_mean = False
    for seed in episode_seeds(0, 5):
        (observation, _), ended = frozen.reset(seed=seed), [False]
        while not any(ended):
            observation, _, *ended, _ = frozen.step(
                model.predict(observation, deterministic=True)[0]
            )
        lengths.append(frozen.get_wrapper_attr("_elapsed_steps"))
    for scored in (env, POLE, lambda: NormalizeObservation(gym.make(POLE))):
        assert evaluate(model, scored, episodes=5).lengths.tolist() == lengths
    assert env.obs_rms.count == count


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.wrappers.vector.NormalizeObservation(
            gym.vector.SyncVectorEnv([two_points] * 2)
        ),
        lambda: make_vec_env(two_points, 2, wrapper_class=NormalizeObservation),
    ],
)
def test_a_vectors_normaliser_is_put_on_a_single_environment(make):
    model = QLearning(make(), seed=0, **SIGN).learn(2000)
    assert evaluate(model, two_points).mean > 9


def test_a_normaliser_under_another_change_is_not_guessed_at():
    env = NormalizeObservation(two_points())
    model = QLearning(TransformObservation(env, np.negative, None), seed=0, **SIGN).learn(100)
    with pytest.raises(ValueError, match="trained under NormalizeObservation"):
        evaluate(model, two_points)


def test_a_loaded_model_resumes_with_its_normalisers_statistics(tmp_path):
    model = QLearning(NormalizeObservation(two_points()), seed=0).learn(700)
    model.save(tmp_path / "model")
    loaded = QLearning.load(tmp_path / "model", NormalizeObservation(two_points()))
    for each in (model, loaded):
        each.learn(300, reset_num_timesteps=False)
    np.testing.assert_array_equal(loaded.q_table, model.q_table)


def test_returns_leave_out_normalize_reward():
    def make():
        return gym.wrappers.ClipReward(NormalizeReward(gym.make(POLE)), -1, 1)

    vector = gym.wrappers.vector.NormalizeReward(gym.make_vec(POLE, 3, "sync"))
    for env in (make(), vector):
        model = QLearning(env, seed=0).learn(600)
        assert model.history.returns.tolist() == model.history.lengths.tolist() != []
    result = evaluate(model, make, episodes=5)
    assert result.returns.tolist() == result.lengths.tolist()


class Unchanged(VecEnvWrapper):
    def reset(self):
        return self.changed(self.venv.reset())

    def step_wait(self):
        batch, rewards, dones, infos = self.venv.step_wait()
        for info in infos:
            if "terminal_observation" in info:
                info["terminal_observation"] = self.changed(info["terminal_observation"])
        return self.changed(batch), rewards, dones, infos

    def changed(self, observation):
        return observation


class Negated(Unchanged):
    def changed(self, observation):
        return -observation


STACKS = {
    "frames over": lambda env: VecFrameStack(VecNormalize(env), 3),
    "frames under": lambda env: VecNormalize(VecFrameStack(env, 3)),
    "negated over": lambda env: Negated(VecNormalize(env)),
    "negated under": lambda env: VecNormalize(Negated(env)),
    "negated alone": Negated,
}


@pytest.mark.parametrize("stack", STACKS.values(), ids=STACKS)
def test_our_agents_under_any_vec_env_stack(stack, tmp_path):
    model = PBRL(stack(make_vec_env(two_points, 2, seed=0)), seed=0).learn(3000)
    assert model.history.returns[-300:].mean() == pytest.approx(10, abs=1)
    assert evaluate(model, two_points).mean == pytest.approx(10, abs=0.5)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="load it with such a VecEnv|observation space"):
        evaluate(PBRL.load(tmp_path / "model"), two_points)
    assert evaluate(PBRL.load(tmp_path / "model", model.env), two_points).mean > 9


@pytest.mark.parametrize("stack", STACKS.values(), ids=STACKS)
def test_sb3_under_any_vec_env_stack(stack):
    env = stack(make_vec_env(POLE, seed=0))
    model = A2C("MlpPolicy", env, seed=0).learn(100)
    result = evaluate(model, POLE, episodes=3)
    if (normalizer := model.get_vec_normalize_env()) is not None:
        normalizer.training = False
    for seed, expected in zip(episode_seeds(0, 3), result.returns, strict=True):
        env.seed(seed)
        observation, done = env.reset(), [False]
        while not done[0]:
            observation, _, done, infos = env.step(
                model.predict(observation, deterministic=True)[0]
            )
        assert infos[0]["episode"]["r"] == expected


@pytest.mark.parametrize("outer", [lambda env: env, Unchanged, lambda env: VecFrameStack(env, 1)])
def test_values_on_the_edges_of_bins_stay_in_their_cells(outer, tmp_path):
    def make():
        env = gym.make("CliffWalking-v1", max_episode_steps=30)
        space = gym.spaces.Box(0, 1.2, (2,))
        return TransformObservation(env, lambda state: np.float32(divmod(state, 12)) / 10, space)

    grid = {"bins": [4, 12], "bounds": [(0, 0.4), (0, 1.2)], "seed": 0}
    normalizer = VecNormalize(make_vec_env(make, 2))
    model = QLearning(outer(normalizer), **grid).learn(3000)
    plain = QLearning(make_vec_env(make, 2), **grid).learn(3000)
    np.testing.assert_array_equal(model.q_table, plain.q_table)
    assert model.history.returns.tolist() == plain.history.returns.tolist()
    model.save(tmp_path / "model")
    corners = np.float32(np.divmod(np.arange(48), 12)).T / 10
    normalizer.clip_obs = np.inf
    for each in (model, QLearning.load(tmp_path / "model")):
        assert each.inspect(normalizer.normalize_obs(corners))[1].tolist() == list(range(48))
        assert evaluate(each, make, episodes=2).mean == evaluate(plain, make, episodes=2).mean


@pytest.mark.parametrize(
    ("trained", "scored", "name"),
    [
        ("FrozenLake8x8-v1", "FrozenLake-v1", "observation"),
        (POLE, "Acrobot-v1", "observation"),
        (Match(), Match(actions=gym.spaces.Discrete(3)), "action"),
    ],
)
def test_other_spaces_are_refused_by_name(trained, scored, name):
    for model in QLearning(trained), A2C("MlpPolicy", trained):
        with pytest.raises(ValueError, match=f"the model's {name} space is"):
            evaluate(model, scored)


def test_an_array_set_on_a_box2d_environment_is_scored():
    lander = gym.make("LunarLander-v3")
    lander.unwrapped.observation_space = gym.spaces.Box(-9, 9, (8,))
    assert len(evaluate(QLearning(lander, bins=2), lander, episodes=1).returns) == 1
