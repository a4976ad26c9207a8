"""Small tasks that are hard in one way each."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Sea(gym.Env):
    """Each step sinks a row. Going right costs a little, and the far corner pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, size, view, toll=0.0):
        self.size, self.view, self.toll = size, view, toll
        self.right = np.random.default_rng(1).integers(2, size=(size, size)) | (view == "place")
        self.observation_space = {
            "index": spaces.Discrete(size * (size + 1)),
            "place": spaces.Box(0, size, (2,), np.float32),
            "picture": spaces.Box(0, 1, (size + 1, size), np.float32),
        }[view]

    def _seen(self):
        picture = np.zeros((self.size + 1, self.size), np.float32)
        picture[self.place] = 1
        views = {"index": picture.argmax(), "place": np.float32(self.place), "picture": picture}
        return views[self.view]

    def reset(self, *, seed=None, options=None):
        self.place = 0, 0
        return self._seen(), {}

    def step(self, action):
        (row, column), right = self.place, action == self.right[self.place]
        reward = right * ((column == self.size - 1) - 0.01 / self.size) - self.toll
        self.place = row + 1, min(max(column + (1 if right else -1), 0), self.size - 1)
        return self._seen(), float(reward), row + 1 == self.size, False, {}


class Side(gym.Env):
    """Name the side of a line that a point is on, for ever. A third action costs `penalty`."""

    action_space = spaces.Discrete(3)

    def __init__(self, discrete, shift=0.0, penalty=0.0):
        self.discrete, self.shift, self.penalty = discrete, shift, penalty
        self.observation_space = spaces.Discrete(8) if discrete else spaces.Box(-1, 1, (2,))
        self.glitches = {}
        """Steps from now, and the "reward" or "observation" that then replaces the true one."""
        self.steps = 0

    def _seen(self):
        self.point = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return int(4 * self.point[0] + 4) if self.discrete else self.point.copy()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._seen(), {}

    def step(self, action):
        self.steps += 1
        reward = float(action == (self.point[0] > 0)) + self.shift - self.penalty * (action == 2)
        glitch, seen = self.glitches.get(self.steps, {}), self._seen()
        return glitch.get("observation", seen), glitch.get("reward", reward), False, False, {}

    def accuracy(self, model, deterministic=True):
        """The share of right answers."""
        points = np.random.default_rng(0).uniform(-1, 1, (1000, 2)).astype(np.float32)
        seen = (4 * points[:, 0] + 4).astype(int) if self.discrete else points
        return np.mean(model.predict(seen, deterministic=deterministic)[0] == (points[:, 0] > 0))


class Aim(gym.Env):
    """Push as hard as the first two numbers say. The other numbers are noise."""

    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, dims=2):
        self.observation_space = spaces.Box(-1, 1, (dims,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.aim = self.np_random.uniform(-1, 1, self.observation_space.shape).astype(np.float32)
        return self.aim, {}

    def step(self, action):
        return self.aim, -float(np.square(action - self.aim[:2]).sum()), True, False, {}
