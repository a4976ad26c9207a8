"""What a many-round run adds up about each episode, whichever loop runs it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pbrl_gym.jit import bind, kernel

MEASURES = ("returns", "lengths", "successes", "regrets", "best")
WINDOW = 10
"""The episodes over which distinct states are counted."""


class Tally(NamedTuple):
    """Sums over rounds, in a column for each group, and the running rounds' own counts."""

    sums: np.ndarray
    """(episodes, measures, columns). The last two measures are a bandit's alone."""
    variety: np.ndarray
    """(episodes // 10, columns)."""
    arm_rewards: np.ndarray
    """(episodes, arms), or no arms."""
    column: np.ndarray
    episode: np.ndarray
    """Each lane's finished episodes."""
    total: np.ndarray
    """Each lane's sum of returns."""
    seen: np.ndarray
    """(lanes, states): 1 for each state acted in during this window."""


@kernel
def record(
    tally: Tally, lane: int, total: float, length: int, failed: int, regret: float, action: int
) -> None:
    """Add a finished episode, unless the lane's round is already over."""
    episode, column = tally.episode[lane], tally.column[lane]
    if episode >= len(tally.sums):
        return
    tally.episode[lane] += 1
    tally.total[lane] += total
    tally.sums[episode, 0, column] += total
    tally.sums[episode, 1, column] += length
    tally.sums[episode, 2, column] += length - failed
    if tally.sums.shape[1] > 3:
        tally.sums[episode, 3, column] += regret
        tally.sums[episode, 4, column] += regret == 0
    if tally.arm_rewards.shape[1]:
        tally.arm_rewards[episode, action] += total
    if episode % WINDOW == WINDOW - 1:
        distinct = 0
        for state in range(tally.seen.shape[1]):
            distinct += tally.seen[lane, state]
            tally.seen[lane, state] = 0
        tally.variety[episode // WINDOW, column] += distinct


def _record_first_lane(
    tally: tuple[np.ndarray, ...],
    total: float,
    length: int,
    failed: int,
    regret: float,
    action: int,
) -> None:
    record(Tally(*tally), 0, total, length, failed, regret, action)


def recorder(tally: Tally) -> Callable[..., None]:
    """`record` for lane 0 of this tally, to call from Python."""
    return partial(bind(_record_first_lane, (tuple(tally), 0.0, 0, 0, 0.0, 0)), tuple(tally))
