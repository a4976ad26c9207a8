"""The statistics, restarts and probes behind `UCB` and `Thompson`, and each one's own choice."""

import numpy as np
import pytest
from gymnasium.wrappers import TransformReward
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pbrl_gym import UCB, Thompson
from pbrl_gym.agents.bandits.arms import BUSIEST, PROBED
from pbrl_gym.agents.bandits.thompson import odds_of_highest
from pbrl_gym.envs import BernoulliBandit, GaussianBandit, SwitchingBandit

both = pytest.mark.parametrize("agent", [UCB, Thompson])


class Logged(GaussianBandit):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.paid = [[] for _ in self.means]

    def step(self, action):
        result = super().step(action)
        self.paid[action].append(result[1])
        return result

    def errors(self):
        """Each mean's standard error, as docs/thompson.md defines it."""
        pulls = np.array([len(each) for each in self.paid])
        squares = pulls * [np.var(each) for each in self.paid]
        spread = np.ptp(np.concatenate(self.paid)) ** 2
        pooled = (squares.sum() + spread / 4) / (pulls.sum() - len(pulls) + 1)
        own = np.maximum(squares, (pulls - 1) * pooled)
        return np.sqrt((own + 3 * pooled + spread / 20) / (pulls + 2) / pulls)


@both
def test_values_and_pulls_are_the_samples(agent):
    env = Logged([-5, -4.8, -5.1], 1)
    model = agent(env, seed=0).learn(500)
    assert model.pulls.tolist() == [[len(each) for each in env.paid]]
    np.testing.assert_allclose(model.action_values(0), [np.mean(each) for each in env.paid])


def test_ucb_takes_the_highest_bound():
    env = Logged([0, 0.2, 0.1], 1)
    model = UCB(env, seed=0, probe_rate=0, exploration=1.5).learn(3)
    for total in range(3, 200):
        bonus = np.sqrt(2 * np.log(total / model.pulls[0]))
        expected = np.argmax([np.mean(each) for each in env.paid] + 1.5 * env.errors() * bonus)
        assert model.predict(0)[0] == model.action_probabilities(0).argmax() == expected
        model.learn(1, reset_num_timesteps=False)


def test_thompson_samples_normal_posteriors():
    env = Logged([0, 0.2, 0.1, -0.5], 1)
    model = Thompson(env, seed=0, probe_rate=0, exploration=1.5).learn(100)
    means = [np.mean(each) for each in env.paid]
    drawn = np.random.default_rng(0).normal(means, 1.5 * env.errors(), (400_000, 4))
    expected = np.bincount(drawn.argmax(axis=1)) / 400_000
    np.testing.assert_allclose(model.action_probabilities(0), expected, atol=0.003)
    pulled = np.bincount(model.predict(np.zeros(400_000, int))[0]) / 400_000
    np.testing.assert_allclose(pulled, expected, atol=0.004)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.floats(-5, 5), st.floats(1e-5, 10), st.floats(1e-5, 10))
def test_the_integral_matches_the_closed_form_for_two(gap, first, second):
    odds = odds_of_highest(np.array([gap, 0]), np.array([first, second]))
    assert odds[0] == pytest.approx(stats.norm.cdf(gap / np.hypot(first, second)), abs=1e-8)


def test_the_integral_holds_for_a_thousand():
    # A narrow variable at x is the highest if all the others are below x.
    odds = odds_of_highest(np.append(3.2, np.zeros(1023)), np.append(1e-6, np.ones(1023)))
    assert odds[0] == pytest.approx(stats.norm.cdf(3.2) ** 1023, abs=1e-7)


@both
@pytest.mark.parametrize(
    "make", [GaussianBandit, BernoulliBandit, lambda: BernoulliBandit([0.002, 0.01, 0.005])]
)
def test_fixed_arms_are_seldom_restarted(agent, make):
    assert sum(agent(make(), seed=s).learn(30_000).restarts[0] for s in range(30)) <= 6


@both
def test_one_outlier_restarts_nothing(agent):
    core = GaussianBandit()
    env = TransformReward(core, lambda reward: -1000 if core.pulls == 500 else reward)
    assert agent(env, seed=0).learn(1000).restarts[0] == 0


@both
def test_a_switch_is_detected_soon_and_once(agent):
    model = agent(SwitchingBandit(sigma=0.3), seed=0).learn(5100)
    assert model.restarts[0] == 1
    assert model.pulls.sum() < 100


@both
def test_detection_can_be_switched_off(agent):
    model = agent(SwitchingBandit(sigma=0.3), seed=0, detect_changes=False).learn(6000)
    assert (model.restarts[0], model.pulls.sum()) == (0, 6000)


@both
def test_probes_come_at_their_rate(agent):
    model = agent(GaussianBandit([0, 0, 100, 0, 0], 0), seed=0, exploration=0, probe_rate=0.5)
    pulls = np.delete(model.learn(90_000).pulls[0], 2)
    assert pulls.sum() == pytest.approx(0.5 * np.sqrt(4 / np.arange(5, 90_000)).sum(), rel=0.15)
    assert np.ptp(pulls) <= 1


@both
def test_a_probe_that_pays_is_followed_up(agent):
    env = GaussianBandit([0, 1], 0)
    model = agent(env, seed=0, detect_changes=False, exploration=0).learn(10_000)
    env.means[0], before = 1.1, model.pulls[0, 0]
    while model.pulls[0, 0] == before:
        model.learn(1, reset_num_timesteps=False)
    assert model.action_probabilities(0).tolist() == [1, 0]
    assert model.learn(500).history.returns.mean() > 1.09


@both
@pytest.mark.parametrize(
    "bad",
    [
        {"exploration": -1},
        {"exploration": None},
        {"probe_rate": np.nan},
        {"threshold": 0},
        {"detect_changes": "no"},
        {"threshold": 5, "detect_changes": False},
    ],
)
def test_bad_settings_are_refused(agent, bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        agent(GaussianBandit(), **bad)


@pytest.mark.parametrize(("entry", "value"), [(BUSIEST, 4), (PROBED, 5), (PROBED, np.nan)])
def test_a_file_that_names_no_arm_is_refused(entry, value, tmp_path):
    model = Thompson(GaussianBandit(), seed=0)
    model.memory.context[0, 0, entry] = value
    with pytest.raises(ValueError, match="does not exist"):
        Thompson(GaussianBandit()).unpack(model.pack())
    with pytest.raises(ValueError, match="not saved"):
        model.save(tmp_path / "model")
