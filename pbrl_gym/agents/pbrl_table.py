"""PBRL's default rule where states are discrete: thresholds from a learned model of the task."""

import math
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.agents.threshold_tree import descend, make_ladder
from pbrl_gym.compiling import bind
from pbrl_gym.engine import Rule, Step, Turn, kernel, routine, uniform

GAMMA = 0.99
_MEMORY = 4000.0
_PRIOR = 0.3
_HEAT = 0.02
_EARLY_HEAT = 1.0
_WORK = 100.0
_OUTCOMES = 32
_MOST_LINKS = 2**21

TALLY = np.dtype(
    [(name, "i8") for name in ("steps", "seen", "cursor", "links")]
    + [(name, "f8") for name in ("lowest", "highest", "best", "lap_best", "error", "work")]
)
STATE = np.dtype([("value", "f8"), ("hope", "f8"), ("visits", "f8")])
PAIR = np.dtype([("visits", "f8"), ("reward", "f8"), ("link", "i8")])
LINK = np.dtype([("share", "f8"), ("state", "i4"), ("link", "i4")])


class Memory(NamedTuple):
    tally: np.ndarray
    states: np.ndarray
    pairs: np.ndarray
    links: np.ndarray
    seen: np.ndarray
    preferences: np.ndarray
    ladder: np.ndarray
    gamma: float
    learning_rate: float


@kernel
def _top(m: Memory, lane: int) -> float:
    tally = m.tally[lane]
    spread = tally.highest - tally.lowest
    return tally.best + (spread or abs(tally.highest) or 1e-100)


@kernel
def _look_ahead(m: Memory, lane: int, state: int, action: int, top: float) -> tuple[float, float]:
    pair = m.pairs[lane, state, action]
    value, hope, index = 0.0, 0.0, pair.link
    while index:
        link = m.links[lane, index]
        after = m.states[lane, link.state]
        value += link.share * after.value
        hope += link.share * (after.hope if after.visits else top)
        index = link.link
    hope = pair.reward + m.gamma * hope
    return pair.reward + m.gamma * value, top + (hope - top) * pair.visits / (pair.visits + _PRIOR)


@routine
def _back_up(m: Memory, lane: int, state: int) -> None:
    top, value, hope = _top(m, lane), -math.inf, -math.inf
    for action in range(m.pairs.shape[2]):
        one, other = _look_ahead(m, lane, state, action, top)
        value = max(value, one) if m.pairs[lane, state, action].visits else value
        hope = max(hope, other)
    m.states[lane, state].value, m.states[lane, state].hope = value, hope
    tally = m.tally[lane]
    tally.lap_best, tally.best = max(tally.lap_best, value), max(tally.best, value)


@kernel
def prefer(m: Memory, lane: int, state: int, out: np.ndarray) -> None:
    top = _top(m, lane)
    heat = _HEAT + _EARLY_HEAT / math.sqrt(1 + m.states[lane, state].visits)
    heat = heat * m.tally[lane].error + 1e-9 * (top - m.tally[lane].best) + 1e-200
    for action in range(m.pairs.shape[2]):
        out[action] = (_look_ahead(m, lane, state, action, top)[1] - top) / heat


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    prefer(m, turn.lane, state, m.preferences[turn.slot])
    return descend(m.ladder, m.preferences[turn.slot], m.pairs.shape[2], turn)


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    lowest = math.inf
    for action in range(len(out)):
        out[action] = _look_ahead(m, turn.lane, state, action, 0.0)[0]
        if m.pairs[turn.lane, state, action].visits:
            lowest = min(lowest, out[action])
    for action in range(len(out)):
        if lowest < math.inf and not m.pairs[turn.lane, state, action].visits:
            out[action] = lowest - 1e-9 * abs(lowest)


@kernel
def _record(m: Memory, turn: Turn, step: Step, rate: float) -> None:
    lane, tally = turn.lane, m.tally[turn.lane]
    pair = m.pairs[lane, step.state, step.action]
    pair.reward += rate * (step.reward - pair.reward)
    index, found, rarest, count = pair.link, 0, pair.link, 0
    while index:
        link = m.links[lane, index]
        link.share *= 1 - rate
        found = index if link.state == step.next_state else found
        rarest = index if link.share < m.links[lane, rarest].share else rarest
        index, count = link.link, count + 1
    if step.terminated:
        return
    if not found and count < _OUTCOMES and tally.links + 1 < m.links.shape[1]:
        tally.links += 1
        found = tally.links
        m.links[lane, found].link, m.links[lane, found].state = pair.link, step.next_state
        pair.link = found
    elif not found:
        found = rarest
        if uniform(turn) * (m.links[lane, found].share + rate) < rate:
            m.links[lane, found].state = step.next_state
    m.links[lane, found].share += rate


@kernel
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, tally = turn.lane, m.tally[turn.lane]
    if not tally.steps:
        tally.lowest = tally.highest = tally.best = tally.lap_best = step.reward
    tally.steps += 1
    tally.lowest, tally.highest = min(tally.lowest, step.reward), max(tally.highest, step.reward)
    state, pair = m.states[lane, step.state], m.pairs[lane, step.state, step.action]
    if not state.visits:
        m.seen[lane, tally.seen] = step.state
        tally.seen += 1
    if pair.visits:
        ahead = 0.0 if step.terminated else m.gamma * m.states[lane, step.next_state].value
        error = step.reward + ahead - _look_ahead(m, lane, step.state, step.action, 0.0)[0]
        tally.error += (abs(error) - tally.error) / min(tally.steps, 1000)
    state.visits += 1
    for action in range(m.pairs.shape[2]):
        m.pairs[lane, step.state, action].visits *= 1 - 1 / _MEMORY
    pair.visits += 1
    _record(m, turn, step, max(m.learning_rate, 1 / pair.visits))
    _back_up(m, lane, step.state)
    for _ in range(min(tally.seen - 1, 1 + int(_WORK / m.pairs.shape[2]))):
        if not tally.cursor:
            tally.cursor, tally.best, tally.lap_best = tally.seen, tally.lap_best, -math.inf
        tally.cursor -= 1
        _back_up(m, lane, m.seen[lane, tally.cursor])


RULE = Rule(_choose, _update, _values, scratch=("preferences",))


def _fill(arrays: Any, states: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(states)):
        prefer(Memory(*arrays), 0, states[row], out[row])


def preferences(m: Memory, states: np.ndarray) -> np.ndarray:
    """The preferences in each of `states`, (n, actions)."""
    out = np.empty((len(states), m.pairs.shape[2]))
    arguments = tuple(m), np.ascontiguousarray(states, np.int64), out
    bind(_fill, arguments)(*arguments)
    return out


def make_memory(settings: Any, states: int, actions: int, lanes: int, slots: int) -> Memory:
    """An empty model."""
    links = 1 + min(states * actions * min(states, _OUTCOMES), _MOST_LINKS)
    return Memory(
        np.zeros(lanes, TALLY),
        np.zeros((lanes, states), STATE),
        np.zeros((lanes, states, actions), PAIR),
        np.zeros((lanes, links), LINK),
        np.zeros((lanes, states), np.int64),
        np.zeros((slots, actions)),
        make_ladder(settings.source),
        float(settings.gamma),
        float(settings.learning_rate or 0),
    )
