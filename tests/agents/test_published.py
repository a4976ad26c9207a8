"""The paper's two rules against episodes worked by hand."""

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import PBRL, QLearning
from pbrl_gym.sources import Correlated, LaserChaos, Normal, Recording, Source, Surrogate, Uniform
from pbrl_gym.wrappers import DiscretizeObservation, EntropyObservation
from tests.toys import Script, assert_same


class Listed(Source):
    std, family = 27.0, "chaos"

    def __init__(self, *levels):
        self.levels, self.length = np.array(levels, np.int16), len(levels)

    def trace(self, index):
        return self.levels

    def arguments(self):
        return {}


def paper(env, kind=PBRL, **settings):
    return kind(env, **{"rule": "paper", "failure": "terminated", "seed": 0} | settings)


def test_equations_1_and_2():
    # States 0, 1, 0, 2, and then a failure. The second level equals its threshold: not above it.
    env = Script(
        [(1, 1, False, False), (0, 1, False, False), (2, 1, False, False), (3, 1, True, False)]
    )
    model = paper(env, source=Listed(5, 0, -1, -9), delta_th=2, penalty=80, gamma=0.5).learn(3)
    assert env.actions == [0, 1, 0]
    assert model.thresholds[:, 0].tolist() == [-4, 2, 0, 0]
    model.learn(1, reset_num_timesteps=False)
    assert env.actions[-1] == 1
    assert model.thresholds[:, 0].tolist() == [-4 + 10 + 40, 2 - 20, -80, 0]
    assert model.thresholds_at(1).tolist() == [-18]
    assert model.predict(np.arange(4), deterministic=True)[0].tolist() == [1, 0, 0, 0]


def test_the_time_limit_is_no_failure_and_ends_the_trail():
    env = Script([(1, 1, False, True), (1, 1, True, False)])
    model = paper(env, source=Listed(100), delta_th=2, penalty=80, gamma=0.5).learn(2)
    assert model.thresholds[0, 0] == -2 + 80


def test_a_long_episode_is_penalised_to_its_start():
    env = Script([(0, 1, False, False)] * 2999 + [(0, -1, False, False)])
    settings = {"delta_th": 0, "penalty": 1e-3, "gamma": 0.999, "failure": "negative_reward"}
    model = paper(env, source=Listed(100), **settings).learn(3000)
    assert model.thresholds[0, 0] == pytest.approx(1 - 0.999**3000)


@pytest.mark.parametrize(
    ("source", "row"),
    [
        (LaserChaos(), (1.767, 301.3)),
        (Surrogate(LaserChaos()), (1.767, 301.3)),
        (Recording([1, 2, 4]), (1.767, 301.3)),
        (Normal(), (2.151, 366.8)),
        (Correlated(-0.5), (2.151, 366.8)),
        (Uniform(), (4.881, 832.5)),
    ],
)
def test_table_1(source, row):
    channel = EntropyObservation(gym.make("CartPole-v1"), source)
    for model in (PBRL("CartPole-v1", rule="paper", source=source), PBRL(channel, rule="paper")):
        assert (model.settings.delta_th, model.settings.penalty) == row
        assert (model.settings.gamma, model.thresholds.shape) == (0.6774, (1296, 1))


def test_equation_3():
    env = Script([(1, 7, False, False), (0, 7, False, False), (1, 7, True, False)])
    model = paper(env, QLearning, epsilon=0, learning_rate=0.5, gamma=0.5, penalty=10).learn(4)
    first, second = 0.5 * 1, 0.5 * (1 + 0.5 * 0.5)
    failed = first + 0.5 * (-10 + 0.5 * second - first)
    assert env.actions == [0, 0, 0, 1]
    assert model.q_table[:2].tolist() == [[failed, 0.5 * (1 + 0.5 * second)], [second, 0]]


@pytest.mark.parametrize(("length", "value"), [(144, -10), (145, 0)])
def test_only_an_early_failure_is_penalised(length, value):
    env = Script([(0, 1, False, False)] * (length - 1) + [(0, 1, True, False)])
    model = paper(env, QLearning, epsilon=0, learning_rate=1, gamma=0, penalty=10).learn(length)
    assert model.q_table[0, 0] == value


def test_epsilon_falls_with_episodes_and_restarts():
    model = paper(Script([(0, 1, False, True)]), QLearning).learn(9)
    assert model.action_probabilities(0).min() == pytest.approx(0.4653 / 10 / 2)
    assert model.learn(0).action_probabilities(0).min() == pytest.approx(0.4653 / 2)


@pytest.mark.parametrize("kind", [PBRL, QLearning])
def test_any_cartpole_gets_the_papers_grid(kind):
    plain = kind(gym.make("CartPole-v1", max_episode_steps=150), rule="paper", seed=0).learn(5000)
    wrapped = kind("pbrl_gym/PaperCartPole-v0", rule="paper", seed=0).learn(5000)
    np.testing.assert_equal(plain.pack(), wrapped.pack())


def test_the_published_rules_say_where_they_do_not_apply():
    with pytest.raises(ValueError, match="two actions"):
        PBRL("MountainCar-v0", rule="paper", failure="terminated")
    for kind in (PBRL, QLearning):
        with pytest.raises(ValueError, match='failure="terminated"'):
            kind(Script([]), rule="paper")
        with pytest.raises(ValueError, match="penalty"):
            kind(Script([]), penalty=3)


@pytest.mark.parametrize("engine", ["compiled", "python"])
@pytest.mark.parametrize(
    ("task", "rule"), [("CartPole-v1", "paper"), ("Taxi-v4", "td"), ("Acrobot-v1", "td")]
)
def test_the_channel_decides_as_the_built_in_source(task, rule, engine):
    source = Correlated(-0.3)
    built_in = PBRL(task, rule=rule, source=source, seed=5).learn(2000)
    channel = PBRL(EntropyObservation(gym.make(task), source), rule=rule, seed=5, engine=engine)
    assert_same(channel.learn(2000), built_in)


def test_the_channel_is_the_signal():
    env = DiscretizeObservation(EntropyObservation(gym.make("CartPole-v1")), 2, [(-1, 1)] * 4)
    with pytest.raises(ValueError, match="remove source="):
        PBRL(env, source=Normal())
    model = PBRL(env, rule="paper")
    for level, action in [(1, 0), (0, 1)]:
        assert model.predict({"state": 3, "entropy": np.float32([level / 128])})[0] == action
