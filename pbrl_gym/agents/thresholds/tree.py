"""Choosing among any number of actions with thresholds alone.

The levels of a part of the action are the leaves of a binary tree, and each depth of it compares
one sample of the signal with a threshold (Naruse et al. 2018). A rule supplies a *preference* for
each leaf, in log-odds. A node's threshold gives its two halves the odds of their best preferences.
"""

import math
from functools import lru_cache

import numpy as np

from pbrl_gym.agents.thresholds.quantiles import ODDS, column_for
from pbrl_gym.agents.thresholds.schedule import threshold_for
from pbrl_gym.engine import Turn, allowed, level
from pbrl_gym.engine.choices import count_allowed, highest
from pbrl_gym.jit import bind, kernel, routine
from pbrl_gym.spaces.actions import depth

START, MIDDLE, STOP, DEPTH, LOWER, UPPER = range(6)
"""A node's entries: where its halves begin and end, its sample, and the nodes that follow it.

In place of a node that follows, -1 - k stands for leaf k.
"""


def joint_tree(levels: tuple[int, ...]) -> np.ndarray:
    """The nodes over joint actions: the first part's tree, with the next part's at each leaf.

    They come root first, and then each depth from the left.
    """
    return _joint_tree(levels).copy()


@lru_cache(16)
def _joint_tree(levels: tuple[int, ...]) -> np.ndarray:
    first_depths = np.cumsum([0, *map(depth, levels)]).tolist()
    blocks = [math.prod(levels[part + 1 :]) for part in range(len(levels))]
    waiting: list[tuple[int, int, int, int]] = []

    def follow(start: int, stop: int, part: int, its_depth: int) -> int:
        if stop - start == 1:
            return -1 - start
        while stop - start == blocks[part]:  # this part is decided
            part += 1
            its_depth = first_depths[part]
        waiting.append((start, stop, part, its_depth))
        return len(waiting) - 1

    follow(0, math.prod(levels), 0, 0)
    nodes = []
    for start, stop, part, its_depth in waiting:
        middle = start + (stop - start) // blocks[part] // 2 * blocks[part]
        lower = follow(start, middle, part, its_depth + 1)
        upper = follow(middle, stop, part, its_depth + 1)
        nodes.append((start, middle, stop, its_depth, lower, upper))
    return np.array(nodes, np.int64).reshape(-1, UPPER + 1)


def separate_trees(levels: tuple[int, ...]) -> tuple[np.ndarray, list[int]]:
    """The nodes of a tree for each part, whose levels lie end to end; and each tree's root."""
    trees, roots = [], []
    first_leaf = first_node = first_depth = 0
    for count in levels:
        nodes = joint_tree((count,))
        nodes[:, :DEPTH] += first_leaf
        nodes[:, DEPTH] += first_depth
        nodes[:, LOWER:] += np.where(nodes[:, LOWER:] < 0, -first_leaf, first_node)
        trees.append(nodes)
        roots.append(first_node if count > 1 else -1 - first_leaf)
        first_leaf += count
        first_node += count - 1
        first_depth += depth(count)
    return np.vstack(trees), roots


@kernel
def takes_lower(
    quantiles: np.ndarray,
    turn: Turn,
    lead: float,
    node: tuple[int, int, int, int],
    state: int,
    number: int,
) -> bool:
    """Whether the level is above the node's threshold. A wholly masked half is never taken."""
    start, middle, stop, its_depth = node
    lower, upper = count_allowed(turn, start, middle), count_allowed(turn, middle, stop)
    if turn.masked and not (lower and upper):
        return lower > 0
    column = column_for(lead, lower, upper, lower + upper == stop - start)
    return level(turn, its_depth) > threshold_for(quantiles, column, its_depth, state, number)


@kernel
def _lead(preferences: np.ndarray, start: int, middle: int, stop: int) -> float:
    """By how much the lower half is preferred."""
    return highest(preferences, start, middle) - highest(preferences, middle, stop)


@kernel
def drop_masked(turn: Turn, preferences: np.ndarray) -> None:
    """Keep masked actions from lending their preferences to their halves."""
    for action in range(len(preferences) if turn.masked else 0):
        if not allowed(turn, action):
            preferences[action] = -math.inf


@routine
def descend(
    quantiles: np.ndarray,
    nodes: np.ndarray,
    root: int,
    preferences: np.ndarray,
    turn: Turn,
    state: int,
    number: int,
) -> int:
    """The leaf under `root` that the signal picks."""
    at = root
    while at >= 0:
        node = nodes[at, START], nodes[at, MIDDLE], nodes[at, STOP], nodes[at, DEPTH]
        lead = _lead(preferences, node[START], node[MIDDLE], node[STOP])
        at = nodes[at, LOWER if takes_lower(quantiles, turn, lead, node, state, number) else UPPER]
    return -1 - at


def _fill_leads(preferences: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for at, node in enumerate(nodes):
            out[row, at] = _lead(preferences[row], node[START], node[MIDDLE], node[STOP])


def leads_of(nodes: np.ndarray, preferences: np.ndarray) -> np.ndarray:
    """Every node's lead, (n, nodes), for preferences of shape (n, leaves)."""
    out = np.empty((len(preferences), len(nodes)))
    arguments = np.ascontiguousarray(preferences, float), nodes, out
    bind(_fill_leads, arguments)(*arguments)
    return out


def _column(lead: float, node: np.ndarray) -> int:
    return column_for(lead, node[MIDDLE] - node[START], node[STOP] - node[MIDDLE], True)


def _fill_thresholds(
    quantiles: np.ndarray,
    nodes: np.ndarray,
    states: np.ndarray,
    numbers: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        for at, node in enumerate(nodes):
            column = _column(out[row, at], node)
            out[row, at] = threshold_for(quantiles, column, node[DEPTH], states[row], numbers[row])


def thresholds(
    quantiles: np.ndarray,
    nodes: np.ndarray,
    leads: np.ndarray,
    states: np.ndarray,
    numbers: np.ndarray,
) -> np.ndarray:
    """Every node's threshold, (n, nodes), in n decisions with these states and numbers."""
    out = np.array(leads, float, order="C")  # each lead gives way to its threshold
    arguments = quantiles, nodes, np.array(states, np.int64), numbers, out
    bind(_fill_thresholds, arguments)(*arguments)
    return out


def _fill_odds(quantiles: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for at, node in enumerate(nodes):
            out[row, at] = quantiles[ODDS, _column(out[row, at], node)]


def odds(quantiles: np.ndarray, nodes: np.ndarray, leads: np.ndarray, leaves: int) -> np.ndarray:
    """The probability of each leaf, (n, leaves), under leads of shape (n, nodes)."""
    lower = np.array(leads, float, order="C")  # each lead gives way to its lower half's odds
    arguments = quantiles, nodes, lower
    bind(_fill_odds, arguments)(*arguments)
    result = np.ones((len(leads), leaves))
    for at, (start, middle, stop) in enumerate(nodes[:, :DEPTH]):
        result[:, start:middle] *= lower[:, at, None]
        result[:, middle:stop] *= 1 - lower[:, at, None]
    return result
