"""What a tick is told has happened, what it answers, and the errors behind its refusals."""

import numpy as np

from pbrl_gym.engine.workspace import Workspace
from pbrl_gym.spaces.layout import Layout

MAX_REWARD = 1e120
"""Rules sum the squares of rewards, and the sums must stay finite."""

# Events. Plain integers, because numba takes an enum from Python several times more slowly.
IDLE = 0
"""Nothing since the last tick."""
SHOWN = 1
"""An observation to act on, which is no part of an episode that is being learned."""
STARTED = 2
STEPPED = 3
SKIPPED = 4
"""An episode's last step, which is counted but not learned from."""

# Statuses. After a fault, nothing of that step has been learned.
CONTINUES, ENDED = 0, 1
BAD_OBSERVATION, BAD_REWARD, LONG_EPISODE, EMPTY_MASK, BAD_ACTION = range(2, 7)


def reward_fault(reward: float) -> str:
    """Why a reward is refused."""
    shown = "NaN" if np.isnan(reward) else f"{reward:g}"
    return f"the reward is {shown}: rewards must be finite, and within ±{MAX_REWARD:g}"


def fault_message(status: int, layout: Layout, at: Workspace, slots: slice) -> str:
    """The cause, and the fix, of a tick's refusal of one of these slots."""
    if status == BAD_OBSERVATION:
        fault = layout.fault(at.observations[:, slots])
        return f"{fault}: the environment must keep to its observation space"
    if status == BAD_REWARD:
        named = at.slots()
        rewards = np.concatenate([named.reward[slots], named.paid[slots], named.total[slots]])
        return reward_fault(rewards[np.argmax(~(np.abs(rewards) <= MAX_REWARD))])
    if status == EMPTY_MASK:
        return "the action mask allows nothing" + " for one of the parts" * (len(at.levels) > 1)
    if status == BAD_ACTION:
        return "the rule's choose gave an action that is not from 0 to the number of actions - 1"
    return (
        "the episode did not end after one step, and this agent is for bandits: "
        "use PBRL or QLearning for longer episodes"
    )
