"""The rule, the tick that runs it, the loops around the tick, and twins of stock environments."""

from pbrl_gym.engine.choices import allowed, best, best_value, random_action
from pbrl_gym.engine.draws import below, level, normal, uniform
from pbrl_gym.engine.rule import Rule, Step, Turn
from pbrl_gym.jit import kernel, routine

__all__ = [
    "Rule",
    "Step",
    "Turn",
    "allowed",
    "below",
    "best",
    "best_value",
    "kernel",
    "level",
    "normal",
    "random_action",
    "routine",
    "uniform",
]
