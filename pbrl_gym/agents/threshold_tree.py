"""Choosing among any number of actions with thresholds alone.

The actions are the leaves of a binary tree, and each level of it compares one sample of the signal
with a threshold (Naruse et al. 2018). A rule supplies a *preference* for each action, in log-odds.
A node's threshold is the level that gives its two halves the odds of their best preferences.
"""

import math
from functools import lru_cache

import numpy as np

from pbrl_gym.compiling import bind, kernel, routine
from pbrl_gym.engine import Turn, level
from pbrl_gym.engine.rule import highest
from pbrl_gym.sources import LaserChaos
from pbrl_gym.sources.base import LEVELS, Source

SURE = 5.0  # the most log-odds that preferences give a half, so the other is still tried
_RUNGS, _REACH = 128, 6  # a ladder's rungs for each unit of log-odds, and its units on each side


def make_ladder(source: Source) -> np.ndarray:
    """For each log-odds, the threshold that `source` exceeds with the nearest probability."""
    # Counting the laser's levels takes as long as a thousand steps. Other sources may be mutable.
    return (_ladder if type(source) is LaserChaos else _ladder.__wrapped__)(source).copy()


@lru_cache
def _ladder(source: Source) -> np.ndarray:
    shares = source.distribution()
    levels, shares = LEVELS[shares > 0], shares[shares > 0]
    cuts = (levels[:-1] + levels[1:]) / 2 if len(levels) > 1 else levels + 0.5
    above = 1 - shares.cumsum()[: len(cuts)]
    wanted = 1 / (1 + np.exp(-np.linspace(-_REACH, _REACH, 2 * _REACH * _RUNGS + 1)))
    return cuts[np.searchsorted(-(above[:-1] + above[1:]) / 2, -wanted)]


@kernel
def threshold_for(ladder: np.ndarray, lead: float, start: int, stop: int) -> float:
    """The threshold of the node over `start` to `stop` when its lower half leads by `lead`."""
    middle = (start + stop) // 2
    lead = min(lead, SURE) if lead > -SURE else -SURE
    if (stop - start) % 2:  # equal preferences must give each action, not each half, even odds
        lead += math.log((middle - start) / (stop - middle))
    return ladder[int((lead + _REACH) * _RUNGS + 0.5)]


@kernel
def _threshold(ladder: np.ndarray, preferences: np.ndarray, start: int, stop: int) -> float:
    """The threshold of the node over actions `start` to `stop`."""
    middle = (start + stop) // 2
    lead = highest(preferences, start, middle) - highest(preferences, middle, stop)
    return threshold_for(ladder, lead, start, stop)


@routine
def descend(ladder: np.ndarray, preferences: np.ndarray, actions: int, turn: Turn) -> int:
    """The action that the signal picks. A level above a threshold takes the lower half."""
    start, stop, depth = 0, actions, 0
    while stop - start > 1:
        if level(turn, depth) > _threshold(ladder, preferences, start, stop):
            stop = (start + stop) // 2
        else:
            start = (start + stop) // 2
        depth += 1
    return start


def nodes(actions: int) -> np.ndarray:
    """The first action and the stop of each node: the root, then each level from the left."""
    found = [(0, actions)] if actions > 1 else []
    for start, stop in found:
        middle = (start + stop) // 2
        found.extend(half for half in ((start, middle), (middle, stop)) if half[1] - half[0] > 1)
    return np.array(found, np.int64).reshape(-1, 2)


def _fill(ladder: np.ndarray, preferences: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for node in range(len(nodes)):
            out[row, node] = _threshold(ladder, preferences[row], nodes[node, 0], nodes[node, 1])


def thresholds(ladder: np.ndarray, preferences: np.ndarray) -> np.ndarray:
    """Every node's threshold, (n, actions - 1), for preferences of shape (n, actions)."""
    spans = nodes(preferences.shape[1])
    out = np.empty((len(preferences), len(spans)))
    arguments = ladder, np.ascontiguousarray(preferences, float), spans, out
    bind(_fill, arguments)(*arguments)
    return out


def odds(source: Source, thresholds: np.ndarray) -> np.ndarray:
    """The probability of each action, (n, actions), under thresholds of shape (n, actions - 1)."""
    tail = np.append(source.distribution()[::-1].cumsum()[::-1], 0)
    above = np.minimum(tail[np.searchsorted(LEVELS, thresholds, side="right")], 1)
    result = np.ones((len(thresholds), thresholds.shape[1] + 1))
    for node, (start, stop) in enumerate(nodes(result.shape[1])):
        result[:, start : (start + stop) // 2] *= above[:, node, None]
        result[:, (start + stop) // 2 : stop] *= 1 - above[:, node, None]
    return result
