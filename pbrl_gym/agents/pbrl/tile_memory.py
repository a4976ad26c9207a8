"""What PBRL's default rule keeps for continuous observations."""

from typing import NamedTuple

import numpy as np

from pbrl_gym.storage.records import record

STRETCH = 64
"""Steps replayed in a row."""
SCRATCH = "observed", "previous", "vectors", "rows", "q", "preferences", "repeats"
# Steps, and the latest that ended an episode; the value of an unvisited tile; the range of rewards,
# and the highest that did not terminate; the mean square error of new steps; the replay due;
# and the unit in which rewards and values are held.
TOTALS = record(
    i8="steps last_end", f8="baseline lowest highest best_running error replay_due unit"
)
# `back` is how far before this step to carry on: to the one before it in its episode or, from the
# `first`, to the end of another.
STEP = record(f8="reward", i4="back", u1="first terminated masked")
# A part of the action: where its levels begin among the preferences, and among a row's weights;
# how many they are, without and with padding; and the root of its tree.
PART = record(i8="first column levels padded root")
ORIGIN, MIDDLE, SCALE = range(3)


class Memory(NamedTuple):
    totals: np.ndarray
    table: np.ndarray
    """For each lane, a row for each hashed tile: its weights, and then their step sizes."""
    ranges: np.ndarray
    """(lanes, 3, dims). Points are kept relative to the first, or float32 could not part them."""
    steps: np.ndarray
    points: np.ndarray
    """(lanes, ring, 2, dims): the observations before and after each of `steps`."""
    actions: np.ndarray
    """(lanes, ring, parts): their actions' levels."""
    masks: np.ndarray
    """(lanes, ring, 2, bytes): the masks before and after each that is `masked`, a bit a level."""
    observed: np.ndarray
    """(slots, 2, dims): the previous observation, and the latest."""
    previous: np.ndarray
    """The number of each slot's last step."""
    vectors: np.ndarray
    """(slots, 2, dims): a point, and its place in the ranges."""
    rows: np.ndarray
    q: np.ndarray
    """(slots, 2, padded actions): values above the baseline, and a correction to them."""
    preferences: np.ndarray
    repeats: np.ndarray
    lattice: np.ndarray
    hashes: np.ndarray
    given: np.ndarray
    quantiles: np.ndarray
    nodes: np.ndarray
    parts: np.ndarray
    gamma: float
    learning_rate: float
    effort: float
    """Scales how much is replayed, and for how long the tiles are refitted."""
    shared: float
    """The share of a correction that the levels not taken get."""
