"""What every agent shares. `core` builds a model, and each module beside it adds one job."""

from pbrl_gym.agents.base.agent import Agent

__all__ = ["Agent"]
