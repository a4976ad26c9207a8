"""Compiled twins of stock environments, used only where they are provably the same."""

from pbrl_gym.engine.twins.base import NoTwin, Twin
from pbrl_gym.engine.twins.stack import TwinStack

__all__ = ["NoTwin", "Twin", "TwinStack"]
