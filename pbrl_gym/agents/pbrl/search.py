"""Whether a task's reward has still to be found, and the scale on which to look for it.

An agent is *searching* while the best reward that it knows is an ordinary one, which its first
steps paid several times. Following rewards then leads nowhere, so it looks for what is new.
"""

import math

import numpy as np

from pbrl_gym.engine import Step, kernel
from pbrl_gym.jit.records import record

# Whether the search is over; the best confirmed reward, and the steps that have paid it; the length
# of the first episode, and the episodes that terminated; the mean logarithm of the shortfalls.
SEARCH = record(i8="over ties first_length ends shortfalls", f8="best log_shortfall")
SETTLING = 256
"""The steps that show what an ordinary reward is."""
_ORDINARY = 2  # the times that they must pay it again
_WINDOW = 1000  # the steps over which shortfalls are averaged
_LARGEST_RISE = 1.0  # in the logarithm: what a shortfall counts for, above the mean
_PENALTY = 20.0  # in margins
_FAINT = 1e-20  # a value below any real reward


@kernel
def searching(search: np.record, rewards: np.record) -> bool:
    """Whether nothing has yet stood out."""
    return rewards.count >= SETTLING and not search.over


@kernel
def margin(search: np.record, rewards: np.record) -> float:
    """The usual amount by which a reward falls short of the best: a scale for rewards.

    It is a geometric mean in which large shortfalls are cut short, so penalties barely move it.
    """
    if search.shortfalls:
        return math.exp(search.log_shortfall)
    return abs(search.best) or rewards.highest - rewards.lowest or _FAINT


@kernel
def penalty_line(search: np.record, rewards: np.record) -> float:
    """A reward below this is a *penalty*: a case apart, which must not set any scale."""
    return search.best - _PENALTY * margin(search, rewards)


@kernel
def _ending_matters(search: np.record, step: Step) -> bool:
    """Whether this termination is itself something to seek or to avoid."""
    is_avoidable = search.first_length != 0 and search.first_length != step.t + 1
    is_goal = is_avoidable and step.reward >= search.best
    return search.best > 0 or (search.best < 0 and is_goal)


@kernel
def note_step(search: np.record, rewards: np.record, step: Step) -> None:
    """Count a step, once its reward is in `rewards`."""
    if rewards.high != search.best:
        search.over |= rewards.count > SETTLING
        if rewards.high - search.best > margin(search, rewards):  # the old shortfalls mislead
            search.shortfalls = 0
        search.best, search.ties = rewards.high, 0
    elif step.reward == search.best:
        search.ties += 1
    if rewards.count == SETTLING and search.ties < _ORDINARY:
        search.over = 1
    if step.terminated:
        search.ends += 1
        search.over |= _ending_matters(search, step)
    if (step.terminated or step.truncated) and not search.first_length:
        search.first_length = step.t + 1

    shortfall = search.best - max(step.reward, rewards.low)
    if shortfall <= 0 and search.ends:  # the other choice is then an end, which pays nothing
        shortfall = abs(search.best)
    if shortfall > 0:
        search.shortfalls += 1
        change = math.log(shortfall) - search.log_shortfall
        change = min(change, _LARGEST_RISE) if search.shortfalls > 1 else change
        search.log_shortfall += change / min(search.shortfalls, _WINDOW)
