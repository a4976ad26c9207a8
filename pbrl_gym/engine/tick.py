"""The tick: take in what the environment did, learn from it, and choose the next action.

Every loop calls `tick`, on one slot or on a range of them. Each stage is a short loop of its own
over the range. With many slots, the compiler vectorises the loops that it can, and the processor
overlaps the rest.
"""

import numpy as np

from pbrl_gym.engine.choices import allowed, first_best, random_action
from pbrl_gym.engine.learner import Memory
from pbrl_gym.engine.reward_range import believed, note_reward
from pbrl_gym.engine.rule import LATEST, PREVIOUS, Step, Turn
from pbrl_gym.engine.status import (
    BAD_ACTION,
    BAD_OBSERVATION,
    BAD_REWARD,
    CONTINUES,
    EMPTY_MASK,
    ENDED,
    IDLE,
    LONG_EPISODE,
    MAX_REWARD,
    SHOWN,
    STARTED,
    STEPPED,
)
from pbrl_gym.engine.workspace import Slots, Workspace
from pbrl_gym.jit import UNBOUND, kernel
from pbrl_gym.sources.base import HIGHEST
from pbrl_gym.spaces.grid import Grid, cell, warm_up
from pbrl_gym.spaces.layout import HIGH, LOW, WHOLE

WARMING_UP = -1
"""The state of an observation that came before the grid's ranges were fixed."""
_NON_NEGATIVE = 2**62 - 1  # masking an index with it spares the check for a negative one

# `Learner.compile` fills these in from the rule.
choose = update = values = encode = UNBOUND
OWN_STATES = WARMS_UP = ONE_STEP = FACTORED = False
GAIN_REACH = 0.0
# A loop may fill these in.
MASKED = False
CHANNEL = False
"""Whether the signal is read from the foot of the observation."""
LEARNS = True
LOCKSTEP = False
"""Whether each slot is a lane of its own, on a twin, and is checked only when its episode ends."""
ENDS_APART = False
"""Whether to learn from episodes' last steps in a loop of their own, which suits rare ends."""


def tick(
    memory: Memory, grid: Grid, at: Workspace, slots: Slots, span: range, event: int, act: bool
) -> int:
    """Take in `event` in each slot of `span`, and then choose its action if `act`.

    Gives a status. Where that is ENDED, for any slot, no action has been chosen.
    """
    if event != IDLE:
        for slot in span:
            status = _check(at, slots, slot, event)
            if status != CONTINUES:
                return status
        for slot in span:
            _locate(memory, grid, at, slots, slot, event)
        if event == STARTED:
            for slot in span:
                slots.length[slot] = slots.total[slot] = slots.ended[slot] = 0
                slots.started[slot] = 1
        elif LEARNS and event != SHOWN and _learn(memory, at, slots, span, event):
            return ENDED
    return _act(memory, at, slots, span) if act else CONTINUES


def turn_of(at: Workspace, slots: Slots, slot: int) -> Turn:
    """What the rule's kernels are given for this slot."""
    lane = slot if LOCKSTEP else 0
    row = slots.row[slot] & _NON_NEGATIVE
    t = slots.length[slot]
    return Turn(lane, slot, at.random, at.signal, row, slots.parts, at.masks, MASKED, t)


@kernel
def is_valid(limits: np.ndarray, columns: np.ndarray, column: int) -> bool:
    """Whether a column is within `Layout.limits`."""
    for row in range(limits.shape[1]):
        value = columns[row, column]
        if not limits[LOW, row] <= value <= limits[HIGH, row]:
            return False
        if limits[WHOLE, row] and value != np.floor(value):
            return False
    return True


@kernel
def allows_nothing(levels: np.ndarray, mask: np.ndarray) -> bool:
    """Whether a mask, as it is given, leaves any part of the action without a level."""
    first = 0
    for count in levels:
        found = 0
        for index in range(first, first + count):
            found |= mask[index]
        if not found:
            return True
        first += count
    return False


def _check(at: Workspace, slots: Slots, slot: int, event: int) -> int:
    stepped = event >= STEPPED
    ends = stepped and (slots.terminated[slot] | slots.truncated[slot]) != 0
    if not LOCKSTEP:
        if not is_valid(at.limits, at.observations, slot):
            return BAD_OBSERVATION
        reward, paid = abs(slots.reward[slot]), abs(slots.paid[slot])
        if stepped and not (reward <= MAX_REWARD and paid <= MAX_REWARD):
            return BAD_REWARD
    if ONE_STEP and stepped and not ends:
        return LONG_EPISODE
    if MASKED and allows_nothing(at.levels, at.given_masks[slot]):
        if not ends:
            return EMPTY_MASK
        slots.terminated[slot] = 1  # nothing can follow, so there is nothing to look ahead to
    return CONTINUES


def take_mask(at: Workspace, slot: int, ignored: bool) -> None:
    """Make the given mask the latest, with an entry for each of the rule's choices."""
    given, latest = at.given_masks[slot], at.masks[slot, LATEST]
    for choice in range(len(latest)):
        if ignored or FACTORED or len(at.levels) == 1:
            latest[choice] = 1 if ignored else given[choice]
            continue
        rest, first = choice, len(given)
        latest[choice] = 1
        for part in range(len(at.levels) - 1, -1, -1):
            first -= at.levels[part]
            latest[choice] &= given[first + rest % at.levels[part]]
            rest //= at.levels[part]


def _locate(memory: Memory, grid: Grid, at: Workspace, slots: Slots, slot: int, event: int) -> None:
    """Find the state of the slot's new observation."""
    if MASKED:
        for choice in range(at.masks.shape[2]):
            at.masks[slot, PREVIOUS, choice] = at.masks[slot, LATEST, choice]
        take_mask(at, slot, event >= STEPPED and slots.terminated[slot] != 0)
    turn = turn_of(at, slots, slot)
    slots.previous_state[slot] = slots.state[slot]
    if OWN_STATES:
        slots.state[slot] = encode(memory, turn, at.observations)
    elif WARMS_UP and grid.warm_up[turn.lane, 0] > 0:
        if event != SHOWN:
            warm_up(grid, turn.lane, at.observations, slot)
        slots.state[slot] = WARMING_UP
    else:
        slots.state[slot] = cell(grid, turn.lane, at.observations, slot)


def _index(state: int) -> int:
    return state if WARMS_UP else state & _NON_NEGATIVE


def _learn(memory: Memory, at: Workspace, slots: Slots, span: range, event: int) -> bool:
    """Learn from each slot's step, and count it. Whether any episode has ended."""
    ended = 0
    for slot in span:
        slots.ended[slot] = slots.terminated[slot] | slots.truncated[slot]
        ended |= slots.ended[slot]
    if event == STEPPED:
        # Taken apart, the common case compiles without the rule's code for an episode's end.
        for slot in span:
            if not (ENDS_APART and slots.ended[slot]):
                _update(memory, at, slots, slot, not ENDS_APART)
        if ENDS_APART and ended:
            for slot in span:
                if slots.ended[slot]:
                    _update(memory, at, slots, slot, True)
    for slot in span:
        slots.length[slot] += 1
        slots.total[slot] += slots.paid[slot]
    return ended != 0


def _update(memory: Memory, at: Workspace, slots: Slots, slot: int, may_end: bool) -> None:
    if not WARMS_UP or slots.previous_state[slot] != WARMING_UP:
        turn, reward = turn_of(at, slots, slot), slots.reward[slot]
        if GAIN_REACH:
            note_reward(at.rewards[turn.lane], reward)
            reward = believed(at.rewards[turn.lane], reward, GAIN_REACH)
        step = Step(
            _index(slots.previous_state[slot]),
            slots.action[slot] & _NON_NEGATIVE,
            reward,
            _index(slots.state[slot]),
            may_end and slots.terminated[slot] != 0,
            may_end and slots.truncated[slot] != 0,
            slots.length[slot] & _NON_NEGATIVE,
        )
        update(memory, turn, step)


def _act(memory: Memory, at: Workspace, slots: Slots, span: range) -> int:
    """Choose each slot's action, and write it both as a joint action and as levels."""
    for slot in span:
        if CHANNEL:
            first = at.observations.shape[0] - at.signal.shape[1]
            for depth in range(at.signal.shape[1]):
                sample = at.observations[first + depth, slot]
                at.signal[slots.row[slot], depth] = np.rint(sample * HIGHEST)
        turn, state = turn_of(at, slots, slot), _index(slots.state[slot])
        if FACTORED:
            choose(memory, turn, state)
        elif WARMS_UP and state == WARMING_UP:
            slots.action[slot] = random_action(turn, len(at.scores))
        else:
            slots.action[slot] = choose(memory, turn, state)
    if FACTORED:
        return _check_parts(at, slots, span)
    strays = 0
    for slot in span:
        strays |= slots.action[slot] | (len(at.scores) - 1 - slots.action[slot])
    if strays < 0:
        return BAD_ACTION
    for slot in span:
        if MASKED:
            _keep_to_mask(memory, at, slots, slot)
        split_action(at.levels, slots.action[slot], slots.parts, slot)
    return CONTINUES


def _check_parts(at: Workspace, slots: Slots, span: range) -> int:
    for slot in span:
        slots.action[slot], first = slots.parts[0, slot], 0
        for part in range(len(at.levels)):
            chosen = slots.parts[part, slot]
            if not 0 <= chosen < at.levels[part]:
                return BAD_ACTION
            if MASKED and not at.masks[slot, LATEST, first + chosen]:
                return BAD_ACTION
            first += at.levels[part]
    return CONTINUES


def _keep_to_mask(memory: Memory, at: Workspace, slots: Slots, slot: int) -> None:
    """Replace a masked choice: by the best allowed action if it was greedy, and else by any."""
    turn, chosen = turn_of(at, slots, slot), slots.action[slot]
    if allowed(turn, chosen):
        return
    values(memory, turn, slots.state[slot], at.scores)
    if at.scores[chosen] == max(at.scores):
        slots.action[slot] = first_best(turn, at.scores, 0, len(at.scores))
    else:
        slots.action[slot] = random_action(turn, len(at.scores))


@kernel
def split_action(levels: np.ndarray, joint: int, parts: np.ndarray, slot: int) -> None:
    """Write the levels that make up a joint action."""
    for part in range(len(levels) - 1, 0, -1):
        parts[part, slot] = joint % levels[part]
        joint //= levels[part]
    parts[0, slot] = joint
