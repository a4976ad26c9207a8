"""Environments that step together, behind one interface; and Gymnasium's, behind it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from pbrl_gym.adapters import masks
from pbrl_gym.adapters.infos import autoreset_mode, slot_info, step_info
from pbrl_gym.adapters.reward_tap import RewardTap
from pbrl_gym.aliases import Info, Member

_ENDING_KEYS = frozenset({"final_obs", "final_observation", "final_info", "episode", "is_success"})


class Observations(NamedTuple):
    """A batch as the environment gave it, and as it is learned from."""

    given: Member
    learned: Member
    last: dict[int, Member]
    """Of each slot that has already been reset: its episode's last observation, if reported."""
    undo: Callable[[np.ndarray], np.ndarray] | None = None
    """What takes the columns of `learned` and `last` to the environment's units, if need be."""


class VectorStep(NamedTuple):
    """What a step of every slot gave."""

    observations: Observations
    rewards: np.ndarray
    learned_rewards: np.ndarray
    paid: np.ndarray
    """The rewards before any normalising."""
    terminated: np.ndarray
    truncated: np.ndarray
    infos: Info | Sequence[Info]
    endings: dict[int, Info]
    """The info of each slot whose episode has ended, where that says anything of the end."""


class Vector(ABC):
    """Environments that step together."""

    slots: int
    mode: AutoresetMode
    altered_by: tuple[str, ...] = ()
    """The `VecEnv` wrappers, normalisers apart, that changed what passed but not its space."""

    @abstractmethod
    def reset(self, seed: int | None) -> Observations:
        """Start every episode."""

    @abstractmethod
    def reset_slots(self, ended: np.ndarray) -> Observations:
        """Start the episodes that have `ended`, where that does not happen by itself."""

    @abstractmethod
    def step(self, actions: Member) -> VectorStep:
        """Step every slot."""

    @abstractmethod
    def info(self, slot: int) -> Info:
        """The info that came with the slot's present observation."""

    @abstractmethod
    def call_masks(self) -> Sequence[Member] | None:
        """Each slot's `action_masks()`, or None if the environments have no such method."""

    def drop_seeds(self) -> None:  # noqa: B027
        """Forget any seeds that are waiting for the next reset."""


def flags(name: str, given: object, slots: int) -> np.ndarray:
    """`given` as a bool for each slot."""
    if (array := np.asarray(given)).shape != (slots,) or array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be {slots} bools, one for each environment: {given!r:.60}")
    return array.astype(bool, copy=False)


class GymnasiumVector(Vector):
    """A Gymnasium vector environment, in any autoreset mode, with infos in either form."""

    def __init__(self, env: VectorEnv) -> None:
        self._env, self._tap = env, RewardTap.under(env)
        self.slots, self.mode = env.num_envs, autoreset_mode(env)
        self._infos: Info | Sequence[Info] = {}
        self._has_mask_method: bool | None = None

    def reset(self, seed: int | None) -> Observations:
        batch, self._infos = self._env.reset(seed=seed)
        return Observations(batch, batch, {})

    def reset_slots(self, ended: np.ndarray) -> Observations:
        batch, self._infos = self._env.reset(options={"reset_mask": ended.copy()})
        return Observations(batch, batch, {})

    def step(self, actions: Member) -> VectorStep:
        step = self._env.step if self._tap is None else self._tap.step_outer
        batch, rewards, terminated, truncated, infos = step(actions)
        terminated = flags("terminations", terminated, self.slots)
        truncated = flags("truncations", truncated, self.slots)
        self._infos, last, endings = infos, {}, {}
        if not isinstance(infos, dict) or not _ENDING_KEYS.isdisjoint(infos):
            for slot in np.flatnonzero(terminated | truncated).tolist():
                info = slot_info(infos, slot)
                if (final := info.get("final_obs", info.get("final_observation"))) is not None:
                    last[slot] = final
                endings[slot] = step_info(info)
        paid = rewards if self._tap is None else self._tap.reward
        seen = Observations(batch, batch, last)
        return VectorStep(seen, rewards, rewards, paid, terminated, truncated, infos, endings)

    def info(self, slot: int) -> Info:
        return slot_info(self._infos, slot)

    def call_masks(self) -> Sequence[Member] | None:
        call = getattr(self._env.unwrapped, "call", None)
        if self._has_mask_method is None:
            # Asking a worker for an attribute it lacks would shut that worker down.
            self._has_mask_method = call is not None and all(call("has_wrapper_attr", masks.METHOD))
        return call(masks.METHOD) if call and self._has_mask_method else None
