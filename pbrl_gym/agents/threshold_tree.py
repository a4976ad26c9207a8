"""Choosing among any number of actions with thresholds alone.

The actions are the leaves of a binary tree, and each level of it compares one sample of the signal
with a threshold (Naruse et al. 2018). A rule supplies a *preference* for each action, in log-odds.
A node's threshold is the level that gives its two halves the odds of their best preferences. A
*ladder* holds those thresholds for one source, with a *rung* for each step of log-odds.

On a *coarse* signal, one with few levels or with many samples clipped to one, most odds have no
threshold. A node then alternates between the two thresholds on either side of the wanted odds, on a
fixed schedule over the *number* of the decision, so that the odds are right on average.
"""

import math
from functools import lru_cache

import numpy as np

from pbrl_gym.compiling import bind, kernel, routine
from pbrl_gym.engine import Turn, level
from pbrl_gym.engine.rule import highest
from pbrl_gym.sources import LaserChaos
from pbrl_gym.sources.base import HIGHEST, LEVELS, LOWEST, Source, level_shares

SURE = 5.0  # the most log-odds that preferences give a half, so the other is still tried
_RUNGS, _REACH = 128, 6  # a ladder's rungs for each unit of log-odds, and its units on each side
_LOG_ODDS = np.linspace(-_REACH, _REACH, 2 * _REACH * _RUNGS + 1)
_WANTED = 1 / (1 + np.exp(-_LOG_ODDS))

# A signal is coarse if the nearest threshold can miss by more than either of these. Tighter limits
# give truer odds, and looser ones leave more signals with steady thresholds. The laser is within
# both at every interval.
_MOST_ODDS_ERROR = 0.02
_MOST_LOG_ODDS_ERROR = 0.7

# A ladder's rows: the lower half's probability, and the threshold. A coarse signal's has two more:
# the next threshold down, and the share of decisions that use it.
ODDS, THRESHOLD, ALTERNATE, SHARE = range(4)
# What a slot notes of a state: how far learning had got at its last decision there, and how many
# decisions it has made there with nothing learned in between.
_LEARNED, _REPEATS = range(2)

# How far a schedule moves for each decision and for each state, at each of up to 16 depths. The
# roots of primes have no rational relation, so no depth keeps step with another or with a task's
# period (Weyl 1916).
_PRIMES = [n for n in range(2, 132) if all(n % factor for factor in range(2, n))]
_DECISION_STRIDES = np.sqrt(_PRIMES[:16]) % 1
_STATE_STRIDES = np.sqrt(_PRIMES[16:]) % 1


def make_ladder(source: Source) -> np.ndarray:
    """For each log-odds, the threshold or pair of thresholds that `source` exceeds so often."""
    shares = _laser_shares(source) if type(source) is LaserChaos else level_shares(source)
    return _ladder(np.asarray(shares, float).tobytes()).copy()


# Each agent makes a laser of its own, and counting its levels takes as long as a thousand steps.
_laser_shares = lru_cache(level_shares)


@lru_cache
def _ladder(packed_shares: bytes) -> np.ndarray:
    shares = np.frombuffer(packed_shares)
    nearest = _nearest_ladder(shares)
    return _alternating_ladder(shares) if _is_coarse(nearest[ODDS]) else nearest


def _nearest_ladder(shares: np.ndarray) -> np.ndarray:
    levels = LEVELS[shares > 0]
    cuts = (levels[:-1] + levels[1:]) / 2 if len(levels) > 1 else levels + 0.5
    above = 1 - shares[shares > 0].cumsum()[: len(cuts)]
    nearest = cuts[np.searchsorted(-(above[:-1] + above[1:]) / 2, -_WANTED)]
    return np.array([odds_above(shares, nearest), nearest])


def _is_coarse(nearest_odds: np.ndarray) -> bool:
    used = np.abs(_LOG_ODDS) <= SURE
    given = nearest_odds[used]
    with np.errstate(divide="ignore"):
        log_odds = np.log(given) - np.log1p(-given)
    odds_error = np.abs(given - _WANTED[used]).max()
    log_odds_error = np.abs(log_odds - _LOG_ODDS[used]).max()
    return bool(odds_error > _MOST_ODDS_ERROR or log_odds_error > _MOST_LOG_ODDS_ERROR)


def _alternating_ladder(shares: np.ndarray) -> np.ndarray:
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
def alternates(ladder: np.ndarray) -> bool:
    """Whether this is a coarse signal's ladder."""
    return len(ladder) > ALTERNATE


def make_repeats(ladder: np.ndarray, slots: int, states: int) -> np.ndarray:
    """The scratch that `number_decision` writes. A fine signal needs none."""
    return np.zeros((slots, states if len(ladder) > ALTERNATE else 0, 2), np.int64)


@kernel
def number_decision(repeats: np.ndarray, turn: Turn, state: int, visits: int, learned: int) -> int:
    """This decision's number, in a state with `visits`. Any update there must change `learned`.

    Training's numbers follow from what a model file holds, so it resumes exactly. `predict` adds no
    visits, so its repeats are counted instead: it would otherwise keep one threshold of each pair.
    """
    noted = repeats[turn.slot, state]
    if noted[_LEARNED] != learned:
        noted[_LEARNED] = learned
        noted[_REPEATS] = 0
    # A vector's environments all decide before any is learned from. The last slot is `predict`'s.
    place = 0 if turn.slot == len(repeats) - 1 else turn.slot - turn.lane
    number = visits + place + noted[_REPEATS]
    noted[_REPEATS] += 1
    return number


def next_numbers(
    repeats: np.ndarray, states: np.ndarray, visits: np.ndarray, learned: np.ndarray
) -> np.ndarray:
    """The numbers that `predict` would give to a batch of decisions in `states`."""
    if not repeats.size:
        return np.zeros(len(states), np.int64)
    noted = repeats[-1, states]
    before_batch = np.where(noted[:, _LEARNED] == learned, noted[:, _REPEATS], 0)
    order = np.argsort(states, kind="stable")
    in_batch = np.empty(len(states), np.int64)
    in_batch[order] = np.arange(len(states)) - np.searchsorted(states[order], states[order])
    return visits.astype(np.int64) + before_batch + in_batch


@kernel
def rung_for(lead: float, start: int, stop: int) -> int:
    """The rung of the node over `start` to `stop` when its lower half leads by `lead`."""
    middle = (start + stop) // 2
    lead = min(lead, SURE) if lead > -SURE else -SURE
    if (stop - start) % 2:  # equal preferences must give each action, not each half, even odds
        lead += math.log((middle - start) / (stop - middle))
    return int((lead + _REACH) * _RUNGS + 0.5)


@kernel
def threshold_for(ladder: np.ndarray, rung: int, depth: int, state: int, number: int) -> float:
    """The threshold on `rung`, for a node at `depth` in the state's decision with this number."""
    if alternates(ladder):
        # Starting half way, the first decision takes the nearer threshold.
        phase = 0.5 + number * _DECISION_STRIDES[depth] + state * _STATE_STRIDES[depth]
        if phase - math.floor(phase) < ladder[SHARE, rung]:
            return ladder[ALTERNATE, rung]
    return ladder[THRESHOLD, rung]


@kernel
def _lead(preferences: np.ndarray, start: int, stop: int) -> float:
    """By how much the lower half of the actions `start` to `stop` is preferred."""
    middle = (start + stop) // 2
    return highest(preferences, start, middle) - highest(preferences, middle, stop)


@routine
def descend(
    ladder: np.ndarray, preferences: np.ndarray, turn: Turn, state: int, number: int
) -> int:
    """The action that the signal picks. A level above a threshold takes the lower half."""
    start, stop, depth = 0, len(preferences), 0
    while stop - start > 1:
        rung = rung_for(_lead(preferences, start, stop), start, stop)
        if level(turn, depth) > threshold_for(ladder, rung, depth, state, number):
            stop = (start + stop) // 2
        else:
            start = (start + stop) // 2
        depth += 1
    return start


def nodes(actions: int) -> np.ndarray:
    """Each node's first action, stop and depth: the root, then each level from the left."""
    found = [(0, actions, 0)] if actions > 1 else []
    for start, stop, depth in found:
        middle = (start + stop) // 2
        halves = (start, middle), (middle, stop)
        found.extend((first, end, depth + 1) for first, end in halves if end - first > 1)
    return np.array(found, np.int64).reshape(-1, 3)


def _fill_leads(preferences: np.ndarray, spans: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for node in range(len(spans)):
            out[row, node] = _lead(preferences[row], spans[node, 0], spans[node, 1])


def leads_of(preferences: np.ndarray) -> np.ndarray:
    """Every node's lead, (n, actions - 1), for preferences of shape (n, actions)."""
    spans = nodes(preferences.shape[1])
    out = np.empty((len(preferences), len(spans)))
    arguments = np.ascontiguousarray(preferences, float), spans, out
    bind(_fill_leads, arguments)(*arguments)
    return out


def _fill_thresholds(
    ladder: np.ndarray, spans: np.ndarray, states: np.ndarray, numbers: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        for node in range(len(spans)):
            rung = rung_for(out[row, node], spans[node, 0], spans[node, 1])
            out[row, node] = threshold_for(ladder, rung, spans[node, 2], states[row], numbers[row])


def thresholds(
    ladder: np.ndarray, leads: np.ndarray, states: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    """Every node's threshold, (n, actions - 1), in n decisions with these states and numbers."""
    out = np.array(leads, float, order="C")  # each lead gives way to its threshold
    arguments = ladder, nodes(leads.shape[1] + 1), np.array(states, np.int64), numbers, out
    bind(_fill_thresholds, arguments)(*arguments)
    return out


def _fill_odds(ladder: np.ndarray, spans: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for node in range(len(spans)):
            out[row, node] = ladder[ODDS, rung_for(out[row, node], spans[node, 0], spans[node, 1])]


def odds(ladder: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The probability of each action, (n, actions), under leads of shape (n, actions - 1)."""
    spans = nodes(leads.shape[1] + 1)
    lower = np.array(leads, float, order="C")  # each lead gives way to its lower half's odds
    arguments = ladder, spans, lower
    bind(_fill_odds, arguments)(*arguments)
    result = np.ones((len(leads), len(spans) + 1))
    for node, (start, stop, _) in enumerate(spans):
        result[:, start : (start + stop) // 2] *= lower[:, node, None]
        result[:, (start + stop) // 2 : stop] *= 1 - lower[:, node, None]
    return result
