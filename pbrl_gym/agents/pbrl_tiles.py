"""PBRL's default rule for continuous observations: thresholds from tile-coded action values."""

import math
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.agents.threshold_tree import descend, highest, make_ladder
from pbrl_gym.engine import Rule, Step, Turn, below, kernel, routine
from pbrl_gym.layout import Layout

GAMMA = 0.997
BINS = 8
TILINGS = 32
_TRACE = 0.95
_GAP = 0.6
_SHARED = 0.8
_RATE = 0.4
_RATE_VISITS = 100.0
_LEAST_RATE = 0.02
_HEAT = 0.6
_SPREAD = 5.0
_REPLAY = 2.0
_EARLY_REPLAY = 10.0
_EARLY_STEPS = 2000.0
_REFIT_PASSES = 4.0
_FIRST_SURVEY = 64.0
_LAST_SURVEY = 4096.0
_STRETCH = 32.0

TALLY = np.dtype(
    [("steps", "i8")] + [(name, "f8") for name in ("baseline", "error", "credit")], align=True
)
STEP = np.dtype([("reward", "f8"), ("action", "i4"), ("back", "i4"), ("ended", "i8")], align=True)


class Memory(NamedTuple):
    tally: np.ndarray
    weights: np.ndarray
    visits: np.ndarray
    ranges: np.ndarray
    steps: np.ndarray
    points: np.ndarray
    latest: np.ndarray
    point: np.ndarray
    last: np.ndarray
    rows: np.ndarray
    q: np.ndarray
    tilings: np.ndarray
    hashes: np.ndarray
    given: np.ndarray
    ladder: np.ndarray
    gamma: float
    learning_rate: float
    shift: int


@routine
def _evaluate(m: Memory, lane: int, slot: int, point: np.ndarray) -> float:
    rows, q = m.rows[slot], m.q[slot]
    for k in range(TILINGS):
        rows[k] = m.hashes[-1, k]
    for dim in range(len(point)):
        x = (point[dim] - m.ranges[lane, 1, dim]) * m.ranges[lane, 2, dim]
        z = np.float32(min(max(x, -1e7), 1e7))
        for k in range(TILINGS):
            cell = np.int32(np.floor(z * m.tilings[0, dim, k] + m.tilings[1, dim, k]))
            rows[k] += cell * m.hashes[dim, k]
    for k in range(TILINGS):
        rows[k] >>= m.shift
    for action in range(len(q)):
        total = np.float32(0)
        for k in range(TILINGS):
            total += m.weights[lane, rows[k], action]
        q[action] = total
    return highest(q, 0, len(q))


@routine
def _sweep(m: Memory, lane: int, slot: int, serial: int, length: int, fresh: bool) -> int:
    tally, ring = m.tally[lane], m.steps.shape[1] - 1
    rows, q = m.rows[slot], m.q[slot]
    ahead = _evaluate(m, lane, slot, m.points[lane, serial & ring, 1])
    for done in range(1, length + 1):
        step = m.steps[lane, serial & ring]
        top = _evaluate(m, lane, slot, m.points[lane, serial & ring, 0])
        target = step.reward - tally.baseline
        target += 0.0 if step.ended else m.gamma * (tally.baseline + ahead)
        gap = top - q[step.action]
        error = target - q[step.action] - _GAP * gap
        moved = 0.0
        for k in range(TILINGS):
            visits = m.visits[lane, rows[k], step.action]
            rate = m.learning_rate or max(_LEAST_RATE, _RATE / (1 + visits / _RATE_VISITS))
            change = rate * error / TILINGS
            moved += change
            for action in range(len(q)):
                m.weights[lane, rows[k], action] += _SHARED * change
            m.weights[lane, rows[k], step.action] += (1 - _SHARED) * change
            m.visits[lane, rows[k], step.action] += fresh
        if fresh and length == 1:
            tally.error += (error * error - tally.error) / min(tally.steps, 1000)
        q[step.action] += (1 - _SHARED) * moved
        ahead = highest(q, 0, len(q)) + _SHARED * moved
        if gap == 0:
            ahead += _TRACE * (target - ahead)
        serial -= step.back
        if not step.back or serial < tally.steps - ring - 1:
            return done
    return length


@kernel
def _survey(m: Memory, lane: int) -> None:
    tally = m.tally[lane]
    count = min(tally.steps, m.steps.shape[1])
    for dim in range(m.points.shape[3]):
        if m.given[1, dim] == 0:
            mean = square = 0.0
            for index in range(count):
                mean += m.points[lane, index, 1, dim] / count
            for index in range(count):
                square += (m.points[lane, index, 1, dim] - mean) ** 2 / count
            m.ranges[lane, 1, dim] = mean
            m.ranges[lane, 2, dim] = 1 / (_SPREAD * math.sqrt(square)) if square else 0.0
        else:
            m.ranges[lane, 2, dim] = m.given[1, dim]
    mean = 0.0
    for index in range(count):
        mean += m.steps[lane, index].reward / count
    tally.baseline = max(0.0, mean) / max(1 - m.gamma, 1e-3)
    for row in range(m.weights.shape[1]):
        for action in range(m.weights.shape[2]):
            m.weights[lane, row, action] = m.visits[lane, row, action] = 0
    tally.credit += _REFIT_PASSES * count


@kernel
def _encode(m: Memory, turn: Turn, observations: np.ndarray) -> int:
    for dim in range(m.latest.shape[2]):
        m.latest[turn.slot, 1, dim] = observations[dim, turn.slot]
    return 0


@kernel
def _look(m: Memory, turn: Turn) -> float:
    point = m.point[turn.slot]
    for dim in range(len(point)):
        point[dim] = m.latest[turn.slot, 1, dim] - m.ranges[turn.lane, 0, dim]
    return _evaluate(m, turn.lane, turn.slot, point)


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    _look(m, turn)
    for action in range(len(out)):
        out[action] = m.tally[turn.lane].baseline + m.q[turn.slot, action]


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    _look(m, turn)
    for dim in range(m.latest.shape[2]):
        m.latest[turn.slot, 0, dim] = m.latest[turn.slot, 1, dim]
    q, heat = m.q[turn.slot], _HEAT * math.sqrt(m.tally[turn.lane].error) + 1e-200
    for action in range(len(q)):
        q[action] /= heat
    return descend(m.ladder, q, len(q), turn)


@kernel
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, slot, tally = turn.lane, turn.slot, m.tally[turn.lane]
    serial, size = tally.steps, m.steps.shape[1]
    for dim in range(m.latest.shape[2]):
        if not serial:
            m.ranges[lane, 0, dim] = m.latest[slot, 0, dim]
        for side in range(2):
            offset = m.latest[slot, side, dim] - m.ranges[lane, 0, dim]
            m.points[lane, serial & (size - 1), side, dim] = offset
    kept = m.steps[lane, serial & (size - 1)]
    kept.reward, kept.action, kept.ended = step.reward, step.action, step.terminated
    kept.back = min(serial - m.last[slot], size) if step.t else 0
    m.last[slot] = serial
    tally.steps += 1
    if tally.steps < _FIRST_SURVEY:
        return
    if tally.steps <= _LAST_SURVEY and not tally.steps & serial:
        _survey(m, lane)
    _sweep(m, lane, slot, serial, 1, True)
    if step.terminated or step.truncated:
        _sweep(m, lane, slot, serial, size, False)
    tally.credit += _REPLAY + _EARLY_REPLAY / (1 + (tally.steps / _EARLY_STEPS) ** 2)
    while tally.credit > _STRETCH:
        start = serial - below(turn, min(tally.steps, size))
        tally.credit -= 1 + _sweep(m, lane, slot, start, int(_STRETCH), False)


RULE = Rule(_choose, _update, _values, _encode, scratch=("latest", "point", "last", "rows", "q"))


def preferences(m: Memory, values: np.ndarray) -> np.ndarray:
    """The preferences behind `values`."""
    return (values - m.tally[0]["baseline"]) / (_HEAT * math.sqrt(m.tally[0]["error"]) + 1e-200)


def make_memory(settings: Any, layout: Layout, actions: int, lanes: int, slots: int) -> Memory:
    """Zero weights and an empty replay."""
    dims, rng = layout.dims, np.random.default_rng(0)
    bits = min(17, 22 - (actions - 1).bit_length())
    given = np.zeros((2, dims))
    given[1, layout.discrete] = 1
    tilings = np.zeros((2, dims, TILINGS), np.float32)
    tilings[0] = BINS
    tilings[1] = [(rng.permutation(TILINGS) + 0.5) / TILINGS for _ in range(dims)]
    hashes = rng.integers(0, 2**32, (dims + 1, TILINGS), np.uint32) | 1
    for k in range(24 if dims > 3 else 0):
        hashes[rng.permutation(dims)[3:], k] = 0
    size = 2**15
    return Memory(
        np.zeros(lanes, TALLY),
        np.zeros((lanes, 2**bits, actions), np.float32),
        np.zeros((lanes, 2**bits, actions), np.float32),
        np.zeros((lanes, 3, dims)),
        np.zeros((lanes, size), STEP),
        np.zeros((lanes, size, 2, dims), np.float32),
        np.zeros((slots, 2, dims)),
        np.zeros((slots, dims), np.float32),
        np.zeros(slots, np.int64),
        np.zeros((slots, TILINGS), np.uint32),
        np.zeros((slots, actions)),
        tilings,
        hashes,
        given,
        make_ladder(settings.source),
        float(settings.gamma),
        float(settings.learning_rate or 0),
        32 - bits,
    )
