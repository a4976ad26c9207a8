"""Acting without learning. It has a slot, a random stream and a signal of its own."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.learner import WARMING_UP, decide, is_valid, locate
from pbrl_gym.engine.normalization import scaling, undo
from pbrl_gym.engine.rule import Turn, first_best
from pbrl_gym.engine.session import Session, fault_message, owned, random_state
from pbrl_gym.engine.steps import BAD_ACTION, BAD_OBSERVATION, read_channel
from pbrl_gym.grid import Grid
from pbrl_gym.sources import Stream

SAMPLE, GREEDY, SCORE = range(3)
_BLOCK = 4096
_PREDICTION_SEEDS = 2**40  # far from the seeds that people train with

# `Learner.compile` fills these in.
Memory: Any = None
values: Any = None
CHANNEL = False


class _Desk(NamedTuple):
    observations: np.ndarray
    limits: np.ndarray
    signal: np.ndarray
    random: np.ndarray
    scores: np.ndarray


def _act(arrays: Any, mode: int, row: int) -> int:
    """The action for the spare slot's observation (its state, to SCORE), or the code of a fault."""
    memory, grid, desk = Memory(*arrays[0]), Grid(*arrays[1]), _Desk(*arrays[2])
    slot = desk.observations.shape[1] - 1
    if not is_valid(desk.limits, desk.observations, slot):
        return BAD_OBSERVATION
    if CHANNEL:
        read_channel(desk.observations, slot, desk.signal, row)
    turn = Turn(0, slot, desk.random, desk.signal, row)
    state = locate(memory, grid, turn, desk.observations, False)
    if mode == SAMPLE:
        chosen = decide(memory, turn, state, len(desk.scores))
        return chosen if 0 <= chosen < len(desk.scores) else BAD_ACTION
    if state == WARMING_UP:
        for action in range(len(desk.scores)):
            desk.scores[action] = 0
    else:
        values(memory, turn, state, desk.scores)
    return state if mode == SCORE else first_best(desk.scores)


def _act_on_all(
    arrays: Any, mode: int, row: int, columns: np.ndarray, out: np.ndarray, scores: np.ndarray
) -> int:
    """`_act` on each column. With none, on the observation already in place."""
    desk = _Desk(*arrays[2])
    for column in range(max(1, len(columns))):
        if len(columns):
            for dim in range(columns.shape[1]):
                desk.observations[dim, -1] = columns[column, dim]
        out[column] = _act(arrays, mode, row + column)
        if out[column] < WARMING_UP:
            return out[column]
        if mode == SCORE:
            for action in range(len(desk.scores)):
                scores[column, action] = desk.scores[action]
    return out[0]


class Policy:
    """Answers for observations from a session's tables."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._learner = learner = session.learner
        self._layout = learner.layout
        limits = self._layout.limits()
        self._desk = _Desk(
            np.zeros((limits.shape[1], session.slots + 1)),
            limits,
            np.zeros((_BLOCK, session.width), np.int16),
            random_state(session.seed, 1),
            np.zeros(learner.actions),
        )
        self._stream = session.stream and Stream(
            session.stream.source, session.seed + _PREDICTION_SEEDS, session.width
        )
        self._blocks, self._row = 0, _BLOCK
        self.normalizer: Any = None
        """The `VecNormalize` that observations come through, or its saved `scaling`."""
        no_rows = np.zeros((0, len(limits[0])))
        self._unused: tuple[Any, ...] = no_rows, np.zeros(1, np.int64), np.zeros((0, 0))

    @cached_property
    def _run(self) -> Callable[..., int]:
        channel = self._layout.channel > 0
        return self._learner.entry(_act_on_all, self._desk, 0, 0, *self._unused, CHANNEL=channel)

    @cached_property
    def _write(self) -> Callable[[Any], None]:
        return self._layout.writer(self._desk.observations[:, -1])

    def _take_rows(self, count: int) -> int:
        """The first of `count` unread rows of the signal."""
        if self._row + count > _BLOCK:
            if self._stream is not None:
                self._desk.signal[:] = self._stream.rows(self._blocks * _BLOCK, _BLOCK)
            self._blocks, self._row = self._blocks + 1, 0
        self._row += count
        return self._row - count

    def act(self, observation: Any, greedy: bool, normalised: bool = True) -> Any:
        """The index of an action, or an array of them for a batch."""
        if self.normalizer is None or not normalised:
            with self._session.lock:  # threads share one slot, and training may be under way
                try:
                    self._write(observation)
                except (LookupError, TypeError, ValueError):
                    action = BAD_OBSERVATION  # a batch, or a fault that `rows` will name
                else:
                    action = self._run(greedy, 0 if greedy else self._take_rows(1), *self._unused)
            if action >= 0:
                return action
        rows, batch = self.rows(observation, normalised)
        actions = self.evaluate(rows, GREEDY if greedy else SAMPLE)[0]
        return actions if batch else actions[0]

    def rows(self, observation: Any, normalised: bool = True) -> tuple[np.ndarray, bool]:
        """One observation or a batch as an (n, dimensions) array, and whether it was a batch."""
        columns, batch = self._layout.columns(observation)
        if normalised and (scales := self.scaling()) is not None:
            columns = undo(columns, scales, self._layout)
        return columns.T, batch

    def scaling(self) -> np.ndarray | None:
        """The mean and standard deviation to put back into each row, if there are any."""
        if self.normalizer is None or isinstance(self.normalizer, np.ndarray):
            return self.normalizer
        return scaling(self.normalizer, self._layout)

    def evaluate(self, rows: np.ndarray, mode: int) -> tuple[np.ndarray, np.ndarray]:
        """The action for each row or, to SCORE, its state and the rule's values."""
        rows = np.ascontiguousarray(rows, float)
        out = np.empty(len(rows), np.int64)
        scores = np.empty((len(rows), self._learner.actions if mode == SCORE else 0))
        for start in range(0, len(rows), _BLOCK):
            part = slice(start, start + _BLOCK)
            with self._session.lock:
                row = self._take_rows(len(out[part])) if mode == SAMPLE else 0
                result = self._run(mode, row, rows[part], out[part], scores[part])
            if result < WARMING_UP:
                fault = self._layout.fault(rows.T) if result == BAD_OBSERVATION else ""
                raise ValueError(fault or fault_message(result, "", 0))
        return out, scores

    def __getstate__(self) -> dict[str, Any]:
        return {k: part for k, part in vars(self).items() if k not in ("_run", "_write")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _desk=owned(state["_desk"]))
        self._unused = tuple(map(np.array, self._unused))
