"""Many rounds at once on a twin: each lane is a learner with an environment of its own."""

import time

import numpy as np

from pbrl_gym.engine.learner import Arrays, Learner, Memory
from pbrl_gym.engine.session import STRETCH_SECONDS
from pbrl_gym.engine.status import (
    BAD_OBSERVATION,
    BAD_REWARD,
    CONTINUES,
    ENDED,
    IDLE,
    MAX_REWARD,
    STARTED,
    STEPPED,
    fault_message,
)
from pbrl_gym.engine.tally import Tally, record
from pbrl_gym.engine.tick import is_valid, tick
from pbrl_gym.engine.twins import TwinStack
from pbrl_gym.engine.twins.bandit import Bandit
from pbrl_gym.engine.twins.stage import Stage, reset_lane, show_mask, stage_of, step_slots
from pbrl_gym.engine.workspace import Slots, Workspace, slots_of
from pbrl_gym.jit import UNBOUND, Compiled
from pbrl_gym.jit.shapes import aligned, pinned, short_axes
from pbrl_gym.spaces.grid import Grid, for_lanes

# `Learner.compile` and `Lockstep` fill these in.
RuleMemory = AXES = UNBOUND
LANES = 1
OWN_STATES = READS_SIGNAL = BANDIT = False


def _run(arrays: Arrays, steps: int) -> int:
    """Take `steps` in every lane. Gives ENDED once all the rounds are over."""
    memory, grid = RuleMemory(*pinned(arrays[0], AXES[0])), Grid(*pinned(arrays[1], AXES[1]))
    at = Workspace(*pinned(arrays[2], AXES[2]))
    stage = stage_of(
        (pinned(arrays[3], AXES[3]), pinned(arrays[4], AXES[4]), pinned(arrays[5], AXES[5]))
    )
    slots, tally, lanes = slots_of(at), Tally(*arrays[6]), range(LANES)
    status = ENDED
    for _ in range(steps):
        if status == ENDED:
            lane = _next_ended(slots, 0)
            while lane < LANES:
                reset_lane(stage, at.observations, lane)
                show_mask(stage, at, lane)
                status = tick(memory, grid, at, slots, range(lane, lane + 1), STARTED, False)
                if status != CONTINUES:
                    return status
                lane = _next_ended(slots, lane + 1)
            unfinished = 0
            for lane in lanes:
                unfinished += tally.episode[lane] < len(tally.sums)
            if not unfinished:
                return ENDED
        status = tick(memory, grid, at, slots, lanes, IDLE, True)
        if status != CONTINUES:
            return status
        for lane in lanes:
            if not OWN_STATES and slots.state[lane] >= 0:
                tally.seen[lane, slots.state[lane]] = 1
        step_slots(stage, at, slots, lanes, False)
        if READS_SIGNAL:
            for lane in lanes:
                row = slots.row[lane] + 1
                slots.row[lane] = row if row < len(at.signal) else 0
        status = tick(memory, grid, at, slots, lanes, STEPPED, False)
        if status == ENDED:
            status = _record_episodes(stage, at, slots, tally)
        if status > ENDED:
            return status
    return CONTINUES


def _next_ended(slots: Slots, lane: int) -> int:
    """Few episodes end at once. A loop over all lanes would be vectorised, and reset in each."""
    while lane < LANES and not slots.ended[lane]:
        lane += 1
    return lane


def _record_episodes(stage: Stage, at: Workspace, slots: Slots, tally: Tally) -> int:
    for lane in range(LANES):
        if slots.ended[lane]:
            total, length = slots.total[lane], slots.length[lane]
            if not is_valid(at.limits, at.observations, lane):
                return BAD_OBSERVATION
            if not abs(total) <= MAX_REWARD * length:
                return BAD_REWARD
            regret = 0.0
            if BANDIT:
                regret, stage.world.regret[lane] = stage.world.regret[lane], 0.0
            record(tally, lane, total, length, slots.terminated[lane], regret, slots.action[lane])
    return ENDED


class Lockstep:
    """Runs batches of `lanes` rounds of one learner on one twin."""

    def __init__(self, learner: Learner, twin: TwinStack, lanes: int, signal: np.ndarray) -> None:
        self._learner, self._twin, self._lanes = learner, twin, lanes
        at = Workspace.of(learner, lanes, signal, np.zeros(lanes, np.uint64))
        dims = learner.layout.dims  # an entropy channel's samples are read from `signal`
        at = at._replace(observations=at.observations[:dims], limits=at.limits[:, :dims].copy())
        self._at = Workspace(*map(aligned, at))._replace(signal=signal)
        self._slots = self._at.slots()
        self._entry: Compiled | None = None
        self._stretch = 64

    def run(self, memory: Memory, words: np.ndarray, cursors: np.ndarray, tally: Tally) -> None:
        """Train the untrained `memory` until the tally is full.

        `words` is five random words for each lane, and `cursors` its first row of the signal.
        """
        learner, at = self._learner, self._at
        generator = words[:, :4].T.copy()
        generator[3] |= np.uint64(1)  # PCG's increment is odd
        at.random[:], self._slots.row[:], self._slots.ended[:] = words[:, 4], cursors, 1
        at.rewards["count"] = 0
        grid = for_lanes(learner.grid, self._lanes)
        stage = self._twin.arrays(self._twin.twin.world(generator), self._lanes)
        grid_arrays, *staged = (tuple(map(aligned, each)) for each in (grid, *stage))
        arrays = tuple(memory), grid_arrays, tuple(at), *staged, tuple(tally)
        entry = self._entry = self._entry or self._compile(arrays)
        status = CONTINUES
        while status == CONTINUES:
            began = time.perf_counter()
            status = entry(arrays, self._stretch)
            if status == CONTINUES:
                growth = STRETCH_SECONDS / max(time.perf_counter() - began, 1e-6)
                self._stretch = int(self._stretch * min(growth, 16)) + 1
            if not np.isfinite(at.observations).all():
                status = BAD_OBSERVATION
        if status != ENDED:
            raise ValueError(fault_message(status, learner.layout, at, slice(None)))

    def _compile(self, arrays: Arrays) -> Compiled:
        bandit = isinstance(self._twin.twin, Bandit)
        # Each set of pinned axes compiles anew, which only pays where lanes run together.
        axes = [short_axes(part) for part in arrays[:-1]]
        return self._learner.compile(
            _run,
            (arrays, 0),
            **self._twin.parts,
            AXES=tuple(axes if self._lanes > 1 else [(-1,) * len(each) for each in axes]),
            LANES=self._lanes,
            LOCKSTEP=True,
            ENDS_APART=self._lanes > 1 and not bandit,
            READS_SIGNAL=len(self._at.signal) > 1,
            BANDIT=bandit,
        )
