"""PBRL's default rule for continuous observations: thresholds from tile-coded action values.

Values are learned by Q(λ) with an enlarged action gap, from a replay of remembered steps. Each time
the step count doubles, the tiles are fitted to the remembered observations and the values are
learned again, so nothing depends on the observation's units or on its declared bounds.
"""

import math

import numpy as np

from pbrl_gym.agents import threshold_tree as tree
from pbrl_gym.agents.threshold_tree import alternates, descend, number_decision
from pbrl_gym.agents.tile_memory import MIDDLE, ORIGIN, SCALE, SCRATCH, STRETCH, Memory
from pbrl_gym.agents.tile_vectors import add_to_rows, find_rows, sum_rows
from pbrl_gym.engine import Rule, Step, Turn, below, kernel, routine, uniform
from pbrl_gym.engine.rule import highest

GAMMA = 0.996
_TRACE = 0.96  # λ after a greedy action
_TOLERANCE = 0.8  # the action gap that halves λ, in typical errors
_GAP = 0.82  # an action is marked down by this share of its gap to the best
_SHARED = 0.85  # the share of a correction that the actions not taken also get
_RATE = 0.6  # a tile's first step size
_SLOWING = 0.045  # what each visit adds to the inverse of the step size
_LEAST_RATE = 0.01
_HEAT = 0.3  # the gap in value that is worth one unit of log-odds, in typical errors
_DEVIATIONS = 5.0  # a range's width in standard deviations, before it is blended with the extent
_EXTENT = 0.22  # the extent's weight in that blend
_REPLAY = 1.5  # steps replayed for each new one
_EARLY_REPLAY = 9.0  # this many more at first, and half of them at `_EARLY_STEPS`
_EARLY_STEPS = 4000
_RECENT = 0.17  # the share of replay that keeps to the latest eighth of the memory
_REFIT = 3.0  # times that the memory is replayed after the tiles have moved
_FAINT = 1e-20  # a value below any real reward
_LARGEST_REWARD = 1e30  # weights are float32, and a value can be many thousand rewards
_FIRST_FIT = 64  # steps before the tiles are first fitted
_LAST_FIT = 4096


@kernel
def _evaluate(m: Memory, lane: int, slot: int, point: np.ndarray) -> float:
    """Find the slot's `rows` and `q` at `point`, and give the highest value."""
    place, q = m.vectors[slot, 1], m.q[slot, 0]
    for dim in range(len(place)):
        x = (point[dim] - m.ranges[lane, MIDDLE, dim]) * m.ranges[lane, SCALE, dim]
        x32 = np.float32(min(max(x, -1e7), 1e7))
        place[dim] = x32 / np.sqrt(np.float32(1) + np.float32(m.given[2, dim]) * abs(x32))
    find_rows(m.rows[slot], place, m.lattice, m.hashes, m.table[lane])
    sum_rows(q, m.table[lane], m.rows[slot])
    return highest(q, 0, m.preferences.shape[1])


@kernel
def _visit(m: Memory, lane: int, slot: int, action: int) -> None:
    """Lower the action's step size in the slot's rows. Replay does not count as a visit."""
    table = m.table[lane].flat
    for row in m.rows[slot]:
        at = row + m.q.shape[2] + action
        rate = table[at]
        if not rate:
            table[at] = m.learning_rate or _RATE
        elif rate > _LEAST_RATE and not m.learning_rate:
            table[at] = rate / (1 + _SLOWING * rate)


@routine
def _sweep(m: Memory, lane: int, slot: int, serial: int, length: int) -> int:
    """Learn from `length` steps, back from number `serial`; or with -1, to its episode's start."""
    tally, ring = m.tally[lane], m.steps.shape[1] - 1
    q, change, share = m.q[slot, 0], m.q[slot, 1], 1 / m.rows.shape[1]
    doubt = 1 / (_TOLERANCE * math.sqrt(tally.error) + 1e-200)
    # No return can be outside these, so values cannot diverge.
    horizon = 1 / max(1 - m.gamma, 1e-9)
    floor, ceiling = (
        min(tally.lowest, 0) * horizon,
        max(tally.richest * horizon, tally.highest, _FAINT),
    )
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
        if length == 1:  # a new step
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
def _baseline(m: Memory, lane: int, count: int) -> float:
    """A hopeful value for what has not been tried. Too much hope would keep it from a goal."""
    tally, horizon = m.tally[lane], 1 / max(1 - m.gamma, 1e-3)
    ends, final, running, poorest = 0, 0.0, 0.0, math.inf
    for index in range(count):
        step = m.steps[lane, index]
        if step.terminated:
            ends, final = ends + 1, final + step.reward
        else:
            running, poorest = running + step.reward, min(poorest, step.reward)
    final, running = final / ends if ends else -math.inf, running / max(1, count - ends)
    if tally.lowest == tally.highest == 0:  # with no scale yet, any hope leads somewhere new
        return _FAINT
    if ends == count:
        return final
    if poorest >= 0 and not ends:
        return min(tally.richest, 3 * running) * horizon
    if poorest >= 0:  # where every step pays, an episode might last far longer than those so far
        return max(final, running * min(horizon, (count / ends) ** (2 if poorest > 0 else 1)))
    if ends or tally.lowest == tally.highest:  # the costs might end at once
        return max(final, running)
    return min(running, (tally.highest + 10 * (tally.highest - tally.lowest)) * horizon)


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
        due |= scale > 0 and not 0 < ranges[SCALE, dim] < 3 * scale
    if not due:
        return
    for dim in range(ranges.shape[1]):
        fitted = m.given[0, dim] - ranges[ORIGIN, dim], m.given[1, dim]
        fitted = fitted if m.given[1, dim] else _range(m.points[lane], count, dim)
        ranges[MIDDLE, dim], ranges[SCALE, dim] = fitted
    table = m.table[lane].flat
    for index in range(m.table.shape[1] * m.table.shape[2]):
        table[index] = 0
    for index in range(count):
        _evaluate(m, lane, slot, m.points[lane, index, 0])
        _visit(m, lane, slot, m.steps[lane, index].action)
    tally.baseline = _baseline(m, lane, count)
    tally.credit += _REFIT * count


@kernel
def _encode(m: Memory, turn: Turn, observations: np.ndarray) -> int:
    for dim in range(m.observed.shape[2]):
        m.observed[turn.slot, 1, dim] = observations[dim, turn.slot]
    return 0


@kernel
def _relative(m: Memory, turn: Turn, side: int, out: np.ndarray) -> np.ndarray:
    for dim in range(len(out)):
        offset = m.observed[turn.slot, side, dim] - m.ranges[turn.lane, ORIGIN, dim]
        out[dim] = min(max(offset, -1e37), 1e37)
    return out


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    tally = m.tally[turn.lane]
    _evaluate(m, turn.lane, turn.slot, _relative(m, turn, 1, m.vectors[turn.slot, 0]))
    for action in range(len(out)):
        out[action] = (tally.baseline + m.q[turn.slot, 0, action]) * tally.unit


@kernel
def _coldness(error: float) -> float:
    return 1 / (_HEAT * math.sqrt(error)) if error > 0 else 0.0


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    out, tally = m.preferences[turn.slot], m.tally[turn.lane]
    _values(m, turn, state, out)
    for action in range(len(out)):
        out[action] = (out[action] / tally.unit - tally.baseline) * _coldness(tally.error)
    for dim in range(m.observed.shape[2]):
        m.observed[turn.slot, 0, dim] = m.observed[turn.slot, 1, dim]
    number = 0
    if alternates(m.ladder):  # every observation is in state 0, so each step is a visit to it
        number = number_decision(m.repeats, turn, state, tally.steps, tally.steps)
    return descend(m.ladder, out, turn, state, number)


@routine
def _enlarge_unit(m: Memory, lane: int, reward: float) -> None:
    """Hold everything in a unit near `reward`. It is a power of two, so nothing is rounded."""
    tally = m.tally[lane]
    unit = 2.0 ** math.floor(math.log2(abs(reward)))
    factor, tally.unit = tally.unit / unit, unit
    tally.baseline *= factor
    tally.lowest *= factor
    tally.highest *= factor
    tally.richest *= factor
    tally.error *= factor * factor
    for index in range(min(tally.steps, m.steps.shape[1])):
        m.steps[lane, index].reward *= factor
    for row in range(m.table.shape[1]):
        for action in range(m.q.shape[2]):
            m.table[lane, row, action] *= factor


@kernel
def _remember(m: Memory, turn: Turn, step: Step) -> None:
    lane, tally, size = turn.lane, m.tally[turn.lane], m.steps.shape[1]
    if abs(step.reward) > _LARGEST_REWARD * tally.unit:
        _enlarge_unit(m, lane, step.reward)
    serial, reward = tally.steps, step.reward / tally.unit
    if not serial:
        tally.lowest = tally.highest = reward
        for dim in range(m.ranges.shape[2]):
            m.ranges[lane, ORIGIN, dim] = m.observed[turn.slot, 0, dim]
    for side in range(2):
        _relative(m, turn, side, m.points[lane, serial & (size - 1), side])
    kept = m.steps[lane, serial & (size - 1)]
    kept.reward, kept.action, kept.terminated = reward, step.action, step.terminated
    kept.first = step.t == 0
    before = m.previous[turn.slot] if step.t else tally.last_end
    kept.back = min(max(1, serial - before), size)
    m.previous[turn.slot] = serial
    tally.last_end = serial if step.terminated or step.truncated else tally.last_end
    tally.lowest, tally.highest = min(tally.lowest, reward), max(tally.highest, reward)
    tally.steps += 1
    tally.richest = tally.richest if step.terminated else max(tally.richest, reward)


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, slot, tally = turn.lane, turn.slot, m.tally[turn.lane]
    serial = tally.steps
    _remember(m, turn, step)
    if tally.steps < _FIRST_FIT:
        return
    if not tally.steps & serial:
        _fit(m, lane, slot)
    age = tally.steps / (_EARLY_STEPS * m.effort)
    tally.credit += 1 + _REPLAY * m.effort + _EARLY_REPLAY / (1 + age * age)
    # The new step, then its episode if that has ended, and then stretches at random.
    start, length, ended = serial, 1, step.t > 0 and (step.terminated or step.truncated)
    while True:
        done = _sweep(m, lane, slot, start, length)
        tally.credit -= done if length > 0 else 0
        if length == 1 and ended:
            length = -1
        elif tally.credit > STRETCH:
            count = min(tally.steps, m.steps.shape[1])
            start = serial - below(turn, count // 8 if uniform(turn) < _RECENT else count)
            length = STRETCH
        else:
            return


RULE = Rule(_choose, _update, _values, _encode, SCRATCH)


def preferences(m: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The preferences that set the thresholds where the actions have `values`."""
    coldness = _coldness.py_func(m.tally["error"][0])  # type: ignore[attr-defined]
    return (values / m.tally["unit"][0] - m.tally["baseline"][0]) * coldness


def next_numbers(m: Memory, states: np.ndarray) -> np.ndarray:
    """The numbers of `predict`'s next decisions, one for each of `states`."""
    return tree.next_numbers(m.repeats, states, m.tally["steps"], m.tally["steps"])
