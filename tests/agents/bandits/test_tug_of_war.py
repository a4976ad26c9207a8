"""The tug-of-war's tree, signal and update."""

from inspect import unwrap

import numpy as np
import pytest

from pbrl_gym import TugOfWar
from pbrl_gym.agents.bandits import tug_of_war
from pbrl_gym.envs import BernoulliBandit, ContextualBandit, GaussianBandit
from pbrl_gym.sources import Correlated, LaserChaos, Normal, Recording, Surrogate, Uniform
from pbrl_gym.wrappers import EntropyObservation


@pytest.mark.parametrize(
    "source",
    [
        LaserChaos(),
        Surrogate(LaserChaos()),
        Normal(),
        Uniform(),
        Correlated(-0.5),
        Recording(np.random.default_rng(0).exponential(size=20_000)),
    ],
    ids=lambda source: type(source).__name__,
)
def test_any_source_starts_even_and_learns(source):
    model = TugOfWar(BernoulliBandit([0.2, 0.4, 0.3, 0.8, 0.1, 0.5]), source=source, seed=0)
    np.testing.assert_allclose(model.action_probabilities(0), 1 / 6, rtol=0.08)
    assert model.learn(5000).history.returns[-1000:].mean() > 0.74


def test_a_level_above_the_threshold_takes_the_lower_half():
    env = EntropyObservation(GaussianBandit([0, 0.4, 0.1, 0.3, 0.2]), Normal())
    model = TugOfWar(env, seed=0).learn(40)
    root, first, last, final = model.thresholds[0]  # 01|234, 0|1, 2|34, 3|4
    for levels in np.random.default_rng(0).integers(-60, 60, (500, 3)):
        if levels[0] > root:
            expected = 0 if levels[1] > first else 1
        else:
            expected = 2 if levels[1] > last else 3 if levels[2] > final else 4
        observation = {"state": 0, "entropy": (levels / 128).astype(np.float32)}
        assert model.predict(observation)[0] == expected


def test_each_pull_reads_the_next_level_of_the_source():
    model = TugOfWar(GaussianBandit([0, 1], 0), seed=3, learning_rate=0.01)
    for level in LaserChaos().sample(100, seed=3):
        expected = 0 if level > model.thresholds[0, 0] else 1
        assert model.learn(1, reset_num_timesteps=False).history.returns[-1] == expected


def test_both_engines_read_an_entropy_channel_alike():
    python, compiled = (
        TugOfWar(EntropyObservation(ContextualBandit()), seed=0, engine=engine).learn(3000)
        for engine in ("python", "compiled")
    )
    assert (python.thresholds == compiled.thresholds).all()
    assert compiled.history.returns[-500:].mean() > 0.7


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.5, 0.5), (0.9, 0.7)])
def test_a_loss_weighs_omega_wins(rates):
    def tug(reward):
        node = np.full(tug_of_war.ENTRIES, 1e12)
        node[tug_of_war.MEAN :], node[tug_of_war.SQUARE] = rates, 0.2
        return unwrap(tug_of_war._tug)(node, 0, reward, 1.0)

    assert -tug(0) / tug(1) == pytest.approx(sum(rates) / (2 - sum(rates)))


def test_the_worse_arm_is_never_shut_out():
    model = TugOfWar(GaussianBandit([0, 1], 0), source=Normal(), seed=0).learn(5000)
    assert model.action_probabilities(0)[0] == pytest.approx(1 / (1 + np.exp(5)), rel=0.1)


def test_thresholds_at_gives_a_contexts_row():
    model = TugOfWar(ContextualBandit(), seed=0).learn(1000)
    assert (model.thresholds_at(2) == model.thresholds[2]).all()
    assert (model.thresholds_at(np.array([3, 0])) == model.thresholds[[3, 0]]).all()
    assert (model.thresholds[0] != model.thresholds[2]).any()


def test_a_model_keeps_its_odds_under_another_source(tmp_path):
    model = TugOfWar(GaussianBandit(), seed=0).learn(30)
    model.save(tmp_path / "model")
    other = TugOfWar.load(tmp_path / "model", source=Uniform())
    np.testing.assert_allclose(
        other.action_probabilities(0), model.action_probabilities(0), atol=0.02
    )


@pytest.mark.parametrize(
    "bad", [{"alpha": 0}, {"alpha": 1.1}, {"learning_rate": -1}, {"source": 3}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        TugOfWar(GaussianBandit(), **bad)
