"""A twin with what its wrappers and its agent add, as compiled loops take it."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.learner import Arrays
from pbrl_gym.engine.workspace import Slots, Workspace
from pbrl_gym.jit import UNBOUND
from pbrl_gym.spaces.grid import Grid, cell

# `TwinStack.parts` fills these in.
TwinWorld = twin_reset = twin_step = UNBOUND
DISCRETIZED = CONTINUOUS = MASKED = False


class Stage(NamedTuple):
    """A twin's lanes, each in the slot of its number."""

    world: Any
    state_grid: Grid
    """The grid of a `DiscretizeObservation`."""
    raw: np.ndarray
    """(dims, lanes): the observations under that wrapper."""
    action_values: np.ndarray
    """For a `Box` action, the value of each level."""
    masks: np.ndarray
    """The mask of each state, for a masked agent."""
    time_limit: int


def stage_of(arrays: Arrays) -> Stage:
    """The stage that `TwinStack.arrays` took apart."""
    return Stage(TwinWorld(*arrays[0]), Grid(*arrays[1]), *arrays[2])


def reset_lane(stage: Stage, shown: np.ndarray, lane: int) -> None:
    """Start an episode, and write its observation as the wrappers would give it."""
    twin_reset(stage.world, lane, stage.raw if DISCRETIZED else shown)
    show(stage, shown, lane)


def step_lane(
    stage: Stage, shown: np.ndarray, lane: int, action: float, exact: bool
) -> tuple[float, bool]:
    """Take a step. `show` must follow."""
    return twin_step(stage.world, lane, action, stage.raw if DISCRETIZED else shown, exact)


def show(stage: Stage, shown: np.ndarray, lane: int) -> None:
    """Apply the wrappers to the lane's observation."""
    if DISCRETIZED:
        shown[0, lane] = cell(stage.state_grid, 0, stage.raw, lane)


def show_mask(stage: Stage, at: Workspace, slot: int) -> None:
    """Give the slot the mask of its state."""
    if MASKED:
        state = int(stage.raw[0, slot] if DISCRETIZED else at.observations[0, slot])
        for action in range(stage.masks.shape[1]):
            at.given_masks[slot, action] = stage.masks[state, action]


def step_slots(stage: Stage, at: Workspace, slots: Slots, span: range, exact: bool) -> None:
    """Take each slot's action, and write all that the next tick needs."""
    for slot in span:
        level = slots.action[slot]
        action = stage.action_values[level] if CONTINUOUS else level
        reward, terminated = step_lane(stage, at.observations, slot, action, exact)
        slots.reward[slot] = slots.paid[slot] = reward
        slots.terminated[slot] = terminated
        slots.truncated[slot] = slots.length[slot] + 1 >= stage.time_limit
    for slot in span:
        show(stage, at.observations, slot)
        show_mask(stage, at, slot)
