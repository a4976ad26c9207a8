"""Training on SB3's and Gymnasium's vector environments: many slots, one set of tables."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from pbrl_gym.engine import steps
from pbrl_gym.engine.normalization import scaling, undo
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.single import Watcher
from pbrl_gym.engine.steps import IDLE, SKIPPED, STARTED, STEPPED
from pbrl_gym.engine.vector_envs import Observations, Vector, VectorStep

_SKIP = -1


class VectorDriver:
    """Steps all the slots together. No update crosses a reset, in any autoreset mode."""

    def __init__(
        self, vector: Vector, slots: int, actions: gym.spaces.Discrete, seed: int | None
    ) -> None:
        self.vector, self.slots, self.seed = vector, slots, seed
        self.running = self.moved = self.monitored = False
        self._actions = (int(actions.start) + np.arange(int(actions.n))).astype(actions.dtype)
        self._board = np.zeros((6, self.slots))
        self._resetting: Any = None
        """The slots whose next step only resets them, if there are any."""

    def keep_streams(self) -> None:
        """Do not seed the environments: their generators have been restored."""
        self.seed = None
        self.vector.drop_seeds()

    def _tick(self, session: Session, events: Any, act: bool = False) -> None:
        board = self._board
        board[0] = events
        tick_all = session.entry(steps.tick_all, board, False)
        with session.lock:
            slot = tick_all(board, act)
        if slot >= 0:
            session.refuse(int(board[4, slot]), slot)

    def _show(self, session: Session, seen: Observations, with_last: bool = True) -> None:
        observations, layout = session.progress.observations, session.learner.layout
        batch, space = seen.learned, layout.space
        usual = type(batch) is np.ndarray and batch.dtype is space.dtype
        if usual and batch.shape == (self.slots, *(space.shape or ())):
            observations[:] = batch.reshape(self.slots, -1).T
        else:
            columns, is_batch = layout.columns(batch)
            if not is_batch or columns.shape[1] != self.slots:
                raise ValueError(f"there must be {self.slots} observations, one for each slot")
            observations[:] = columns
        for slot, observation in seen.last.items() if with_last else ():
            layout.writer(observations[:, slot])(observation)
        if seen.normalizer is not None:
            observations[:] = undo(observations, scaling(seen.normalizer, layout), layout)

    def _reset(self, session: Session) -> None:
        self._show(session, self.vector.reset(self.seed))
        self.seed = None
        self._resetting = None
        self._tick(session, STARTED)

    def _take_in(self, session: Session, step: VectorStep) -> Any:
        """Fill the board and the observations from `step`, and give each slot's event."""
        board, rewards = self._board, np.asarray(step.learned_rewards)
        if rewards.shape != (self.slots,) or rewards.dtype.kind not in "biuf":
            raise ValueError(f"there must be {self.slots} rewards, not {rewards!r:.60}")
        board[1], board[2], board[3], board[5] = rewards, step.terminated, step.truncated, step.paid
        before = None
        if self.vector.mode is AutoresetMode.SAME_STEP:
            ended = step.terminated | step.truncated
            if np.count_nonzero(ended) > len(step.observations.last):
                before = session.progress.observations.copy()
        self._show(session, step.observations)
        if before is None:
            return STEPPED
        ended[list(step.observations.last)] = False
        return self._end_unseen(session, ended, before)

    def _end_unseen(self, session: Session, unseen: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The events when these slots have been reset, and their last observations are lost.

        A termination needs none. A timeout cannot look ahead without it: the step is left out if
        it paid what the one before did, and else counts as a termination, as it does for PPO.
        """
        board, episodes = self._board, session.progress.episodes
        session.progress.observations[:, unseen] = before[:, unseen]
        repeats = (episodes[steps.LENGTH] > 0) & (episodes[steps.REWARD] == board[5])
        skipped = unseen & (board[2] == 0) & repeats
        board[2, unseen] = 1
        return np.where(skipped, SKIPPED, STEPPED)

    def _start_again(self, session: Session, seen: Observations, ended: np.ndarray) -> Observations:
        """Begin new episodes in the slots that have `ended`, and give the latest observations."""
        if self.vector.mode is AutoresetMode.NEXT_STEP and not seen.last:
            self._resetting = ended
            return seen
        if self.vector.mode is AutoresetMode.DISABLED:
            seen = self.vector.reset_slots(ended)
        self._show(session, seen, with_last=False)
        self._tick(session, np.where(ended, STARTED, _SKIP))
        return seen

    def run_python(
        self, session: Session, count: int, episodes: int, watch: Watcher | None
    ) -> bool:
        """Take at least `count` steps in all, or fewer if `episodes` end first."""
        counts, board, history = session.counts, self._board, session.history
        rounds = max(1, count // self.slots)
        session.prepare(rounds * self.slots)
        running, self.running = self.running, False  # an exception gives up the episodes
        if not running:
            self._reset(session)
        going, self.moved = True, False
        for _ in range(rounds):
            resetting, self._resetting = self._resetting, None
            plain = resetting is None
            self._tick(session, IDLE if plain else np.where(resetting, _SKIP, IDLE), act=True)
            actions = self._actions[(board[4] if plain else np.maximum(board[4], 0)).astype(int)]
            step = self.vector.step(actions)
            try:
                events = self._take_in(session, step)
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(f"at step {counts[steps.STEPS] + 1}, {error}") from error
            logged, seen = counts[steps.LOGGED], step.observations
            self._tick(session, events if plain else np.where(resetting, STARTED, events))
            if finished := counts[steps.LOGGED] - logged:
                episodes -= finished
                seen = self._start_again(session, seen, board[4] == steps.ENDED)
                for info in step.endings:
                    self.monitored |= history.note(info)
            if watch is not None:
                flags = step.terminated, step.truncated
                going = watch(seen.given, actions, step.rewards, *flags, step.infos)
            if not going or episodes <= 0 or self.moved:
                break
        self.running = not self.moved
        return going
