"""Acting without learning. It has a slot, a random stream and a signal of its own."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.aliases import Member
from pbrl_gym.engine.choices import first_best
from pbrl_gym.engine.learner import Arrays, Memory
from pbrl_gym.engine.session import SPARE_SLOTS, Session, owned, random_state
from pbrl_gym.engine.status import BAD_OBSERVATION, CONTINUES, SHOWN, fault_message
from pbrl_gym.engine.tick import WARMING_UP, split_action, tick, turn_of
from pbrl_gym.engine.workspace import Slots, Workspace, slots_of
from pbrl_gym.jit import UNBOUND, Compiled
from pbrl_gym.sources import Stream
from pbrl_gym.spaces.grid import Grid
from pbrl_gym.spaces.layout import Writer

SAMPLE, GREEDY, SCORE = range(3)
_BLOCK = 4096
_NO_MASKS = np.zeros((0, 0), np.uint8)
_PREDICTION_SEEDS = 2**40  # far from the seeds that people train with

# `Learner.compile` and `Policy` fill these in.
RuleMemory = values = UNBOUND
FACTORED = MASKED = False


class Answers(NamedTuple):
    """For each of a batch of observations: its action or, to SCORE, its state and values."""

    levels: np.ndarray
    states: np.ndarray
    values: np.ndarray


def _answer(memory: Memory, grid: Grid, at: Workspace, slots: Slots, mode: int, row: int) -> int:
    """Act on the observation in the last slot, or leave its values in `scores`."""
    slot = len(slots.row) - 1
    slots.row[slot] = row
    status = tick(memory, grid, at, slots, range(slot, slot + 1), SHOWN, mode == SAMPLE)
    if status != CONTINUES or mode == SAMPLE:
        return status
    turn = turn_of(at, slots, slot)
    if slots.state[slot] == WARMING_UP:
        for choice in range(len(at.scores)):
            at.scores[choice] = 0
    else:
        values(memory, turn, slots.state[slot], at.scores)
    if FACTORED:
        first = 0
        for part in range(len(at.levels)):
            stop = first + at.levels[part]
            slots.parts[part, slot] = first_best(turn, at.scores, first, stop) - first
            first = stop
    else:
        split_action(at.levels, first_best(turn, at.scores, 0, len(at.scores)), slots.parts, slot)
    return CONTINUES


def _answer_all(arrays: Arrays, mode: int, row: int, batch: Any) -> int:
    """`_answer` for each of a batch or, if that is empty, for the observation already in place."""
    memory, grid, at = RuleMemory(*arrays[0]), Grid(*arrays[1]), Workspace(*arrays[2])
    slots = slots_of(at)
    observations, masks, integers, scores = batch
    for index in range(max(1, len(observations))):
        if len(observations):
            for dim in range(observations.shape[1]):
                at.observations[dim, -1] = observations[index, dim]
            for choice in range(masks.shape[1] if MASKED else 0):
                at.given_masks[-1, choice] = masks[index, choice]
        status = _answer(memory, grid, at, slots, mode, row + index)
        if status != CONTINUES or not len(observations):
            return status
        integers[index, 0] = slots.state[-1]
        for part in range(len(at.levels)):
            integers[index, 1 + part] = slots.parts[part, -1]
        for choice in range(scores.shape[1]):
            scores[index, choice] = at.scores[choice]
    return CONTINUES


def _batch(rows: np.ndarray, masks: np.ndarray, parts: int, choices: int) -> tuple[np.ndarray, ...]:
    """`_answer_all`'s inputs, and room for each state with its levels, and for its values."""
    inputs = np.ascontiguousarray(rows, float), np.ascontiguousarray(masks, np.uint8)
    return *inputs, np.empty((len(rows), 1 + parts), np.int64), np.empty((len(rows), choices))


class Policy:
    """Answers for observations from a session's tables, as long as its slots stay the same."""

    def __init__(self, session: Session) -> None:
        self._session, self.learner = session, session.learner
        signal = np.zeros((_BLOCK, self.learner.width), np.int16)
        slots = session.slots + SPARE_SLOTS
        self._at = Workspace.of(self.learner, slots, signal, random_state(session.seed, 1))
        self._stream = session.stream and Stream(
            session.stream.source, session.seed + _PREDICTION_SEEDS, self.learner.width
        )
        self._blocks, self._row = 0, _BLOCK

    def _compiled(self, masked: bool) -> Compiled:
        channel = self.learner.layout.channel > 0
        parts = {"CHANNEL": channel, "MASKED": masked, "LEARNS": False}
        return self.learner.entry(_answer_all, (self._at,), 0, 0, self._no_batch, **parts)

    @cached_property
    def _no_batch(self) -> object:
        return self.learner.hold(_batch(np.zeros((0, 0)), _NO_MASKS, 0, 0))

    @cached_property
    def _run(self) -> Compiled:
        return self._compiled(False)

    @cached_property
    def _run_masked(self) -> Compiled:
        return self._compiled(True)

    @cached_property
    def _write(self) -> Writer:
        return self.learner.layout.writer(self._at.observations[:, -1])

    @cached_property
    def _read(self) -> Callable[[], Member]:
        return self.learner.actions.reader(self._at.slots().parts[:, -1])

    def _take_rows(self, count: int) -> int:
        """The first of `count` unread rows of the signal."""
        if self._row + count > _BLOCK:
            if self._stream is not None:
                self._at.signal[:] = self._stream.rows(self._blocks * _BLOCK, _BLOCK)
            self._blocks, self._row = self._blocks + 1, 0
        self._row += count
        return self._row - count

    def act_quickly(self, observation: Member, greedy: bool, mask: object) -> Member | None:
        """The action for one observation. None for a batch, or a fault that `answer` will name."""
        with self._session.lock:  # threads share one slot, and training may be under way
            try:
                self._write(observation)
            except (LookupError, TypeError, ValueError):
                return None
            run = self._run if mask is None else self._run_masked
            if mask is not None:
                self._at.given_masks[-1] = self.learner.actions.mask(mask)
            status = run(greedy, 0 if greedy else self._take_rows(1), self._no_batch)
            return self._read() if status == CONTINUES else None

    def answer(self, rows: np.ndarray, mode: int, masks: np.ndarray | None = None) -> Answers:
        """The answers for (n, rows) observations, under (n, levels) masks if there are any."""
        learner, run = self.learner, self._run if masks is None else self._run_masked
        masks = _NO_MASKS if masks is None else masks
        batch = _batch(rows, masks, len(learner.actions.levels), learner.choices * (mode == SCORE))
        for start in range(0, len(rows), _BLOCK):
            block = batch
            if len(rows) > _BLOCK:
                block = tuple(each[start : start + _BLOCK] for each in batch)
            with self._session.lock:
                row = self._take_rows(len(block[0])) if mode == SAMPLE else 0
                status = run(mode, row, learner.hold(block))
                if status == BAD_OBSERVATION:
                    raise ValueError(learner.layout.fault(rows.T))
                if status != CONTINUES:
                    raise ValueError(
                        fault_message(status, learner.layout, self._at, slice(-1, None))
                    )
        return Answers(batch[2][:, 1:], batch[2][:, 0], batch[3])

    def __getstate__(self) -> dict[str, object]:
        return {name: each for name, each in vars(self).items() if not hasattr(Policy, name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _at=owned(state["_at"]))
