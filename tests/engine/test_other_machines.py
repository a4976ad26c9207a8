"""Where arithmetic differs, a twin follows it or steps aside."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils import seeding

from pbrl_gym import QLearning
from pbrl_gym.engine.twins import NoTwin, TwinStack, arithmetic
from pbrl_gym.experiments.scoring.on_twin import TwinEpisodes
from tests.fusing import FusingGenerator, PlainGenerator
from tests.toys import assert_same

CONTROL = ["CartPole-v1", "MountainCar-v0", "Acrobot-v1"]
BANDIT = "pbrl_gym/GaussianBandit-v0"
TASKS = [*CONTROL, "FrozenLake-v1", BANDIT]


def forget_checks():
    for check in vars(arithmetic).values():
        if hasattr(check, "cache_clear") and check is not arithmetic._all_samples:
            check.cache_clear()


@pytest.fixture(autouse=True)
def fresh_checks():
    arithmetic._all_samples()  # compiled with the real functions
    forget_checks()
    yield
    forget_checks()


def install(monkeypatch, generator):
    monkeypatch.setattr(seeding, "RandomNumberGenerator", generator)
    monkeypatch.setattr(np.random, "Generator", generator)


def refused():
    def is_refused(task):
        try:
            TwinStack(gym.make(task))
        except NoTwin:
            return True
        return False

    return list(filter(is_refused, TASKS))


@pytest.mark.parametrize("generator", [PlainGenerator, FusingGenerator])
@pytest.mark.parametrize("task", CONTROL)
def test_a_twin_starts_episodes_as_the_installed_numpy_does(task, generator, monkeypatch):
    install(monkeypatch, generator)
    env = gym.make(task)
    stage, _ = TwinEpisodes(gym.make(task), None)._reset(range(50))
    for seed, state in enumerate(stage[0][0].T):
        env.reset(seed=seed)
        assert state.tolist() == env.unwrapped.state.tolist()


def test_both_engines_agree_where_numpy_fuses(monkeypatch):
    install(monkeypatch, FusingGenerator)
    models = [QLearning("CartPole-v1", seed=0, engine=each) for each in ("compiled", "python")]
    for _ in range(20):
        states = [model.learn(60).env.unwrapped.state.tolist() for model in models]
        assert states[0] == states[1]
    assert_same(*models)


def test_an_unknown_uniform_is_left_to_python(monkeypatch):
    class Interpolating(PlainGenerator):
        def scale(self, low, width, fraction):
            return low * (1 - fraction) + (low + width) * fraction

    install(monkeypatch, Interpolating)
    assert refused() == CONTROL
    with pytest.raises(NoTwin, match="uniform"):
        TwinEpisodes(gym.make("CartPole-v1"), None)


@pytest.mark.parametrize("bits", [np.random.PCG64DXSM, lambda seed: np.random.PCG64(seed + 1)])
def test_other_seeding_is_left_to_python(bits, monkeypatch):
    monkeypatch.setattr(seeding, "np_random", lambda seed=0: (np.random.Generator(bits(seed)), 0))
    assert refused() == TASKS


@pytest.mark.parametrize(
    ("module", "name", "expected"),
    [
        (np, "sin", ["CartPole-v1", "Acrobot-v1"]),
        (np, "cos", ["CartPole-v1", "Acrobot-v1"]),
        (np, "square", [*CONTROL, BANDIT]),
        (math, "cos", ["MountainCar-v0", BANDIT]),
        (math, "log", ["MountainCar-v0", BANDIT]),
    ],
)
def test_a_function_that_is_one_bit_off_is_noticed(module, name, expected, monkeypatch):
    assert not refused()
    forget_checks()
    exact = getattr(module, name)
    monkeypatch.setattr(module, name, lambda x: np.nextafter(exact(x), np.inf))
    assert refused() == expected


def test_a_power_that_is_a_product_is_noticed(monkeypatch):
    if all(x**2 == x * x for x in arithmetic._all_samples().x.tolist()):
        pytest.skip("this C library's pow is correctly rounded")
    monkeypatch.setattr(arithmetic, "_squared", lambda x: x * x)
    assert refused() == ["Acrobot-v1"]
