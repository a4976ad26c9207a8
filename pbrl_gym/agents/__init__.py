"""The agents, and the base class for writing another."""

import pkgutil

from pbrl_gym.agents.bandits.thompson import Thompson
from pbrl_gym.agents.bandits.tug_of_war import TugOfWar
from pbrl_gym.agents.bandits.ucb import UCB
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.base.settings import Settings, SignalSettings
from pbrl_gym.agents.cvqnn import CVQNN
from pbrl_gym.agents.pbrl import PBRL
from pbrl_gym.agents.q_learning import QLearning

NAMES = {
    "pbrl": "PBRL",
    "q": "QLearning",
    "cvqnn": "CVQNN",
    "tow": "TugOfWar",
    "ucb": "UCB",
    "thompson": "Thompson",
}
"""Each agent's class name, by its name on the command line."""

__all__ = [
    "CVQNN",
    "NAMES",
    "PBRL",
    "UCB",
    "Agent",
    "QLearning",
    "Settings",
    "SignalSettings",
    "Thompson",
    "TugOfWar",
    "agent_class",
]


def agent_class(name: str) -> type[Agent]:
    """The agent with this name on the command line, or the class that `module:Class` names."""
    if ":" in name:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"cannot load the agent {name!r}: {error}") from error
    if name not in NAMES:
        raise ValueError(f"there is no agent {name!r}: choose from {', '.join(NAMES)}")
    return globals()[NAMES[name]]
