"""Finding a reward that is far away, behind costs."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from pbrl_gym import PBRL
from pbrl_gym.experiments import evaluate
from pbrl_gym.sources import Normal
from tests.agents.pbrl.tasks import Sea


@pytest.mark.parametrize("toll", [0, 0.01])
@pytest.mark.parametrize(
    ("view", "size", "form"),
    [("index", 20, "table"), ("place", 16, "tiles"), ("picture", 12, "network")],
)
def test_it_finds_the_treasure_and_keeps_to_it(view, size, form, toll):
    env = Sea(size, view, toll)
    model = PBRL(env, seed=0).learn(8000 if form == "network" else 20_000)
    assert model.approximator == form
    assert evaluate(model, env, episodes=1).mean == pytest.approx(0.99 - size * toll)


@pytest.mark.parametrize("form", ["tiles", "network"])
def test_it_swings_the_car_up_though_pushing_costs(form):
    model = PBRL("MountainCarContinuous-v0", approximator=form, seed=0).learn(10_000)
    assert evaluate(model, "MountainCarContinuous-v0", episodes=10).mean > 85


class Blank(gym.Env):
    """Every observation is new, and nothing ever pays."""

    observation_space, action_space = spaces.Box(-9, 9, (30,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.taken = []
        return self.step(0)[0], {}

    def step(self, action):
        self.taken.append(action)
        return self.np_random.normal(size=30).astype(np.float32), 0.0, False, False, {}


@pytest.mark.parametrize("source", [None, Normal()], ids=["laser", "noise"])
def test_a_search_holds_its_samples_without_favouring_an_action(source):
    env = Blank()
    model = PBRL(env, source=source, seed=0).learn(40_000)
    runs = np.diff(np.flatnonzero(np.diff(env.taken)))
    # Of fair coins' runs, one in a million is as long as 20.
    assert (runs >= 20).sum() > 100
    assert np.mean(env.taken) == pytest.approx(0.5, abs=0.06)
    predicted = model.predict(np.zeros((4000, 30), np.float32))[0]
    assert np.diff(np.flatnonzero(np.diff(predicted))).max() < 20
