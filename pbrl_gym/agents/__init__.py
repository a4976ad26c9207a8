"""The agents, and the base class for writing another."""

import importlib
from typing import Any

from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.settings import Settings, SignalSettings

_MODULES = {
    "PBRL": "pbrl",
    "QLearning": "q_learning",
    "CVQNN": "cvqnn",
    "TugOfWar": "tug_of_war",
    "UCB": "ucb",
    "Thompson": "thompson",
}
NAMES = {
    "pbrl": "PBRL",
    "q": "QLearning",
    "cvqnn": "CVQNN",
    "tow": "TugOfWar",
    "ucb": "UCB",
    "thompson": "Thompson",
}
"""Each agent's class name, by its name on the command line."""

__all__ = ["NAMES", "Agent", "Settings", "SignalSettings", "agent_class"]


def agent_class(name: str) -> type[Agent]:
    """The agent with this name on the command line."""
    if name not in NAMES:
        raise ValueError(f"there is no agent {name!r}: choose from {', '.join(NAMES)}")
    return __getattr__(NAMES[name])


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"pbrl_gym.agents.{_MODULES[name]}"), name)
