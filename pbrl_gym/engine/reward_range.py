"""The range of the rewards, measured so that one wild reward cannot spoil it.

The *range* runs from the second lowest reward to the second highest. So the first reward beyond it
is *lone*, and counts for only a few widths of the range. A second such reward confirms the first.
"""

import numpy as np

from pbrl_gym.jit import kernel
from pbrl_gym.jit.records import record

REWARD_RANGE = record(i8="count", f8="lowest low high highest")
NEAR = 2.0
"""How far a lone loss counts, in widths, or a lone gain that one pull can check."""
GAIN_REACH = 100.0
"""How far another lone gain counts: enough to pay for a hundred steps that lead back to it."""
_FEWEST = 64  # rewards that make a range


@kernel
def note_reward(rewards: np.record, reward: float) -> None:
    """Count a reward into a `REWARD_RANGE`."""
    if not rewards.count:
        rewards.lowest = rewards.low = rewards.high = rewards.highest = reward
    elif rewards.count == 1:
        rewards.lowest = rewards.high = min(rewards.lowest, reward)
        rewards.highest = rewards.low = max(rewards.highest, reward)
    else:
        rewards.low = min(rewards.low, max(rewards.lowest, reward))
        rewards.high = max(rewards.high, min(rewards.highest, reward))
        rewards.lowest = min(rewards.lowest, reward)
        rewards.highest = max(rewards.highest, reward)
    rewards.count += 1


@kernel
def believed(rewards: np.record, reward: float, gain_reach: float) -> float:
    """What `reward` counts for. Where the rewards so far give no scale, it counts in full."""
    if rewards.low <= reward <= rewards.high:
        return reward
    width = (rewards.high - rewards.low) or abs(rewards.high)
    if not width or rewards.count < _FEWEST:
        return reward
    return min(max(reward, rewards.low - NEAR * width), rewards.high + gain_reach * width)
