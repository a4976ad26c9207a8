"""Where each number of an observation goes in the flat column that compiled code reads."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

MAX_DIMENSIONS = 256
ENTROPY = "entropy"
# Several libraries write float32's largest value where they mean "unbounded".
_PLACEHOLDER = 1e38


class Leaf(NamedTuple):
    """One array of an observation: the keys that lead to it, and its rows in the column."""

    path: tuple[Any, ...]
    space: Any
    rows: slice


def has_channel(space: spaces.Space[Any]) -> bool:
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


def _parts(space: Any) -> Any:
    if isinstance(space, spaces.Tuple):
        return enumerate(space.spaces)
    return space.items() if isinstance(space, spaces.Dict) else ()


def walk(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each space at the bottom of nested `Tuple` and `Dict` spaces, with the keys to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in _parts(space):
            yield from walk(part, (*path, key))
    else:
        yield path, space


def _tuples(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], int]]:
    """The keys to each `Tuple` space, with its length."""
    if isinstance(space, spaces.Tuple):
        yield path, len(space)
    for key, part in _parts(space):
        yield from _tuples(part, (*path, key))


def pick(observation: Any, path: tuple[Any, ...]) -> Any:
    """The part of a nested observation at `path`."""
    for key in path:
        observation = observation[key]
    return observation


def _range(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + float(space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec.astype(float) - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    raise TypeError(
        f"{type(space).__name__} observations are not supported: use Discrete, MultiDiscrete, "
        "MultiBinary, Box, or a Tuple or Dict of those"
    )


def _numbers(value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biufO":  # NumPy would parse text and drop imaginary parts
        raise TypeError(f"an observation must hold real numbers, not {array.dtype}")
    return array.astype(float, copy=False)


def _leaf_writer(leaf: Leaf, column: np.ndarray) -> Callable[[Any], None]:
    """Copies the leaf's part into `column`. A bare assignment would broadcast a wrong shape."""
    shape, dtype = leaf.space.shape, leaf.space.dtype
    target = column[leaf.rows].reshape(shape)
    scalars = () if shape else (int, dtype.type)

    def write(part: Any) -> None:
        kind = type(part)
        if kind is np.ndarray:
            usual = part.shape == shape and part.dtype is dtype
        else:
            usual = kind in scalars
        if not usual and (part := _numbers(part)).shape != shape:
            raise ValueError(f"an observation has shape {part.shape} where its space has {shape}")
        target[...] = part

    return write


class Layout:
    """An observation space as `dims` rows of state, then `channel` rows of entropy.

    `low` and `high` are the declared range of each state row, infinite where there is none.
    `discrete` marks the rows that are categories, and `whole` all that hold integers.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        parts = list(walk(space))
        self.channel = 0
        if has_channel(space):
            parts.sort(key=lambda part: part[0] == (ENTROPY,))
            self.channel = parts[-1][1].shape[0]
        sizes = [int(np.prod(leaf.shape or ())) for _, leaf in parts]
        self.dims = sum(sizes) - self.channel
        if not 0 < self.dims <= MAX_DIMENSIONS:
            raise ValueError(
                f"the observation has {self.dims:,} dimensions and the limit is 1 to "
                f"{MAX_DIMENSIONS}: a table of states cannot learn from images, so reduce it to a "
                "few features"
            )
        ends = np.cumsum(sizes).tolist()
        self.leaves = [
            Leaf(path, leaf, slice(end - size, end))
            for (path, leaf), size, end in zip(parts, sizes, ends, strict=True)
        ]
        self._tuples = list(_tuples(space))
        ranges = np.hstack([np.reshape(_range(leaf), (2, -1)) for _, leaf in parts]).astype(float)
        self.low, self.high = np.where(
            abs(ranges) >= _PLACEHOLDER, np.copysign(np.inf, ranges), ranges
        )[:, : self.dims]
        leaves = [leaf for _, leaf in parts]
        self.dtypes = np.repeat([leaf.dtype for leaf in leaves], sizes)[: self.dims]
        self.whole = np.array([dtype.kind != "f" for dtype in self.dtypes])
        boxes = np.repeat([isinstance(leaf, spaces.Box) for leaf in leaves], sizes)
        self.discrete = ~boxes[: self.dims]

    def limits(self) -> np.ndarray:
        """Each row's lowest and highest valid value, and 1 where it must be whole: (3, rows)."""
        largest = np.finfo(float).max
        any_finite = np.array([[-largest], [largest], [0]])
        state = np.where(self.discrete, [self.low, self.high, self.discrete], any_finite)
        return np.ascontiguousarray(np.hstack([state, np.tile([[-1], [1], [0]], self.channel)]))

    def writer(self, column: np.ndarray) -> Callable[[Any], None]:
        """A fast function that copies one observation into `column`, whatever its stride.

        It raises `ValueError`, `TypeError` or `LookupError` for anything but one observation.
        """
        writers = [(leaf.path, _leaf_writer(leaf, column)) for leaf in self.leaves]
        if not writers[0][0]:
            return writers[0][1]

        def write_parts(observation: Any) -> None:
            for path, length in self._tuples:
                if len(pick(observation, path)) != length:
                    raise ValueError(f"a Tuple observation must have {length} parts")
            for path, write in writers:
                write(pick(observation, path))

        return write_parts

    def columns(self, observation: Any) -> tuple[np.ndarray, bool]:
        """One observation or a batch as a (rows, n) array, and whether it was a batch."""
        if self._is_reset_result(observation):
            raise ValueError(
                "got the (observation, info) pair that env.reset() returns: "
                "write `observation, info = env.reset()` and pass the observation alone"
            )
        try:
            arrays = [_numbers(pick(observation, leaf.path)) for leaf in self.leaves]
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"the observation does not fit {self.space}: {error!r}") from error
        batch = arrays[0].shape[:1] if arrays[0].shape != self.leaves[0].space.shape else ()
        for path, length in self._tuples:
            part = pick(observation, path)
            if len(part) != length or (batch and not isinstance(part, tuple)):
                raise ValueError(
                    f"the observation does not fit {self.space}: a batch of Tuple observations is "
                    f"a tuple of {length} arrays, not a list of tuples"
                )
        columns = np.empty((self.dims + self.channel, *(batch or (1,))))
        for leaf, array in zip(self.leaves, arrays, strict=True):
            if array.shape != batch + leaf.space.shape:
                raise ValueError(
                    f"an observation of shape {array.shape} does not fit {leaf.space}: "
                    f"expected {leaf.space.shape}, or a batch of those"
                )
            columns[leaf.rows] = array.reshape(columns[leaf.rows].shape[::-1]).T
        return columns, bool(batch)

    def _is_reset_result(self, observation: Any) -> bool:
        if not (isinstance(observation, tuple) and len(observation) == 2):
            return False
        has_dict_there = any(len(leaf.path) > 1 and leaf.path[0] == 1 for leaf in self.leaves)
        return isinstance(observation[1], dict) and not has_dict_there

    def fault(self, columns: np.ndarray) -> str:
        """What is wrong with a (rows, n) array of observations that compiled code refused."""
        low, high, whole = self.limits()[:, :, None]
        valid = (columns >= low) & (columns <= high) & ((whole == 0) | (columns == columns.round()))
        row, column = np.argwhere(~valid)[0]
        value = columns[row, column]
        if not np.isfinite(value):
            return f"dimension {row} of the observation is {'NaN' if np.isnan(value) else value}"
        return f"dimension {row} of the observation is {value:g}, which is not in {self.space}"
