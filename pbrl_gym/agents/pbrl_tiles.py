"""PBRL's default rule for continuous observations: thresholds from tile-coded action values.

Values are learned by Q(λ) with an enlarged action gap, from a replay of remembered steps. Each time
the step count doubles, the tiles are fitted to the remembered observations and the values are
learned again, so nothing depends on the observation's units or on its declared bounds.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.agents import tiles
from pbrl_gym.agents.records import by_field, record, require, restore
from pbrl_gym.agents.threshold_tree import descend, highest, make_ladder
from pbrl_gym.agents.tile_vectors import ACTIONS_AT_ONCE, add_to_rows, find_rows, sum_rows
from pbrl_gym.engine import Rule, Step, Turn, below, kernel, routine
from pbrl_gym.layout import Layout

GAMMA = 0.996
_TRACE = 0.945  # λ after a greedy action
_TOLERANCE = 0.8  # the action gap that halves λ, in typical errors
_GAP = 0.79  # an action is marked down by this share of its gap to the best
_SHARED = 0.81  # the share of a correction that the actions not taken also get
_RATE = 0.6  # a tile's first step size
_SLOWING = 0.045  # what each visit adds to the inverse of the step size
_LEAST_RATE = 0.017
_HEAT = 0.4  # the gap in value that is worth one unit of log-odds, in typical errors
_DEVIATIONS = 5.0  # a range's width in standard deviations, before it is blended with the extent
_EXTENT = 0.22
_REPLAY = 1.5  # steps replayed for each new one
_EARLY_REPLAY = 16.0  # and as many more at first
_EARLY_STEPS = 4000.0
_STRETCH = 32.0  # steps replayed in a row
_RECENT = 0.17
_REFIT = 3.0  # times that the memory is replayed after the tiles have moved
_FIRST_FIT = 128.0
_LAST_FIT = 8192.0

# Steps; the latest that ended an episode; terminations; the value of an unvisited tile; the range
# of rewards; the mean square error of new steps; and the replay that is due.
_TALLY = record(i8="steps last_end ends", f8="baseline lowest highest error credit")
# `back` is how far before this step to carry on: to the one before it in its episode or, from the
# `first`, to the end of another.
_STEP = record(f8="reward", i4="back", u2="action", u1="first terminated")
_ORIGIN, _MIDDLE, _SCALE = range(3)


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
    vectors: np.ndarray
    """(slots, 2, dims): a point, and its place in the ranges."""
    rows: np.ndarray
    q: np.ndarray
    """(slots, 2, padded actions): values above the baseline, and a correction to them."""
    preferences: np.ndarray
    lattice: np.ndarray
    hashes: np.ndarray
    given: np.ndarray
    ladder: np.ndarray
    gamma: float
    learning_rate: float
    effort: float


@kernel
def _evaluate(m: Memory, lane: int, slot: int, point: np.ndarray) -> float:
    """Find the slot's `rows` and `q` at `point`, and give the highest value."""
    place, q = m.vectors[slot, 1], m.q[slot, 0]
    for dim in range(len(place)):
        x = (point[dim] - m.ranges[lane, _MIDDLE, dim]) * m.ranges[lane, _SCALE, dim]
        x32 = np.float32(min(max(x, -1e7), 1e7))
        place[dim] = x32 / np.sqrt(np.float32(1) + np.float32(m.given[2, dim]) * abs(x32))
    find_rows(m.rows[slot], place, m.lattice, m.hashes, m.table.shape[1] - 2 * len(q))
    sum_rows(q, m.table[lane], m.rows[slot])
    return highest(q, 0, m.preferences.shape[1])


@kernel
def _visit(m: Memory, lane: int, slot: int, action: int) -> None:
    """Lower the action's step size in the slot's rows. Replay does not count as a visit."""
    for row in m.rows[slot]:
        at = np.uint64(row + m.q.shape[2] + action)
        rate = m.table[lane, at]
        rate = max(_LEAST_RATE, rate / (1 + _SLOWING * rate)) if rate else _RATE
        m.table[lane, at] = m.learning_rate or rate


@routine
def _sweep(m: Memory, lane: int, slot: int, serial: int, length: int, new: bool) -> int:
    """Learn from `length` steps, back from number `serial`; or with -1, to its episode's start."""
    tally, ring = m.tally[lane], m.steps.shape[1] - 1
    q, change, share = m.q[slot, 0], m.q[slot, 1], 1 / m.rows.shape[1]
    doubt = 1 / (_TOLERANCE * math.sqrt(tally.error) + 1e-200)
    # No return can be outside these, so values cannot diverge.
    horizon = 1 / max(1 - m.gamma, 1e-9)
    floor, ceiling = min(tally.lowest, 0) * horizon, max(tally.highest, 0) * horizon
    ahead, done, fresh = 0.0, 0, True
    while done != length and serial >= max(0, tally.steps - 1 - ring):
        step = m.steps[lane, serial & ring]
        top = _evaluate(m, lane, slot, m.points[lane, serial & ring, int(fresh)])
        if fresh:
            ahead, fresh = top, False
            continue
        future = 0.0 if step.terminated else min(max(tally.baseline + ahead, floor), ceiling)
        target = step.reward + m.gamma * future - tally.baseline
        gap = top - q[step.action]
        error = target - q[step.action] - _GAP * gap
        if new:
            tally.error += (error * error - tally.error) / min(tally.steps - _FIRST_FIT + 1, 1000)
            _visit(m, lane, slot, step.action)
        for action in range(len(change)):
            change[action] = error * share * (1.0 if action == step.action else _SHARED)
        add_to_rows(m.table[lane], m.rows[slot], change, len(change) + step.action)
        # The return of the best action is this one's, plus what this one is thought to have lost.
        ahead = top + _TRACE / (1 + gap * doubt) * (target + (1 - _GAP) * gap - top)
        serial, done, fresh = serial - step.back, done + 1, step.first != 0
        if fresh and length < 0:
            break
    return done


@kernel
def _baseline(m: Memory, lane: int, mean: float) -> float:
    """A hopeful value for what has not been tried, near enough to the truth to be unlearned."""
    tally, horizon = m.tally[lane], 1 / max(1 - m.gamma, 1e-3)
    if mean > 0:  # an episode might last far longer than those so far, unless they are one step
        return mean * (min(horizon, (tally.steps / tally.ends) ** 2) if tally.ends else horizon)
    if tally.ends or tally.lowest == tally.highest:  # the costs might end at once
        return mean
    return min(mean, (tally.highest + 10 * (tally.highest - tally.lowest)) * horizon)


@routine
def _range(points: np.ndarray, count: int, dim: int) -> tuple[float, float]:
    """The middle and the inverse width of a dimension; a constant one gets 0, and is ignored."""
    mean, square, low, high = 0.0, 0.0, math.inf, -math.inf
    for index in range(2 * count):
        x = np.float64(points[index >> 1, index & 1, dim])
        mean, square, low, high = mean + x, square + x * x, min(low, x), max(high, x)
    mean /= 2 * count
    width = _DEVIATIONS * math.sqrt(max(0.0, square / (2 * count) - mean * mean))
    width = width ** (1 - _EXTENT) * (high - low) ** _EXTENT
    return mean, 1 / width if width else 0.0


@kernel
def _fit(m: Memory, lane: int, slot: int) -> None:
    """Fit the ranges to the remembered observations, and start learning from those again."""
    tally, ranges = m.tally[lane], m.ranges[lane]
    count = min(tally.steps, m.steps.shape[1])
    due = tally.steps <= max(_FIRST_FIT, _LAST_FIT * m.effort)
    for dim in range(0 if due else ranges.shape[1]):  # later, only for a range that has outgrown
        scale = 0.0 if m.given[1, dim] else _range(m.points[lane], count, dim)[1]
        due |= scale > 0 and not 0 < ranges[_SCALE, dim] < 3 * scale
    if not due:
        return
    for dim in range(ranges.shape[1]):
        fitted = m.given[0, dim] - ranges[_ORIGIN, dim], m.given[1, dim]
        fitted = fitted if m.given[1, dim] else _range(m.points[lane], count, dim)
        ranges[_MIDDLE, dim], ranges[_SCALE, dim] = fitted
    for index in range(m.table.shape[1]):
        m.table[lane, index] = 0
    reward = 0.0
    for index in range(count):
        _evaluate(m, lane, slot, m.points[lane, index, 0])
        _visit(m, lane, slot, m.steps[lane, index].action)
        reward += m.steps[lane, index].reward
    tally.baseline = _baseline(m, lane, reward / count)
    tally.credit += _REFIT * count


@kernel
def _encode(m: Memory, turn: Turn, observations: np.ndarray) -> int:
    for dim in range(m.observed.shape[2]):
        m.observed[turn.slot, 1, dim] = observations[dim, turn.slot]
    return 0


@kernel
def _relative(m: Memory, turn: Turn, side: int, out: np.ndarray) -> np.ndarray:
    for dim in range(len(out)):
        offset = m.observed[turn.slot, side, dim] - m.ranges[turn.lane, _ORIGIN, dim]
        out[dim] = min(max(offset, -1e37), 1e37)
    return out


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    _evaluate(m, turn.lane, turn.slot, _relative(m, turn, 1, m.vectors[turn.slot, 0]))
    for action in range(len(out)):
        out[action] = m.tally[turn.lane].baseline + m.q[turn.slot, 0, action]


@kernel
def _coldness(error: float) -> float:
    return 1 / (_HEAT * math.sqrt(error)) if error > 0 else 0.0


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    out, tally = m.preferences[turn.slot], m.tally[turn.lane]
    _values(m, turn, state, out)
    for action in range(len(out)):
        out[action] = (out[action] - tally.baseline) * _coldness(tally.error)
    for dim in range(m.observed.shape[2]):
        m.observed[turn.slot, 0, dim] = m.observed[turn.slot, 1, dim]
    return descend(m.ladder, out, len(out), turn)


@kernel
def _remember(m: Memory, turn: Turn, step: Step) -> None:
    lane, tally, size = turn.lane, m.tally[turn.lane], m.steps.shape[1]
    serial = tally.steps
    if not serial:
        tally.lowest = tally.highest = step.reward
        for dim in range(m.ranges.shape[2]):
            m.ranges[lane, _ORIGIN, dim] = m.observed[turn.slot, 0, dim]
    for side in range(2):
        _relative(m, turn, side, m.points[lane, serial & (size - 1), side])
    kept = m.steps[lane, serial & (size - 1)]
    kept.reward, kept.action, kept.terminated = step.reward, step.action, step.terminated
    kept.first = step.t == 0
    before = m.previous[turn.slot] if step.t else tally.last_end
    kept.back = min(max(1, serial - before), size)
    m.previous[turn.slot] = serial
    tally.last_end = serial if step.terminated or step.truncated else tally.last_end
    tally.lowest, tally.highest = min(tally.lowest, step.reward), max(tally.highest, step.reward)
    tally.steps += 1
    tally.ends += step.terminated


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, slot, tally = turn.lane, turn.slot, m.tally[turn.lane]
    serial = tally.steps
    _remember(m, turn, step)
    if tally.steps < _FIRST_FIT:
        return
    if not tally.steps & serial:
        _fit(m, lane, slot)
    _sweep(m, lane, slot, serial, 1, True)
    if step.t and (step.terminated or step.truncated):
        _sweep(m, lane, slot, serial, -1, False)
    age = tally.steps / (_EARLY_STEPS * m.effort)
    tally.credit += _REPLAY * m.effort + _EARLY_REPLAY / (1 + age * age)
    while tally.credit > _STRETCH:
        count = min(tally.steps, m.steps.shape[1])
        back = below(turn, count // 8 if below(turn, 100) < 100 * _RECENT else count)
        tally.credit -= _sweep(m, lane, slot, serial - back, int(_STRETCH), False)


_SCRATCH = "observed", "previous", "vectors", "rows", "q", "preferences"
RULE = Rule(_choose, _update, _values, _encode, _SCRATCH)


def make_memory(settings: Any, layout: Layout, actions: int, lanes: int, slots: int) -> Memory:
    """No weights and no steps. More dimensions get more memory and replay; many actions, less."""
    dims, tilings = layout.dims, tiles.count(layout.dims)
    width = max(ACTIONS_AT_ONCE, 1 << (actions - 1).bit_length())
    rows = min(2**13 if dims <= 2 else 2**15 if dims <= 4 else 2**17, 2**22 // width)
    ring = min(2**16 if dims <= 6 else 2**17, 2**23 // width)
    return Memory(
        np.zeros(lanes, _TALLY),
        np.zeros((lanes, rows * 2 * width), np.float32),
        np.zeros((lanes, 3, dims)),
        np.zeros((lanes, ring), _STEP),
        np.zeros((lanes, ring, 2, dims), np.float32),
        np.zeros((slots, 2, dims)),
        np.zeros(slots, np.int64),
        np.zeros((slots, 2, dims), np.float32),
        np.zeros((slots, tilings), np.uint32),
        np.zeros((slots, 2, width), np.float32),
        np.zeros((slots, actions)),
        *tiles.make_tilings(layout, settings.bins, settings.bounds),
        make_ladder(settings.source),
        float(settings.gamma),
        float(settings.learning_rate or 0),
        min(max(1, dims / 4), 2) ** 3 * min(1, 32 / width),
    )


def preferences(m: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The preferences that set the thresholds where the actions have `values`."""
    coldness = _coldness.py_func(m.tally["error"][0])  # type: ignore[attr-defined]
    return (values - m.tally["baseline"][0]) * coldness


def pack(m: Memory) -> dict[str, Any]:
    """The rows that were visited, and the steps that are remembered."""
    table, count = m.table.reshape(-1, 2 * m.q.shape[2]), m.tally["steps"][0]
    used = np.flatnonzero(table.any(axis=1))
    return {
        "tally": by_field(m.tally),
        "ranges": m.ranges[0],
        "rows": used,
        "table": table[used],
        "steps": by_field(m.steps[0, :count]),
        "points": m.points[0, :count],
    }


def unpack(m: Memory, saved: dict[str, Any]) -> None:
    """Fill an empty memory from `pack`'s result."""
    restore(m.tally, saved["tally"], "tally")
    tally, table = m.tally[0], m.table.reshape(-1, 2 * m.q.shape[2])
    require(0 <= tally["last_end"] <= tally["steps"] < 2**62 and tally["ends"] >= 0, "tally")
    require(abs(tally["credit"]) <= _STRETCH and tally["error"] >= 0, "tally")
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
