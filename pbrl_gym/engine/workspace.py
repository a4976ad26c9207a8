"""The arrays through which a loop and the tick talk to each other."""

from typing import NamedTuple, Self

import numpy as np

from pbrl_gym.engine.learner import Learner
from pbrl_gym.engine.reward_range import REWARD_RANGE

_INTEGERS, _REALS = 9, 3


class Workspace(NamedTuple):
    """What is known of each slot. Kernels keep it, so an interrupt cannot leave it half written.

    Each array that Python passes to compiled code costs time, so the slots' numbers are rows of two
    arrays. `slots_of` names them.
    """

    integers: np.ndarray
    reals: np.ndarray
    observations: np.ndarray
    """(rows, slots)."""
    limits: np.ndarray
    """`Layout.limits`. Kernels do not check their indices, so observations are checked first."""
    levels: np.ndarray
    """Of each part of the action."""
    given_masks: np.ndarray
    """(slots, levels of all parts): the mask that came with the observation."""
    masks: np.ndarray
    """As in `Turn`."""
    scores: np.ndarray
    """Room for the rule's values."""
    signal: np.ndarray
    random: np.ndarray
    rewards: np.ndarray
    """Each lane's range of rewards, for a rule with a `gain_reach`."""

    @classmethod
    def of(cls, learner: Learner, slots: int, signal: np.ndarray, random: np.ndarray) -> Self:
        """An empty one."""
        actions = learner.actions
        return cls(
            integers=np.zeros((_INTEGERS + len(actions.levels), slots), np.int64),
            reals=np.zeros((_REALS, slots)),
            observations=np.zeros((learner.layout.rows, slots)),
            limits=learner.layout.limits(),
            levels=np.array(actions.levels, np.int64),
            given_masks=np.zeros((slots, actions.total), np.uint8),
            masks=np.zeros((slots, 2, learner.choices), np.uint8),
            scores=np.zeros(learner.choices),
            signal=signal,
            random=random,
            rewards=np.zeros(len(random), REWARD_RANGE),
        )

    def slots(self) -> "Slots":
        """Its rows by name, as views."""
        return slots_of(self)


class Slots(NamedTuple):
    """A number for each slot, in each field."""

    # A loop writes these before a tick.
    reward: np.ndarray
    """What is learned from."""
    paid: np.ndarray
    """What is added to the return: the reward before any normalising."""
    terminated: np.ndarray
    truncated: np.ndarray
    row: np.ndarray
    """Of the signal, for the next decision."""

    # The tick writes these.
    state: np.ndarray
    previous_state: np.ndarray
    action: np.ndarray
    """The joint action."""
    parts: np.ndarray
    """(parts, slots): the action's levels."""
    length: np.ndarray
    total: np.ndarray
    """The episode's return so far."""
    ended: np.ndarray
    started: np.ndarray
    """Whether the slot has ever had an episode, or one since it was last given up."""


# No kernel: called from an interpreted loop, one would give whole arrays in place of the views.
def slots_of(at: Workspace) -> Slots:
    """The workspace's rows by name, as views."""
    whole, real = at.integers, at.reals
    return Slots(
        reward=real[0],
        paid=real[1],
        total=real[2],
        terminated=whole[0],
        truncated=whole[1],
        row=whole[2],
        state=whole[3],
        previous_state=whole[4],
        action=whole[5],
        length=whole[6],
        ended=whole[7],
        started=whole[8],
        parts=whole[_INTEGERS:],
    )
