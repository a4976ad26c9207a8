"""Learning from transitions that a user gives: one at a time, or a whole log."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.learner import Arrays, Learner
from pbrl_gym.engine.rule import LATEST
from pbrl_gym.engine.session import Progress, train
from pbrl_gym.engine.status import (
    BAD_ACTION,
    BAD_OBSERVATION,
    BAD_REWARD,
    CONTINUES,
    EMPTY_MASK,
    IDLE,
    LONG_EPISODE,
    MAX_REWARD,
    SHOWN,
    STARTED,
    STEPPED,
    fault_message,
    reward_fault,
)
from pbrl_gym.engine.tick import allows_nothing, is_valid, take_mask
from pbrl_gym.engine.workspace import Slots, Workspace, slots_of
from pbrl_gym.jit import UNBOUND
from pbrl_gym.spaces.grid import Grid

NEEDS_ROOM = -1
"""The status when the session's signal is used up or its log is full. Nothing has been done."""
REWARD, TERMINATED, TRUNCATED = range(3)
"""The rows of `Transitions.outcomes`."""
MASK, NEXT_MASK = range(2)
UNKNOWN = 2
"""Each entry of a mask that was not given."""
_FIRST_LEVEL, _LAST_LEVEL = -2, -1

# `Learner.compile` and `Interaction` fill these in.
RuleMemory = UNBOUND
FACTORED = ONE_STEP = MASKED = False


class Transitions(NamedTuple):
    """A column for each transition."""

    observations: np.ndarray
    next_observations: np.ndarray
    actions: np.ndarray
    """Each part's value, as the action space has it."""
    outcomes: np.ndarray


class Batch(NamedTuple):
    """Transitions, in as few arrays as will do, with the limits that they must keep to."""

    table: np.ndarray
    """The fields of `Transitions`, one under another."""
    masks: np.ndarray
    """(transitions, 2, levels of all parts): for the observation and for the next one."""
    limits: np.ndarray
    action_limits: np.ndarray
    """`Layout.limits`, which allow for rounding, then each part's exact first and last level."""

    @classmethod
    def of(cls, learner: Learner, size: int, masked: bool, strict: bool) -> "Batch":
        """Room for `size` transitions. `strict` holds observations to their declared ranges."""
        layout, actions = learner.layout, learner.actions
        return cls(
            np.zeros((2 * layout.rows + len(actions.levels) + 3, size)),
            np.zeros((size, 2, actions.total * masked), np.uint8),
            layout.limits(strict),
            np.vstack(
                [actions.layout.limits(strict=True), actions.layout.low, actions.layout.high]
            ),
        )

    def transitions(self) -> Transitions:
        """Its table by name, as views."""
        return transitions_of(self)

    def fault(self, learner: Learner, at: Workspace, status: int, index: int, strict: bool) -> str:
        """The cause of a status from `find_fault`."""
        shown, following, action, outcome = (each[:, [index]] for each in self.transitions())
        if status == BAD_OBSERVATION:
            next_fault = f"in the next observation, {learner.layout.fault(following, strict)}"
            return learner.layout.fault(shown, strict) or next_fault
        if status == BAD_ACTION:
            return str(learner.actions.layout.fault(action, strict=True))
        if status == BAD_REWARD and not np.isin(outcome[TERMINATED:], (0, 1)).all():
            return "terminated and truncated must be True or False"
        if status == BAD_REWARD:
            return reward_fault(outcome.item(REWARD))
        return fault_message(status, learner.layout, at, slice(0))


def transitions_of(batch: Batch) -> Transitions:
    """The batch's table by name, as views."""
    table, rows = batch.table, batch.limits.shape[1]
    return Transitions(table[:rows], table[rows : 2 * rows], table[2 * rows : -3], table[-3:])


def _fault_of(batch: Batch, given: Transitions, levels: np.ndarray, index: int) -> int:
    if not is_valid(batch.limits, given.observations, index):
        return BAD_OBSERVATION
    if not is_valid(batch.limits, given.next_observations, index):
        return BAD_OBSERVATION
    if not is_valid(batch.action_limits, given.actions, index):
        return BAD_ACTION
    terminated, truncated = given.outcomes[TERMINATED, index], given.outcomes[TRUNCATED, index]
    are_flags = terminated * (1 - terminated) == truncated * (1 - truncated) == 0
    if not (are_flags and abs(given.outcomes[REWARD, index]) <= MAX_REWARD):
        return BAD_REWARD
    ends = terminated + truncated > 0
    if ONE_STEP and not ends:
        return LONG_EPISODE
    if MASKED:
        if allows_nothing(levels, batch.masks[index, MASK]):
            return EMPTY_MASK
        if not ends and allows_nothing(levels, batch.masks[index, NEXT_MASK]):
            return EMPTY_MASK
    return CONTINUES


def find_fault(packed: Any, levels: np.ndarray, count: int) -> tuple[int, int]:
    """The status and the index of the first of `count` transitions that would be refused."""
    batch = Batch(*packed)
    given = transitions_of(batch)
    for index in range(count):
        status = _fault_of(batch, given, levels, index)
        if status != CONTINUES:
            return status, index
    return CONTINUES, count


def _is_at(
    at: Workspace, slots: Slots, slot: int, dims: int, shown: np.ndarray, index: int
) -> bool:
    """Whether the slot is waiting for a step from this observation."""
    same = slots.started[slot] != 0 and slots.ended[slot] == 0
    for dim in range(dims):
        same &= at.observations[dim, slot] == shown[dim, index]
    return same


def _show(at: Workspace, slot: int, shown: np.ndarray, index: int, mask: np.ndarray) -> None:
    for row in range(len(shown)):
        at.observations[row, slot] = shown[row, index]
    if MASKED:
        for entry in range(len(mask)):
            at.given_masks[slot, entry] = 1 if mask[0] == UNKNOWN else mask[entry]


def _take_action(at: Workspace, slots: Slots, batch: Batch, given: Transitions, index: int) -> None:
    """Write the levels that are nearest to the transition's action."""
    joint = 0
    for part in range(len(at.levels)):
        low, high = batch.action_limits[_FIRST_LEVEL, part], batch.action_limits[_LAST_LEVEL, part]
        share = (given.actions[part, index] - low) / (high - low) if high > low else 0.0
        slots.parts[part, 0] = int(min(max(share, 0.0), 1.0) * (at.levels[part] - 1) + 0.5)
        joint = 0 if FACTORED else joint * at.levels[part] + slots.parts[part, 0]
    slots.action[0] = slots.parts[0, 0] if FACTORED else joint


def _allow_action(at: Workspace, slots: Slots) -> None:
    """Add an override to its mask: rules count on the best allowed action being no worse."""
    if not FACTORED:
        at.masks[0, LATEST, slots.action[0]] = 1
        return
    first = 0
    for part in range(len(at.levels)):
        at.masks[0, LATEST, first + slots.parts[part, 0]] = 1
        first += at.levels[part]


def act_or_learn(arrays: Arrays, packed: Any, dims: int, start: int, stop: int, act: bool) -> int:
    """Learn from transitions `start` to `stop` or, to `act`, choose for the first's observation.

    Slot 0 follows the episode that is being learned. An action for any other observation is chosen
    in the workspace's last slot, where the chosen levels are left in either case. One loop serves
    both, so that the rule is compiled once. A single transition is checked here, and more of them
    must have passed `find_fault`.
    """
    memory, grid = RuleMemory(*arrays[0]), Grid(*arrays[1])
    at, progress, batch = Workspace(*arrays[2]), Progress(*arrays[3]), Batch(*packed)
    slots, given, counts = slots_of(at), transitions_of(batch), progress.counts[0]
    if act and counts.decisions - counts.first_row >= counts.rows:
        return NEEDS_ROOM
    if counts.logged + stop - start > len(progress.log):
        return NEEDS_ROOM
    slot, spare, index, stepping = 0, len(slots.row) - 1, start, False
    while index < stop:
        mask = batch.masks[index, MASK]
        if stepping:
            _take_action(at, slots, batch, given, index)
            if MASKED:
                _allow_action(at, slots)
                slots.started[spare] = 0
            _show(at, 0, given.next_observations, index, batch.masks[index, NEXT_MASK])
            slots.reward[0] = slots.paid[0] = given.outcomes[REWARD, index]
            slots.terminated[0] = given.outcomes[TERMINATED, index]
            slots.truncated[0] = given.outcomes[TRUNCATED, index]
            event, index = STEPPED, index + 1
        else:
            if act and not is_valid(batch.limits, given.observations, index):
                return BAD_OBSERVATION
            if MASKED and act and allows_nothing(at.levels, mask):
                return EMPTY_MASK
            if not act and stop - start == 1:
                status = _fault_of(batch, given, at.levels, index)
                if status != CONTINUES:
                    return status
            event = IDLE if _is_at(at, slots, 0, dims, given.observations, index) else STARTED
            if act and event == STARTED and slots.started[0] and not slots.ended[0]:
                event, slot = SHOWN, spare
            if MASKED and act:
                slots.started[spare] = event == SHOWN
            elif MASKED and mask[0] == UNKNOWN:
                just_shown = _is_at(at, slots, spare, dims, given.observations, index)
                mask = at.given_masks[spare] if just_shown else mask
            _show(at, slot, given.observations, index, mask)
            if MASKED and event == IDLE and (act or mask[0] != UNKNOWN):
                take_mask(at, 0, False)
        status = train(memory, grid, at, slots, progress, slot, event, act)
        if act:
            for part in range(len(at.levels)):
                slots.parts[part, spare] = slots.parts[part, slot]
            return status
        stepping = not stepping
    return CONTINUES
