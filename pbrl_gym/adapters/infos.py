"""Reading what Gymnasium's vector environments report."""

from collections.abc import Sequence

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from pbrl_gym.aliases import Info


def autoreset_mode(env: VectorEnv) -> AutoresetMode:
    """How `env` resets. Its metadata comes last: other vector environments can share it."""
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


def slot_info(infos: Info | Sequence[Info], slot: int) -> Info:
    """One environment's info, from a vector's dictionary of arrays or from a list."""
    if not isinstance(infos, dict):
        return infos[slot]
    info = {}
    for key, values in infos.items():
        is_mask = str(key).startswith("_") and key[1:] in infos
        present = infos.get(f"_{key}")
        if is_mask or (present is not None and not present[slot]):
            continue
        if isinstance(values, dict):
            info[key] = slot_info(values, slot)
        else:
            info[key] = values[slot] if isinstance(values, np.ndarray | list) else values
    return info


def step_info(info: Info) -> Info:
    """`info` with the ending step's own entries, which a reset in the same step has moved."""
    return info | info.get("final_info", {})
