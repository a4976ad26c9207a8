"""Medians and interquartile means over seeds, with percentile bootstrap intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2000
_TAILS = 0.025, 0.975


class Estimate(NamedTuple):
    """A statistic and its 95% interval. What falls on unsolved seeds is infinite."""

    value: float
    low: float
    high: float


def median(values: np.ndarray) -> np.ndarray:
    """The median along the last axis."""
    return np.median(values, axis=-1)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis without the lowest and highest quarter, rounded down."""
    count = values.shape[-1]
    return np.sort(values, axis=-1)[..., count // 4 : count - count // 4].mean(axis=-1)


def bootstrap(values: ArrayLike, statistic: Callable[[np.ndarray], np.ndarray]) -> Estimate:
    """`statistic` of one value for each seed, and its interval under resampling of the seeds."""
    values = np.asarray(values, float)
    picks = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    # Interpolating between quantiles would turn infinities into NaN.
    low, high = np.quantile(statistic(values[picks]), _TAILS, method="closest_observation")
    return Estimate(float(statistic(values)), float(low), float(high))


class Cost(NamedTuple):
    """The median cost of solving a task, where an unsolved seed ranks after every solved one."""

    median: Estimate
    spent: Estimate
    """The same with unsolved seeds at what they had spent: a lower bound on `median`."""

    @property
    def is_bound(self) -> bool:
        """Whether the median falls on an unsolved seed, so that `value` is a lower bound."""
        return not np.isfinite(self.median.value)

    @property
    def value(self) -> float:
        """The median, or its lower bound."""
        return self.spent.value if self.is_bound else self.median.value


def cost(spent: ArrayLike, solved: ArrayLike) -> Cost:
    """The `Cost` from what each seed spent, and whether that solved the task."""
    return Cost(bootstrap(np.where(solved, spent, np.inf), median), bootstrap(spent, median))
