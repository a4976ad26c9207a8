"""Seeing what passes between a `VecEnv`'s wrappers, which do not all keep it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from pbrl_gym.aliases import Info, Member

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnvWrapper
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

T = TypeVar("T")


def _copied(observation: Member) -> Member:
    """The wrapper above may change it in place."""
    if isinstance(observation, dict):
        return {key: _copied(part) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(map(_copied, observation))
    return np.array(observation)


class Tap:
    """Stands under a wrapper for the length of a call, and keeps what the wrapper was given."""

    def __init__(self, wrapper: "VecEnvWrapper") -> None:
        self.wrapper, self.venv = wrapper, wrapper.venv
        self.observations: Member = ()
        self.actions = self.rewards = np.zeros(0)
        self.last_observations: dict[int, Member] = {}

    def reset(self) -> "VecEnvObs":
        """As `VecEnv.reset`."""
        observations = self.venv.reset()
        self.observations = _copied(observations)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """As `VecEnv.step_async`."""
        self.actions = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> "VecEnvStepReturn":
        """As `VecEnv.step_wait`."""
        observations, rewards, dones, infos = result = self.venv.step_wait()
        self.observations, self.rewards = _copied(observations), np.array(rewards, float)
        self.last_observations = {
            slot: _copied(last) for slot, last in last_observations(dones, infos).items()
        }
        return result

    def step(self, actions: np.ndarray) -> "VecEnvStepReturn":
        """As `VecEnv.step`."""
        self.step_async(actions)
        return self.step_wait()

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.venv, name)


def last_observations(dones: np.ndarray, infos: Sequence[Info]) -> dict[int, Member]:
    """The last observation of each episode that has ended, where the `VecEnv` reports it."""
    return {
        slot: infos[slot]["terminal_observation"]
        for slot in np.flatnonzero(dones).tolist()
        if infos[slot].get("terminal_observation") is not None
    }


def tapped(taps: Sequence[Tap], call: Callable[..., T], *arguments: object) -> T:
    """`call(*arguments)`, with each tap under its wrapper."""
    try:
        for tap in taps:
            vars(tap.wrapper)["venv"] = tap
        return call(*arguments)
    finally:
        for tap in taps:
            tap.wrapper.venv = tap.venv
