"""The rewards under Gymnasium's `NormalizeReward`, which is learned from but is no return."""

from typing import Any, Self

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from pbrl_gym.adapters.layers import wrappers
from pbrl_gym.aliases import Env, Member, Wrapper

Outcome = tuple[Any, ...]
"""What `step` gives."""


class RewardTap:
    """Steps an environment, and keeps the reward that went into its `NormalizeReward`."""

    def __init__(self, env: Env | VectorEnv, normalizer: Wrapper | VectorWrapper) -> None:
        self._outer, self._normalizer, self._inner = env, normalizer, normalizer.env
        self.reward = np.zeros(())

    @classmethod
    def under(cls, env: Env | VectorEnv) -> Self | None:
        """The tap for `env`, single or vector, or None if its rewards are not normalised."""
        found = [each for each in wrappers(env) if type(each).__name__ == "NormalizeReward"]
        return cls(env, found[-1]) if found else None

    def step_outer(self, action: Member) -> Outcome:
        """A step of the whole stack. A wrapper that repeats actions makes `reward` a sum."""
        self.reward = np.zeros(())
        try:
            vars(self._normalizer)["env"] = self
            return self._outer.step(action)
        finally:
            vars(self._normalizer)["env"] = self._inner

    def step(self, action: Member) -> Outcome:
        """The step that the normaliser takes."""
        result = self._inner.step(action)
        self.reward = self.reward + np.asarray(result[1], float)
        return result

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._inner, name)
