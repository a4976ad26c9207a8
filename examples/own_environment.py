"""Train PBRL, with no settings, on an environment of your own."""

from typing import Any

import gymnasium as gym
import numpy as np

from pbrl_gym import PBRL
from pbrl_gym.experiments import evaluate


class Cavity(gym.Env[Any, Any]):
    """Hold a drifting cavity on resonance with a heater that has five settings."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))  # detuning, MHz
        self.action_space = gym.spaces.Discrete(5, start=-2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.detuning = self.np_random.uniform(-200, 200)
        return np.array([self.detuning], np.float32), {}

    def step(self, action: int) -> Any:
        self.detuning += 15 * action + self.np_random.normal(4, 3)
        transmission = 1 / (1 + (self.detuning / 25) ** 2)
        return np.array([self.detuning], np.float32), transmission, False, False, {}


gym.register("Cavity-v0", Cavity, max_episode_steps=50)
model = PBRL("Cavity-v0", seed=0).learn(20_000)
print(f"{model.label}: {evaluate(model, 'Cavity-v0')}")
