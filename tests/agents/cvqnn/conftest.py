"""What the tests of both backends share."""

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN


def _circuit(arms, size, **settings):
    """The published rule on two contexts, where every angle is trained, at random angles."""
    env = gym.make("pbrl_gym/ContextualBandit-v0", means=np.ones((2, arms)), sigma=0)
    model = CVQNN(env, rule="paper", epsilon=1, learning_rate=1, **{"seed": 0} | settings)
    random = np.random.default_rng(arms)
    for angles in model.parameters.values():
        angles[:] = random.uniform(-size, size, angles.shape)
    return model


def _step_and_slope(model, step=1e-5):
    """A training step for a reward of 1, and finite differences of that arm's log weight."""
    angles = list(model.parameters.values())
    before = [each.copy() for each in angles]
    model.learn(1)
    arm, context = int(model.memory.action[0]), model.env.unwrapped.context
    moved = np.concatenate([(new - old).ravel() for new, old in zip(angles, before, strict=True)])
    for each, old in zip(angles, before, strict=True):
        each[:] = old
    slopes = []
    for each, old in zip(angles, before, strict=True):
        for place in np.ndindex(each.shape):
            ends = []
            for change in step, -step, 0:
                each[place] = old[place] + change
                ends += [np.log(model.weights(context)[arm])] if change else []
            slopes.append((ends[0] - ends[1]) / (2 * step))
    return moved, np.array(slopes)


@pytest.fixture
def circuit():
    return _circuit


@pytest.fixture
def step_and_slope():
    return _step_and_slope
