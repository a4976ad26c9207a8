"""What lasts from one `learn` call to the next, whichever loop runs."""

import copy
import dataclasses
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from pbrl_gym.engine.history import History
from pbrl_gym.engine.learner import Learner, Memory
from pbrl_gym.engine.status import CONTINUES, ENDED, STEPPED, fault_message
from pbrl_gym.engine.tick import tick
from pbrl_gym.engine.workspace import Slots, Workspace
from pbrl_gym.jit import Compiled
from pbrl_gym.sources import Source, Stream
from pbrl_gym.spaces.grid import Grid

CHUNK = 32_768
"""The most steps between two returns from a loop."""
STRETCH_SECONDS = 0.1
"""Compiled code is deaf to Ctrl-C, so it must return this often."""
SPARE_SLOTS = 2
"""After the environments' slots, a rule's memory has one for `act` and one for `predict`."""

_COUNTS = "steps", "decisions", "first_row", "rows", "logged"
Fields = TypeVar("Fields", bound=Memory)


class Progress(NamedTuple):
    """How far training has got."""

    counts: np.ndarray
    """One record: `steps` and `decisions` so far, the decision that the workspace's signal starts
    at (`first_row`) and its `rows`, and the episodes `logged`."""
    log: np.ndarray
    """(episodes, 2): the return and length of those finished since it was last emptied."""


def train(
    memory: Memory,
    grid: Grid,
    at: Workspace,
    slots: Slots,
    progress: Progress,
    slot: int,
    event: int,
    act: bool,
) -> int:
    """A tick in one slot, on the session's signal, with its steps counted and episodes logged."""
    counts = progress.counts[0]
    slots.row[slot] = counts.decisions - counts.first_row
    length = slots.length[slot]
    status = tick(memory, grid, at, slots, range(slot, slot + 1), event, act)
    if event >= STEPPED:
        counts.steps += slots.length[slot] - length
    if status == ENDED:
        progress.log[counts.logged, 0] = slots.total[slot]
        progress.log[counts.logged, 1] = slots.length[slot]
        counts.logged += 1
    elif act and status == CONTINUES:
        counts.decisions += 1
    return status


def random_state(seed: int, purpose: int) -> np.ndarray:
    """The state of a rule's random stream, independent for each seed and purpose."""
    return np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(1, np.uint64)


def owned(fields: Fields) -> Fields:
    """A NamedTuple with a writeable copy of each read-only array, as joblib's pickler gives."""
    arrays = {name: each for name, each in fields._asdict().items() if isinstance(each, np.ndarray)}
    return fields._replace(
        **{name: np.require(np.asarray(each), None, "W") for name, each in arrays.items()}
    )


class _Count:
    """A field of `Progress.counts`, as an attribute of the session."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, session: "Session", owner: type) -> int:
        return session.progress.counts[self._name].item()

    def __set__(self, session: "Session", value: int) -> None:
        session.progress.counts[self._name] = value


class Session:
    """A learner with its step count, history, random stream and place in the signal."""

    steps, decisions, logged = _Count(), _Count(), _Count()

    def __init__(self, learner: Learner, source: Source | None, seed: int | None) -> None:
        self.learner = learner
        self.lock = threading.RLock()
        """Held while the learner changes, so that another thread never sees half a step."""
        self.training = False
        self.stretch = 128
        """The steps to take before the next return from a loop."""
        self._source = None if learner.layout.channel else source
        self._history = History()
        self._log_start = 0
        """The episodes that the history had when the log was last emptied."""
        self._entries: dict[Hashable, Compiled] = {}
        counts = np.zeros(1, (np.record, [(name, np.int64) for name in _COUNTS]))
        self.progress = Progress(counts, np.empty((CHUNK, 2)))
        self.workspace = self._workspace(1, np.zeros(1, np.uint64))
        self.reseed(secrets.randbits(32) if seed is None else seed)

    def reseed(self, seed: int) -> None:
        """Start the random stream and the signal that `seed` picks."""
        self.seed, source = seed, self._source
        self.workspace.random[:] = random_state(seed, 0)
        self.stream = None if source is None else Stream(source, seed, self.learner.width)
        self.progress.counts[["decisions", "first_row", "rows"]] = 0

    def _workspace(self, slots: int, random: np.ndarray) -> Workspace:
        signal = np.zeros((max(CHUNK, slots), self.learner.width), np.int16)
        return Workspace.of(self.learner, slots + 1, signal, random)

    @property
    def slots(self) -> int:
        """The environments that there is room for. The workspace has one more slot, for `act`."""
        return self.workspace.integers.shape[1] - 1

    def make_room(self, slots: int, fresh: Memory) -> None:
        """Make room for `slots` environments, with the scratch of a `fresh` memory for as many."""
        scratch = {name: getattr(fresh, name) for name in self.learner.rule.scratch}
        self.prepare(0)
        workspace = self._workspace(slots, self.workspace.random)
        # One assignment, so that Ctrl-C cannot leave arrays of different sizes.
        vars(self).update(
            learner=dataclasses.replace(
                self.learner, memory=self.learner.memory._replace(**scratch)
            ),
            workspace=workspace._replace(rewards=self.workspace.rewards),
            progress=self.progress._replace(log=np.empty((max(CHUNK, slots), 2))),
            _entries={},
        )

    @property
    def history(self) -> History:
        """The finished episodes, up to the last step."""
        with self.lock:
            # No counter is changed here, so Ctrl-C at any line loses and repeats nothing.
            taken, logged = len(self._history) - self._log_start, self.logged
            if taken < logged:
                self._history.extend(self.progress.log[taken:logged])
            return self._history

    def restart(self) -> None:
        """Forget the step count and the history."""
        with self.lock:
            self.steps = self.logged = 0
            self._history, self._log_start = History(), 0

    def prepare(self, decisions: int) -> None:
        """Empty the log, and fetch the signal for the next `decisions`."""
        counts = self.progress.counts
        with self.lock:
            episodes = len(self.history)
            counts["rows"] = counts["logged"] = 0
            self._log_start = episodes
        counts["first_row"] = first = self.decisions
        if self.stream is not None and decisions:
            self.workspace.signal[:decisions] = self.stream.rows(first, decisions)
        counts["rows"] = decisions

    def pace(self, steps: int, seconds: float) -> None:
        """Set `stretch` from the time that the last `steps` took."""
        rate = steps / max(seconds, 1e-6)
        self.stretch = int(min(max(16, rate * STRETCH_SECONDS), 16 * steps + 128, CHUNK))

    def entry(self, template: Callable[..., object], *example: object, **parts: object) -> Compiled:
        """`template(arrays, ...)` compiled, with this session's arrays already passed."""
        key = (template, *parts.items())
        if key not in self._entries:
            held = self.workspace, self.progress
            parts.setdefault("CHANNEL", self.learner.layout.channel > 0)
            self._entries[key] = self.learner.entry(template, held, *example, **parts)
        return self._entries[key]

    def refuse(self, status: int, slot: int) -> NoReturn:
        """Raise the error for a tick's refusal."""
        cause = fault_message(status, self.learner.layout, self.workspace, slice(slot, slot + 1))
        raise ValueError(f"at step {self.steps + 1}, {cause}")

    def require_idle(self, verb: str) -> None:
        """Refuse `verb` from a callback, or while another thread trains. Hold the lock for this."""
        if self.training:
            raise ValueError(
                f"{verb} is not possible during learn: return False from the callback, and carry "
                "on with learn(reset_num_timesteps=False)"
            )

    @contextmanager
    def exclusively(self, verb: str) -> Iterator[None]:
        """Mark the session as training for the length of the block."""
        began = False
        try:
            with self.lock:
                self.require_idle(verb)
                began = self.training = True
            yield
        finally:
            if began:
                self.training = False

    def __getstate__(self) -> dict[str, object]:
        with self.lock:
            state: dict[str, object] = vars(self) | {
                "_entries": {},
                "lock": None,
                "training": False,
            }
            # Pickling goes on after this returns, and so may another thread's training.
            return copy.deepcopy(state) if self.training else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())
        self.workspace, self.progress = owned(self.workspace), owned(self.progress)
        self.learner.memory = owned(self.learner.memory)
        self.learner.grid = owned(self.learner.grid)
