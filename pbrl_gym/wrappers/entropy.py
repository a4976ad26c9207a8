"""Put a physical signal into the observation."""

import secrets
from typing import SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pbrl_gym import checks
from pbrl_gym.aliases import Env, Info, Keywords, Member, Space, Wrapper
from pbrl_gym.sources import LaserChaos, Source, Stream
from pbrl_gym.sources.base import HIGHEST, LOWEST, check_source
from pbrl_gym.spaces.actions import FINE_BINS, count_levels, samples_per_decision
from pbrl_gym.spaces.grid import Bins
from pbrl_gym.spaces.layout import ENTROPY, Layout, has_channel
from pbrl_gym.spaces.nested import pick, walk

_BLOCK = 1024


def _samples(actions: Space, bins: Bins | None) -> int:
    try:
        layout = Layout(actions, "action")
    except (TypeError, ValueError):  # no agent of ours can act there, but another library's may
        return spaces.flatdim(actions)
    return samples_per_decision(count_levels(layout, bins, FINE_BINS))


class EntropyObservation(Wrapper, gym.utils.RecordConstructorArgs):
    """Give a flat `Dict` of `state` and `entropy`: fresh levels of `source`, divided by 128.

    Each step brings as many samples as one decision needs: ⌈log₂ levels⌉ for each part of the
    action. A nested observation's parts become `state_<key>`.
    `reset(seed=...)` restarts the signal; an unseeded reset shows the unused samples again.

    Args:
        env: The environment to wrap.
        source: The signal. The default is `LaserChaos()`.
        action_bins: The agent's, if it is given any. The default is enough for any of ours.

    Example:
        >>> import gymnasium as gym
        >>> observation, info = EntropyObservation(gym.make("Taxi-v4")).reset(seed=0)
        >>> observation["entropy"].shape
        (3,)
    """

    def __init__(
        self, env: Env, source: Source | None = None, *, action_bins: Bins | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, source=source, action_bins=action_bins, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        if has_channel(env.observation_space):
            raise ValueError("this environment already has an entropy channel")
        self.entropy_source = LaserChaos() if source is None else check_source(source)
        self._width = _samples(env.action_space, action_bins)
        leaves = list(walk(env.observation_space))
        self._paths = {"_".join(map(str, ("state", *path))): path for path, _ in leaves}
        if len(self._paths) < len(leaves):
            raise ValueError(f"two parts of {env.observation_space} get one name: rename a key")
        parts = {name: leaf for name, (_, leaf) in zip(self._paths, leaves, strict=True)}
        parts[ENTROPY] = spaces.Box(LOWEST / HIGHEST, 1, (self._width,), np.float32)
        self.observation_space = spaces.Dict(parts)
        self.restore_counters({"seed": secrets.randbits(63), "position": 0})

    def reset(
        self, *, seed: int | None = None, options: Keywords | None = None
    ) -> tuple[dict[str, Member], Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self.restore_counters({"seed": seed, "position": 0})
        return self._with_entropy(observation), info

    def step(self, action: Member) -> tuple[dict[str, Member], SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.position += 1
        return self._with_entropy(observation), reward, terminated, truncated, info

    def _with_entropy(self, observation: Member) -> dict[str, Member]:
        number, row = divmod(self.position, _BLOCK)
        if number != self._block_number:
            self._block = self.stream.rows(number * _BLOCK, _BLOCK) / np.float32(HIGHEST)
            self._block_number: int = number
        result: dict[str, Member] = {ENTROPY: self._block[row].copy()}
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
