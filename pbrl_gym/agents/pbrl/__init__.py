"""PBRL, and the three forms in which it learns its thresholds."""

from pbrl_gym.agents.pbrl.agent import PBRL, PBRLSettings

__all__ = ["PBRL", "PBRLSettings"]
