"""What PBRL's default rule keeps when its values come from a network."""

from typing import NamedTuple

import numpy as np

from pbrl_gym.agents.pbrl import choice, replay
from pbrl_gym.jit.records import record

ONLINE, TARGET, AVERAGE, FIRST_MOMENT, SECOND_MOMENT = range(5)
"""A lane's arrays of weights: those that learn, two that follow them, and Adam's moments."""
SCRATCH = *replay.SCRATCH, *choice.SCRATCH

# The updates so far, and those that are due; the step at which the inputs are next scaled, and
# whether most are zero. A value is `offset + unit * output`. `level` and `variance` are the mean
# and variance of recent targets, and `error` is their mean square error.
TOTALS = record(i8="updates next_fit sparse", f8="updates_due offset unit level variance error")
# A dimension that is a category: which one, the input for its first value, and that value.
CATEGORY = record(i8="dim first", f8="lowest")


class Memory(NamedTuple):
    totals: np.ndarray
    weights: np.ndarray
    """(lanes, arrays, rows, width): a row for each input, hidden unit and output."""
    ranges: np.ndarray
    """(lanes, 2, dims): what is subtracted from a point, and what it is then multiplied by."""
    gaps: np.ndarray
    """(lanes, ring): how far below the best each step's action was, when last replayed."""
    cells: np.ndarray
    """(lanes, ring, 2): while searching, where each step's observations are in `novelties`."""
    novelties: np.ndarray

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
    point: np.ndarray
    spreads: np.ndarray
    features: np.ndarray
    """(batch, dims + 1): every input or, if they are sparse, those that are not zero."""
    sources: np.ndarray
    """Which input each sparse feature is."""
    counts: np.ndarray
    """How many sparse features each sample has."""
    layers: np.ndarray
    """(6, batch, width): each hidden layer normalised, rectified, and its gradient."""
    norms: np.ndarray
    """(3, batch): each hidden layer's inverse deviation, and the latest one's mean."""
    outputs: np.ndarray
    """(outputs, batch)."""
    values: np.ndarray
    """(2, levels, batch): each level's value, and a second opinion."""
    one_output: np.ndarray
    one_value: np.ndarray
    places: np.ndarray
    """(2, batch): the steps at which each replayed return starts and ends."""
    returns: np.ndarray
    gradient: np.ndarray
    touched: np.ndarray
    """Whether each row of the weights has a gradient."""

    categories: np.ndarray
    groups: np.ndarray
    term_outputs: np.ndarray
    """(levels, terms): the outputs that add up to each level's value."""
    term_weights: np.ndarray
    alpha: float
    """The share of its gap to the best by which an action is marked down."""
    gamma: float
    learning_rate: float
