"""Small environments and comparisons that several test files use."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ROOT = Path(__file__).parent.parent


class Script(gym.Env):
    """Plays back (state, reward, terminated, truncated) rows, and notes the actions."""

    def __init__(self, rows, states=4, actions=2):
        self.observation_space, self.action_space = (
            spaces.Discrete(states),
            spaces.Discrete(actions),
        )
        self.rows, self.actions = rows, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        row = self.rows[len(self.actions) % len(self.rows)]
        self.actions.append(action)
        return *row, {}


class Match(gym.Env):
    """Shows one of two observations; the action that goes with it pays. One step an episode."""

    def __init__(self, space=None, shown=(0, 1), actions=None, scale=1.0, offset=0.0):
        self.observation_space = spaces.Discrete(2) if space is None else space
        self.action_space = actions or spaces.Discrete(2)
        self.shown, self.scale, self.offset = shown, scale, offset
        start, n = int(self.action_space.start), int(self.action_space.n)
        self.right = start + n - 1, start

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.which = int(self.np_random.random() < 0.5)
        return self.shown[self.which], {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = (action == self.right[self.which]) + 0.1 * self.np_random.normal()
        return self.shown[self.which], reward * self.scale + self.offset, True, False, {}


class Spoiled(gym.Wrapper):
    """Replaces the observation or the reward of one step."""

    def __init__(self, env, at, **replaced):
        super().__init__(env)
        self.at, self.replaced, self.steps = at, replaced, 0

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.steps += 1
        found = self.replaced if self.steps == self.at else {}
        return found.get("observation", observation), found.get("reward", reward), *rest


def assert_same(one, other):
    """Two models have the same tables, history and counts."""
    assert one.num_timesteps == other.num_timesteps
    np.testing.assert_array_equal(one.history.returns, other.history.returns)
    np.testing.assert_array_equal(one.history.lengths, other.history.lengths)
    np.testing.assert_equal(one.pack(), other.pack())
    np.testing.assert_array_equal(one.grid.edges, other.grid.edges)


def python(code, cwd=None, **variables):
    """What `code` prints in a new process."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | {k: str(v) for k, v in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
