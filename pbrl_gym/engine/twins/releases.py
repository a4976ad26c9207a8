"""Telling the user that a Gymnasium release has cost an environment its twin."""

import warnings
from functools import cache

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pbrl_gym.adapters.layers import wrappers
from pbrl_gym.envs.bandits import GaussianBandit

_warned = False


def is_gymnasiums(module: str) -> bool:
    """Whether the module of that name is part of Gymnasium."""
    return module.partition(".")[0] == "gymnasium"


def is_added_by_make(wrapper: type) -> bool:
    """Whether `gym.make` puts this wrapper on every environment, so that no user chose it."""
    return is_gymnasiums(wrapper.__module__) and wrapper in _default_wrappers()


@cache
def _default_wrappers() -> set[type]:
    env = gym.make(EnvSpec("Plain-v0", lambda **_: GaussianBandit(), max_episode_steps=1))
    return {type(wrapper) for wrapper in wrappers(env)}


def warn_once(reason: str) -> None:
    """Say why a stock environment runs in Python, the first time that one does."""
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(
            f"this environment runs in Python, because {reason}. Results are the same, only "
            "slower. A newer pbrl-gym or an older Gymnasium may bring the speed back",
            stacklevel=3,
        )
