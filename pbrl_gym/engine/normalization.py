"""Getting back to the environment's own units from under a normalising wrapper.

The rules need no scaling, and one that drifts would slide under their tables. So under SB3's
`VecNormalize` they learn in the environment's units, while `predict` still takes observations as
the wrapper gives them. Gymnasium's `NormalizeReward` is learned from, but returns leave it out.
"""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from pbrl_gym.interop import sb3
from pbrl_gym.layout import Layout

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecNormalize

_ROUNDING = 2.0**-23  # twice the most that float32 moves a normalised value, relative to its size


def undoable(env: object, under_wrappers: bool) -> "VecNormalize | None":
    """The `VecNormalize` whose statistics apply to the observations of `env`, or None."""
    normalizer = sb3.normalizer(env)
    if normalizer is None:
        return None
    outermost = next(sb3.acting_wrappers(env))
    if outermost is normalizer:
        return normalizer
    same_space = outermost.observation_space == normalizer.observation_space
    return normalizer if under_wrappers and same_space else None


def scaling(wrapper: "VecNormalize", layout: Layout) -> np.ndarray:
    """The mean and standard deviation that `wrapper` now takes out of each row: (2, rows)."""
    found = np.tile([[0.0], [1.0]], layout.dims + layout.channel)
    for leaf in layout.leaves if wrapper.norm_obs else ():
        every = wrapper.obs_rms
        running = every.get(leaf.path[0]) if isinstance(every, dict) else every
        if running is not None:
            found[0, leaf.rows] = running.mean.ravel()
            found[1, leaf.rows] = np.sqrt(running.var + wrapper.epsilon).ravel()
    return found


def undo(columns: np.ndarray, scales: np.ndarray, layout: Layout) -> np.ndarray:
    """Normalised observations, (rows, n), in the environment's own units.

    Each is given the top of the range that its rounding allows, because a value on a bin's edge
    belongs to the bin above.
    """
    mean, deviation = scales[:, :, None]
    normalised = (mean != 0) | (deviation != 1)
    offset = columns * deviation
    slack = _ROUNDING * np.abs(offset) + 4 * np.spacing(np.abs(mean))
    columns = offset + mean + slack * normalised
    columns[layout.dims :] = columns[layout.dims :].clip(-1, 1)  # rounding can pass the top level
    return columns


class RewardTap:
    """Steps an environment, and keeps the reward that went into its `NormalizeReward`."""

    def __init__(self, env: Any, normalizer: Any) -> None:
        self._outer, self._normalizer, self._inner = env, normalizer, normalizer.env
        self.reward: Any = 0.0

    @classmethod
    def under(cls, env: Any) -> "RewardTap | None":
        """The tap for `env`, single or vector, or None if its rewards are not normalised."""
        found, layer = None, env
        while isinstance(layer, gym.Wrapper | gym.vector.VectorWrapper):
            if type(layer).__name__ == "NormalizeReward":
                found = layer
            layer = layer.env
        return None if found is None else cls(env, found)

    def step_outer(self, action: object) -> Any:
        """A step of the whole stack. A wrapper that repeats actions makes `reward` a sum."""
        self.reward = 0.0
        try:
            self._normalizer.env = self
            return self._outer.step(action)
        finally:
            self._normalizer.env = self._inner

    def step(self, action: object) -> Any:
        """The step that the normaliser takes."""
        result = self._inner.step(action)
        self.reward = self.reward + np.asarray(result[1], float)
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._inner, name)
