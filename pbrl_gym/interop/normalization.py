"""Undoing `VecNormalize`.

The rules need no scaling, and one that drifts would slide under their tables. So they learn in the
environment's own units, while `predict` still takes observations as the wrapper gives them.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pbrl_gym.interop import sb3
from pbrl_gym.spaces.layout import Layout

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecNormalize

_ROUNDING = 2.0**-23  # twice the most that float32 moves a normalised value, relative to its size


@dataclass(frozen=True, eq=False)
class Normalization:
    """The statistics of a running `wrapper`, or those that were `saved` of one."""

    layout: Layout
    wrapper: "VecNormalize | None" = None
    saved: np.ndarray | None = None

    @classmethod
    def of(cls, env: object, layout: Layout, under_wrappers: bool) -> Self | None:
        """That of the `VecNormalize` whose statistics apply to the observations of `env`."""
        normalizer = sb3.normalizer(env)
        if normalizer is None:
            return None
        outermost = next(sb3.acting_wrappers(env))
        same_space = outermost.observation_space == normalizer.observation_space
        applies = outermost is normalizer or (under_wrappers and same_space)
        return cls(layout, normalizer) if applies else None

    def scales(self) -> np.ndarray:
        """The mean and standard deviation that are now taken out of each row: (2, rows)."""
        if self.saved is not None:
            return self.saved
        found, wrapper = np.tile([[0.0], [1.0]], self.layout.rows), self.wrapper
        if wrapper is not None and wrapper.norm_obs:
            for leaf in self.layout.leaves:
                every = wrapper.obs_rms
                running = every.get(str(leaf.path[0])) if isinstance(every, dict) else every
                if running is not None:
                    found[0, leaf.rows] = running.mean.ravel()
                    found[1, leaf.rows] = np.sqrt(running.var + wrapper.epsilon).ravel()
        return found

    def undo(self, columns: np.ndarray) -> np.ndarray:
        """Normalised observations, (rows, n), in the environment's own units.

        Each is given the top of the range that its rounding allows, because a value on a bin's
        edge belongs to the bin above.
        """
        mean, deviation = self.scales()[:, :, None]
        normalised = (mean != 0) | (deviation != 1)
        offset = columns * deviation
        slack = _ROUNDING * np.abs(offset) + 4 * np.spacing(np.abs(mean))
        columns = offset + mean + slack * normalised
        channel = columns[self.layout.dims :]
        channel.clip(-1, 1, out=channel)  # rounding can pass the top level
        return columns
