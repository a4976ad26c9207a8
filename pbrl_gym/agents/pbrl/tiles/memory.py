"""What PBRL's default rule keeps when its values come from tiles."""

from typing import NamedTuple

import numpy as np

from pbrl_gym.agents.pbrl import choice, replay
from pbrl_gym.jit.records import record

SCRATCH = *replay.SCRATCH, *choice.SCRATCH
# The value of an unvisited tile; the mean square error of new steps, and how many it is over; the
# steps that are due to be replayed; and the unit of the baseline, the errors and the weights.
TOTALS = record(i8="errors", f8="baseline error replay_due unit")
# Where a part's levels begin among a row's weights, and how many they are with padding.
COLUMNS = record(i8="first padded")
MIDDLE, SCALE = range(2)
"""The rows of a lane's `ranges`."""


class Memory(NamedTuple):
    totals: np.ndarray
    table: np.ndarray
    """For each lane, a row for each hashed tile: its weights, and then their step sizes."""
    ranges: np.ndarray
    """(lanes, 2, dims): what is subtracted from a point, and what it is then multiplied by."""

    # A `Replay`.
    span: np.ndarray
    rewards: np.ndarray
    search: np.ndarray
    watch: np.ndarray
    origin: np.ndarray
    steps: np.ndarray
    points: np.ndarray
    actions: np.ndarray
    masks: np.ndarray
    observed: np.ndarray
    previous: np.ndarray

    # A `Chooser`.
    quantiles: np.ndarray
    parts: np.ndarray
    nodes: np.ndarray
    repeats: np.ndarray
    preferences: np.ndarray
    chosen: np.ndarray
    held: np.ndarray
    ages: np.ndarray

    # Room to work in, which carries nothing from one call to the next.
    vectors: np.ndarray
    """(2, dims): a point, and its place in the ranges."""
    spreads: np.ndarray
    rows: np.ndarray
    """The point's row in each tiling."""
    q: np.ndarray
    """(2, padded levels): its values above the baseline, and a correction to them."""

    lattice: np.ndarray
    hashes: np.ndarray
    given: np.ndarray
    columns: np.ndarray
    gamma: float
    learning_rate: float
    effort: float
    """Scales how much is replayed, and for how long the tiles are refitted."""
