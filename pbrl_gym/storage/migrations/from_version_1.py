"""From format version 1 to 2: arrays are named for what they hold, and actions have parts."""

import numpy as np

from pbrl_gym.storage.model_file import Content


def _rename(fields: Content, **new_names: str) -> None:
    for old, new in new_names.items():
        fields[new] = fields.pop(old)


def _tiles(memory: Content) -> None:
    _rename(memory, tally="totals")
    _rename(memory["totals"], richest="best_running", credit="replay_due")
    memory["totals"]["unit"] = np.ones(1)
    memory["actions"] = memory["steps"].pop("action")[:, None]
    memory["steps"]["masked"] = np.zeros(len(memory["actions"]), np.uint8)
    memory["masks"] = None


def _table(memory: Content) -> None:
    _rename(memory, tally="totals")
    _rename(memory["totals"], lap_best="sweep_best")
    _rename(memory["states"], hope="optimistic")
    pairs = memory["pairs"]
    pairs["link"] = pairs["link"].clip(-1, 2**31 - 1).astype(np.int32)
    pairs["masked"] = np.zeros_like(pairs["link"])


def migrate(saved: Content) -> None:
    """Change `saved` to what version 2 would have written."""
    # A subclass of PBRL is saved under its own name, so its forms are known by their fields.
    memory = saved["memory"]
    if {"tally", "lattice", "points"} <= memory.keys():
        _tiles(memory)
    elif {"tally", "pairs", "links"} <= memory.keys():
        _table(memory)
    _rename(saved["grid"], survey="warm_up")
    saved["history"] = {"episodes": saved["history"], "monitored": [], "successes": []}
    saved["conditions"] = {
        "origin": saved.pop("environment"),
        "env_states": saved.pop("environment_states"),
        "normalization": saved.pop("normalization"),
        "wrapper_statistics": [],
        "altered_by": [],
        # Under another wrapper, these models learned from `VecNormalize`'s output as it came.
        "undoes_under_wrappers": False,
    }
