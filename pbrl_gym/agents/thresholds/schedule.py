"""Alternating between two thresholds on a coarse signal, so that the odds are right on average.

The schedule is a fixed function of a decision's *number*. The signal stays the only randomness.
"""

import math

import numpy as np

from pbrl_gym.agents.thresholds.quantiles import ALTERNATE, SHARE, THRESHOLD, alternates
from pbrl_gym.engine import Turn, kernel

# What a slot notes of a state: how far learning had got at its last decision there, and how many
# decisions it has made there with nothing learned in between.
_LEARNED, _REPEATS = range(2)

# How far a schedule moves for each decision and for each state, at each depth of the trees. The
# roots of primes have no rational relation, so no depth keeps step with another or with a task's
# period (Weyl 1916).
_PRIMES = [n for n in range(2, 720) if all(n % factor for factor in range(2, math.isqrt(n) + 1))]
_STRIDES = (np.sqrt(_PRIMES) % 1).reshape(-1, 2, 16)
_DECISION_STRIDES, _STATE_STRIDES = _STRIDES[:, 0].ravel(), _STRIDES[:, 1].ravel()


def make_repeats(quantiles: np.ndarray, slots: int, states: int) -> np.ndarray:
    """The scratch that `number_decision` writes. A fine signal needs none."""
    return np.zeros((slots, states if len(quantiles) > ALTERNATE else 0, 2), np.int64)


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
def threshold_for(quantiles: np.ndarray, column: int, depth: int, state: int, number: int) -> float:
    """The threshold in `column`, for a node at `depth` in the state's decision with this number."""
    if alternates(quantiles):
        # Starting half way, the first decision takes the nearer threshold.
        place = depth % len(_STATE_STRIDES)
        phase = 0.5 + number * _DECISION_STRIDES[place] + state * _STATE_STRIDES[place]
        if phase - math.floor(phase) < quantiles[SHARE, column]:
            return quantiles[ALTERNATE, column]
    return quantiles[THRESHOLD, column]
