"""The uncertainty of a figure of merit."""

from pbrl_gym.experiments.estimates import Estimate
from pbrl_gym.experiments.rounds_result import RoundsResult, figure_of_merit


def fom_band(result: RoundsResult, errors: float) -> Estimate:
    """The figure of merit, and that of the curve raised and lowered by so many standard errors.

    It is where a nearly level curve crosses the target, so its error is lopsided, and resampling
    the rounds would be biased: more noise means a later last dip.
    """
    fom, mean, reach = result.fom, result.mean_successes, errors * result.se_successes
    assert result.target is not None  # or `fom` would have raised
    return Estimate(fom, *(figure_of_merit(mean + s * reach, result.target) for s in (1, -1)))
