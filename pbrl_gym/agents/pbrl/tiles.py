"""PBRL's default rule for continuous observations: thresholds from tile-coded action values.

Values are learned by Q(λ) with an enlarged action gap, from a replay of remembered steps. Each time
the step count doubles, the tiles are fitted to the remembered observations and the values are
learned again, so nothing depends on the observation's units or on its declared bounds.

Each level of each part of the action has a value of its own, and an action's value is the mean of
its parts' (Seyde et al. 2023). So the best action is each part's best level.
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.tile_memory import MIDDLE, ORIGIN, SCALE, SCRATCH, STRETCH, Memory
from pbrl_gym.agents.thresholds.quantiles import alternates
from pbrl_gym.agents.thresholds.schedule import number_decision
from pbrl_gym.agents.thresholds.tree import descend, drop_masked
from pbrl_gym.engine import Rule, Step, Turn, below, kernel, routine, uniform
from pbrl_gym.engine.choices import highest
from pbrl_gym.jit.tile_loops import add_to_rows, find_rows, sum_rows

_TRACE = 0.96  # λ after a greedy action
_TOLERANCE = 0.8  # the action gap that halves λ, in typical errors
_GAP = 0.82  # an action is marked down by this share of its gap to the best
_RATE = 0.6  # a tile's first step size
_SLOWING = 0.045  # what each visit adds to the inverse of the step size
_LEAST_RATE = 0.01
_TEMPERATURE = 0.3  # the gap in value that is worth one unit of log-odds, in typical errors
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
def _evaluate(m: Memory, lane: int, slot: int, point: np.ndarray) -> None:
    """Find the slot's `rows` and `q` at `point`."""
    place, q = m.vectors[slot, 1], m.q[slot, 0]
    for dim in range(len(place)):
        x = (point[dim] - m.ranges[lane, MIDDLE, dim]) * m.ranges[lane, SCALE, dim]
        x32 = np.float32(min(max(x, -1e7), 1e7))
        place[dim] = x32 / np.sqrt(np.float32(1) + np.float32(m.given[2, dim]) * abs(x32))
    find_rows(m.rows[slot], place, m.lattice, m.hashes, m.table[lane])
    sum_rows(q, m.table[lane], m.rows[slot])


@kernel
def _best_value(m: Memory, lane: int, q: np.ndarray, index: int, side: int) -> np.float32:
    """The highest value of an action that was allowed on one side of a remembered step."""
    total = np.float32(0)
    for part in m.parts:
        if m.steps[lane, index].masked:
            top: float | np.float32 = np.float32(-math.inf)
            for level in range(part.levels):
                bit = part.first + level
                if m.masks[lane, index, side, bit >> 3] >> (bit & 7) & 1:
                    top = max(top, q[part.column + level])
        else:
            top = highest(q, part.column, part.column + part.levels)
        total += top
    return total / np.float32(len(m.parts))


@kernel
def _taken_value(m: Memory, q: np.ndarray, taken: np.ndarray) -> np.float32:
    """The value of the action with these levels."""
    total = np.float32(0)
    for number in range(len(taken)):
        total += q[m.parts[number].column + taken[number]]
    return total / np.float32(len(taken))


@kernel
def _correct(m: Memory, lane: int, slot: int, taken: np.ndarray, error: float) -> None:
    """Move the action's value in the slot's rows, and the other actions' most of the way too."""
    share = 1 / m.rows.shape[1]
    for number in range(len(taken)):
        part = m.parts[number]
        change = m.q[slot, 1, : part.padded]
        for level in range(len(change)):
            change[level] = error * share * (1.0 if level == taken[number] else m.shared)
        rate = m.q.shape[2] + part.column + taken[number]
        add_to_rows(m.table[lane], m.rows[slot], change, part.column, rate)


@kernel
def _visit(m: Memory, lane: int, slot: int, taken: np.ndarray) -> None:
    """Lower the action's step size in the slot's rows. Replay does not count as a visit."""
    table = m.table[lane].flat
    for number in range(len(taken)):
        column = m.q.shape[2] + m.parts[number].column + taken[number]
        for row in m.rows[slot]:
            rate = table[row + column]
            if not rate:
                table[row + column] = m.learning_rate or _RATE
            elif rate > _LEAST_RATE and not m.learning_rate:
                table[row + column] = rate / (1 + _SLOWING * rate)


@routine
def _sweep(m: Memory, lane: int, slot: int, serial: int, length: int) -> int:
    """Learn from `length` steps, back from number `serial`; or with -1, to its episode's start."""
    totals, ring = m.totals[lane], m.steps.shape[1] - 1
    q = m.q[slot, 0]
    per_tolerance = 1 / (_TOLERANCE * math.sqrt(totals.error) + 1e-200)
    # No return can be outside these, so values cannot diverge.
    horizon = 1 / max(1 - m.gamma, 1e-9)
    floor = min(totals.lowest, 0) * horizon
    ceiling = max(totals.best_running * horizon, totals.highest, _FAINT)
    ahead: float | np.float32 = 0.0
    done, fresh = 0, True
    while done != length and serial >= max(0, totals.steps - 1 - ring):
        index = serial & ring
        step, taken = m.steps[lane, index], m.actions[lane, index]
        _evaluate(m, lane, slot, m.points[lane, index, int(fresh)])
        top = _best_value(m, lane, q, index, int(fresh))
        if fresh:
            ahead, fresh = top, False
            continue
        future = 0.0 if step.terminated else min(max(totals.baseline + ahead, floor), ceiling)
        target = step.reward + m.gamma * future - totals.baseline
        value = _taken_value(m, q, taken)
        gap = top - value
        error = target - value - _GAP * gap
        if length == 1:  # a new step
            window = min(totals.steps - _FIRST_FIT + 1, 1000)
            totals.error += (error * error - totals.error) / window
            _visit(m, lane, slot, taken)
        _correct(m, lane, slot, taken, error)
        # The return of the best action is this one's, plus what this one is thought to have lost.
        ahead = top + _TRACE / (1 + gap * per_tolerance) * (target + (1 - _GAP) * gap - top)
        serial, done, fresh = serial - step.back, done + 1, step.first != 0
        if fresh and length < 0:
            break
    return done


@kernel
def _baseline(m: Memory, lane: int, count: int) -> float:
    """An optimistic value for what has not been tried. Too high a one would hide a goal."""
    totals, horizon = m.totals[lane], 1 / max(1 - m.gamma, 1e-3)
    ends, final, running, poorest = 0, 0.0, 0.0, math.inf
    for index in range(count):
        step = m.steps[lane, index]
        if step.terminated:
            ends, final = ends + 1, final + step.reward
        else:
            running, poorest = running + step.reward, min(poorest, step.reward)
    final, running = final / ends if ends else -math.inf, running / max(1, count - ends)
    if totals.lowest == totals.highest == 0:  # with no scale yet, any optimism leads somewhere new
        return _FAINT
    if ends == count:
        return final
    if poorest >= 0 and not ends:
        return min(totals.best_running, 3 * running) * horizon
    if poorest >= 0:  # where every step pays, an episode might last far longer than those so far
        return max(final, running * min(horizon, (count / ends) ** (2 if poorest > 0 else 1)))
    if ends or totals.lowest == totals.highest:  # the costs might end at once
        return max(final, running)
    return min(running, (totals.highest + 10 * (totals.highest - totals.lowest)) * horizon)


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
    totals, ranges = m.totals[lane], m.ranges[lane]
    count = min(totals.steps, m.steps.shape[1])
    due = totals.steps <= max(_FIRST_FIT, _LAST_FIT * m.effort)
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
        _visit(m, lane, slot, m.actions[lane, index])
    totals.baseline = _baseline(m, lane, count)
    totals.replay_due += _REFIT * count


@kernel
def _encode(m: Memory, turn: Turn, observations: np.ndarray) -> int:
    for dim in range(m.observed.shape[2]):
        m.observed[turn.slot, 0, dim] = m.observed[turn.slot, 1, dim]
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
    totals = m.totals[turn.lane]
    _evaluate(m, turn.lane, turn.slot, _relative(m, turn, 1, m.vectors[turn.slot, 0]))
    for part in m.parts:
        for level in range(part.levels):
            above = m.q[turn.slot, 0, part.column + level]
            out[part.first + level] = (totals.baseline + above) * totals.unit


@kernel
def inverse_temperature(error: float) -> float:
    return 1 / (_TEMPERATURE * math.sqrt(error)) if error > 0 else 0.0


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> None:
    out, totals = m.preferences[turn.slot], m.totals[turn.lane]
    _values(m, turn, state, out)
    scale = inverse_temperature(totals.error)
    for action in range(len(out)):
        out[action] = (out[action] / totals.unit - totals.baseline) * scale
    drop_masked(turn, out)
    number = 0
    if alternates(m.quantiles):  # every observation is in state 0, so each step is a visit to it
        number = number_decision(m.repeats, turn, state, totals.steps, totals.steps)
    for index in range(len(m.parts)):
        part = m.parts[index]
        leaf = descend(m.quantiles, m.nodes, part.root, out, turn, state, number)
        turn.parts[index, turn.slot] = leaf - part.first


@routine
def _enlarge_unit(m: Memory, lane: int, reward: float) -> None:
    """Hold everything in a unit near `reward`. It is a power of two, so nothing is rounded."""
    totals = m.totals[lane]
    unit = 2.0 ** math.floor(math.log2(abs(reward)))
    factor, totals.unit = totals.unit / unit, unit
    totals.baseline *= factor
    totals.lowest *= factor
    totals.highest *= factor
    totals.best_running *= factor
    totals.error *= factor * factor
    for index in range(min(totals.steps, m.steps.shape[1])):
        m.steps[lane, index].reward *= factor
    for row in range(m.table.shape[1]):
        for action in range(m.q.shape[2]):
            m.table[lane, row, action] *= factor


@kernel
def _remember_masks(m: Memory, turn: Turn, index: int) -> None:
    for side in range(2):
        bits = m.masks[turn.lane, index, side]
        for byte in range(len(bits)):
            bits[byte] = 0
        for bit in range(turn.masks.shape[2]):
            bits[bit >> 3] |= turn.masks[turn.slot, side, bit] << (bit & 7)


@kernel
def _remember(m: Memory, turn: Turn, step: Step) -> None:
    lane, totals, size = turn.lane, m.totals[turn.lane], m.steps.shape[1]
    if abs(step.reward) > _LARGEST_REWARD * totals.unit:
        _enlarge_unit(m, lane, step.reward)
    serial, reward = totals.steps, step.reward / totals.unit
    if not serial:
        totals.lowest = totals.highest = reward
        for dim in range(m.ranges.shape[2]):
            m.ranges[lane, ORIGIN, dim] = m.observed[turn.slot, 0, dim]
    for side in range(2):
        _relative(m, turn, side, m.points[lane, serial & (size - 1), side])
    kept = m.steps[lane, serial & (size - 1)]
    kept.reward, kept.terminated, kept.masked = reward, step.terminated, turn.masked
    for number in range(len(m.parts)):
        m.actions[lane, serial & (size - 1), number] = turn.parts[number, turn.slot]
    if turn.masked:
        _remember_masks(m, turn, serial & (size - 1))
    kept.first = step.t == 0
    before = m.previous[turn.slot] if step.t else totals.last_end
    kept.back = min(max(1, serial - before), size)
    m.previous[turn.slot] = serial
    totals.last_end = serial if step.terminated or step.truncated else totals.last_end
    totals.lowest, totals.highest = min(totals.lowest, reward), max(totals.highest, reward)
    totals.steps += 1
    if not step.terminated:
        totals.best_running = max(totals.best_running, reward)


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, slot, totals = turn.lane, turn.slot, m.totals[turn.lane]
    serial = totals.steps
    _remember(m, turn, step)
    if totals.steps < _FIRST_FIT:
        return
    if not totals.steps & serial:
        _fit(m, lane, slot)
    age = totals.steps / (_EARLY_STEPS * m.effort)
    totals.replay_due += 1 + _REPLAY * m.effort + _EARLY_REPLAY / (1 + age * age)
    # The new step, then its episode if that has ended, and then stretches at random.
    start, length, ended = serial, 1, step.t > 0 and (step.terminated or step.truncated)
    while True:
        done = _sweep(m, lane, slot, start, length)
        totals.replay_due -= done if length > 0 else 0
        if length == 1 and ended:
            length = -1
        elif totals.replay_due > STRETCH:
            count = min(totals.steps, m.steps.shape[1])
            start = serial - below(turn, count // 8 if uniform(turn) < _RECENT else count)
            length = STRETCH
        else:
            return


RULE = Rule(_choose, _update, _values, _encode, SCRATCH, factored=True)
