"""A user's own loop: `act` and `observe` on a session."""

import time
from collections.abc import Iterator

import numpy as np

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
from pbrl_gym.spaces.nested import pick

_DECISIONS_AT_ONCE = 1024
_NUMBERS_AT_ONCE = 100_000  # a log is taken in blocks that stay in the processor's cache


def _needs_mask(keyword: str) -> ValueError:
    return ValueError(f"this model has masked=True, so it needs {keyword}=")


class Interaction:
    """Acts and learns for a session, as long as its slots stay the same.

    Masks may be given to any model, and a `masked` one insists on them.
    """

    def __init__(self, session: Session, masked: bool) -> None:
        self._session, self._learner, self._insists = session, session.learner, masked
        layout, actions = session.learner.layout, session.learner.actions
        self._key = mask_key(layout.space) if masked else None
        self._one = Batch.of(self._learner, 1, masked=True, strict=False)
        self._packed, given = tuple(self._one), self._one.transitions()
        self._write = layout.writer(given.observations[:, 0])
        self._write_next = layout.writer(given.next_observations[:, 0])
        self._write_action = actions.layout.writer(given.actions[:, 0])
        self._outcome = given.outcomes[:, 0]
        self._read = actions.reader(session.workspace.slots().parts[:, -1])
        self._masked = False
        self._run = self._compile()
        if masked:
            self._use_masks()

    def serves(self, session: Session) -> bool:
        """Whether this still belongs to `session`."""
        return self._learner is session.learner

    def _compile(self) -> Compiled:
        example = self._packed, 0, 0, 0, False
        return self._session.entry(act_or_learn, *example, MASKED=self._masked)

    def _use_masks(self) -> None:
        if not self._masked:
            if not self._insists:
                self._session.workspace.masks[:] = 1  # all was allowed until now
            self._masked = True
            self._run = self._compile()

    def _own_mask(self, mask: object, observation: Member) -> object:
        return pick(observation, (self._key,)) if mask is None and self._key else mask

    def _put_mask(self, place: int, mask: object) -> None:
        if mask is None:
            self._one.masks[0, place] = UNKNOWN
        else:
            self._one.masks[0, place] = self._learner.actions.mask(mask)

    def _call(self, act: bool) -> int:
        dims = self._learner.layout.dims
        status = self._run(self._packed, dims, 0, 1, act)
        if status == NEEDS_ROOM:
            self._session.prepare(_DECISIONS_AT_ONCE)
            status = self._run(self._packed, dims, 0, 1, act)
        return status

    def act(self, observation: Member, mask: object) -> Member:
        """The action for one observation. Hold the session's lock."""
        session, layout = self._session, self._learner.layout
        try:
            self._write(observation)
        except (LookupError, TypeError, ValueError) as error:
            layout.arrays(observation)  # it has the better message for most faults
            raise ValueError(f"act takes one observation of {layout.space}: {error}") from error
        if mask is not None or self._masked:
            if (mask := self._own_mask(mask, observation)) is None and self._insists:
                raise _needs_mask("action_masks")
            self._use_masks()
            self._put_mask(MASK, mask)
        status = self._call(act=True)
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
            if not (type(reward) is float and type(terminated) is type(truncated) is bool):
                reward = checked_reward(reward, terminated, truncated)
                terminated, truncated = np.asarray(terminated).item(), np.asarray(truncated).item()
            outcome[REWARD], outcome[TERMINATED], outcome[TRUNCATED] = reward, terminated, truncated
        except (LookupError, TypeError, ValueError) as error:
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
        if (status := self._call(act=False)) != CONTINUES:
            cause = self._one.fault(self._learner, session.workspace, status, 0, strict=False)
            raise ValueError(f"at step {session.steps + 1}, {cause}")

    def observe_log(
        self,
        observations: Member,
        actions: Member,
        rewards: np.ndarray,
        next_observations: Member,
        terminated: object,
        truncated: object,
        masks: object,
        next_masks: object,
    ) -> None:
        """Learn from every row of a log, or from none if any is refused."""
        session, learner, count = self._session, self._learner, len(rewards)
        columns = [
            _rows("observations", learner.layout, observations, count),
            _rows("next observations", learner.layout, next_observations, count),
            _rows("actions", learner.actions.layout, actions, count),
        ]
        named = {"rewards": rewards, "terminated": terminated, "truncated": truncated}
        outcomes = [_column(name, values, count) for name, values in named.items()]
        given = self._own_mask(masks, observations), self._own_mask(next_masks, next_observations)
        if given[NEXT_MASK] is None and self._insists and not outcomes[TERMINATED].all():
            raise _needs_mask("next_action_masks")
        checked = [each if each is None else learner.actions.mask(each, count) for each in given]
        if any(each is not None for each in checked):
            self._use_masks()
        size = max(2, min(count, _NUMBERS_AT_ONCE // len(self._one.table)))
        batch = Batch.of(learner, size, self._masked, strict=True)
        packed, levels = tuple(batch), session.workspace.levels
        check = learner.compile(find_fault, (packed, levels, 0), MASKED=self._masked)
        for first, length in self._blocks(batch, columns, outcomes, checked):
            status, index = check(packed, levels, length)
            if status != CONTINUES:
                cause = batch.fault(learner, session.workspace, status, index, strict=True)
                raise ValueError(f"in row {first + index} of the log, {cause}; nothing was learned")
        for _, length in self._blocks(batch, columns, outcomes, checked):
            self._learn(packed, length)

    def _blocks(
        self,
        batch: Batch,
        columns: list[list[np.ndarray]],
        outcomes: list[np.ndarray],
        masks: list[np.ndarray | None],
    ) -> Iterator[tuple[int, int]]:
        """Fill `batch` with each block of the log in turn, and give its first row and length."""
        given, layout = batch.transitions(), self._learner.layout
        layouts, size = (layout, layout, self._learner.actions.layout), batch.table.shape[1]
        for first in range(0, len(outcomes[REWARD]), size):
            rows = slice(first, first + size)
            length = len(outcomes[REWARD][rows])
            for target, its_layout, arrays in zip(given[:3], layouts, columns, strict=True):
                its_layout.fill(target[:, :length], arrays, first)
            for target, values in zip(given.outcomes, outcomes, strict=True):
                target[:length] = values[rows]
            for place, each in enumerate(masks if self._masked else ()):
                batch.masks[:length, place] = UNKNOWN if each is None else each[rows]
            yield first, length

    def _learn(self, packed: tuple[np.ndarray, ...], length: int) -> None:
        session, start = self._session, 0
        while start < length:
            stop, began = min(length, start + session.stretch), time.perf_counter()
            with session.lock:
                status = self._run(packed, self._learner.layout.dims, start, stop, False)
            if status == NEEDS_ROOM:
                session.prepare(0)
                continue
            session.pace(stop - start, time.perf_counter() - began)
            start = stop


def _rows(name: str, layout: Layout, members: Member, count: int) -> list[np.ndarray]:
    arrays, is_batch = layout.arrays(members)
    if not is_batch or len(arrays[0]) != count:
        found = len(arrays[0]) if is_batch else "no leading axis"
        raise ValueError(f"the log has {count} rewards, and its {name} have {found}")
    return arrays


def _column(name: str, values: object, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape not in ((), (count,)) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"the log's {name} must be {count} numbers or bools, not {array.dtype} of shape "
            f"{array.shape}"
        )
    return np.broadcast_to(array, count)
