"""Noticing that a task has changed, so that the steps remembered from before would mislead.

Each window of steps gets a score: the discounted return of an episode with such rewards and ends.
The task has changed if a window loses most of what learning had gained, and the next two stay poor.
"""

import numpy as np

from pbrl_gym.engine import kernel
from pbrl_gym.jit.records import record

# The window's steps, those that the agent chose, those that ended an episode, and its total reward;
# the windows so far, and the poor ones in a row; the lowest score, the usual one and its deviation.
WATCH = record(i8="steps own ends windows poor", f8="total lowest usual deviation")
WINDOW = 1000
POOR_WINDOWS = 3
SINCE_CHANGE = (POOR_WINDOWS - 1) * WINDOW
"""The latest steps, which surely came after a change that has just been noticed."""
# The share of the gain that a poor window has lost. The next ones may have won some of it back.
_LOST, _STILL_LOST = 0.7, 0.3
_DEVIATIONS = 5.0  # the usual deviations that it has lost, so that luck is not taken for a change
_OWN = 0.9  # the share of its actions that were the agent's: poor play in a log shows no change
_RATE = 0.25  # how fast the usual score and deviation follow


@kernel
def mean_return(total: float, steps: int, ends: int, gamma: float) -> float:
    """The discounted return of steps with that total reward, of which `ends` ended an episode."""
    return total / max(steps * (1 - gamma) + gamma * ends, 1e-3 * steps)


@kernel
def _is_poor(watch: np.record, score: float) -> bool:
    loss, gain = watch.usual - score, watch.usual - watch.lowest
    is_large = (
        loss > (_STILL_LOST if watch.poor else _LOST) * gain
        and loss > _DEVIATIONS * watch.deviation
    )
    return is_large and watch.windows > POOR_WINDOWS and watch.own >= _OWN * watch.steps


@kernel
def has_changed(watch: np.record, reward: float, ended: bool, own: bool, gamma: float) -> bool:
    """Count a step. True once, when the last `POOR_WINDOWS` windows have all been poor."""
    watch.steps += 1
    watch.own += own
    watch.ends += ended
    watch.total += reward
    if watch.steps < WINDOW:
        return False
    score = mean_return(watch.total, watch.steps, watch.ends, gamma)
    watch.poor = watch.poor + 1 if _is_poor(watch, score) else 0
    watch.steps = watch.own = watch.ends = watch.total = 0
    if watch.poor >= POOR_WINDOWS:
        watch.poor = watch.windows = 0
        return True
    if not watch.windows:
        watch.lowest, watch.usual, watch.deviation = score, score, 0.0
    if not watch.poor:
        watch.windows += 1
        watch.lowest = min(watch.lowest, score)
        # Only falls count: a score that rises is learning, and not luck.
        watch.deviation += _RATE * (max(watch.usual - score, 0.0) - watch.deviation)
        watch.usual += _RATE * (score - watch.usual)
    return False
