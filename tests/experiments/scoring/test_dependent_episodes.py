"""Environments whose episodes depend on more than the seed of their reset."""

import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from pbrl_gym import QLearning
from pbrl_gym.experiments import compare, evaluate, run_rounds, tune


class Walk(gym.Env):
    """Six steps that each pay the episode's number from `draw`. Nothing reseeds that."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def draw(self, seed):
        raise NotImplementedError

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.value, self.left = float(self.draw(seed)), 6
        return np.float32([self.value]), {}

    def step(self, action):
        self.left -= 1
        return np.float32([self.value]), self.value * (1 + action), not self.left, False, {}


class OwnGenerator(Walk):
    def __init__(self):
        self.rng = np.random.default_rng(7)

    def draw(self, seed):
        return self.rng.random()


class NestedGenerator(Walk):
    def __init__(self):
        self.parts = {"noise": [random.Random(7).random]}

    def draw(self, seed):
        return self.parts["noise"][0]()


class SampledSpace(Walk):
    def __init__(self):
        self.starts = spaces.Box(0, 1, (), seed=7)

    def draw(self, seed):
        return self.starts.sample()


class DataSet(Walk):
    row = -1

    def draw(self, seed):
        self.row += 1
        return self.row % 10 / 10


class RewoundDataSet(DataSet):
    """It passes Gymnasium's check that a seed repeats an episode."""

    def draw(self, seed):
        self.row = self.row if seed is None else -1
        return super().draw(seed)


class LateChange(DataSet):
    """Its first forty episodes are alike, so a short trial takes them for independent."""

    def draw(self, seed):
        self.row += 1
        return 0.25 if self.row < 40 else 0.75


class Threshold:
    def __init__(self):
        self.calls = 0

    def predict(self, observation, deterministic=True):
        self.calls += 1
        return (np.asarray(observation)[..., 0] > 0.5).astype(int), None


def in_a_plain_loop(model, env, episodes):
    totals = []
    for episode in range(episodes):
        (observation, _), total, ended = env.reset(seed=None if episode else 1), 0.0, False
        while not ended:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, ended, _, _ = env.step(int(action))
            total += reward
        totals.append(total)
    return totals


GENERATORS = [OwnGenerator, NestedGenerator, SampledSpace]


@pytest.mark.parametrize("kind", [*GENERATORS, DataSet, RewoundDataSet, LateChange])
@pytest.mark.parametrize("given", ["class", "instance"])
@pytest.mark.parametrize("ours", [False, True])
def test_evaluate_plays_one_episode_after_another(kind, given, ours):
    if (kind, given) == (NestedGenerator, "instance"):
        pytest.skip("a copy shares a built-in method's generator with the original")
    model = QLearning(kind(), seed=0).learn(900) if ours else Threshold()
    result = evaluate(model, kind if given == "class" else kind(), episodes=60)
    assert result.returns.tolist() == in_a_plain_loop(model, kind(), 60)
    assert result.std > 0


def test_independent_episodes_are_still_predicted_in_batches():
    class Seeded(Walk):
        def draw(self, seed):
            return self.np_random.random()

    model = Threshold()
    assert evaluate(model, Seeded, episodes=100).std > 1
    assert model.calls < 25


def test_a_generator_that_every_reset_replaces_is_seeded():
    class Anew(Walk):
        def draw(self, seed):
            self.rng = np.random.default_rng(seed)
            return self.rng.random()

    first, second = (evaluate(Threshold(), Anew, episodes=20).returns.tolist() for _ in range(2))
    assert first == second and len(set(first)) == 20


@pytest.mark.parametrize("kind", GENERATORS)
def test_compare_gives_each_seed_its_own_episodes(kind):
    result = compare(kind, "q", steps=12, seeds=6, eval_every=12, threshold=7, episodes=200)
    scores = [run.scorings[-1].score for run in result.runs]
    assert len(set(scores)) == 6 and not any(run.solved for run in result.runs)
    assert all(run.scorings[-1].standard_error > 0.05 for run in result.runs)


class Global(Walk):
    def __init__(self):
        np.random.seed(7)  # noqa: NPY002

    def draw(self, seed):
        return np.random.random()  # noqa: NPY002


@pytest.mark.parametrize("env", [*GENERATORS, OwnGenerator(), Global])
def test_rounds_are_independent_and_repeatable(env):
    rounds = partial(run_rounds, QLearning, env, rounds=200, episodes=1, seed=0)
    result = rounds()
    # Six steps pay a uniform number times 1 or 2.
    assert abs(result.mean_returns[0] - 4.5) < 4 * result.se_returns[0] < 1.2
    assert len(set(result.round_returns)) == 200
    assert result.round_returns.tolist() == rounds().round_returns.tolist()


def test_tuning_sees_the_environments_noise():
    space = {"epsilon": (0.0, 1.0)}
    result = tune(QLearning, OwnGenerator(), space=space, rounds=16, episodes=1, trials=5)
    assert abs(result.score - 4.5) < 4 * result.score_error and result.score_error > 0.2
