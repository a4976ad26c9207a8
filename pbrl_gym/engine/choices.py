"""Choosing among actions by their values, within the mask."""

import math

import numpy as np

from pbrl_gym.engine.draws import below
from pbrl_gym.engine.rule import LATEST, PREVIOUS, Turn
from pbrl_gym.jit import kernel


@kernel
def allowed(turn: Turn, action: int) -> bool:
    """Whether the latest mask allows the action: in `update`, that of `step.next_state`."""
    return not turn.masked or turn.masks[turn.slot, LATEST, action] != 0


@kernel
def was_allowed(turn: Turn, action: int) -> bool:
    """In `update`, whether the mask of `step.state` allowed the action."""
    return not turn.masked or turn.masks[turn.slot, PREVIOUS, action] != 0


@kernel
def count_allowed(turn: Turn, start: int, stop: int) -> int:
    """How many of the actions `start` to `stop` are allowed."""
    if not turn.masked:
        return stop - start
    count = 0
    for action in range(start, stop):
        count += allowed(turn, action)
    return count


@kernel
def random_action(turn: Turn, actions: int) -> int:
    """One of the allowed actions, each equally likely."""
    skip = below(turn, count_allowed(turn, 0, actions))
    if turn.masked:
        for action in range(actions):
            skip -= allowed(turn, action)
            if skip < 0:
                return action
    return skip


@kernel
def highest(values: np.ndarray, start: int, stop: int) -> float:
    """The largest of `values[start:stop]`."""
    top = values[start]
    for index in range(start + 1, stop):
        top = values[index] if values[index] > top else top
    return top


@kernel
def best_value(turn: Turn, values: np.ndarray) -> float:
    """The largest value of an allowed action: what to look ahead to."""
    if not turn.masked:
        return highest(values, 0, len(values))
    top = -math.inf
    for action in range(len(values)):
        top = max(top, values[action]) if allowed(turn, action) else top
    return top


@kernel
def first_best(turn: Turn, values: np.ndarray, start: int, stop: int) -> int:
    """The allowed action from `start` to `stop` of largest value, with ties going to the first."""
    chosen = start
    for action in range(start + 1, stop):
        is_better = values[action] > values[chosen] or not allowed(turn, chosen)
        chosen = action if is_better and allowed(turn, action) else chosen
    return chosen


@kernel
def best(turn: Turn, values: np.ndarray) -> int:
    """The allowed action of largest value, with ties broken at random."""
    # A rule may also ask for the best of something other than actions.
    free = not turn.masked or len(values) != turn.masks.shape[2]
    chosen = 0
    while not (free or allowed(turn, chosen)):
        chosen += 1
    ties = 1
    for action in range(chosen + 1, len(values)):
        if free or allowed(turn, action):
            if values[action] > values[chosen]:
                chosen, ties = action, 1
            elif values[action] == values[chosen]:
                ties += 1
    if ties > 1:
        for _ in range(below(turn, ties)):
            top = values[chosen]
            chosen += 1
            while values[chosen] != top or not (free or allowed(turn, chosen)):
                chosen += 1
    return chosen
