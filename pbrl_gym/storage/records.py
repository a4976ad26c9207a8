"""Arrays of named fields in a model file, which holds plain arrays only."""

from typing import Any

import numpy as np

from pbrl_gym.storage.model_file import copy_into


def by_field(records: np.ndarray) -> dict[str, np.ndarray]:
    """One plain array for each field."""
    return {name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()}


def restore(target: np.ndarray, saved: Any, name: str) -> None:
    """Fill `target` with finite numbers from a file: a plain array, or `by_field`'s result."""
    for field in target.dtype.names or ():
        restore(target[field], saved[field], f"{name} ({field})")
    if not target.dtype.names:
        copy_into(target, saved, name)
        require(np.isfinite(target), name)


def require(valid: bool | np.bool_ | np.ndarray, name: str) -> None:
    """Refuse a file unless all of `valid` holds. Kernels do not check their indices."""
    if not np.all(valid):
        raise ValueError(f"the saved {name} is out of range")
