"""Many rounds at once on a twin: each lane is a learner with an environment of its own.

A step is a series of short loops over the lanes. The compiler vectorises those that it can, and
the processor overlaps the rest, where one round alone would wait on each result in turn.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.learner import Learner, absorb, decide, is_valid, locate
from pbrl_gym.engine.rule import Step, Turn
from pbrl_gym.engine.session import STRETCH_SECONDS, fault_message
from pbrl_gym.engine.shapes import aligned, pinned, short_axes
from pbrl_gym.engine.steps import (
    BAD_ACTION,
    BAD_OBSERVATION,
    BAD_REWARD,
    CONTINUES,
    ENDED,
    LONG_EPISODE,
    MAX_REWARD,
)
from pbrl_gym.engine.tally import Tally, record
from pbrl_gym.engine.twins import Stack
from pbrl_gym.engine.twins.bandit import Bandit
from pbrl_gym.engine.twins.base import observe
from pbrl_gym.grid import Grid, for_lanes

# Rows of `Lanes.whole`, and of `Lanes.real`.
STATE, NEXT_STATE, ACTION, LENGTH, CURSOR, TERMINATED, OVER = range(7)
REWARD, RETURN = range(2)
_NON_NEGATIVE = 2**62 - 1  # masking with it spares the checks for a negative index

# `Learner.compile` and `Lockstep` fill these in.
Memory: Any = None
World: Any = None
twin_reset: Any = None
twin_step: Any = None
AXES: Any = None
LANES = 1
ONE_STEP = OWN_STATES = SURVEYS = READS_SIGNAL = BANDIT = APART = False


class Lanes(NamedTuple):
    """Each lane's running episode."""

    whole: np.ndarray
    real: np.ndarray
    raw: np.ndarray
    shown: np.ndarray
    limits: np.ndarray
    random: np.ndarray
    signal: np.ndarray
    time_limit: int
    actions: int


def _turn(at: Lanes, lane: int) -> Turn:
    return Turn(lane, lane, at.random, at.signal, np.uint64(at.whole[CURSOR, lane]))  # type: ignore[arg-type]


def _state(at: Lanes, row: int, lane: int) -> Any:
    return at.whole[row, lane] if SURVEYS else at.whole[row, lane] & _NON_NEGATIVE


def _learn(memory: Any, at: Lanes, lane: int, may_end: bool) -> None:
    length = at.whole[LENGTH, lane]
    step = Step(
        _state(at, STATE, lane),
        at.whole[ACTION, lane] & _NON_NEGATIVE,
        at.real[REWARD, lane],
        _state(at, NEXT_STATE, lane),
        may_end and at.whole[TERMINATED, lane] != 0,
        may_end and length >= at.time_limit,
        (length - 1) & _NON_NEGATIVE,
    )
    absorb(memory, _turn(at, lane), step)


def _run(arrays: Any, steps: int) -> int:
    """Take `steps` in every lane. Gives ENDED once all the rounds are over."""
    memory, grid = Memory(*pinned(arrays[0], AXES[0])), Grid(*pinned(arrays[1], AXES[1]))
    world, view = World(*pinned(arrays[2], AXES[2])), Grid(*pinned(arrays[3], AXES[3]))
    at, tally = Lanes(*pinned(arrays[4], AXES[4])), Tally(*arrays[5])
    whole, real = at.whole, at.real
    over = True
    for _ in range(steps):
        if over:
            unfinished = 0
            for lane in range(LANES):
                if whole[OVER, lane]:
                    twin_reset(world, lane, at.raw)
                    observe(view, at.raw, at.shown, lane)
                    whole[STATE, lane] = locate(memory, grid, _turn(at, lane), at.shown, True)
                    whole[LENGTH, lane] = real[RETURN, lane] = 0
                unfinished += tally.episode[lane] < len(tally.sums)
            if not unfinished:
                return ENDED
        for lane in range(LANES):
            state = _state(at, STATE, lane)
            whole[ACTION, lane] = decide(memory, _turn(at, lane), state, at.actions)
            if not OWN_STATES and state >= 0:
                tally.seen[lane, state] = 1
        strays = 0
        for lane in range(LANES):
            strays |= whole[ACTION, lane] | (at.actions - 1 - whole[ACTION, lane])
        if strays < 0:
            return BAD_ACTION
        for lane in range(LANES):
            reward, terminated = twin_step(world, lane, whole[ACTION, lane], at.raw, False)
            real[REWARD, lane], whole[TERMINATED, lane] = reward, terminated
        for lane in range(LANES):
            observe(view, at.raw, at.shown, lane)
        for lane in range(LANES):
            whole[NEXT_STATE, lane] = locate(memory, grid, _turn(at, lane), at.shown, True)
        ended = 0
        for lane in range(LANES):
            real[RETURN, lane] += real[REWARD, lane]
            whole[LENGTH, lane] += 1
            whole[OVER, lane] = whole[TERMINATED, lane] | (whole[LENGTH, lane] >= at.time_limit)
            ended += whole[OVER, lane]
            if READS_SIGNAL:
                row = whole[CURSOR, lane] + 1
                whole[CURSOR, lane] = row if row < len(at.signal) else 0
        if ONE_STEP and ended < LANES:
            return LONG_EPISODE
        # Taken apart, the common case compiles without the rule's code for an episode's end.
        for lane in range(LANES):
            if not (APART and whole[OVER, lane]):
                _learn(memory, at, lane, not APART)
        over = ended > 0
        if over and (result := _close_episodes(memory, world, at, tally)) != CONTINUES:
            return result
        for lane in range(LANES):
            whole[STATE, lane] = whole[NEXT_STATE, lane]
    return CONTINUES


def _close_episodes(memory: Any, world: Any, at: Lanes, tally: Tally) -> int:
    for lane in range(LANES):
        if at.whole[OVER, lane]:
            if not is_valid(at.limits, at.shown, lane):
                return BAD_OBSERVATION
            if not abs(at.real[RETURN, lane]) <= MAX_REWARD * at.whole[LENGTH, lane]:
                return BAD_REWARD
            if APART:
                _learn(memory, at, lane, True)
            regret = 0.0
            if BANDIT:
                regret, world.regret[lane] = world.regret[lane], 0.0
            length, failed = at.whole[LENGTH, lane], at.whole[TERMINATED, lane]
            action = at.whole[ACTION, lane]
            record(tally, lane, at.real[RETURN, lane], length, failed, regret, action)
    return CONTINUES


class Lockstep:
    """Runs batches of `lanes` rounds of one learner on one twin."""

    def __init__(self, learner: Learner, stack: Stack, lanes: int, signal: np.ndarray) -> None:
        self._learner, self._stack, self._lanes, self._signal = learner, stack, lanes, signal
        self._limits = learner.layout.limits()[:, : learner.layout.dims].copy()
        self._entry: Callable[..., int] | None = None
        self._stretch = 64

    def run(self, memory: Any, words: np.ndarray, cursors: np.ndarray, tally: Tally) -> None:
        """Train the untrained `memory` until the tally is full.

        `words` is five random words for each lane, and `cursors` its first row of the signal.
        """
        learner, stack, lanes = self._learner, self._stack, self._lanes
        generator = words[:, :4].T.copy()
        generator[3] |= np.uint64(1)  # PCG's increment is odd
        at = Lanes(
            np.zeros((7, lanes), np.int64),
            np.zeros((2, lanes)),
            np.zeros((stack.dims, lanes)),
            np.zeros((learner.layout.dims, lanes)),
            self._limits,
            words[:, 4].copy(),
            self._signal,
            stack.limit,
            learner.actions,
        )
        at.whole[CURSOR], at.whole[OVER] = cursors, 1
        at = Lanes(*map(aligned, at))
        grid = map(aligned, for_lanes(learner.grid, lanes))
        world = map(aligned, stack.twin.world(generator))
        arrays = tuple(map(tuple, (memory, grid, world, stack.view, at, tally)))
        entry = self._entry = self._entry or self._compile(arrays)
        result = CONTINUES
        while result == CONTINUES:
            began = time.perf_counter()
            result = entry(arrays, self._stretch)
            if result == CONTINUES:
                growth = STRETCH_SECONDS / max(time.perf_counter() - began, 1e-6)
                self._stretch = int(self._stretch * min(growth, 16)) + 1
            if result == BAD_OBSERVATION or not np.isfinite(at.shown).all():
                raise ValueError(fault_message(BAD_OBSERVATION, learner.layout.fault(at.shown), 0))
        if result != ENDED:
            raise ValueError(fault_message(result, "", np.abs(at.real[RETURN]).max()))

    def _compile(self, arrays: Any) -> Callable[..., int]:
        bandit = isinstance(self._stack.twin, Bandit)
        # Each set of pinned axes compiles anew, which only pays where lanes run together.
        axes = [short_axes(part) for part in arrays[:5]]
        return self._learner.compile(
            _run,
            (arrays, 0),
            **self._stack.parts,
            AXES=tuple(axes if self._lanes > 1 else [(-1,) * len(each) for each in axes]),
            LANES=self._lanes,
            READS_SIGNAL=len(self._signal) > 1,
            BANDIT=bandit,
            APART=self._lanes > 1 and not bandit,
        )
