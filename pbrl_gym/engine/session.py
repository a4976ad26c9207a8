"""What lasts from one `learn` call to the next, whichever loop runs."""

import copy
import secrets
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from pbrl_gym.engine import steps
from pbrl_gym.engine.history import History
from pbrl_gym.engine.learner import Learner
from pbrl_gym.sources import Source, Stream
from pbrl_gym.sources.base import samples_per_decision

CHUNK = 32_768
"""The most steps between two returns from a loop."""
STRETCH_SECONDS = 0.1
"""Compiled code is deaf to Ctrl-C, so it must return this often."""


def random_state(seed: int, purpose: int) -> np.ndarray:
    """The state of a rule's random stream, independent for each seed and purpose."""
    return np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(1, np.uint64)


def owned(arrays: Any) -> Any:
    """A NamedTuple with a writeable copy in place of each read-only array."""
    return type(arrays)(
        *(np.require(np.asarray(a), None, "W") if isinstance(a, np.ndarray) else a for a in arrays)
    )


def fault_message(code: int, observation: str, reward: float) -> str:
    """The cause, and the fix, for a tick's refusal."""
    if code == steps.BAD_OBSERVATION:
        return f"{observation}: the environment must keep to its observation space"
    if code == steps.BAD_REWARD:
        shown = "NaN" if np.isnan(reward) else f"{reward:g}"
        return f"the reward is {shown}: rewards must be finite, and within ±{steps.MAX_REWARD:g}"
    if code == steps.BAD_ACTION:
        return "the rule's choose gave an action that is not from 0 to the number of actions - 1"
    return (
        "the episode did not end after one step, and this agent is for bandits: "
        "use PBRL or QLearning for longer episodes"
    )


class Session:
    """A learner with its step count, history, random stream and place in the signal."""

    def __init__(self, learner: Learner, source: Source | None, seed: int | None) -> None:
        self.learner = learner
        self.lock = threading.RLock()
        """Held while the learner changes, so that another thread never sees half a step."""
        self.training = False
        self.width = learner.layout.channel or samples_per_decision(learner.actions)
        self._source = None if learner.layout.channel else source
        self.counts = np.array([0, 0, 0, 0, learner.actions], np.int64)
        self.random = np.zeros(1, np.uint64)
        self.reseed(secrets.randbits(32) if seed is None else seed)
        self._history = History()
        self._log_start = 0
        """The episodes that the history had when the log was last emptied."""
        self.stretch = 128
        """The steps to take before the next return from a loop."""
        self.entries: dict[Any, Callable[..., Any]] = {}
        self.make_room(1)

    def reseed(self, seed: int) -> None:
        """Start the random stream and the signal that `seed` picks."""
        self.seed = seed
        self.random[:] = random_state(seed, 0)
        self.stream = None if self._source is None else Stream(self._source, seed, self.width)

    def make_room(self, slots: int) -> None:
        """Make the buffers for `slots` environments."""
        limits = self.learner.layout.limits()
        rows = max(CHUNK, slots)
        self._empty_log()
        self.entries.clear()
        self.progress = steps.Progress(
            self.counts,
            np.zeros((6, slots)),
            np.empty((rows, 2)),
            np.zeros((limits.shape[1], slots)),
            limits,
            np.zeros((rows, self.width), np.int16),
            self.random,
        )

    @property
    def slots(self) -> int:
        """The environments that the buffers have room for."""
        return self.progress.episodes.shape[1]

    @property
    def history(self) -> History:
        """The finished episodes, up to the last step."""
        with self.lock:
            # No counter is changed here, so Ctrl-C at any line loses and repeats nothing.
            taken, logged = len(self._history) - self._log_start, self.counts.item(steps.LOGGED)
            if taken < logged:
                self._history.extend(self.progress.log[taken:logged])
            return self._history

    def _empty_log(self) -> None:
        with self.lock:
            episodes = len(self.history)
            self.counts[steps.LOGGED] = 0
            self._log_start = episodes

    def restart(self) -> None:
        """Forget the step count and the history."""
        with self.lock:
            self.counts[steps.STEPS] = self.counts[steps.LOGGED] = 0
            self._history, self._log_start = History(), 0

    def prepare(self, decisions: int) -> None:
        """Empty the log, and fetch the signal for the next `decisions`."""
        self._empty_log()
        self.counts[steps.FIRST_ROW] = position = int(self.counts[steps.POSITION])
        if self.stream is not None:
            self.progress.signal[:decisions] = self.stream.rows(position, decisions)

    def entry(self, template: Any, *example: Any, **parts: Any) -> Callable[..., Any]:
        """`template` compiled for this session's arrays."""
        key = (template, *parts.items())
        if key not in self.entries:
            parts["CHANNEL"] = self.learner.layout.channel > 0
            self.entries[key] = self.learner.entry(template, self.progress, *example, **parts)
        return self.entries[key]

    def refuse(self, code: int, slot: int) -> NoReturn:
        """Raise the error for a tick's refusal. Nothing was learned from that step."""
        column = self.progress.observations[:, slot : slot + 1]
        observation = self.learner.layout.fault(column) if code == steps.BAD_OBSERVATION else ""
        message = fault_message(code, observation, self.progress.episodes[steps.REWARD, slot])
        raise ValueError(f"at step {self.counts[steps.STEPS] + 1}, {message}")

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            state: dict[str, Any] = vars(self) | {"entries": {}, "lock": None, "training": False}
            # Pickling goes on after this returns, and so may another thread's training.
            return copy.deepcopy(state) if self.training else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())
        self.counts, self.random = np.array(self.counts), np.array(self.random)
        # joblib's pickler gives two copies of a shared array, and large ones read-only.
        self.progress = owned(self.progress)._replace(counts=self.counts, random=self.random)
        self.learner.memory, self.learner.grid = map(
            owned, (self.learner.memory, self.learner.grid)
        )
