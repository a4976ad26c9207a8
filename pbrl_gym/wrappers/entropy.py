"""Put a physical signal into the observation."""

import secrets
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pbrl_gym import checks
from pbrl_gym.layout import ENTROPY, has_channel, pick, walk
from pbrl_gym.sources import LaserChaos, Source, Stream
from pbrl_gym.sources.base import HIGHEST, LOWEST, check_source, samples_per_decision

_BLOCK = 1024


class EntropyObservation(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Give a flat `Dict` of `state` and `entropy`: fresh levels of `source`, divided by 128.

    Each step brings as many samples as one decision needs: ⌈log₂ actions⌉, or one for each
    dimension of another action space. A nested observation's parts become `state_<key>`.
    `reset(seed=...)` restarts the signal; an unseeded reset shows the unused samples again.

    Args:
        env: The environment to wrap.
        source: The signal. The default is `LaserChaos()`.

    Example:
        >>> import gymnasium as gym
        >>> observation, info = EntropyObservation(gym.make("Taxi-v4")).reset(seed=0)
        >>> observation["entropy"].shape
        (3,)
    """

    def __init__(self, env: gym.Env[Any, Any], source: Source | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, source=source, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        if has_channel(env.observation_space):
            raise ValueError("this environment already has an entropy channel")
        self.entropy_source = LaserChaos() if source is None else check_source(source)
        actions = env.action_space
        discrete = isinstance(actions, spaces.Discrete)
        self._width = spaces.flatdim(actions)
        self._width = samples_per_decision(self._width) if discrete else self._width
        leaves = list(walk(env.observation_space))
        self._paths = {"_".join(map(str, ("state", *path))): path for path, _ in leaves}
        if len(self._paths) < len(leaves):
            raise ValueError(f"two parts of {env.observation_space} get one name: rename a key")
        parts = {name: leaf for name, (_, leaf) in zip(self._paths, leaves, strict=True)}
        parts[ENTROPY] = spaces.Box(LOWEST / HIGHEST, 1, (self._width,), np.float32)
        self.observation_space = spaces.Dict(parts)
        self.restore_counters({"seed": secrets.randbits(63), "position": 0})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self.restore_counters({"seed": seed, "position": 0})
        return self._with_entropy(observation), info

    def step(self, action: Any) -> tuple[dict[str, Any], Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.position += 1
        return self._with_entropy(observation), reward, terminated, truncated, info

    def _with_entropy(self, observation: Any) -> dict[str, Any]:
        number, row = divmod(self.position, _BLOCK)
        if number != self._block_number:
            self._block = self.stream.rows(number * _BLOCK, _BLOCK) / np.float32(HIGHEST)
            self._block_number: int = number
        result = {ENTROPY: self._block[row].copy()}
        for name, path in self._paths.items():
            result[name] = pick(observation, path)
        return result

    def saved_counters(self) -> dict[str, int]:
        """The place in the signal, for a model file."""
        return {"seed": self.stream.seed, "position": self.position}

    def restore_counters(self, counters: dict[str, int]) -> None:
        """Go to a place that `saved_counters` gave."""
        self.stream = Stream(
            self.entropy_source, checks.count("seed", counters["seed"]), self._width
        )
        self.position = checks.count("position", counters["position"])
        self._block_number = -1
