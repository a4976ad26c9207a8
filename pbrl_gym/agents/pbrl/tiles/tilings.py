"""Tile coding: overlapping grids that let one step teach the observations near it."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pbrl_gym.spaces.grid import Bins, Bounds, bins_per_dimension, bounds_per_dimension
from pbrl_gym.spaces.layout import Layout

MAX_DIMENSIONS = 64
FEW = 6
"""With more dimensions than this, learning is given more of everything."""
# The share of tilings that see 1, 2 and 3 dimensions; the rest see up to eight. Those that see few
# learn fast, and those that see many learn what the others cannot.
_SHARES, _SHARES_PAST_FEW = (0.11, 0.12, 0.39), (0.06, 0.1, 0.16)
_ORDERS = 1, 2, 3, 8
_RESOLUTIONS = 2.3  # tilings are up to this much finer or coarser, so ranges need not be right
_BEND = 3.0  # tiles widen away from the middle of an estimated range
_GOLDEN = (math.sqrt(5) - 1) / 2


class Tilings(NamedTuple):
    """The grids, for observations that are scaled to ranges of width 1."""

    lattice: np.ndarray
    """(dims, 2, tilings): tiles to a range, or 0 if a tiling ignores the dimension; and offsets."""
    hashes: np.ndarray
    given: np.ndarray
    """(3, dims): a fixed range's middle and inverse width, or zeros; and each dimension's bend."""


def count(dims: int) -> int:
    """How many tilings cover that many dimensions."""
    return 32 if dims <= 4 else 48 if dims <= FEW else 128


def default_bins(dims: int) -> int:
    """Tiles across a range in a middling tiling: fewer where there is more space to fill."""
    return 6 if dims <= 4 else 4


def make_tilings(layout: Layout, bins: Bins, bounds: Bounds | None) -> Tilings:
    """The tilings of an observation. A category is a tile of its own in each that sees it."""
    boxes, given = ~layout.discrete, np.zeros((3, layout.dims))
    lattice, hashes = _pattern(layout.dims)
    lattice = lattice.copy()
    lattice[boxes, 0] *= np.array(bins_per_dimension(layout, bins))[:, None]
    lattice[~boxes, 0], lattice[~boxes, 1] = lattice[~boxes, 0] > 0, 0.5
    given[0, ~boxes], given[1, ~boxes] = layout.low[~boxes], 1
    if bounds is None:
        given[2, boxes] = _BEND
    else:
        low, high = bounds_per_dimension(layout, bounds).T
        given[0, boxes], given[1, boxes] = (low + high) / 2, 1 / np.where(low < high, high - low, 1)
    return Tilings(lattice, hashes.copy(), given)


@lru_cache
def _pattern(dims: int) -> tuple[np.ndarray, np.ndarray]:
    """A lattice for one bin, in which every dimension and every pair is seen about equally."""
    tilings, shares = count(dims), np.cumsum(_SHARES if dims <= FEW else _SHARES_PAST_FEW)
    # A saved model depends on these numbers, and NumPy never changes this generator's.
    draws = np.random.RandomState(0)
    lattice, together = np.zeros((dims, 2, tilings), np.float32), np.zeros((dims, dims))
    for k in range(tilings):
        order = min(dims, _ORDERS[np.searchsorted(shares, (k + 0.5) / tilings)])
        crowding, seen = together.diagonal() + draws.random_sample(dims) / 2, []
        for _ in range(order):
            seen.append(int(crowding.argmin()))
            crowding += together[seen[-1]]
            crowding[seen[-1]] = np.inf
        together[np.ix_(seen, seen)] += 1
        fineness = 2 * (k * _GOLDEN % 1) - 1 + (0.4 * draws.random_sample(order) - 0.2)
        lattice[seen, 0, k] = _RESOLUTIONS**fineness
    for scales, offsets in lattice:
        seeing = np.flatnonzero(scales)
        offsets[seeing] = (draws.permutation(len(seeing)) + 0.5) / len(seeing)
    return lattice, draws.randint(0, 2**32, (dims + 1, tilings), np.uint32) | 1
