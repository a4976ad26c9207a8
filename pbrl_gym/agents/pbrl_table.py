"""PBRL's default rule where states are discrete: thresholds from a learned model of the task.

The rule counts where each action has led and what it has paid, and keeps two values for each state
up to date by value iteration. `value` believes
the counts, and gives the greedy policy. `hope` adds to each action a fraction of an imagined visit
that led somewhere better than any known state, and gives the thresholds.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import threshold_tree as tree
from pbrl_gym.agents.records import by_field, record, require, restore
from pbrl_gym.agents.threshold_tree import alternates, descend, number_decision
from pbrl_gym.compiling import bind
from pbrl_gym.engine import Rule, Step, Turn, kernel, routine, uniform

GAMMA = 0.99
MAX_PAIRS = 20_000_000
"""The most states times actions."""
_MEMORY = 4000.0  # a state's counts fade over this many visits, so a changed task is followed
_IMAGINED = 0.5  # the visits of each action that `hope` imagines
_FAR = 200.0  # margins added to the imagined state's value until an episode has terminated
_DOUBT = 8.0  # the visits that halve that addition
_HEAT = 0.02  # the gap in hope that is worth one unit of log-odds, in mean errors
_EARLY_HEAT = 0.5  # added to that on a state's first visit
_LAPS = 400.0  # rounds of value iteration in the time that it takes the step count to grow e-fold
_MOST_WORK = 100  # pairs backed up for each step
_OUTCOMES = 32  # next states kept for each pair
_SPARE_LINKS = 2**21

# Steps; states seen, and the next to back up; links in use; whether any episode has terminated;
# the range of rewards; the best value, and the best in this lap; the mean error of a prediction.
_TALLY = record(i8="steps seen cursor links ends", f8="lowest highest best lap_best error")
_STATE = record(f8="value hope visits")
_PAIR = record(f8="visits reward", i8="link")
_LINK = record(f8="share", i4="state link")


class Memory(NamedTuple):
    tally: np.ndarray
    states: np.ndarray
    pairs: np.ndarray
    links: np.ndarray
    """A chain of next states for each pair, ending at link 0. What is not shared out terminated."""
    seen: np.ndarray
    """The states that have been acted in, in the order that they were found."""
    preferences: np.ndarray
    repeats: np.ndarray
    ladder: np.ndarray
    gamma: float
    learning_rate: float


@kernel
def _margin(m: Memory, lane: int) -> float:
    """How much better than the best known state the imagined one is."""
    tally = m.tally[lane]
    return (tally.highest - tally.lowest) or abs(tally.highest) or 1e-100


@kernel
def _look_ahead(m: Memory, lane: int, state: int, action: int, margin: float) -> Any:
    """An action's value and its hope, from those of the states that it leads to."""
    tally, pair = m.tally[lane], m.pairs[lane, state, action]
    # Where nothing ends, a known reward can be had for ever, and a new one must outbid all that.
    far = 0.0 if tally.ends else _FAR * margin
    unknown = tally.best + margin + far
    value, hope, index = 0.0, 0.0, pair.link
    while index:
        link = m.links[lane, index]
        after = m.states[lane, link.state]
        value += link.share * after.value
        hope += link.share * (after.hope if after.visits else unknown)
        index = link.link
    dream = tally.best + margin + (far / (1 + (pair.visits / _DOUBT) ** 2) if far else 0.0)
    hope = dream + (pair.reward + m.gamma * hope - dream) * pair.visits / (pair.visits + _IMAGINED)
    return pair.reward + m.gamma * value, hope


@kernel
def _back_up(m: Memory, lane: int, state: int, margin: float) -> None:
    value = hope = -math.inf
    for action in range(m.pairs.shape[2]):
        its_value, its_hope = _look_ahead(m, lane, state, action, margin)
        value = max(value, its_value) if m.pairs[lane, state, action].visits else value
        hope = max(hope, its_hope)
    m.states[lane, state].value, m.states[lane, state].hope = value, hope
    tally = m.tally[lane]
    tally.lap_best, tally.best = max(tally.lap_best, value), max(tally.best, value)


@kernel
def _prefer(m: Memory, lane: int, state: int, out: np.ndarray) -> None:
    tally, margin = m.tally[lane], _margin(m, lane)
    heat = _HEAT + _EARLY_HEAT / math.sqrt(1 + m.states[lane, state].visits)
    heat = heat * tally.error + 1e-9 * margin  # a difference of rounding is still a tie
    for action in range(len(out)):
        out[action] = (_look_ahead(m, lane, state, action, margin)[1] - tally.best) / heat


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    _prefer(m, turn.lane, state, m.preferences[turn.slot])
    number = 0
    if alternates(m.ladder):
        visits = int(m.states[turn.lane, state].visits)
        number = number_decision(m.repeats, turn, state, visits, m.tally[turn.lane].steps)
    return descend(m.ladder, m.preferences[turn.slot], turn, state, number)


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    """An action that was never tried ranks just below the worst that was."""
    worst = math.inf
    for action in range(len(out)):
        out[action] = _look_ahead(m, turn.lane, state, action, 0.0)[0]
        worst = min(worst, out[action]) if m.pairs[turn.lane, state, action].visits else worst
    for action in range(len(out)):
        if worst < math.inf and not m.pairs[turn.lane, state, action].visits:
            out[action] = worst - 1e-9 * max(abs(worst), _margin(m, turn.lane))


@kernel
def _count_outcome(m: Memory, turn: Turn, step: Step, rate: float) -> None:
    """Move the pair's mean reward, and its shares of next states, towards this step."""
    lane, tally = turn.lane, m.tally[turn.lane]
    pair = m.pairs[lane, step.state, step.action]
    pair.reward += rate * (step.reward - pair.reward)
    index, found, rarest, outcomes = pair.link, 0, pair.link, 0
    while index:
        link = m.links[lane, index]
        link.share *= 1 - rate
        found = index if link.state == step.next_state else found
        rarest = index if link.share < m.links[lane, rarest].share else rarest
        index, outcomes = link.link, outcomes + 1
    if step.terminated:
        return
    if not found:
        has_room = not outcomes or (outcomes < _OUTCOMES and tally.links < _SPARE_LINKS)
        if has_room and tally.links + 1 < m.links.shape[1]:
            tally.links += 1
            m.links[lane, tally.links].link = pair.link
            pair.link = rarest = tally.links
        # With no room the rarest outcome and this one draw lots, which keeps the shares unbiased.
        found = rarest
        if uniform(turn) * (m.links[lane, found].share + rate) <= rate:
            m.links[lane, found].state = step.next_state
    m.links[lane, found].share += rate


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, tally, actions = turn.lane, m.tally[turn.lane], m.pairs.shape[2]
    if not tally.steps:
        tally.lowest = tally.highest = tally.best = tally.lap_best = step.reward
    tally.steps += 1
    tally.ends |= step.terminated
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
    for action in range(actions):
        m.pairs[lane, step.state, action].visits *= 1 - 1 / _MEMORY
    pair.visits += 1
    _count_outcome(m, turn, step, max(m.learning_rate, 1 / pair.visits))

    # Back up this state, and then the next few in turn: the last found first, as rewards flow back.
    work = min(int(_LAPS * tally.seen / tally.steps), _MOST_WORK // actions)
    margin = _margin(m, lane)
    _back_up(m, lane, step.state, margin)
    for _ in range(min(2 + work, tally.seen)):
        if not tally.cursor:
            tally.cursor, tally.best, tally.lap_best = tally.seen, tally.lap_best, -math.inf
        tally.cursor -= 1
        _back_up(m, lane, m.seen[lane, tally.cursor], margin)


RULE = Rule(_choose, _update, _values, scratch=("preferences", "repeats"))


def make_memory(settings: Any, states: int, actions: int, lanes: int, slots: int) -> Memory:
    """An empty model. The system gives an array of zeros memory only where it is written to."""
    pairs = checks.count("states times actions", states * actions, 0, MAX_PAIRS)
    ladder = tree.make_ladder(settings.source)
    return Memory(
        np.zeros(lanes, _TALLY),
        np.zeros((lanes, states), _STATE),
        np.zeros((lanes, states, actions), _PAIR),
        np.zeros((lanes, 1 + min(pairs * min(states, _OUTCOMES), pairs + _SPARE_LINKS)), _LINK),
        np.zeros((lanes, states), np.int32),
        np.zeros((slots, actions)),
        tree.make_repeats(ladder, slots, states),
        ladder,
        float(settings.gamma),
        float(settings.learning_rate or 0),
    )


def _prefer_in_all(arrays: Any, states: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(states)):
        _prefer(Memory(*arrays), 0, states[row], out[row])


def preferences(m: Memory, states: np.ndarray, values: Any) -> np.ndarray:
    """The preferences that set the thresholds of `states`, (n, actions)."""
    out = np.empty((len(states), m.pairs.shape[2]))
    arguments = tuple(m), np.ascontiguousarray(states, np.int64), out
    bind(_prefer_in_all, arguments)(*arguments)
    return out


def next_numbers(m: Memory, states: np.ndarray) -> np.ndarray:
    """The numbers of `predict`'s next decisions in `states`."""
    return tree.next_numbers(m.repeats, states, m.states["visits"][0, states], m.tally["steps"])


def pack(m: Memory) -> dict[str, Any]:
    """The states that were seen, and the links in use."""
    seen = m.seen[0, : m.tally["seen"][0]]
    return {
        "tally": by_field(m.tally),
        "seen": seen,
        "states": by_field(m.states[0, seen]),
        "pairs": by_field(m.pairs[0, seen]),
        "links": by_field(m.links[0, : m.tally["links"][0] + 1]),
    }


def unpack(m: Memory, saved: dict[str, Any]) -> None:
    """Fill an empty memory from `pack`'s result."""
    restore(m.tally, saved["tally"], "tally")
    tally, size = m.tally[0], m.states.shape[1]
    require(0 <= tally["cursor"] <= tally["seen"] <= min(size, tally["steps"]), "count of states")
    require(0 <= tally["links"] < m.links.shape[1] and tally["steps"] < 2**62, "tally")
    seen, links = m.seen[0, : tally["seen"]], m.links[0, : tally["links"] + 1]
    restore(seen, saved["seen"], "list of states")
    require(((seen >= 0) & (seen < size)).all() and len(np.unique(seen)) == len(seen), "state")
    states, pairs = m.states[0, seen], m.pairs[0, seen]
    for name, array in ("states", states), ("pairs", pairs), ("links", links):
        restore(array, saved[name], name)
    require(states["visits"] >= 1, "count of visits")
    require((pairs["link"] >= 0) & (pairs["link"] < len(links)) & (pairs["visits"] >= 0), "pair")
    require((links["state"] >= 0) & (links["state"] < size), "next state")
    # A link points to an earlier one, so every chain ends.
    require((links["link"] >= 0) & (links["link"] < np.arange(len(links)).clip(1)), "link")
    m.states[0, seen], m.pairs[0, seen] = states, pairs
