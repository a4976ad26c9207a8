"""Training on SB3's and Gymnasium's vector environments: many slots, one set of tables."""

import numpy as np
from gymnasium.vector import AutoresetMode

from pbrl_gym.adapters.masks import mask_key, missing_mask, reported_mask
from pbrl_gym.adapters.vectors import Observations, Vector, VectorStep
from pbrl_gym.aliases import Member
from pbrl_gym.engine.learner import Arrays
from pbrl_gym.engine.loops.driver import Driver, Watcher
from pbrl_gym.engine.session import Progress, Session, train
from pbrl_gym.engine.status import ENDED, IDLE, SKIPPED, STARTED, STEPPED
from pbrl_gym.engine.workspace import Slots, Workspace, slots_of
from pbrl_gym.jit import UNBOUND
from pbrl_gym.spaces.grid import Grid
from pbrl_gym.spaces.nested import pick

_PASS = -1
"""The event of a slot that takes no part in a tick."""

RuleMemory = UNBOUND  # `Learner.compile` fills it in


def _tick_all(arrays: Arrays, events: np.ndarray, act: bool) -> int:
    """A tick for each slot, whose event gives way to its status. The first at fault, or -1."""
    memory, grid = RuleMemory(*arrays[0]), Grid(*arrays[1])
    at, progress = Workspace(*arrays[2]), Progress(*arrays[3])
    slots = slots_of(at)
    for slot in range(len(events)):
        if events[slot] != _PASS:
            events[slot] = train(memory, grid, at, slots, progress, slot, events[slot], act)
            if events[slot] > ENDED:
                return slot
    return -1


class VectorDriver(Driver):
    """Steps all the slots together. No update crosses a reset, in any autoreset mode."""

    def __init__(self, vector: Vector, seed: int | None, masked: bool) -> None:
        super().__init__(vector.slots, seed, masked)
        self.vector = vector
        self._events = np.zeros(self.slots, np.int64)
        self._resetting: np.ndarray | None = None
        """The slots whose next step only resets them, if there are any."""

    def keep_streams(self) -> None:
        super().keep_streams()
        self.vector.drop_seeds()

    def _tick(self, session: Session, events: int | np.ndarray, act: bool = False) -> None:
        self._events[:] = events
        tick_all = session.entry(_tick_all, self._events, False, MASKED=self.masked)
        with session.lock:
            slot = tick_all(self._events, act)
        if slot >= 0:
            session.refuse(self._events.item(slot), slot)

    def _show(self, session: Session, seen: Observations, with_last: bool = True) -> None:
        observations, layout = session.workspace.observations[:, :-1], session.learner.layout
        batch = seen.learned
        if (rows := layout.plain_batch(batch)) is not None and len(rows) == self.slots:
            observations[:] = rows.T
        else:
            columns, is_batch = layout.columns(batch)
            if not is_batch or columns.shape[1] != self.slots:
                raise ValueError(f"there must be {self.slots} observations, one for each slot")
            observations[:] = columns
        for slot, observation in seen.last.items() if with_last else ():
            layout.writer(observations[:, slot])(observation)
        if seen.undo is not None:
            observations[:] = seen.undo(observations)

    def _show_masks(self, session: Session, seen: Observations, which: np.ndarray) -> None:
        """Give these slots the masks of their present observations."""
        called, key = self.vector.call_masks(), mask_key(session.learner.layout.space)
        for slot in which.nonzero()[0].tolist():
            if called is not None:
                mask: Member | None = called[slot]
            else:
                shown = {key: pick(seen.learned, (key,))[slot]} if key else {}
                mask = reported_mask(shown, self.vector.info(slot), key)
            if mask is None:
                raise missing_mask()
            session.workspace.given_masks[slot] = session.learner.actions.mask(mask)

    def _show_last_masks(self, session: Session, step: VectorStep, which: np.ndarray) -> list[int]:
        """The same for the last observations of episodes. Gives the slots that report none."""
        key, lost = mask_key(session.learner.layout.space), []
        for slot in which.nonzero()[0].tolist():
            last = step.observations.last.get(slot, ())
            mask = reported_mask(last, step.endings.get(slot, {}), key)
            if mask is None:
                lost.append(slot)
            else:
                session.workspace.given_masks[slot] = session.learner.actions.mask(mask)
        return lost

    def _start(self, session: Session, seen: Observations, which: np.ndarray) -> None:
        """Begin episodes in these slots."""
        self._show(session, seen, with_last=False)
        if self.masked:
            self._show_masks(session, seen, which)
        self._tick(session, np.where(which, STARTED, _PASS))

    def _take_in(self, session: Session, slots: Slots, step: VectorStep) -> int | np.ndarray:
        """Write `step` into the slots, and give their events."""
        rewards, seen = np.asarray(step.learned_rewards), step.observations
        if rewards.shape != (self.slots,) or rewards.dtype.kind not in "biuf":
            raise ValueError(f"there must be {self.slots} rewards, not {rewards!r:.60}")
        slots.terminated[:], slots.truncated[:] = step.terminated, step.truncated
        lost: list[int] = []
        was_reset = np.zeros(self.slots, bool) if self.masked else None
        if self.vector.mode is AutoresetMode.SAME_STEP:
            was_reset = step.terminated | step.truncated
            if np.count_nonzero(was_reset) > len(seen.last):
                lost = [slot for slot in was_reset.nonzero()[0].tolist() if slot not in seen.last]
        if self.masked and was_reset is not None:
            self._show_masks(session, seen, ~(was_reset | step.terminated))
            lost += self._show_last_masks(session, step, was_reset & ~step.terminated)
        if lost:
            events = self._end_unseen(session, slots, step, lost)
        else:
            self._show(session, seen)
        slots.reward[:], slots.paid[:] = rewards, step.paid
        return events if lost else STEPPED

    def _end_unseen(
        self, session: Session, slots: Slots, step: VectorStep, lost: list[int]
    ) -> np.ndarray:
        """The events when these slots have been reset, and what they last showed is lost.

        A termination needs none of it. A timeout cannot look ahead without it: the step is left out
        if it paid what the one before did, and else counts as a termination, as it does for PPO.
        """
        observations = session.workspace.observations
        before = observations[:, lost]
        self._show(session, step.observations)
        observations[:, lost] = before
        repeats = (slots.length > 0) & (slots.paid == step.paid) & ~step.terminated
        events = np.full(self.slots, STEPPED)
        events[lost] = np.where(repeats[lost], SKIPPED, STEPPED)
        slots.terminated[lost] = 1
        return events

    def _start_again(self, session: Session, seen: Observations, ended: np.ndarray) -> Observations:
        """Begin new episodes in the slots that have `ended`, and give the latest observations."""
        if self.vector.mode is AutoresetMode.NEXT_STEP and not seen.last:
            self._resetting = ended
            return seen
        if self.vector.mode is AutoresetMode.DISABLED:
            seen = self.vector.reset_slots(ended)
        self._start(session, seen, ended)
        return seen

    def run(self, session: Session, count: int, episodes: int, watch: Watcher | None) -> bool:
        """As for any driver, but the last step of the vector is finished."""
        history, decode = session.history, session.learner.actions.decode
        slots = Slots(*(field[..., :-1] for field in session.workspace.slots()))
        rounds = max(1, count // self.slots)
        session.prepare(rounds * self.slots)
        running, self.running = self.running, False  # an exception gives up the episodes
        if not running:
            seen, self.seed, self._resetting = self.vector.reset(self.seed), None, None
            self._start(session, seen, np.ones(self.slots, bool))
        going, self.moved = True, False
        for _ in range(rounds):
            resetting, self._resetting = self._resetting, None
            self._tick(
                session, IDLE if resetting is None else np.where(resetting, _PASS, IDLE), True
            )
            actions = decode(slots.parts.T)
            step = self.vector.step(actions)
            try:
                events = self._take_in(session, slots, step)
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(f"at step {session.steps + 1}, {error}") from error
            self._tick(
                session, events if resetting is None else np.where(resetting, STARTED, events)
            )
            seen = step.observations
            if finished := int(np.count_nonzero(self._events)):
                episodes -= finished
                seen = self._start_again(session, seen, self._events == ENDED)
                for info in step.endings.values():
                    self.monitored |= history.note(info)
            if watch is not None:
                flags = step.terminated, step.truncated
                going = watch(seen.given, actions, step.rewards, *flags, step.infos)
            if not going or episodes <= 0 or self.moved:
                break
        self.running = not self.moved
        return going
