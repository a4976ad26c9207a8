"""Holding a decision's samples for the next decisions, so that exploring keeps its direction.

The signal decides how long. A hold of age n goes on if a fresh sample passes the threshold with
odds of n to 1, so it lasts n steps or more with probability 1/n (Dabney et al. 2021).
"""

import math
from typing import Protocol

import numpy as np

from pbrl_gym.agents.thresholds.quantiles import column_for
from pbrl_gym.agents.thresholds.schedule import threshold_for
from pbrl_gym.engine import Turn, kernel, level

SCRATCH = "held", "ages"


class Holder(Protocol):
    """What a memory has for this."""

    @property
    def quantiles(self) -> np.ndarray: ...

    @property
    def held(self) -> np.ndarray:
        """(slots, samples of a decision)."""

    @property
    def ages(self) -> np.ndarray:
        """The decisions that each slot has made on its held samples, or 0 if it has let go."""


def make_holds(slots: int, samples: int) -> dict[str, np.ndarray]:
    """The scratch fields of a `Holder`."""
    return {"held": np.zeros((slots, samples), np.int16), "ages": np.zeros(slots, np.int64)}


@kernel
def _keeps_hold(m: Holder, turn: Turn, age: int) -> bool:
    # The side alternates, or a correlated signal would bias the samples that follow a release.
    above = turn.t % 2 == 0
    column = column_for(math.log(age) if above else -math.log(age), 1, 1, True)
    return (level(turn, 0) > threshold_for(m.quantiles, column, 0, 0, turn.t)) == above


@kernel
def with_held_samples(m: Holder, turn: Turn, persists: bool) -> Turn:
    """`turn`, reading the slot's held samples. No hold outlasts an episode, or is `predict`'s."""
    slot = turn.slot
    age = m.ages[slot] if persists and turn.t else 0
    if not age:
        for depth in range(m.held.shape[1]):
            m.held[slot, depth] = level(turn, depth)
    m.ages[slot] = age + 1 if persists and _keeps_hold(m, turn, age + 1) else 0
    return Turn(
        turn.lane, slot, turn.random, m.held, slot, turn.parts, turn.masks, turn.masked, turn.t
    )
