"""Where the remembered observations lie, measured so that a few wild ones do not count."""

import math

import numpy as np

from pbrl_gym.agents.pbrl.replay import AFTER, BEFORE, Replay, place_of, remembered
from pbrl_gym.engine import kernel, routine

MEAN, DEVIATION, EXTENT = range(3)
"""The first rows of a table of spreads, which has a column for each dimension."""
_FLOOR, _CEILING, _COUNT, _SUM, _SQUARES, _LOWEST, _HIGHEST = range(3, 10)
_WILD = 6.0  # standard deviations from the mean
_MOST = 4096  # steps that are looked at


def make_spreads(dims: int) -> np.ndarray:
    """Room for `measure`."""
    return np.zeros((_HIGHEST + 1, dims))


@kernel
def _add(spreads: np.ndarray, point: np.ndarray) -> None:
    for dim in range(len(point)):
        x = np.float64(point[dim])
        if spreads[_FLOOR, dim] <= x <= spreads[_CEILING, dim]:
            spreads[_COUNT, dim] += 1
            spreads[_SUM, dim] += x
            spreads[_SQUARES, dim] += x * x
            spreads[_LOWEST, dim] = min(spreads[_LOWEST, dim], x)
            spreads[_HIGHEST, dim] = max(spreads[_HIGHEST, dim], x)


@kernel
def _conclude(spreads: np.ndarray, dim: int, is_first: bool) -> None:
    extent = spreads[_HIGHEST, dim] - spreads[_LOWEST, dim]
    if is_first or extent > 0:  # if all that varies is wild, as a rare flag is, it is not wild
        mean = spreads[_SUM, dim] / spreads[_COUNT, dim]
        variance = spreads[_SQUARES, dim] / spreads[_COUNT, dim] - mean * mean
        spreads[MEAN, dim] = mean
        spreads[DEVIATION, dim] = math.sqrt(max(0.0, variance)) if extent > 0 else 0.0
        spreads[EXTENT, dim] = extent
    spreads[_FLOOR, dim] = spreads[MEAN, dim] - _WILD * spreads[DEVIATION, dim]
    spreads[_CEILING, dim] = spreads[MEAN, dim] + _WILD * spreads[DEVIATION, dim]


@routine
def measure(m: Replay, lane: int, spreads: np.ndarray) -> None:
    """Find each dimension's spread among the points, and then again without the wild values."""
    count, oldest = remembered(m, lane), m.span[lane].oldest
    looks = min(count, _MOST)
    for dim in range(spreads.shape[1]):
        spreads[_FLOOR, dim], spreads[_CEILING, dim] = -math.inf, math.inf
    for sweep in range(2):
        for dim in range(spreads.shape[1]):
            spreads[_COUNT, dim] = spreads[_SUM, dim] = spreads[_SQUARES, dim] = 0
            spreads[_LOWEST, dim], spreads[_HIGHEST, dim] = math.inf, -math.inf
        for look in range(looks):
            place = place_of(m, oldest + look * count // looks)
            _add(spreads, m.points[lane, place, AFTER])
            if m.steps[lane, place].first:
                _add(spreads, m.points[lane, place, BEFORE])
        for dim in range(spreads.shape[1]):
            _conclude(spreads, dim, sweep == 0)
