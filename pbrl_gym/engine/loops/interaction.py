"""A user's own loop: `act` and `observe` on a session."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, TypeGuard, TypeVar

import numpy as np
from gymnasium import spaces

from pbrl_gym.adapters.masks import mask_key
from pbrl_gym.aliases import Member
from pbrl_gym.engine.loops.single import checked_reward
from pbrl_gym.engine.loops.transitions import (
    MASK,
    NEEDS_ROOM,
    NEXT_MASK,
    REWARD,
    TERMINATED,
    TRUNCATED,
    UNKNOWN,
    Batch,
    act_or_learn,
    find_fault,
)
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.status import BAD_OBSERVATION, CONTINUES, fault_message
from pbrl_gym.jit import Compiled
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.spaces.nested import pick, tuples

PLAIN_REWARDS = frozenset({float, int, np.float64, np.float32, np.int64})
"""The types that are sure to be one real number."""
_MISFITS = LookupError, OverflowError, TypeError, ValueError
_DECISIONS_AT_ONCE = 1024
_NUMBERS_AT_ONCE = 100_000  # a log is taken in blocks that stay in the processor's cache

T = TypeVar("T")


def _needs_mask(keyword: str) -> ValueError:
    return ValueError(f"this model has masked=True, so it needs {keyword}=")


class Interaction:
    """Acts and learns for a session, as long as its slots stay the same.

    Masks may be given to any model, and a `masked` one insists on them. `before` is the
    interaction that this one takes over from.
    """

    def __init__(self, session: Session, masked: bool, before: "Interaction | None") -> None:
        self._session, self.learner, self._insists = session, session.learner, masked
        layout, actions = session.learner.layout, session.learner.actions
        self._dims = layout.dims
        self._key = mask_key(layout.space) if masked else None
        self._one = Batch.of(self.learner, 1, masked=True, strict=False)
        self._packed, given = self.learner.hold(tuple(self._one)), self._one.transitions()
        self._write = layout.writer(given.observations[:, 0])
        self._write_next = layout.writer(given.next_observations[:, 0])
        self._write_action = actions.layout.writer(given.actions[:, 0])
        self._outcome: Any = given.outcomes[:, 0].data  # a memoryview is the quickest to write
        self._read = actions.reader(session.workspace.slots().parts[:, -1])
        self._masked: bool = masked or (before is not None and before._masked)
        self._run = self._compile(self._masked)
        session.history.monitored.clear()  # or the summaries would leave out the episodes to come

    def __getstate__(self) -> dict[str, object]:
        """A copy's views would lead nowhere, so it serves no session and is taken over from."""
        return {"learner": None, "_masked": self._masked}

    def _compile(self, masked: bool) -> Compiled:
        example = self._packed, 0, 0, 0, False
        return self._session.entry(act_or_learn, *example, MASKED=masked)

    def _use_masks(self) -> None:
        if not self._masked:
            self._session.workspace.masks[:] = 1  # all was allowed until now
            # Compiling is slow, and Ctrl-C must not leave the flag set without its code.
            self._run, self._masked = self._compile(masked=True), True

    def _own_mask(self, mask: object, observation: Member) -> object:
        if mask is None and self._key:
            with suppress(LookupError):
                return pick(observation, (self._key,))
        return mask

    def _put_mask(self, place: int, mask: object) -> None:
        if mask is None:
            self._one.masks[0, place] = UNKNOWN
        else:
            self._one.masks[0, place] = self.learner.actions.mask(mask)

    def act(self, observation: Member, mask: object) -> Member:
        """The action for one observation. Hold the session's lock."""
        session, layout = self._session, self.learner.layout
        try:
            self._write(observation)
        except _MISFITS as error:
            with suppress(OverflowError):
                layout.arrays(observation)  # it has the better message for most faults
            raise ValueError(f"act takes one observation of {layout.space}: {error}") from error
        if mask is not None or self._masked:
            if (mask := self._own_mask(mask, observation)) is None and self._insists:
                raise _needs_mask("action_masks")
            self._use_masks()
            self._put_mask(MASK, mask)
        while (status := self._run(self._packed, self._dims, 0, 1, True)) == NEEDS_ROOM:
            session.prepare(_DECISIONS_AT_ONCE)
        if status == CONTINUES:
            return self._read()
        if status == BAD_OBSERVATION:
            cause = layout.fault(self._one.transitions().observations)
        else:
            cause = fault_message(status, layout, session.workspace, slice(0))
        raise ValueError(f"at step {session.steps + 1}, {cause}")

    def observe(
        self,
        observation: Member,
        action: Member,
        reward: object,
        next_observation: Member,
        terminated: object,
        truncated: object,
        mask: object,
        next_mask: object,
    ) -> None:
        """Learn from one transition. Hold the session's lock."""
        session, outcome = self._session, self._outcome
        name = "observation"
        try:
            self._write(observation)
            name = "next observation"
            self._write_next(next_observation)
            name = "action"
            self._write_action(action)
            name = "outcome"
            if not (type(reward) in PLAIN_REWARDS and type(terminated) is type(truncated) is bool):
                reward = checked_reward(reward, terminated, truncated)
                terminated, truncated = np.asarray(terminated).item(), np.asarray(truncated).item()
            outcome[REWARD], outcome[TERMINATED], outcome[TRUNCATED] = reward, terminated, truncated
        except _MISFITS as error:
            raise ValueError(
                f"at step {session.steps + 1}, the {name} is refused: {error}"
            ) from error
        if self._masked or mask is not None or next_mask is not None:
            next_mask = self._own_mask(next_mask, next_observation)
            if next_mask is None and self._insists and not terminated:
                raise _needs_mask("next_action_masks")
            self._use_masks()
            self._put_mask(MASK, self._own_mask(mask, observation))
            self._put_mask(NEXT_MASK, next_mask)
        while (status := self._run(self._packed, self._dims, 0, 1, False)) == NEEDS_ROOM:
            session.prepare(0)
        if status != CONTINUES:
            cause = self._one.fault(self.learner, session.workspace, status, 0, strict=False)
            raise ValueError(f"at step {session.steps + 1}, {cause}")

    def observe_log(
        self,
        observations: Member,
        actions: Member,
        rewards: Collection[Member],
        next_observations: Member,
        terminated: object,
        truncated: object,
        masks: object,
        next_masks: object,
    ) -> None:
        """Learn from every row of a log, or from none if any is refused."""
        session, learner, count = self._session, self.learner, len(rewards)
        columns = [
            _leaves("observation", learner.layout, observations, count),
            _leaves("next observation", learner.layout, next_observations, count),
            _leaves("action", learner.actions.layout, actions, count),
        ]
        outcomes = [
            _numbers("reward", rewards, count),
            _flags("terminated flag", terminated, count),
            _flags("truncated flag", truncated, count),
        ]
        checked = [
            self._log_masks("mask", masks, observations, count),
            self._log_masks("next mask", next_masks, next_observations, count),
        ]
        if checked[NEXT_MASK] is None and self._insists and not outcomes[TERMINATED].all():
            raise _needs_mask("next_action_masks")
        masked = self._masked or any(each is not None for each in checked)
        size = max(2, min(count, _NUMBERS_AT_ONCE // len(self._one.table)))
        batch = Batch.of(learner, size, masked, strict=True)
        packed, levels = learner.hold(tuple(batch)), session.workspace.levels
        check = learner.compile(find_fault, (packed, levels, 0), MASKED=masked)
        for first, length in self._blocks(batch, columns, outcomes, checked):
            status, index = check(packed, levels, length)
            if status != CONTINUES:
                cause = batch.fault(learner, session.workspace, status, index, strict=True)
                raise _refusal(first + index, cause)
        if masked:
            self._use_masks()
        for _, length in self._blocks(batch, columns, outcomes, checked):
            self._learn(packed, length)

    def _log_masks(
        self, name: str, masks: object, observations: Member, count: int
    ) -> np.ndarray | None:
        """A log's masks as (count, levels), if it has any."""
        key, actions = self._key, self.learner.actions
        if masks is None and key and not _is_by_part(self.learner.layout, observations):
            masks = _each_row(name, observations, count, lambda each: pick(each, (key,)))
        if (masks := self._own_mask(masks, observations)) is None:
            return None
        with suppress(ValueError):
            return actions.mask(masks, count)
        return np.reshape(_each_row(name, masks, count, actions.mask), (count, actions.total))

    def _blocks(
        self,
        batch: Batch,
        columns: list[list[np.ndarray]],
        outcomes: list[np.ndarray],
        masks: list[np.ndarray | None],
    ) -> Iterator[tuple[int, int]]:
        """Fill `batch` with each block of the log in turn, and give its first row and length."""
        given, layout = batch.transitions(), self.learner.layout
        layouts, size = (layout, layout, self.learner.actions.layout), batch.table.shape[1]
        for first in range(0, len(outcomes[REWARD]), size):
            rows = slice(first, first + size)
            length = len(outcomes[REWARD][rows])
            for target, its_layout, arrays in zip(given[:3], layouts, columns, strict=True):
                its_layout.fill(target[:, :length], arrays, first)
            for target, values in zip(given.outcomes, outcomes, strict=True):
                target[:length] = values[rows]
            for place, each in enumerate(masks if batch.masks.size else ()):
                batch.masks[:length, place] = UNKNOWN if each is None else each[rows]
            yield first, length

    def _learn(self, packed: object, length: int) -> None:
        session, start = self._session, 0
        while start < length:
            stop, began = min(length, start + session.stretch), time.perf_counter()
            with session.lock:
                status = self._run(packed, self._dims, start, stop, False)
            if status == NEEDS_ROOM:
                session.prepare(0)
                continue
            session.pace(stop - start, time.perf_counter() - began)
            start = stop


def _refusal(row: int, cause: str) -> ValueError:
    return ValueError(f"in row {row} of the log, {cause}; nothing was learned")


def has_rows(column: object) -> TypeGuard[Collection[Member]]:
    """Whether it has a leading axis."""
    is_collection = isinstance(column, Collection) and not isinstance(column, str)
    return is_collection and getattr(column, "ndim", 1) > 0


def _each_row(name: str, column: object, count: int, read: Callable[[Member], T]) -> list[T]:
    """`read` of each entry of a column: slow, but it knows the row of a fault."""
    if not has_rows(column) or len(column) != count:
        length = len(column) if has_rows(column) else "no leading axis"
        raise ValueError(f"the log has {count} rewards, and its {name} column has {length}")
    found: list[T] = []
    try:
        for entry in column:
            found.append(read(entry))
    except _MISFITS as error:
        raise _refusal(len(found), f"the {name} is refused: {error}") from error
    return found


def _numbers(name: str, column: object, count: int, shape: tuple[int, ...] = ()) -> np.ndarray:
    """A column whose entries have `shape`, as one array."""

    def read(entry: Member) -> np.ndarray:
        array = np.asarray(entry)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"it must hold real numbers, not {entry!r:.40}")
        if array.shape != shape:
            raise ValueError(f"it has shape {array.shape}, not {shape}")
        return array

    with suppress(ValueError):  # entries of several shapes
        array = np.asarray(column)
        if array.dtype.kind in "biuf" and array.shape == (count, *shape):
            return array
    # Iterating over a data frame would give the names of its columns.
    entries = np.asarray(column) if hasattr(column, "__array__") else column
    return np.reshape(_each_row(name, entries, count, read), (count, *shape))


def _flags(name: str, column: object, count: int) -> np.ndarray:
    """A column of flags, where one may stand for all."""
    if np.isscalar(column) and np.asarray(column).dtype.kind in "biuf":
        return np.broadcast_to(column, count)
    return _numbers(name, column, count)


def _is_by_part(layout: Layout, members: Member) -> bool:
    """Whether a log has a column for each array of the space, and not one of whole members."""
    if isinstance(layout.space, spaces.Tuple):
        return isinstance(members, tuple)
    is_column = isinstance(members, list | tuple) or getattr(members, "dtype", None) == "O"
    return not (is_column and isinstance(layout.space, spaces.Dict))


def _leaves(name: str, layout: Layout, members: Member, count: int) -> list[np.ndarray]:
    """A log's observations or actions, as `Layout.arrays` gives them."""
    if not _is_by_part(layout, members):
        flat = np.empty(layout.rows)
        write = layout.writer(flat)

        def read(member: Member) -> np.ndarray:
            write(member)
            return flat.copy()

        table = np.reshape(_each_row(name, members, count, read), (count, layout.rows))
        return [table[:, leaf.rows] for leaf in layout.leaves]
    try:
        for path, length in tuples(layout.space):
            part = pick(members, path)
            if not isinstance(part, tuple) or len(part) != length:
                raise ValueError(f"give a tuple of {length} columns, or a list of whole {name}s")
        columns = [pick(members, leaf.path) for leaf in layout.leaves]
    except _MISFITS as error:
        raise ValueError(f"the log's {name}s do not fit {layout.space}: {error}") from error
    return [
        _numbers(name, column, count, leaf.shape).reshape(count, math.prod(leaf.shape))
        for leaf, column in zip(layout.leaves, columns, strict=True)
    ]
