"""Bringing the content of an older model file up to the present format, a version at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

Content = dict[str, Any]


def _from_version_1(saved: Content) -> Content:
    memory = saved["memory"]
    if isinstance(memory, dict) and {"tally", "lattice"} <= memory.keys():  # PBRL's tiles
        memory["tally"]["unit"] = np.ones(1)
    return saved | {
        "wrapper_statistics": [],
        "altered_by": [],
        # Under another wrapper, these models learned from `VecNormalize`'s output as it came.
        "undoes_under_wrappers": False,
        "monitored": [],
        "successes": [],
    }


_STEPS: dict[int, Callable[[Content], Content]] = {1: _from_version_1}


def migrated(saved: Content) -> Content:
    """`saved`, as the present version would have written it."""
    while (step := _STEPS.get(saved["version"])) is not None:
        saved = step(saved) | {"version": saved["version"] + 1}
    return saved
