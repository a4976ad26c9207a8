"""One training step, and the compiled loop around it. Both engines run `_tick`."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.learner import absorb, decide, is_valid, locate
from pbrl_gym.engine.rule import Step, Turn
from pbrl_gym.engine.twins.base import observe
from pbrl_gym.grid import Grid
from pbrl_gym.sources.base import HIGHEST

MAX_REWARD = 1e120
"""Rules sum the squares of rewards, and the sums must stay finite."""

# What the environment has just done. SKIPPED is a last step that is counted, but not learned from.
IDLE, STARTED, STEPPED, SKIPPED = range(4)
# What a tick gives when it does not give an action.
CONTINUES, ENDED, BAD_OBSERVATION, BAD_REWARD, LONG_EPISODE, BAD_ACTION = range(-1, -7, -1)
# Entries of `Progress.counts`.
STEPS, POSITION, FIRST_ROW, LOGGED, ACTIONS = range(5)
# Rows of `Progress.episodes`.
STATE, ACTION, LENGTH, RETURN, LAST_STATE, REWARD = range(6)

# `Learner.compile` and the twin fill these in.
Memory: Any = None
World: Any = None
twin_reset: Any = None
twin_step: Any = None
ONE_STEP = CHANNEL = DISCRETIZED = False


class Progress(NamedTuple):
    """Where training has got to. Kernels keep it, so an interrupt cannot leave it half written."""

    counts: np.ndarray
    """Steps; decisions made so far; the one that `signal` starts at; episodes in `log`; actions."""
    episodes: np.ndarray
    """(6, slots): each episode's state, action, length, return, state acted in, and last reward."""
    log: np.ndarray
    """(episodes, 2): the return and length of those finished since the last flush."""
    observations: np.ndarray
    limits: np.ndarray
    signal: np.ndarray
    random: np.ndarray


def _tick(
    memory: Any, grid: Grid, at: Progress, slot: int, event: int, outcome: Any, act: bool
) -> int:
    """Take in the slot's observation, learn from the step, and choose the next action if `act`."""
    counts, episodes = at.counts, at.episodes
    turn = Turn(0, slot, at.random, at.signal, 0)
    state = int(episodes[STATE, slot])
    if event != IDLE:
        if not is_valid(at.limits, at.observations, slot):
            return BAD_OBSERVATION
        reward, paid, terminated, truncated = outcome
        episodes[REWARD, slot] = paid if abs(reward) <= MAX_REWARD else reward
        if event != STARTED and not abs(episodes[REWARD, slot]) <= MAX_REWARD:
            return BAD_REWARD
        if event == STEPPED and ONE_STEP and not (terminated or truncated):
            return LONG_EPISODE
        before, state = state, locate(memory, grid, turn, at.observations, True)
        episodes[STATE, slot] = state
        if event == STARTED:
            episodes[LENGTH, slot] = episodes[RETURN, slot] = 0
        else:
            action, t = int(episodes[ACTION, slot]), int(episodes[LENGTH, slot])
            if event == STEPPED:
                absorb(memory, turn, Step(before, action, reward, state, terminated, truncated, t))
            counts[STEPS] += 1
            episodes[LENGTH, slot] += 1
            episodes[RETURN, slot] += paid
            if terminated or truncated:
                at.log[counts[LOGGED], 0] = episodes[RETURN, slot]
                at.log[counts[LOGGED], 1] = episodes[LENGTH, slot]
                counts[LOGGED] += 1
                return ENDED
    if not act:
        return CONTINUES
    turn = Turn(0, slot, at.random, at.signal, counts[POSITION] - counts[FIRST_ROW])
    action = decide(memory, turn, state, counts[ACTIONS])
    if not 0 <= action < counts[ACTIONS]:
        return BAD_ACTION
    episodes[ACTION, slot], episodes[LAST_STATE, slot] = action, state
    counts[POSITION] += 1
    return action


def read_channel(observations: np.ndarray, slot: int, signal: np.ndarray, row: int) -> None:
    """Turn the entropy at the foot of the slot's observation back into a row of levels."""
    first = observations.shape[0] - signal.shape[1]
    for depth in range(signal.shape[1]):
        signal[row, depth] = np.rint(observations[first + depth, slot] * HIGHEST)


def _python_tick(arrays: Any, slot: int, event: int, outcome: Any, act: bool) -> int:
    at = Progress(*arrays[2])
    if CHANNEL and act:
        read_channel(at.observations, slot, at.signal, at.counts[POSITION] - at.counts[FIRST_ROW])
    return _tick(Memory(*arrays[0]), Grid(*arrays[1]), at, slot, event, outcome, act)


def tick(
    arrays: Any,
    event: int,
    reward: float,
    paid: float,
    terminated: bool,
    truncated: bool,
    act: bool,
) -> int:
    """The Python loop's one call for each step. `reward` is learned from, and `paid` is summed."""
    return _python_tick(arrays, 0, event, (reward, paid, terminated, truncated), act)


def tick_all(arrays: Any, board: np.ndarray, act: bool) -> int:
    """A tick for each slot of a vector environment; gives the first slot at fault, or -1.

    The rows of `board` are each slot's event (negative to skip it), reward, termination and
    truncation, the tick's result, and what was paid.
    """
    for slot in range(board.shape[1]):
        if board[0, slot] >= 0:
            outcome = board[1, slot], board[5, slot], board[2, slot] != 0, board[3, slot] != 0
            board[4, slot] = _python_tick(arrays, slot, int(board[0, slot]), outcome, act)
            if board[4, slot] < ENDED:
                return slot
    return -1


def run_twin(
    arrays: Any, stage: Any, clock: np.ndarray, started: bool, steps: int, episodes: int
) -> int:
    """Train on a twin until `steps` are taken or `episodes` are in the log.

    `clock` holds the time limit, the steps into the episode, and the last action. `started` says
    that the environment has just been reset. Gives the last tick's result.
    """
    memory, grid, at = Memory(*arrays[0]), Grid(*arrays[1]), Progress(*arrays[2])
    world, view, shown = World(*stage[0]), Grid(*stage[1]), at.observations
    raw = stage[2] if DISCRETIZED else shown
    event, outcome = STARTED if started else IDLE, (0.0, 0.0, False, False)
    while True:
        result = _tick(memory, grid, at, 0, event, outcome, steps > 0)
        if result == ENDED and steps > 0 and at.counts[LOGGED] < episodes:
            twin_reset(world, 0, raw)
            if DISCRETIZED:
                observe(view, raw, shown, 0)
            event, clock[1] = STARTED, 0
        elif result < 0:
            return result
        else:
            reward, terminated = twin_step(world, 0, result, raw, True)
            if DISCRETIZED:
                observe(view, raw, shown, 0)
            steps -= 1
            clock[1] += 1
            clock[2] = result
            event, outcome = STEPPED, (reward, reward, terminated, clock[1] >= clock[0])
