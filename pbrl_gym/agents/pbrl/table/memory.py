"""What PBRL's default rule keeps where states are discrete."""

from typing import NamedTuple

import numpy as np

from pbrl_gym.agents.pbrl import persistence
from pbrl_gym.jit.records import record

SCRATCH = "preferences", "repeats", *persistence.SCRATCH
OUTCOMES = 32
"""The next states that are kept for each pair."""
SPARE_LINKS = 2**21
# Steps; states seen, and the next to back up; links in use; the best value, and the best in this
# sweep; the mean error of a prediction.
TOTALS = record(i8="steps seen cursor links", f8="best sweep_best error")
STATE = record(f8="value optimistic visits")
# `masked` is whether the mask of the latest arrival in the state ruled the action out.
PAIR = record(f8="visits reward", i4="link masked")
LINK = record(f8="share", i4="state link")
# The lowest or the highest reward: where it was paid, what it counts for in that pair's mean
# reward, and its share of that mean.
EXTREME = record(i8="state action", f8="reward counted share")


class Memory(NamedTuple):
    totals: np.ndarray
    states: np.ndarray
    pairs: np.ndarray
    links: np.ndarray
    """A chain of next states for each pair, ending at link 0. What is not shared out terminated."""
    seen: np.ndarray
    """The states that have been acted in, in the order that they were found."""
    rewards: np.ndarray
    extremes: np.ndarray
    """(lanes, 2)."""
    search: np.ndarray
    preferences: np.ndarray
    repeats: np.ndarray
    held: np.ndarray
    ages: np.ndarray
    quantiles: np.ndarray
    nodes: np.ndarray
    gamma: float
    learning_rate: float
