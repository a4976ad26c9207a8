"""Gymnasium wrappers that discretize observations and add an entropy channel."""

from pbrl_gym.wrappers.discretize import DiscretizeObservation
from pbrl_gym.wrappers.entropy import EntropyObservation

__all__ = ["DiscretizeObservation", "EntropyObservation"]
