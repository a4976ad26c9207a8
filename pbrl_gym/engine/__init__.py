"""The loops that drive every learning rule, and compiled twins of stock environments."""

from pbrl_gym.compiling import kernel, routine
from pbrl_gym.engine.rule import Rule, Step, Turn, below, best, level, normal, uniform

__all__ = [
    "Rule",
    "Step",
    "Turn",
    "below",
    "best",
    "kernel",
    "level",
    "normal",
    "routine",
    "uniform",
]
