"""Signals with few levels, or clipped ones, learn and explore as a fine one does."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from pbrl_gym import PBRL, TugOfWar
from pbrl_gym.envs import BernoulliBandit, GaussianBandit, SwitchingBandit
from pbrl_gym.experiments import run_rounds
from pbrl_gym.sources import Correlated, LaserChaos, Normal, Recording, Surrogate, Uniform
from pbrl_gym.wrappers import EntropyObservation

NOISE = np.random.default_rng(11).normal(size=100_000)
SIGNALS = {
    "two levels": Recording(NOISE > 0),
    "90/10": Recording(NOISE > 1.28),
    "2 bits": Recording(np.floor(NOISE).clip(-2, 1)),
    "3 bits": Recording(np.floor(2 * NOISE).clip(-4, 3)),
    "one end clipped": Recording(NOISE.clip(None, 0.3)),
    "both ends clipped": Normal(std=128),
    "one spike": Recording(np.append(NOISE, 1e9)),
}
LOPSIDED = SIGNALS["90/10"]
LEAST_ODDS = 1 / (1 + np.exp(5))


class Cycle(gym.Env):
    """Shows `period` contexts in turn, pays nothing, and counts the actions taken in each."""

    def __init__(self, period, actions, continuous):
        self.period, self.continuous, self.pulls = period, continuous, 0
        box = spaces.Box(0, period, (1,))
        self.observation_space = box if continuous else spaces.Discrete(period)
        self.action_space = spaces.Discrete(actions)
        self.taken = np.zeros((period, actions))

    def show(self):
        context = self.pulls % self.period
        return np.float32([context]) if self.continuous else context

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def step(self, action):
        self.taken[self.pulls % self.period, action] += 1
        self.pulls += 1
        return self.show(), 0.0, True, False, {}


every_signal = pytest.mark.parametrize("source", SIGNALS.values(), ids=SIGNALS)
both_agents = pytest.mark.parametrize("kind", [TugOfWar, PBRL])
every_form = pytest.mark.parametrize(
    ("kind", "continuous"), [(TugOfWar, False), (PBRL, False), (PBRL, True)]
)
every_task = pytest.mark.parametrize(
    ("kind", "task"),
    [(TugOfWar, "pbrl_gym/ContextualBandit-v0"), (PBRL, "FrozenLake-v1"), (PBRL, "CartPole-v1")],
)


def predicted_shares(model, observation):
    drawn = model.predict(np.array([observation] * 40_000))[0]
    return np.bincount(drawn, minlength=model.n_actions) / len(drawn)


@every_signal
@both_agents
def test_a_switch_is_followed(kind, source):
    model = kind(SwitchingBandit(sigma=0.3), source=source, seed=20).learn(10_000)
    assert model.history.returns[3000:5000].mean() > 0.46  # of 0.5
    assert model.history.returns[8000:].mean() > 0.46


@every_signal
@both_agents
def test_the_best_of_many_arms_is_found(kind, source):
    odds = np.random.default_rng(1).uniform(0.1, 0.6, 21)
    odds[13] = 0.9
    model = kind(BernoulliBandit(odds), source=source, seed=21).learn(15_000)
    assert model.history.returns[-3000:].mean() > 0.85


@every_signal
@pytest.mark.parametrize(
    ("task", "episodes", "least"),
    [("FrozenLake-v1", 200, 0.5), ("CliffWalking-v1", 500, -22), ("CartPole-v1", 10, 400)],
)
def test_long_episodes_are_learned(task, episodes, least, source):
    model = PBRL(task, source=source, seed=22).learn(25_000)
    assert model.history.returns[-episodes:].mean() > least


@every_signal
@both_agents
def test_the_worse_arm_is_tried_as_often_as_under_a_fine_signal(kind, source):
    model = kind(GaussianBandit([0, 1], 0), source=source, seed=0).learn(40_000)
    assert 1 - model.history.returns[1000:].mean() == pytest.approx(LEAST_ODDS, rel=0.25)
    assert model.action_probabilities(0)[0] == pytest.approx(LEAST_ODDS)
    assert predicted_shares(model, 0)[0] == pytest.approx(LEAST_ODDS, rel=0.25)


@every_signal
@every_form
@pytest.mark.parametrize("actions", [1, 2, 7, 16])
def test_an_untrained_agent_acts_evenly(kind, continuous, actions, source):
    env = Cycle(3, actions, continuous)
    model = kind(env, source=source, seed=0)
    np.testing.assert_allclose(model.action_probabilities(env.show()), 1 / actions, rtol=0.01)
    np.testing.assert_allclose(predicted_shares(model, env.show()), 1 / actions, rtol=0.08)
    assert model.thresholds_at(env.show()).shape == (actions - 1,)


@pytest.mark.parametrize(("kind", "continuous"), [(TugOfWar, False), (PBRL, True)])
@pytest.mark.parametrize("period", [2, 5, 12])
def test_no_context_of_a_cycle_keeps_step_with_the_thresholds(kind, continuous, period):
    env = Cycle(period, 4, continuous)
    model = kind(env, source=LOPSIDED, seed=0)
    for _ in range(600 * period):
        env.step(model.predict(env.show())[0])
    np.testing.assert_allclose(env.taken / 600, 1 / 4, atol=0.05)


@every_form
def test_a_vectors_environments_do_not_act_as_one(kind, continuous):
    env = gym.vector.SyncVectorEnv([lambda: Cycle(1, 4, continuous)] * 60)
    kind(env, source=SIGNALS["one spike"], seed=0).learn(60)
    np.testing.assert_allclose(sum(each.taken[0] for each in env.envs), 15, atol=4)


@both_agents
def test_vectors_channels_and_rounds_follow_a_switch(kind):
    def make():
        return SwitchingBandit({0: [0, 1, 0], 1500: [0, 0, 1]}, sigma=0.1)

    vector = kind(gym.vector.SyncVectorEnv([make] * 2), source=LOPSIDED, seed=0).learn(10_000)
    channel = kind(EntropyObservation(make(), LOPSIDED), seed=0).learn(5000)
    rounds = run_rounds(kind, make, agent_kwargs={"source": LOPSIDED}, rounds=8, episodes=5000)
    for returns in vector.history.returns, channel.history.returns, rounds.mean_returns:
        assert returns[-500:].mean() > 0.95


@every_form
def test_predict_compares_each_level_with_the_threshold_reported(kind, continuous):
    def walk(levels, thresholds):
        root, low, high, last = thresholds  # 01|234, 0|1, 2|34, 3|4
        if levels[0] > root:
            return 0 if levels[1] > low else 1
        return 2 if levels[1] > high else 3 if levels[2] > last else 4

    model = kind(EntropyObservation(Cycle(3, 5, continuous), LOPSIDED), seed=0).learn(40)
    levels = LOPSIDED.sample(900).reshape(300, 3)
    states = np.random.default_rng(0).integers(3, size=300)
    states = np.float32(states[:, None]) if continuous else states
    batch = {"state": states, "entropy": np.float32(levels / 128)}
    expected = list(map(walk, levels, model.thresholds_at(batch)))
    assert model.predict(batch)[0].tolist() == expected and len(set(expected)) == 5
    for row in range(100):
        shown = {name: part[row] for name, part in batch.items()}
        expected = walk(levels[row], model.thresholds_at(shown))
        assert model.predict(shown)[0] == expected


@both_agents
def test_training_compares_each_level_with_the_threshold_reported(kind):
    model = kind(GaussianBandit([0, 1], 0), source=LOPSIDED, seed=3)
    for level in LOPSIDED.sample(200, seed=3):
        expected = 0 if level > model.thresholds[0, 0] else 1
        assert model.learn(1, reset_num_timesteps=False).history.returns[-1] == expected


@every_task
def test_engines_predictions_and_saving_change_nothing(kind, task, tmp_path):
    whole = kind(task, source=LOPSIDED, seed=4, engine="compiled").learn(2000)
    first = int(whole.history.lengths[:10].sum())
    observation = gym.make(task).reset(seed=0)[0]
    broken = kind(task, source=LOPSIDED, seed=4, engine="python").learn(first)
    broken.predict(np.array([observation] * 7))
    broken.save(tmp_path / "model")
    for model in broken, kind.load(tmp_path / "model", task):
        model.learn(2000 - first, reset_num_timesteps=False)
        np.testing.assert_array_equal(model.history.returns, whole.history.returns)
        np.testing.assert_array_equal(
            model.thresholds_at(observation), whole.thresholds_at(observation)
        )


@pytest.mark.parametrize(
    "source",
    [
        *(LaserChaos(interval) for interval in (10, 50, 1000, 7770, 10_000)),
        Surrogate(LaserChaos()),
        Normal(),
        Uniform(),
        Correlated(0.5),
    ],
    ids=repr,
)
def test_a_fine_signal_keeps_the_nearest_threshold(source):
    model = TugOfWar(GaussianBandit([0, 1]), source=source, seed=0)
    below = source.distribution().cumsum()
    median = np.abs(below - 0.5).argmin() - 126.5
    assert (model.thresholds_at(np.zeros(2000, int)) == median).all()
