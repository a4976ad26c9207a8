"""An observation as a network's inputs.

A number is one input, standardised. A category has an input for each of its values. Between the two
kinds is an input that is always 1, and stands in for a bias.
"""

import numpy as np

from pbrl_gym.agents.pbrl.network.memory import CATEGORY, Memory
from pbrl_gym.agents.pbrl.spreads import DEVIATION, EXTENT, MEAN, measure
from pbrl_gym.engine import kernel, routine
from pbrl_gym.spaces.layout import Layout

MAX_CATEGORIES = 65_536
"""The most values of all categories together."""
MIDDLE, SCALE = range(2)
"""The rows of a lane's `ranges`."""
_SPAN = (
    4.0  # a dimension's inputs span no more than this, or a cell seldom set would drown the rest
)
_CHOSEN = 2.0  # the input for a category's value
_LIMIT = np.float32(10)  # no input is larger
_SPARSE = 0.2  # below this share of inputs in use, skipping the zeros beats a full product
_LOOKS = 64  # steps that show that share


def _values_of_categories(layout: Layout) -> np.ndarray:
    """For each dimension, or 0 if it is a number. One with two values is a number."""
    values = layout.high - layout.low + 1
    return np.where(layout.discrete & (values > 2), values, 0)


def count_categories(layout: Layout) -> int:
    """The values of all categories together."""
    return int(_values_of_categories(layout).sum())


def make_categories(layout: Layout) -> np.ndarray:
    """A `CATEGORY` for each."""
    values = _values_of_categories(layout)
    dims = np.flatnonzero(values)
    categories = np.zeros(len(dims), CATEGORY)
    categories["dim"], categories["lowest"] = dims, layout.low[dims]
    categories["first"] = layout.dims + 1 + (values.cumsum() - values)[dims]
    return categories


@kernel
def standardised(m: Memory, lane: int, point: np.ndarray, dim: int) -> np.float32:
    """The input for one number of a point."""
    x = (np.float32(point[dim]) - m.ranges[lane, MIDDLE, dim]) * m.ranges[lane, SCALE, dim]
    return min(max(x, -_LIMIT), _LIMIT)


@kernel
def _share_in_use(m: Memory, lane: int) -> float:
    looks, dims = min(_LOOKS, m.span[lane].steps), m.points.shape[3]
    in_use = 0
    for place in range(looks):
        for dim in range(dims):
            in_use += standardised(m, lane, m.points[lane, place, 0], dim) != 0
    return in_use / (looks * dims)


@routine
def fit_ranges(m: Memory, lane: int) -> None:
    """Scale the inputs to the remembered observations."""
    measure(m, lane, m.spreads)
    for dim in range(m.ranges.shape[2]):
        mean, zero = m.spreads[MEAN, dim], -m.origin[lane, dim]
        scale = 1 / max(m.spreads[DEVIATION, dim], (m.spreads[EXTENT, dim] or 1.0) / _SPAN)
        is_near_zero = abs(mean - zero) * scale < 0.5  # then zero stays zero, and can be skipped
        m.ranges[lane, MIDDLE, dim] = zero if is_near_zero else mean
        m.ranges[lane, SCALE, dim] = min(scale, 1e30)
    for category in m.categories:
        m.ranges[lane, SCALE, category.dim] = 0
    m.totals[lane].sparse = len(m.categories) > 0 or _share_in_use(m, lane) < _SPARSE


@kernel
def _write_sparse(m: Memory, lane: int, point: np.ndarray, sample: int) -> None:
    features, sources = m.features[sample], m.sources[sample]
    middles, scales = m.ranges[lane, MIDDLE], m.ranges[lane, SCALE]
    features[0], sources[0], count = 1, len(point), 1
    for dim in range(len(point)):
        if np.float32(point[dim]) != middles[dim] and scales[dim]:
            features[count], sources[count] = standardised(m, lane, point, dim), dim
            count += 1
    for category in m.categories:
        value = point[category.dim] + (m.origin[lane, category.dim] - category.lowest)
        features[count], sources[count] = _CHOSEN, category.first + int(value)
        count += 1
    m.counts[sample] = count


@kernel
def write_inputs(m: Memory, lane: int, point: np.ndarray, sample: int) -> None:
    """Make a point the inputs of one sample of the batch."""
    if m.totals[lane].sparse:
        _write_sparse(m, lane, point, sample)
        return
    features = m.features[sample]
    for dim in range(len(point)):
        features[dim] = standardised(m, lane, point, dim)
    features[len(point)] = 1
