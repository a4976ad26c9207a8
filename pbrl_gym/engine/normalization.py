"""Undoing SB3's `VecNormalize`.

The rules need no scaling, and one that drifts would slide under their tables. So they learn in the
environment's own units, while `predict` still takes observations as the wrapper gives them.
"""

import sys
from typing import Any

import numpy as np

from pbrl_gym.layout import Layout

_PASS_THROUGH = ("VecMonitor", "VecCheckNan", "VecVideoRecorder")


def is_sb3(env: Any) -> bool:
    """Whether `env` is an SB3 `VecEnv`. SB3 is not imported to find out."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(env, module.VecEnv)


def normalizer(env: Any) -> Any:
    """The `VecNormalize` among an SB3 environment's wrappers, or None."""
    if not is_sb3(env):
        return None
    return sys.modules["stable_baselines3.common.vec_env"].unwrap_vec_normalize(env)


def undoable(env: Any) -> Any:
    """The `VecNormalize` whose output `env` gives unchanged, or None."""
    while type(env).__name__ in _PASS_THROUGH:
        env = env.venv
    return env if normalizer(env) is env else None


def scaling(wrapper: Any, layout: Layout) -> np.ndarray:
    """The mean and standard deviation that `wrapper` now takes out of each row: (2, rows)."""
    found = np.tile([[0.0], [1.0]], layout.dims + layout.channel)
    for leaf in layout.leaves if wrapper.norm_obs else ():
        running = wrapper.obs_rms.get(leaf.path[0]) if leaf.path else wrapper.obs_rms
        if running is not None:
            found[0, leaf.rows] = running.mean.ravel()
            found[1, leaf.rows] = np.sqrt(running.var + wrapper.epsilon).ravel()
    return found


def undo(columns: np.ndarray, scales: np.ndarray, layout: Layout) -> np.ndarray:
    """Normalised observations, (rows, n), in the environment's own units."""
    columns = columns * scales[1, :, None] + scales[0, :, None]
    columns[layout.dims :] = columns[layout.dims :].clip(-1, 1)  # rounding can pass the top level
    return columns
