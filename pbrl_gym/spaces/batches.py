"""Batches of a space's members, in the form that Gymnasium's vector environments use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from pbrl_gym.aliases import Member, Space
from pbrl_gym.spaces.nested import assemble, pick, walk


def stacked(space: Space, items: Sequence[Member]) -> Member:
    """Members of `space` as one batch."""
    empty: Any = create_empty_array(space, len(items))
    try:
        return concatenate(space, items, empty)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{items[0]!r:.60} or another does not fit {space}: {error}") from error


def unstacked(space: Space, batch: Member) -> list[Member]:
    """The members of a batch, as a single environment takes and gives them."""
    if isinstance(space, spaces.Discrete) and space.dtype == np.int64:
        return np.asarray(batch).tolist()
    leaves = [pick(batch, path) for path, _ in walk(space)]
    return [assemble(space, iter(parts)) for parts in zip(*leaves, strict=True)]
