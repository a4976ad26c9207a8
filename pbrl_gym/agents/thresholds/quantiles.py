"""The threshold that gives a choice the wanted odds: a quantile of the signal's levels.

A table of quantiles has a column for each step of log-odds. On a *coarse* signal, one with few
levels or with many samples clipped to one, most odds have no threshold. Such a table holds the two
thresholds on either side, and `schedule` alternates between them.
"""

import math
from functools import lru_cache

import numpy as np

from pbrl_gym.jit import kernel
from pbrl_gym.sources import LaserChaos
from pbrl_gym.sources.base import HIGHEST, LEVELS, LOWEST, Source, level_shares

MAX_LEAD = 5.0  # the most log-odds that preferences give a half, so the other is still tried
_STEPS, _REACH = 128, 6  # a table's columns for each unit of log-odds, and its units on each side
_LOG_ODDS = np.linspace(-_REACH, _REACH, 2 * _REACH * _STEPS + 1)
_WANTED = 1 / (1 + np.exp(-_LOG_ODDS))

# A signal is coarse if the nearest threshold can miss by more than either of these. Tighter limits
# give truer odds, and looser ones leave more signals with steady thresholds. The laser is within
# both at every interval.
_MOST_ODDS_ERROR = 0.02
_MOST_LOG_ODDS_ERROR = 0.7

# The rows of a table of quantiles: the lower half's probability, and the threshold. A coarse
# signal's has two more: the next threshold down, and the share of decisions that use it.
ODDS, THRESHOLD, ALTERNATE, SHARE = range(4)


def quantiles_of(source: Source) -> np.ndarray:
    """For each log-odds, the threshold or pair of thresholds that `source` exceeds so often."""
    shares = _laser_shares(source) if type(source) is LaserChaos else level_shares(source)
    return _quantiles(np.asarray(shares, float).tobytes()).copy()


# Each agent makes a laser of its own, and counting its levels takes as long as a thousand steps.
_laser_shares = lru_cache(level_shares)


@lru_cache
def _quantiles(packed_shares: bytes) -> np.ndarray:
    shares = np.frombuffer(packed_shares)
    nearest = _nearest(shares)
    return _alternating(shares) if _is_coarse(nearest[ODDS]) else nearest


def _nearest(shares: np.ndarray) -> np.ndarray:
    levels = LEVELS[shares > 0]
    cuts = (levels[:-1] + levels[1:]) / 2 if len(levels) > 1 else levels + 0.5
    above = 1 - shares[shares > 0].cumsum()[: len(cuts)]
    nearest = cuts[np.searchsorted(-(above[:-1] + above[1:]) / 2, -_WANTED)]
    return np.array([odds_above(shares, nearest), nearest])


def _is_coarse(nearest_odds: np.ndarray) -> bool:
    used = np.abs(_LOG_ODDS) <= MAX_LEAD
    given = nearest_odds[used]
    with np.errstate(divide="ignore"):
        log_odds = np.log(given) - np.log1p(-given)
    odds_error = np.abs(given - _WANTED[used]).max()
    log_odds_error = np.abs(log_odds - _LOG_ODDS[used]).max()
    return bool(odds_error > _MOST_ODDS_ERROR or log_odds_error > _MOST_LOG_ODDS_ERROR)


def _alternating(shares: np.ndarray) -> np.ndarray:
    levels = LEVELS[shares > 0]
    # The outer two lie off the scale, so they also hold for a level that the count did not meet.
    cuts = np.array([LOWEST - 0.5, *(levels[:-1] + levels[1:]) / 2, HIGHEST + 0.5])
    above = odds_above(shares, cuts)
    upper = np.searchsorted(-above, -_WANTED, side="right")
    lower = upper - 1
    share = (_WANTED - above[upper]) / (above[lower] - above[upper])
    return np.array([_WANTED, cuts[upper], cuts[lower], share])


def odds_above(shares: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The probability that a level exceeds each threshold, where the levels have these shares."""
    tail = np.append(shares[::-1].cumsum()[::-1], 0)
    return np.minimum(tail[np.searchsorted(LEVELS, thresholds, side="right")], 1)


@kernel
def alternates(quantiles: np.ndarray) -> bool:
    """Whether this is a coarse signal's table."""
    return len(quantiles) > ALTERNATE


@kernel
def column_for(lead: float, lower: int, upper: int, all_allowed: bool) -> int:
    """The column for a node whose halves hold so many actions, when the lower leads by `lead`."""
    if all_allowed:
        lead = min(lead, MAX_LEAD) if lead > -MAX_LEAD else -MAX_LEAD
    if lower != upper:  # equal preferences must give each action, not each half, even odds
        lead += math.log(lower / upper)
    if not all_allowed:  # a mask can leave the halves too unequal for the table's reach
        lead = min(lead, MAX_LEAD) if lead > -MAX_LEAD else -MAX_LEAD
    return int((lead + _REACH) * _STEPS + 0.5)
