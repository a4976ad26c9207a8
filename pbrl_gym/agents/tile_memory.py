"""What PBRL's default rule keeps for continuous observations, and what a model file holds of it."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.agents import tiles
from pbrl_gym.agents.records import by_field, record, require, restore
from pbrl_gym.agents.threshold_tree import make_ladder, make_repeats
from pbrl_gym.agents.tile_vectors import ACTIONS_AT_ONCE
from pbrl_gym.layout import Layout

STRETCH = 64
"""Steps replayed in a row."""
SCRATCH = "observed", "previous", "vectors", "rows", "q", "preferences", "repeats"
# Steps, and the latest that ended an episode; the value of an unvisited tile; the range of rewards,
# and the highest that did not terminate; the mean square error of new steps; the replay due;
# and the unit in which rewards and values are held.
_TALLY = record(i8="steps last_end", f8="baseline lowest highest richest error credit unit")
# `back` is how far before this step to carry on: to the one before it in its episode or, from the
# `first`, to the end of another.
_STEP = record(f8="reward", i4="back", u2="action", u1="first terminated")
ORIGIN, MIDDLE, SCALE = range(3)


class Memory(NamedTuple):
    tally: np.ndarray
    table: np.ndarray
    """For each lane, a row for each hashed tile: its weights, and then their step sizes."""
    ranges: np.ndarray
    """(lanes, 3, dims). Points are kept relative to the first, or float32 could not part them."""
    steps: np.ndarray
    points: np.ndarray
    """(lanes, ring, 2, dims): the observations before and after each of `steps`."""
    observed: np.ndarray
    """(slots, 2, dims): the observation last acted on, and the latest."""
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
    ladder: np.ndarray
    gamma: float
    learning_rate: float
    effort: float
    """Scales how much is replayed, and for how long the tiles are refitted."""


def make_memory(settings: Any, layout: Layout, actions: int, lanes: int, slots: int) -> Memory:
    """No weights and no steps. More dimensions get more memory and replay; many actions, less."""
    dims, tilings = layout.dims, tiles.count(layout.dims)
    width = -(-actions // ACTIONS_AT_ONCE) * ACTIONS_AT_ONCE
    # Long rows take an odd number of cache lines, or they would all compete for the same few.
    stride = 2 * width if width < 32 else 16 * (-(-width // 8) | 1)
    room = 2**22 >> (width - 1).bit_length()
    rows = min(2**13 if dims <= 2 else 2**15 if dims <= tiles.FEW else 2**17, room)
    ring = min(2**16 if dims <= tiles.FEW else 2**17, 2 * room)
    ladder = make_ladder(settings.source)
    tally = np.zeros(lanes, _TALLY)
    tally["unit"] = 1
    return Memory(
        tally,
        np.zeros((lanes, rows, stride), np.float32),
        np.zeros((lanes, 3, dims)),
        np.zeros((lanes, ring), _STEP),
        np.zeros((lanes, ring, 2, dims), np.float32),
        np.zeros((slots, 2, dims)),
        np.zeros(slots, np.int64),
        np.zeros((slots, 2, dims), np.float32),
        np.zeros((slots, tilings), np.uint32),
        np.zeros((slots, 2, width), np.float32),
        np.zeros((slots, actions)),
        make_repeats(ladder, slots, 1),
        *tiles.make_tilings(layout, settings.bins, settings.bounds),
        ladder,
        float(settings.gamma),
        float(settings.learning_rate or 0),
        (1.0 if dims <= tiles.FEW else 8.0) * min(1, 32 / width),
    )


def pack(m: Memory) -> dict[str, Any]:
    """The rows that were visited, and the steps that are remembered."""
    table, count = m.table[0], m.tally["steps"][0]
    used = np.flatnonzero(table.any(axis=1))
    return {
        "tally": by_field(m.tally),
        "lattice": m.lattice,
        "given": m.given,
        "ranges": m.ranges[0],
        "rows": used,
        "table": table[used],
        "steps": by_field(m.steps[0, :count]),
        "points": m.points[0, :count],
    }


def unpack(m: Memory, saved: dict[str, Any]) -> None:
    """Fill an empty memory from `pack`'s result."""
    for name in "lattice", "given":
        expected = getattr(m, name).copy()
        restore(getattr(m, name), saved[name], name)
        if not np.allclose(getattr(m, name), expected, 1e-5, 0):
            raise ValueError("its values were learned with other bins or bounds: keep those")
    restore(m.tally, saved["tally"], "tally")
    tally, table = m.tally[0], m.table[0]
    require(0 <= tally["last_end"] <= tally["steps"] < 2**62, "tally")
    require(abs(tally["credit"]) <= STRETCH and tally["error"] >= 0, "tally")
    require(tally["unit"] >= 1, "unit")
    steps, used = m.steps[0, : tally["steps"]], np.zeros(len(saved["rows"]), np.int64)
    restore(m.ranges[0], saved["ranges"], "ranges")
    restore(m.points[0, : len(steps)], saved["points"], "observations")
    restore(steps, saved["steps"], "steps")
    require((steps["action"] < m.preferences.shape[1]) & (steps["back"] > 0), "step")
    restore(used, saved["rows"], "rows")
    require(len(used) <= len(table) and ((used >= 0) & (used < len(table))).all(), "row")
    weights = table[used]
    restore(weights, saved["table"], "table")
    table[used] = weights
