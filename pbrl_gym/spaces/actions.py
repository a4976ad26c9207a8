"""Any action space as *parts*, each of which takes one of a few *levels*.

A `Discrete` space is one part. Every dimension of the others is a part, and a `Box` dimension has
evenly spaced levels. The *joint action* numbers the combinations of levels, row-major.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from pbrl_gym import checks
from pbrl_gym.aliases import Member, Space
from pbrl_gym.spaces.grid import Bins
from pbrl_gym.spaces.layout import Layout, Leaf
from pbrl_gym.spaces.nested import assemble

MAX_ACTIONS = 65_536
"""The most levels of all parts together, and the most joint actions for a rule that needs them."""
MAX_BINS = 1024
FINE_BINS = 31
"""The default for a rule to which more levels are not more to learn."""
_FEW_INTEGERS = 32  # an integer `Box` dimension with no more values than this keeps them all


def default_bins(dimensions: int) -> int:
    """Levels for each of that many `Box` dimensions. An odd number includes the middle.

    Finer levels control better, and each is one more thing to learn.
    """
    return 5 if dimensions <= 2 else 3


def count_levels(layout: Layout, bins: Bins | None, default: int | None = None) -> list[int]:
    """Each part's levels. `default` takes the place of `default_bins`."""
    boxes = np.flatnonzero(~layout.discrete)
    if bins is not None and not len(boxes):
        raise ValueError(f"action_bins is for Box actions, and {layout.space} has none: remove it")
    values = np.where(layout.whole, layout.high - layout.low + 1, np.inf)
    values[layout.low == layout.high] = 1
    wanted = values.copy()
    if bins is None:
        wanted[boxes[values[boxes] > _FEW_INTEGERS]] = default or default_bins(len(boxes))
    else:
        listed = np.ravel(bins).tolist() if np.ndim(bins) else [bins] * len(boxes)
        if len(listed) != len(boxes):
            raise ValueError(f"action_bins has {len(listed)} entries for {len(boxes)} dimensions")
        wanted[boxes] = [checks.count("action_bins", each, 2, MAX_BINS) for each in listed]
    return [int(each) for each in np.minimum(wanted, values)]


def depth(levels: int) -> int:
    """The comparisons that choose among so many levels: the depth of a binary tree over them."""
    return (levels - 1).bit_length()


def samples_per_decision(levels: Sequence[int]) -> int:
    """The samples of a signal that choose a level for each part."""
    return max(1, sum(map(depth, levels)))


def _values(low: float, high: float, levels: int, dtype: np.dtype) -> np.ndarray:
    """Even steps from `low` to `high`. Both ends and the middle of a symmetric range are exact."""
    if dtype.kind != "f" and levels == high - low + 1:
        return (int(low) + np.arange(levels)).astype(dtype)
    steps = np.arange(levels)
    values = (low * steps[::-1] + high * steps) / max(1, levels - 1)
    values[[0, -1]] = low, high
    return (values if dtype.kind == "f" else values.round()).astype(dtype)


class Actions:
    """An action space, with the levels of its parts.

    Attributes:
        levels: How many each part has.
        joint: How many combinations there are.
        total: The levels of all parts together, which is the length of a mask.
        firsts: Where each part's levels begin in a mask.
        width: The samples of a signal that one decision takes.
        values: For each part, the value of each level.
    """

    def __init__(self, space: Space, bins: Bins | None = None, default: int | None = None) -> None:
        self.space = space
        self.layout = layout = Layout(space, "action")
        if unbounded := np.flatnonzero(np.isinf(layout.high - layout.low)).tolist():
            raise ValueError(
                f"dimensions {unbounded} of the action are unbounded, so they have no levels: "
                "give the action space finite bounds"
            )
        self.levels = tuple(count_levels(layout, bins, default))
        self.joint, self.total = math.prod(self.levels), sum(self.levels)
        checks.count("the number of actions", self.total, 1, MAX_ACTIONS)
        self.width = samples_per_decision(self.levels)
        self.values = list(map(_values, layout.low, layout.high, self.levels, layout.dtypes))
        self.firsts = np.cumsum([0, *self.levels[:-1]])
        self._tables = [
            np.concatenate([np.zeros(0, leaf.dtype), *self.values[leaf.rows]])
            for leaf in layout.leaves
        ]

    @property
    def bins(self) -> int | tuple[int, ...] | None:
        """The `action_bins` that gives these levels, or None if there is no `Box`."""
        boxes = np.compress(~self.layout.discrete, self.levels).clip(2).tolist()
        return None if not boxes else boxes[0] if len(set(boxes)) == 1 else tuple(boxes)

    def _leaf(self, levels: np.ndarray, leaf: Leaf, table: np.ndarray) -> Member:
        firsts = self.firsts[leaf.rows]
        found = table[levels[..., leaf.rows] + (firsts - firsts[:1])].astype(leaf.dtype, copy=False)
        return found.reshape(levels.shape[:-1] + leaf.shape)[()]

    def decode(self, levels: np.ndarray) -> Member:
        """The action with these (parts,) levels, or the batch with (n, parts)."""
        if type(self.space) is spaces.Discrete:
            return self.values[0][levels[..., 0]]
        leaves = map(partial(self._leaf, levels), self.layout.leaves, self._tables)
        return assemble(self.space, leaves)

    def reader(self, levels: np.ndarray, builtin: bool = False) -> Callable[[], Member]:
        """A fast function that decodes whatever the (parts,) array `levels` then holds.

        With `builtin`, an int64 `Discrete` action is Python's integer, as environments step faster.
        """
        level, (leaf, *others) = levels.data, self.layout.leaves
        if others or leaf.path or len(self.levels) > 1:
            return partial(self.decode, levels)
        table = self.values[0].reshape(-1, *leaf.shape)
        if isinstance(self.space, spaces.Discrete):
            actions = table.tolist() if builtin and leaf.dtype == np.int64 else list(table)
            return lambda: actions[level[0]]
        arrays = [table[index, ...] for index in range(len(table))]
        return lambda: arrays[level[0]].copy()

    def mask(self, given: Any, count: int | None = None) -> np.ndarray:
        """A mask as (total,) bytes, or `count` of them as (count, total). 1 allows a level.

        It is each part's mask end to end, as sb3-contrib has it. Gymnasium's tuples do as well.
        """
        shape = (self.total,) if count is None else (count, self.total)
        try:
            mask = given if type(given) is np.ndarray else _joined(given)
        except ValueError as error:
            raise ValueError(
                f"an action mask must be an array of shape {shape}: {error}"
            ) from error
        if mask.shape != shape:
            if mask.shape not in ((self.total,), (1, self.total)):
                raise ValueError(
                    f"an action mask for {self.space} has shape {shape}, not {mask.shape}"
                )
            mask = np.broadcast_to(mask.reshape(-1), shape)
        if mask.dtype.kind in "biu" and mask.itemsize == 1:
            if not mask.tobytes().translate(None, b"\0\1"):
                return mask
        elif mask.dtype.kind in "iuf" and ((mask == 0) | (mask == 1)).all():
            return mask.astype(np.uint8)
        raise ValueError(f"an action mask must hold only True and False, not {given!r:.60}")


def _joined(mask: Any) -> np.ndarray:
    parts = tuple(mask.values()) if isinstance(mask, Mapping) else mask
    if isinstance(parts, tuple) and any(not np.isscalar(part) for part in parts):
        return np.concatenate([_joined(part) for part in parts], axis=-1)
    return np.asarray(parts)
