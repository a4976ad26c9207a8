"""Signals that drive decisions: laser chaos, noise, surrogates and recordings."""

from pbrl_gym.sources.base import Source, Stream
from pbrl_gym.sources.laser import LaserChaos
from pbrl_gym.sources.noise import Correlated, Normal, Uniform
from pbrl_gym.sources.recording import Recording
from pbrl_gym.sources.surrogate import Surrogate

__all__ = [
    "Correlated",
    "LaserChaos",
    "Normal",
    "Recording",
    "Source",
    "Stream",
    "Surrogate",
    "Uniform",
]
