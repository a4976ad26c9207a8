"""Tasks that users bring, with default PBRL's target on each. Most need the suites' own venv."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Env = gym.Env[Any, Any]


class Task(NamedTuple):
    """The greedy policy's median `score` within `steps`, each seed scored on `episodes`."""

    make: Callable[[], Env]
    score: float
    steps: int
    episodes: int
    held_out: bool = False
    """Whether no setting was chosen with its results in view."""
    seeds: int = 5


class Bsuite(gym.Env[Any, int]):
    """One of bsuite's environments, shown as its picture, as bits, or as the index of its state."""

    def __init__(self, name: str, view: str, **settings: Any) -> None:
        module = importlib.import_module(f"bsuite.environments.{name}")
        self._make = partial(getattr(module, name.title().replace("_", "")), **settings)
        self._env, self._view = self._make(), view
        shape = self._env.observation_spec().shape
        self.action_space = spaces.Discrete(self._env.action_spec().num_values)
        self.observation_space = {
            "picture": spaces.Box(0, 1, shape, np.float32),
            "bits": spaces.MultiBinary(shape),
            "index": spaces.Discrete(int(np.prod(shape)) + 1),
        }[view]

    def _shown(self, picture: np.ndarray) -> Any:
        if self._view == "index":
            return int(picture.argmax()) if picture.any() else picture.size
        return picture.astype(self.observation_space.dtype)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._env = self._make(seed=seed % 2**32)
        return self._shown(self._env.reset().observation), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._env.step(action)
        return self._shown(step.observation), float(step.reward), step.last(), False, {}


def _minatar(game: str) -> Env:
    from minatar.gym import BaseEnv

    return gym.wrappers.TimeLimit(BaseEnv(game, use_minimal_action_set=True), 10_000)


def _minigrid(name: str) -> Env:
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gym.make(f"MiniGrid-{name}-v0"))


def _stock(name: str, *target: Any, **more: Any) -> dict[str, Task]:
    return {name: Task(partial(gym.make, name), *target, **more)}


def _sea(size: int, view: str) -> Env:
    return Bsuite("deep_sea", view, size=size, mapping_seed=42)


TASKS = {
    **_stock("Pendulum-v1", -200, 2_000, 100),
    **_stock("MountainCarContinuous-v0", 90, 10_000, 20, seeds=20),
    **_stock("InvertedDoublePendulum-v5", 9_100, 10_000, 10),
    **_stock("Reacher-v5", -5, 15_000, 100),
    **_stock("LunarLander-v3", 200, 25_000, 30),
    **_stock("LunarLanderContinuous-v3", 200, 25_000, 30, held_out=True),
    **_stock("Hopper-v5", 2_500, 100_000, 10),
    **_stock("HalfCheetah-v5", 5_500, 100_000, 5),
    **_stock("Walker2d-v5", 2_000, 100_000, 10, held_out=True),
    **_stock("BipedalWalker-v3", 280, 250_000, 10, held_out=True),
    "MinAtar Breakout": Task(partial(_minatar, "breakout"), 12, 250_000, 50),
    "MinAtar Freeway": Task(partial(_minatar, "freeway"), 50, 250_000, 5),
    "MinAtar Space Invaders": Task(partial(_minatar, "space_invaders"), 44, 250_000, 30, True),
    "MiniGrid DoorKey-5x5": Task(partial(_minigrid, "DoorKey-5x5"), 0.9, 50_000, 30),
    "MiniGrid LavaGapS7": Task(partial(_minigrid, "LavaGapS7"), 0.9, 50_000, 50),
    "MiniGrid Dynamic-Obstacles-6x6": Task(
        partial(_minigrid, "Dynamic-Obstacles-6x6"), 0.8, 50_000, 50, True
    ),
    "bsuite catch, Box": Task(partial(Bsuite, "catch", "picture"), 0.95, 10_000, 200, seeds=20),
    "bsuite catch, MultiBinary": Task(
        partial(Bsuite, "catch", "bits"), 0.95, 10_000, 200, held_out=True, seeds=20
    ),
    "bsuite deep_sea 30, index": Task(partial(_sea, 30, "index"), 0.9, 30_000, 1),
    "bsuite deep_sea 14, picture": Task(partial(_sea, 14, "picture"), 0.9, 30_000, 1),
}


def score(act: Callable[[Any], Any], env: Env, episodes: int, seed: int) -> float:
    """The mean return of `act` over episodes that follow from `seed`."""
    total = 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else seed)
        ended = False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, ended = total + float(reward), terminated or truncated
    return total / episodes
