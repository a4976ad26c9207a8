"""Gymnasium's vector environments and SB3's, behind one interface."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, VectorEnv

from pbrl_gym.engine.normalization import RewardTap
from pbrl_gym.envs.vectors import Info, autoreset_mode, slot_info, step_info
from pbrl_gym.interop import sb3
from pbrl_gym.interop.tap import Tap, last_observations, tapped

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv, VecNormalize

_ENDING_KEYS = frozenset({"final_obs", "final_observation", "final_info", "episode", "is_success"})


class Observations(NamedTuple):
    """A batch as the environment gave it, and as it is learned from."""

    given: Any
    learned: Any
    last: dict[int, Any]
    """Of each slot that has already been reset: its episode's last observation, if reported."""
    normalizer: "VecNormalize | None" = None
    """The wrapper whose scaling is still to be undone in `learned` and `last`."""


class VectorStep(NamedTuple):
    """What a step of every slot gave."""

    observations: Observations
    rewards: Any
    learned_rewards: Any
    paid: Any
    """The rewards before any normalising."""
    terminated: np.ndarray
    truncated: np.ndarray
    infos: Info | list[Info]
    endings: list[Info]
    """The infos of the episodes that have ended."""


class Vector(ABC):
    """Environments that step together."""

    mode: AutoresetMode
    altered_by: tuple[str, ...] = ()
    """The `VecEnv` wrappers, normalisers apart, that changed what passed but not its space."""

    @abstractmethod
    def reset(self, seed: int | None) -> Observations:
        """Start every episode."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> VectorStep:
        """Step every slot."""

    def reset_slots(self, ended: np.ndarray) -> Observations:
        """Start the episodes that have `ended`, where that does not happen by itself."""
        raise NotImplementedError

    def drop_seeds(self) -> None:  # noqa: B027
        """Forget any seeds that are waiting for the next reset."""


def _flags(name: str, flags: Any, slots: int) -> np.ndarray:
    if (flags := np.asarray(flags)).shape != (slots,) or flags.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be {slots} bools, one for each environment: {flags!r:.60}")
    return flags.astype(bool, copy=False)


class GymnasiumVector(Vector):
    """A Gymnasium vector environment, in any autoreset mode, with infos in either form."""

    def __init__(self, env: VectorEnv) -> None:
        self._env, self._tap = env, RewardTap.under(env)
        self.mode = autoreset_mode(env)

    def reset(self, seed: int | None) -> Observations:
        batch = self._env.reset(seed=seed)[0]
        return Observations(batch, batch, {})

    def reset_slots(self, ended: np.ndarray) -> Observations:
        batch = self._env.reset(options={"reset_mask": ended.copy()})[0]
        return Observations(batch, batch, {})

    def step(self, actions: np.ndarray) -> VectorStep:
        step = self._env.step if self._tap is None else self._tap.step_outer
        batch, rewards, terminated, truncated, infos = step(actions)
        terminated = _flags("terminations", terminated, len(actions))
        truncated = _flags("truncations", truncated, len(actions))
        last, endings = {}, []
        if not isinstance(infos, dict) or not _ENDING_KEYS.isdisjoint(infos):
            for slot in np.flatnonzero(terminated | truncated).tolist():
                info = slot_info(infos, slot)
                if (final := info.get("final_obs", info.get("final_observation"))) is not None:
                    last[slot] = final
                endings.append(step_info(info))
        paid = rewards if self._tap is None else self._tap.reward
        seen = Observations(batch, batch, last)
        return VectorStep(seen, rewards, rewards, paid, terminated, truncated, infos, endings)


class SB3Vector(Vector):
    """A `VecEnv`, with what its wrappers were given, so that a `VecNormalize` can be left out."""

    mode = AutoresetMode.SAME_STEP

    def __init__(self, env: "VecEnv", undone: "VecNormalize | None") -> None:
        self._env, self._undone = env, undone
        self._taps = [Tap(wrapper) for wrapper in sb3.acting_wrappers(env)]
        self._normalizing = [tap for tap in self._taps if sb3.is_normalizer(tap.wrapper)]

    def drop_seeds(self) -> None:
        self._env.unwrapped._reset_seeds()  # `make_vec_env` leaves seeds for the first reset

    def reset(self, seed: int | None) -> Observations:
        if seed is not None:
            self._env.seed(seed)
        return self._observations(tapped(self._taps, self._env.reset), {}, None)

    def step(self, actions: np.ndarray) -> VectorStep:
        batch, rewards, dones, infos = tapped(self._taps, self._env.step, actions.copy())
        dones = _flags("dones", dones, len(actions))
        truncated, endings = np.zeros(len(dones), bool), []
        for slot in np.flatnonzero(dones).tolist():
            truncated[slot] = bool(infos[slot].get("TimeLimit.truncated"))
            endings.append(infos[slot])
        last = last_observations(dones, infos) if endings else {}
        learned = paid = rewards
        if self._normalizing:
            learned, paid = self._unscaled(rewards), self._normalizing[-1].rewards
        seen = self._observations(batch, last, actions)
        return VectorStep(
            seen, rewards, learned, paid, dones ^ truncated, truncated, infos, endings
        )

    def _unscaled(self, rewards: np.ndarray) -> np.ndarray:
        """The normaliser's input, plus what the wrappers above it changed, in the input's units."""
        tap = self._normalizing[0]
        if not (place := self._taps.index(tap)):
            return tap.rewards
        wrapper = tap.wrapper
        scale = np.sqrt(wrapper.ret_rms.var + wrapper.epsilon) if wrapper.norm_reward else 1.0
        return tap.rewards + (rewards - self._taps[place - 1].rewards) * scale

    def _observations(self, batch: Any, last: dict[int, Any], actions: Any) -> Observations:
        found = Observations(batch, batch, last, self._undone)
        above, untouched = batch, True
        for tap in self._taps:
            if tap.wrapper is self._undone and untouched:
                # Exact, where undoing the scaling would round.
                reported = {slot: tap.last_observations.get(slot) for slot in last}
                if all(each is not None for each in reported.values()):
                    found = Observations(batch, tap.observations, reported)
            elif tap not in self._normalizing:
                same = data_equivalence(above, tap.observations, exact=True)
                untouched &= same
                same = same and (actions is None or np.array_equal(actions, tap.actions))
                if not same and tap.wrapper.observation_space == tap.venv.observation_space:
                    self.altered_by = tuple(sorted({*self.altered_by, type(tap.wrapper).__name__}))
            above = tap.observations
        return found
