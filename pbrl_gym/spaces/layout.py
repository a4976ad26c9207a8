"""Where each number of an observation or an action goes in the flat column that kernels read."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from pbrl_gym.aliases import Member, Space
from pbrl_gym.spaces.nested import Path, pick, tuples, walk

MAX_DIMENSIONS = {"observation": 10_000, "action": 64}
_ADVICE = {
    "observation": "shrink it with Gymnasium's ResizeObservation, GrayscaleObservation or "
    "TransformObservation",
    "action": "drive it with fewer numbers, through Gymnasium's TransformAction",
}
ENTROPY = "entropy"
LOW, HIGH, WHOLE = range(3)
"""The rows of `Layout.limits`."""
# Several libraries write float32's largest value where they mean "unbounded".
_PLACEHOLDER = 1e38
_BOUND_ROUNDING = 1e-6  # a float64 value on a float32 bound may lie this far outside it

Writer = Callable[[Member], None]


class Leaf(NamedTuple):
    """One array of a member: the keys that lead to it, its space, and its rows in the column."""

    path: Path
    space: Space
    shape: tuple[int, ...]
    dtype: np.dtype
    rows: slice


def has_channel(space: Space) -> bool:
    """Whether `space` has the form that `EntropyObservation` gives."""
    if not isinstance(space, spaces.Dict) or len(space) < 2:
        return False
    channel = space.spaces.get(ENTROPY)
    return (
        isinstance(channel, spaces.Box)
        and len(channel.shape) == 1
        and bool(np.all((channel.low >= -1) & (channel.low < 0) & (channel.high == 1)))
        and all(key == ENTROPY or str(key).partition("_")[0] == "state" for key in space)
    )


def _range(space: Space, noun: str) -> tuple[ArrayLike, ArrayLike]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + float(space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec.astype(float) - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    raise TypeError(
        f"{type(space).__name__} {noun}s are not supported: use Discrete, MultiDiscrete, "
        "MultiBinary, Box, or a Tuple or Dict of those"
    )


def _numbers(value: Member) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind == "O":
        return array.astype(float)
    if array.dtype.kind not in "biuf":  # NumPy would parse text and drop imaginary parts
        raise TypeError(f"it must hold real numbers, not {array.dtype}")
    return array


def _leaf_writer(leaf: Leaf, column: np.ndarray) -> Writer:
    """Copies the leaf's part into `column`. A bare assignment would broadcast a wrong shape."""
    shape, dtype = leaf.shape, leaf.dtype
    target, cells = column[leaf.rows].reshape(shape), column[leaf.rows].data
    scalars = () if shape else (int, dtype.type)

    def write(part: Any) -> None:
        if type(part) in scalars:
            cells[0] = part
            return
        if not (type(part) is np.ndarray and part.shape == shape and part.dtype is dtype):
            part = array = _numbers(part)
            if array.shape != shape:
                raise ValueError(f"it has shape {array.shape} where its space has {shape}")
        target[...] = part

    return write


class Layout:
    """A space as `dims` rows, then the `channel` rows of an observation's entropy.

    `low` and `high` are the declared range of each of the first, infinite where there is none.
    `discrete` marks the rows that are categories, and `whole` all that hold integers.

    Args:
        space: Of observations or of actions.
        noun: Which of those, for messages.
        without: A key of a `Dict` space to leave out.
    """

    def __init__(
        self,
        space: Space,
        noun: Literal["observation", "action"] = "observation",
        without: str | None = None,
    ) -> None:
        self.space, self.noun, self.ndim = space, noun, len(space.shape or ())
        parts = [(path, leaf) for path, leaf in walk(space) if path[:1] != (without,)]
        sizes = {path: math.prod(leaf.shape or ()) for path, leaf in parts}
        self.channel = 0
        if noun == "observation" and has_channel(space):
            parts.sort(key=lambda part: part[0] == (ENTROPY,))
            self.channel = sizes[ENTROPY,]
        self.dims = sum(sizes.values()) - self.channel
        if not 0 < self.dims <= MAX_DIMENSIONS[noun]:
            raise ValueError(
                f"the {noun} has {self.dims:,} dimensions and the limit is 1 to "
                f"{MAX_DIMENSIONS[noun]:,}: {_ADVICE[noun]}"
            )
        ranges = np.hstack(
            [np.array(_range(leaf, noun), float).reshape(2, -1) for _, leaf in parts]
        )
        ranges = np.where(abs(ranges) >= _PLACEHOLDER, np.copysign(np.inf, ranges), ranges)
        self.low, self.high = ranges[:, : self.dims]
        self.leaves: list[Leaf] = []
        self.rows = 0
        for path, leaf in parts:
            rows = slice(self.rows, self.rows + sizes[path])
            self.leaves.append(Leaf(path, leaf, leaf.shape or (), np.dtype(leaf.dtype), rows))
            self.rows = rows.stop
        self._tuples = [each for each in tuples(space) if each[0][:1] != (without,)]
        by_row = [leaf for leaf in self.leaves for _ in range(sizes[leaf.path])][: self.dims]
        self.dtypes = np.array([leaf.dtype for leaf in by_row])
        self.whole = np.array([leaf.dtype.kind != "f" for leaf in by_row])
        self.discrete = np.array([not isinstance(leaf.space, spaces.Box) for leaf in by_row])

    def limits(self, strict: bool = False) -> np.ndarray:
        """Each row's lowest and highest valid value, and 1 where it must be whole: (3, rows).

        A `Box` may hold any finite number, unless `strict` holds it to its declared range.
        """
        largest = np.finfo(float).max
        if strict:
            slack = _BOUND_ROUNDING * ~self.whole * np.abs([self.low, self.high]).clip(0, 1e300)
            ends = np.clip([self.low - slack[0], self.high + slack[1]], -largest, largest)
            own = np.vstack([ends, self.whole])
        else:
            any_finite = np.array([[-largest], [largest], [0]])
            own = np.where(self.discrete, [self.low, self.high, self.discrete], any_finite)
        return np.ascontiguousarray(np.hstack([own, np.tile([[-1], [1], [0]], self.channel)]))

    def writer(self, column: np.ndarray) -> Writer:
        """A fast function that copies one member into `column`, whatever its stride.

        It raises `ValueError`, `TypeError` or `LookupError` for anything but one member.
        """
        writers = [(leaf.path, _leaf_writer(leaf, column)) for leaf in self.leaves]
        if not writers[0][0]:
            return writers[0][1]

        def write_parts(member: Member) -> None:
            for path, length in self._tuples:
                if len(pick(member, path)) != length:
                    raise ValueError(f"a Tuple {self.noun} must have {length} parts")
            for path, write in writers:
                write(pick(member, path))

        return write_parts

    def arrays(self, member: Member) -> tuple[list[np.ndarray], bool]:
        """One member or a batch as an (n, numbers) array for each leaf, and if it was a batch."""
        if self._is_reset_result(member):
            raise ValueError(
                "got the (observation, info) pair that env.reset() returns: "
                "write `observation, info = env.reset()` and pass the observation alone"
            )
        try:
            arrays = [_numbers(pick(member, leaf.path)) for leaf in self.leaves]
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"the {self.noun} does not fit {self.space}: {error!r}") from error
        batch = arrays[0].shape[:1] if arrays[0].shape != self.leaves[0].shape else ()
        for path, length in self._tuples:
            part = pick(member, path)
            if len(part) != length or (batch and not isinstance(part, tuple)):
                raise ValueError(
                    f"the {self.noun} does not fit {self.space}: a batch of Tuple {self.noun}s is "
                    f"a tuple of {length} arrays, not a list of tuples"
                )
        flat = []
        for leaf, array in zip(self.leaves, arrays, strict=True):
            if array.shape != batch + leaf.shape:
                raise ValueError(
                    f"an {self.noun} of shape {array.shape} does not fit {leaf.space}: "
                    f"expected {leaf.shape}, or a batch of those"
                )
            flat.append(array.reshape(*(batch or (1,)), math.prod(leaf.shape)))
        return flat, bool(batch)

    def fill(self, columns: np.ndarray, arrays: list[np.ndarray], first: int = 0) -> None:
        """Fill a (rows, n) array from the result of `arrays`, from member `first` on."""
        for leaf, array in zip(self.leaves, arrays, strict=True):
            columns[leaf.rows] = array[first : first + columns.shape[1]].T

    def columns(self, member: Member) -> tuple[np.ndarray, bool]:
        """One member or a batch as a (rows, n) array, and whether it was a batch."""
        arrays, is_batch = self.arrays(member)
        columns = np.empty((self.rows, len(arrays[0])))
        self.fill(columns, arrays)
        return columns, is_batch

    def plain_batch(self, member: Member) -> np.ndarray | None:
        """The usual batch, one array in the space's dtype, as (n, rows). None for anything else."""
        leaf = self.leaves[0]
        if type(member) is not np.ndarray or member.ndim <= self.ndim or leaf.path:
            return None
        fits = member.shape[1:] == leaf.shape and member.dtype is leaf.dtype
        return member.reshape(len(member), self.rows) if fits else None

    def _is_reset_result(self, member: Member) -> bool:
        if not (isinstance(member, tuple) and len(member) == 2):
            return False
        has_dict_there = any(len(leaf.path) > 1 and leaf.path[0] == 1 for leaf in self.leaves)
        return isinstance(member[1], dict) and not has_dict_there

    def fault(self, columns: np.ndarray, strict: bool = False) -> str | None:
        """What is first outside `limits` in a (rows, n) array, if anything is."""
        low, high, whole = self.limits(strict)[:, : len(columns), None]
        valid = (columns >= low) & (columns <= high) & ((whole == 0) | (columns == columns.round()))
        if valid.all():
            return None
        row, column = np.argwhere(~valid)[0]
        value, place = columns[row, column], f"dimension {row} of the {self.noun}"
        if not np.isfinite(value):
            return f"{place} is {'NaN' if np.isnan(value) else value}"
        return f"{place} is {value:g}, which is not in {self.space}"
