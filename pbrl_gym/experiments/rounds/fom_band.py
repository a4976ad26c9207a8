"""The uncertainty of a figure of merit."""

import numpy as np

from pbrl_gym.experiments.estimates import Estimate
from pbrl_gym.experiments.rounds.result import RoundsResult, figure_of_merit


def fom_band(result: RoundsResult, errors: float) -> Estimate:
    """The figure of merit, and the episodes over which the curve's band meets the target.

    The band reaches so many standard errors either side. The low end is where its top first
    reaches the target, and the high end where its bottom is last below it. Each can then be wrong
    only if the band misses the truth at one episode, however many episodes there are.
    """
    fom, mean, reach = result.fom, result.mean_successes, errors * result.se_successes
    assert result.target is not None  # or `fom` would have raised
    low = int(np.logical_and.accumulate(mean + reach < result.target).sum())
    return Estimate(fom, low, figure_of_merit(mean - reach, result.target))
