"""Training on a `VecEnv`, with what its wrappers were given, so as to leave out `VecNormalize`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from pbrl_gym.adapters import masks
from pbrl_gym.adapters.vectors import Observations, Vector, VectorStep, flags
from pbrl_gym.aliases import Info, Member
from pbrl_gym.interop import sb3
from pbrl_gym.interop.normalization import Normalization
from pbrl_gym.interop.tap import Tap, last_observations, tapped
from pbrl_gym.spaces.batches import unstacked

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class SB3Vector(Vector):
    """A `VecEnv`. `undone` is the normalisation to take out of its observations."""

    mode = AutoresetMode.SAME_STEP

    def __init__(self, env: "VecEnv", undone: Normalization | None) -> None:
        self._env, self._undone, self.slots = env, undone, env.num_envs
        self._taps = [Tap(wrapper) for wrapper in sb3.acting_wrappers(env)]
        self._normalizers = [
            (place, tap.wrapper)
            for place, tap in enumerate(self._taps)
            if sb3.is_normalizer(tap.wrapper)
        ]
        self._infos: Sequence[Info] = ()
        self._was_reset = np.ones(self.slots, bool)
        self._has_mask_method: bool | None = None

    def drop_seeds(self) -> None:
        self._env.unwrapped._reset_seeds()  # `make_vec_env` leaves seeds for the first reset

    def reset(self, seed: int | None) -> Observations:
        if seed is not None:
            self._env.seed(seed)
        self._was_reset = np.ones(self.slots, bool)
        return self._observations(tapped(self._taps, self._env.reset), {}, None)

    def reset_slots(self, ended: np.ndarray) -> Observations:
        raise ValueError("a VecEnv resets its environments by itself")

    def step(self, actions: Member) -> VectorStep:
        if isinstance(actions, np.ndarray):
            each = actions.copy()
        else:  # a `VecEnv` indexes its actions by environment, whatever their space
            each = np.fromiter(unstacked(self._env.action_space, actions), object)
        batch, rewards, dones, infos = tapped(self._taps, self._env.step, each)
        self._infos, self._was_reset = infos, flags("dones", dones, self.slots)
        truncated, endings = np.zeros(self.slots, bool), {}
        for slot in self._was_reset.nonzero()[0].tolist():
            truncated[slot] = bool(infos[slot].get("TimeLimit.truncated"))
            endings[slot] = infos[slot]
        last = last_observations(dones, infos) if endings else {}
        learned = paid = rewards
        if self._normalizers:
            learned, paid = self._unscaled(rewards), self._taps[self._normalizers[-1][0]].rewards
        seen = self._observations(batch, last, actions if isinstance(actions, np.ndarray) else None)
        terminated = self._was_reset ^ truncated
        return VectorStep(seen, rewards, learned, paid, terminated, truncated, infos, endings)

    def info(self, slot: int) -> Info:
        return (self._env.unwrapped.reset_infos if self._was_reset[slot] else self._infos)[slot]

    def call_masks(self) -> Sequence[Member] | None:
        if self._has_mask_method is None:
            self._has_mask_method = self._env.has_attr(masks.METHOD)
        return self._env.env_method(masks.METHOD) if self._has_mask_method else None

    def _unscaled(self, rewards: np.ndarray) -> np.ndarray:
        """The normaliser's input, plus what the wrappers above it changed, in the input's units."""
        place, wrapper = self._normalizers[0]
        if not place:
            return self._taps[0].rewards
        scale = np.sqrt(wrapper.ret_rms.var + wrapper.epsilon) if wrapper.norm_reward else 1.0
        return self._taps[place].rewards + (rewards - self._taps[place - 1].rewards) * scale

    def _observations(
        self, batch: Member, last: dict[int, Member], actions: np.ndarray | None
    ) -> Observations:
        undone = self._undone
        found = Observations(batch, batch, last, None if undone is None else undone.undo)
        above, untouched = batch, True
        for tap in self._taps:
            if undone is not None and tap.wrapper is undone.wrapper and untouched:
                if last.keys() <= tap.last_observations.keys():  # exact, where undoing would round
                    reported = {slot: tap.last_observations[slot] for slot in last}
                    found = Observations(batch, tap.observations, reported)
            elif not sb3.is_normalizer(tap.wrapper):
                same = data_equivalence(above, tap.observations, exact=True)
                untouched &= same
                same = same and (actions is None or np.array_equal(actions, tap.actions))
                if not same and tap.wrapper.observation_space == tap.venv.observation_space:
                    self.altered_by = tuple(sorted({*self.altered_by, type(tap.wrapper).__name__}))
            above = tap.observations
        return found
