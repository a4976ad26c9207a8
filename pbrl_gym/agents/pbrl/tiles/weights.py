"""Reading and changing tile-coded values.

    Q_i(s, a_i) = baseline + Σ_k w[tile_k(s), a_i],        Q(s, a) = mean over i of Q_i(s, a_i)

Each level a_i of each part of the action has a value of its own (Seyde et al. 2023), so the best
action is each part's best level. Values here are above the baseline.
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.replay import was_allowed_at
from pbrl_gym.agents.pbrl.tiles.memory import MIDDLE, SCALE, Memory
from pbrl_gym.engine import kernel
from pbrl_gym.engine.choices import highest
from pbrl_gym.jit.tile_loops import add_to_rows, find_rows, sum_rows

_RATE = 0.6  # a tile's first step size
_SLOWING = 0.045  # what each visit adds to its inverse: more settles sooner, and follows less


@kernel
def evaluate(m: Memory, lane: int, point: np.ndarray) -> None:
    """Find `rows` and `q` at `point`."""
    place = m.vectors[1]
    for dim in range(len(place)):
        x = (point[dim] - m.ranges[lane, MIDDLE, dim]) * m.ranges[lane, SCALE, dim]
        x32 = np.float32(min(max(x, -1e7), 1e7))
        place[dim] = x32 / np.sqrt(np.float32(1) + np.float32(m.given[2, dim]) * abs(x32))
    find_rows(m.rows, place, m.lattice, m.hashes, m.table[lane])
    sum_rows(m.q[0], m.table[lane], m.rows)


@kernel
def best_value(m: Memory, lane: int, place: int, side: int) -> np.float32:
    """The highest value in `q` of an action that was allowed on one side of a remembered step."""
    total, q = np.float32(0), m.q[0]
    for index in range(len(m.parts)):
        part, first = m.parts[index], m.columns[index].first
        if m.steps[lane, place].masked:
            top: float | np.float32 = np.float32(-math.inf)
            for level in range(part.levels):
                if was_allowed_at(m, lane, place, side, part.first + level):
                    top = max(top, q[first + level])
        else:
            top = highest(q, first, first + part.levels)
        total += top
    return total / np.float32(len(m.parts))


@kernel
def taken_value(m: Memory, taken: np.ndarray) -> np.float32:
    """The value in `q` of the action with these levels."""
    total = np.float32(0)
    for index in range(len(taken)):
        total += m.q[0, m.columns[index].first + taken[index]]
    return total / np.float32(len(taken))


@kernel
def correct(m: Memory, lane: int, taken: np.ndarray, error: float, shared: float) -> None:
    """Move the action's value in `rows`, and the other levels' by a `shared` part of that."""
    share = 1 / len(m.rows)
    for index in range(len(taken)):
        columns = m.columns[index]
        change = m.q[1, : columns.padded]
        for level in range(len(change)):
            change[level] = error * share * (1.0 if level == taken[index] else shared)
        rate = m.q.shape[1] + columns.first + taken[index]
        add_to_rows(m.table[lane], m.rows, change, columns.first, rate)


@kernel
def visit(m: Memory, lane: int, taken: np.ndarray) -> None:
    """Lower the action's step size in `rows`. Replay does not count as a visit."""
    table = m.table[lane].flat
    for index in range(len(taken)):
        column = m.q.shape[1] + m.columns[index].first + taken[index]
        for row in m.rows:
            rate = table[row + column]
            if not rate:
                table[row + column] = m.learning_rate or _RATE
            elif not m.learning_rate:
                table[row + column] = rate / (1 + _SLOWING * rate)
