"""A grid over an observation, and the number of the cell that an observation falls in."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pbrl_gym import checks
from pbrl_gym.jit import kernel
from pbrl_gym.spaces.layout import Layout

MAX_STATES = 10_000_000
MAX_BINS = 10_000
DEFAULT_BINS = 6
_SMALL = 100_000  # integer states that are worth keeping apart
_QUICKER_TO_COUNT = 7  # edges
WARM_UP = 500
"""Observations seen at even odds before an estimated range is fixed."""
# In standard deviations of the warm-up: the width of an unbounded range, and the widest
# declared range that is believed.
_UNBOUNDED, _WIDEST = 6.0, 30.0

Bins = int | Sequence[int] | np.ndarray
"""One number for every `Box` dimension, or one for each."""
Bounds = Sequence[Sequence[float] | None] | np.ndarray
"""A `(low, high)` for each `Box` dimension. None stands for the declared range."""


class Grid(NamedTuple):
    """A grid in the form that kernels read. Each lane can estimate ranges of its own."""

    edges: np.ndarray
    """(dims, most inner edges, lanes), padded with NaN, which no value reaches."""
    axes: np.ndarray
    """(dims, 4): cells, 1 for a category, and the declared low and high."""
    warm_up: np.ndarray
    """(lanes, 1 + 2 dims): observations still to see, then a mean and squared sum for each dim."""


NO_GRID = Grid(np.zeros((0, 0, 1)), np.zeros((0, 4)), np.zeros((1, 1)))


@kernel
def _bisect(edges: np.ndarray, dim: int, lane: int, value: float) -> int:
    low, high = 0, edges.shape[1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if value >= edges[dim, middle, lane] else (low, middle)
    return low


@kernel
def cell(grid: Grid, lane: int, observations: np.ndarray, slot: int) -> int:
    """The row-major cell of column `slot`. A value on an edge belongs to the bin above it."""
    edges, axes = grid.edges, grid.axes
    index = 0.0
    for dim in range(edges.shape[0]):
        # Nothing is loaded under a condition, so that lanes can go through together.
        value, cells, is_category = observations[dim, slot], axes[dim, 0], axes[dim, 1]
        category, place = value - axes[dim, 2], 0
        if edges.shape[1] > _QUICKER_TO_COUNT:
            place = _bisect(edges, dim, lane, value)
        else:
            for edge in range(_QUICKER_TO_COUNT):  # a fixed count, which the compiler unrolls
                if edge < edges.shape[1]:
                    place += value >= edges[dim, edge, lane]
        index = index * cells + (category if is_category else float(place))
    return int(index)


@kernel
def warm_up(grid: Grid, lane: int, observations: np.ndarray, slot: int) -> None:
    """Count one observation of the warm-up. The last one fixes the lane's edges."""
    seen = grid.warm_up[lane]
    seen[0] -= 1
    for dim in range(grid.edges.shape[0]):
        value, mean = observations[dim, slot], seen[1 + 2 * dim]
        seen[1 + 2 * dim] += (value - mean) / (WARM_UP - seen[0])
        seen[2 + 2 * dim] += (value - mean) * (value - seen[1 + 2 * dim])
        cells, _, low, high = grid.axes[dim]
        if seen[0] == 0 and cells > 1 and low < high and not grid.axes[dim, 1]:
            spread = math.sqrt(seen[2 + 2 * dim] / WARM_UP)
            if not (low <= seen[1 + 2 * dim] <= high and spread <= high - low):
                low, high = -math.inf, math.inf  # the declared range is not kept to
            width = high - low
            if width == math.inf or width > _WIDEST * spread > 0:
                width = _UNBOUNDED * spread or 1.0
            start = max(low, min(seen[1 + 2 * dim] - width / 2, high - width))
            for edge in range(int(cells) - 1):
                grid.edges[dim, edge, lane] = start + width * (edge + 1) / cells


def bins_per_dimension(layout: Layout, bins: Bins) -> list[int]:
    """`bins`, one number or one for each `Box` dimension, as a checked list."""
    boxes = int(np.sum(~layout.discrete))
    listed = np.ravel(bins).tolist() if np.ndim(bins) else [bins] * boxes
    if len(listed) != boxes:
        raise ValueError(f"bins has {len(listed)} entries for {boxes} Box dimensions")
    return [checks.count("bins", each, 1, MAX_BINS) for each in listed]


def bounds_per_dimension(layout: Layout, bounds: Bounds | None) -> np.ndarray:
    """`bounds` as a checked (Box dimensions, 2) array; None stands for the declared range."""
    rows = np.flatnonzero(~layout.discrete)
    result = np.column_stack([layout.low, layout.high])[rows]
    if bounds is not None:
        try:
            given = list(bounds.reshape(-1, 2) if isinstance(bounds, np.ndarray) else bounds)
            for target, pair in zip(result, given, strict=True):
                if pair is not None:
                    target[0], target[1] = pair
                    if not target[0] < target[1]:
                        raise ValueError(f"{pair} is empty")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"bounds must be one (low, high) pair with low < high for each of the {len(rows)} "
                f"Box dimensions, not {bounds!r}"
            ) from error
    unbounded = rows[~np.isfinite(result).all(axis=1)].tolist()
    if unbounded:
        raise ValueError(
            f"dimensions {unbounded} of the observation are unbounded: "
            "pass bounds=[(low, high), ...], one finite pair for each Box dimension"
        )
    return result


def even_grid(layout: Layout, bins: Bins, bounds: Bounds | None) -> Grid:
    """Equal bins over `bounds`, or over the declared ranges."""
    counts = bins_per_dimension(layout, bins)
    _cells(layout, counts)
    edges = []
    for (low, high), count, dtype in zip(
        bounds_per_dimension(layout, bounds), counts, layout.dtypes[~layout.discrete], strict=True
    ):
        inner = np.linspace(low, high, count + 1)[1:-1]
        # A value on an edge must not fall below it by rounding, whether it was computed, typed in
        # decimals or stored in the observation's precision.
        decimals = 14 - math.floor(math.log10(max(abs(low), abs(high)) or 1))
        inner = np.minimum(inner, [round(edge, decimals) for edge in inner.tolist()])
        edges.append(inner.astype(dtype) if dtype.kind == "f" else inner)
    return _assemble(layout, edges)


def grid_with_edges(layout: Layout, edges: Sequence[ArrayLike]) -> Grid:
    """The grid with the given inner edges for each `Box` dimension."""
    boxes = int(np.sum(~layout.discrete))
    try:
        rows = [np.asarray(row, float) for row in edges]
    except (TypeError, ValueError) as error:
        raise ValueError(f"edges must be lists of numbers, not {edges!r}") from error
    if len(rows) != boxes or any(row.ndim != 1 for row in rows):
        raise ValueError(f"edges must be one list of inner edges for each of {boxes} dimensions")
    for dim, row in enumerate(rows):
        checks.count("the number of edges", len(row), 0, MAX_BINS)
        if not (np.isfinite(row).all() and (np.diff(row) > 0).all()):
            raise ValueError(f"the edges of dimension {dim} must be finite and increasing: {row}")
    return _assemble(layout, rows)


def estimated_grid(layout: Layout, bins: Bins) -> Grid:
    """Equal bins over ranges that `warm_up` fixes after the warm-up."""
    grid = _assemble(layout, [np.zeros(count - 1) for count in bins_per_dimension(layout, bins)])
    if not layout.discrete.all():
        grid.warm_up[:, 0] = WARM_UP
    return grid


def default_grid(layout: Layout) -> Grid:
    """A bin for each value of a small integer `Box`; otherwise six bins over estimated ranges."""
    boxes = ~layout.discrete
    values = (layout.high - layout.low + 1)[boxes]
    if layout.whole.all() and math.prod(values.tolist()) <= _SMALL and (values <= MAX_BINS).all():
        lows = layout.low[boxes]
        return _assemble(
            layout, [low + np.arange(0.5, n - 1) for low, n in zip(lows, values, strict=True)]
        )
    return estimated_grid(layout, DEFAULT_BINS)


def for_lanes(grid: Grid, lanes: int) -> Grid:
    """A copy of a one-lane grid for each of `lanes` rounds."""
    return Grid(grid.edges.repeat(lanes, axis=2), grid.axes, grid.warm_up.repeat(lanes, axis=0))


def size(grid: Grid) -> int:
    """The number of cells."""
    return int(grid.axes[:, 0].prod())


def _cells(layout: Layout, bins: list[int]) -> np.ndarray:
    cells = layout.high - layout.low + 1
    cells[~layout.discrete] = bins
    total = math.prod(int(each) for each in cells)
    if total > MAX_STATES:
        shown = f"{total:,}" if total < 10**30 else f"about 1e{len(str(total)) - 1}"
        raise ValueError(
            f"the observation has {shown} states and the limit is {MAX_STATES:,}: "
            "use fewer bins or fewer dimensions"
        )
    return cells


def _assemble(layout: Layout, rows: list[np.ndarray]) -> Grid:
    cells = _cells(layout, [len(row) + 1 for row in rows])
    edges = np.full((layout.dims, max(map(len, rows), default=0), 1), np.nan)
    for dim, row in zip(np.flatnonzero(~layout.discrete), rows, strict=True):
        edges[dim, : len(row), 0] = row
    axes = np.column_stack([cells, layout.discrete, layout.low, layout.high])
    return Grid(edges, np.ascontiguousarray(axes), np.zeros((1, 1 + 2 * layout.dims)))
