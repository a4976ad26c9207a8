"""Training on SB3's and Gymnasium's vector environments: many slots, one set of tables."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from pbrl_gym.engine import steps
from pbrl_gym.engine.normalization import is_sb3, scaling, undo, undoable
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.single import Watcher
from pbrl_gym.engine.steps import IDLE, STARTED, STEPPED

_SKIP = -1


def autoreset_mode(env: VectorEnv[Any, Any, Any]) -> AutoresetMode:
    """How `env` resets. Its metadata comes last: other vector environments can share it."""
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


class VectorDriver:
    """Steps all the slots together. No update crosses a reset, in any autoreset mode."""

    def __init__(self, env: Any, seed: int | None) -> None:
        self.env, self.seed, self.slots = env, seed, env.num_envs
        self.running = False
        self._sb3 = is_sb3(env)
        self._mode = AutoresetMode.SAME_STEP if self._sb3 else autoreset_mode(env)
        self._normalizer = undoable(env)
        space = env.action_space if self._sb3 else env.single_action_space
        self._first_action = int(getattr(space, "start", 0))
        self._board = np.zeros((5, self.slots))
        self._resetting: Any = None
        """The slots whose next step only resets them, if there are any."""

    def keep_streams(self) -> None:
        """Do not seed the environments: their generators have been restored."""
        self.seed = None
        if self._sb3:
            self.env.unwrapped._reset_seeds()  # `make_vec_env` leaves seeds for the first reset

    def _tick(self, session: Session, events: Any, act: bool = False) -> None:
        board = self._board
        board[0] = events
        slot = session.entry(steps.tick_all, board, False)(board, act)
        if slot >= 0:
            session.refuse(int(board[4, slot]), slot, board[1, slot])

    def _show(self, session: Session, batch: Any, last: dict[int, Any] | None = None) -> None:
        observations, layout = session.progress.observations, session.learner.layout
        if type(batch) is np.ndarray and batch.shape == (self.slots, *(layout.space.shape or ())):
            observations[:] = batch.reshape(self.slots, -1).T
        else:
            observations[:] = layout.columns(batch)[0]
        for slot, observation in (last or {}).items():
            layout.writer(observations[:, slot])(observation)
        if self._normalizer is not None:
            observations[:] = undo(observations, scaling(self._normalizer, layout), layout)

    def _reset(self, session: Session) -> None:
        if self._sb3 and self.seed is not None:
            self.env.seed(self.seed)
        self._show(session, self.env.reset() if self._sb3 else self.env.reset(seed=self.seed)[0])
        self.seed = None
        self._resetting = None
        self._tick(session, STARTED)

    def _step(self, actions: np.ndarray) -> tuple[Any, Any, dict[int, Any], Any]:
        """Step, and fill the board. Also gives the last observation of each slot that has reset."""
        board = self._board
        if not self._sb3:
            batch, rewards, board[2], board[3], infos = self.env.step(actions)
            board[1] = rewards
            ended = np.flatnonzero(board[2] + board[3]).tolist() if "final_obs" in infos else ()
            return batch, rewards, {slot: infos["final_obs"][slot] for slot in ended}, infos
        batch, rewards, dones, infos = self.env.step(actions)
        board[1] = self._normalizer.get_original_reward() if self._normalizer else rewards
        board[2:4] = 0
        last = {slot: infos[slot]["terminal_observation"] for slot in dones.nonzero()[0].tolist()}
        for slot in last:
            board[3 if infos[slot].get("TimeLimit.truncated") else 2, slot] = 1
        return batch, rewards, last, infos

    def _start_again(self, session: Session, batch: Any, ended: np.ndarray) -> Any:
        """Begin new episodes in the slots that have `ended`, and give the latest observations."""
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
            return batch
        if self._mode is AutoresetMode.DISABLED:
            batch = self.env.reset(options={"reset_mask": ended.copy()})[0]
        self._show(session, batch)
        self._tick(session, np.where(ended, STARTED, _SKIP))
        return batch

    def run_python(
        self, session: Session, count: int, episodes: int, watch: Watcher | None
    ) -> bool:
        """Take at least `count` steps in all, or fewer if `episodes` end first."""
        counts, board = session.counts, self._board
        rounds = max(1, count // self.slots)
        session.prepare(rounds * self.slots)
        running, self.running = self.running, False  # an exception gives up the episodes
        if not running:
            self._reset(session)
        going = True
        for _ in range(rounds):
            resetting, self._resetting = self._resetting, None
            plain = resetting is None
            self._tick(session, IDLE if plain else np.where(resetting, _SKIP, IDLE), act=True)
            actions = (board[4] if plain else np.maximum(board[4], 0)).astype(np.int64)
            actions += self._first_action
            batch, rewards, last, infos = self._step(actions)
            self._show(session, batch, last)
            logged = counts[steps.LOGGED]
            self._tick(session, STEPPED if plain else np.where(resetting, STARTED, STEPPED))
            if finished := counts[steps.LOGGED] - logged:
                episodes -= finished
                batch = self._start_again(session, batch, board[4] == steps.ENDED)
            if watch is not None:
                going = watch(batch, actions, rewards, board[2] != 0, board[3] != 0, infos)
            if not going or episodes <= 0:
                break
        self.running = True
        return going
