"""Gymnasium agents from photonic reinforcement learning, with Stable-Baselines3's API."""

import importlib
from typing import TYPE_CHECKING

from pbrl_gym.envs import register_bandit
from pbrl_gym.version import __version__

if TYPE_CHECKING:
    from pbrl_gym.agents import CVQNN, PBRL, UCB, Agent, QLearning, Thompson, TugOfWar

__all__ = [
    "CVQNN",
    "PBRL",
    "UCB",
    "Agent",
    "QLearning",
    "Thompson",
    "TugOfWar",
    "__version__",
    "register_bandit",
]


def _load(name: str) -> object:
    """Agents load on first use, so that the command line's help does not wait for numba."""
    if name in ("sources", "wrappers", "agents", "experiments"):
        return importlib.import_module(f"pbrl_gym.{name}")
    if name in __all__:
        return getattr(importlib.import_module("pbrl_gym.agents"), name)
    raise AttributeError(f"module 'pbrl_gym' has no attribute {name!r}")


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
