"""PBRL's default rule where states are discrete: thresholds from a learned model of the task.

The rule counts where each action has led and what it has paid, and keeps two values for each state
up to date by value iteration. `value` believes the counts, and gives the greedy policy.
`optimistic` adds to each action a prior: a fraction of a visit that led somewhere better than any
known state. It gives the thresholds.
"""

import math
from typing import NamedTuple

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.pbrl.form import Form
from pbrl_gym.agents.thresholds import schedule, tree
from pbrl_gym.agents.thresholds.quantiles import alternates, quantiles_of
from pbrl_gym.agents.thresholds.schedule import number_decision
from pbrl_gym.agents.thresholds.tree import descend, drop_masked
from pbrl_gym.engine import Rule, Step, Turn, allowed, kernel, routine, uniform
from pbrl_gym.engine.choices import was_allowed
from pbrl_gym.jit import bind
from pbrl_gym.storage.model_file import Content
from pbrl_gym.storage.records import by_field, record, require, restore

GAMMA = 0.99
MAX_PAIRS = 20_000_000
"""The most states times actions."""
_MEMORY = 4000.0  # a state's counts fade over this many visits, so a changed task is followed
_PRIOR_VISITS = 0.5  # the weight of the prior in each action's optimistic value
_FAR = 200.0  # margins added to the prior's value until an episode has terminated
_FAR_VISITS = 8.0  # the visits that halve that addition
_TEMPERATURE = 0.02  # the gap in optimistic value worth one unit of log-odds, in mean errors
_EARLY_TEMPERATURE = 0.5  # added to that on a state's first visit
_SWEEPS = 400.0  # sweeps of value iteration in the time that it takes the step count to grow e-fold
_MOST_WORK = 100  # pairs backed up for each step
_OUTCOMES = 32  # next states kept for each pair
_SPARE_LINKS = 2**21

# Steps; states seen, and the next to back up; links in use; whether any episode has terminated;
# the range of rewards; the best value, and the best in this sweep; the mean error of a prediction.
_TOTALS = record(i8="steps seen cursor links ends", f8="lowest highest best sweep_best error")
_STATE = record(f8="value optimistic visits")
# `masked` is whether the mask of the latest arrival in the state ruled the action out.
_PAIR = record(f8="visits reward", i4="link masked")
_LINK = record(f8="share", i4="state link")


class Memory(NamedTuple):
    totals: np.ndarray
    states: np.ndarray
    pairs: np.ndarray
    links: np.ndarray
    """A chain of next states for each pair, ending at link 0. What is not shared out terminated."""
    seen: np.ndarray
    """The states that have been acted in, in the order that they were found."""
    preferences: np.ndarray
    repeats: np.ndarray
    quantiles: np.ndarray
    nodes: np.ndarray
    gamma: float
    learning_rate: float


@kernel
def _margin(m: Memory, lane: int) -> float:
    """How much better than the best known state the prior's is."""
    totals = m.totals[lane]
    return (totals.highest - totals.lowest) or abs(totals.highest) or 1e-100


@kernel
def _look_ahead(
    m: Memory, lane: int, state: int, action: int, margin: float
) -> tuple[float, float]:
    """An action's value and its optimistic value, from those of the states it leads to."""
    totals, pair = m.totals[lane], m.pairs[lane, state, action]
    # Where nothing ends, a known reward can be had for ever, and a new one must outbid all that.
    far = 0.0 if totals.ends else _FAR * margin
    unknown = totals.best + margin + far
    value, optimistic, index = 0.0, 0.0, pair.link
    while index:
        link = m.links[lane, index]
        after = m.states[lane, link.state]
        value += link.share * after.value
        optimistic += link.share * (after.optimistic if after.visits else unknown)
        index = link.link
    prior = totals.best + margin + (far / (1 + (pair.visits / _FAR_VISITS) ** 2) if far else 0.0)
    optimistic = prior + (pair.reward + m.gamma * optimistic - prior) * pair.visits / (
        pair.visits + _PRIOR_VISITS
    )
    return pair.reward + m.gamma * value, optimistic


@kernel
def _back_up(m: Memory, lane: int, state: int, margin: float) -> None:
    value = optimistic = -math.inf
    for action in range(m.pairs.shape[2]):
        if m.pairs[lane, state, action].masked:
            continue
        its_value, its_optimistic = _look_ahead(m, lane, state, action, margin)
        value = max(value, its_value) if m.pairs[lane, state, action].visits else value
        optimistic = max(optimistic, its_optimistic)
    value = value if value > -math.inf else 0.0  # no allowed action has been tried
    m.states[lane, state].value, m.states[lane, state].optimistic = value, optimistic
    totals = m.totals[lane]
    totals.sweep_best, totals.best = max(totals.sweep_best, value), max(totals.best, value)


@kernel
def _prefer(m: Memory, lane: int, state: int, out: np.ndarray) -> None:
    totals, margin = m.totals[lane], _margin(m, lane)
    temperature = _TEMPERATURE + _EARLY_TEMPERATURE / math.sqrt(1 + m.states[lane, state].visits)
    # With the second term, a difference of rounding is still a tie.
    temperature = temperature * totals.error + 1e-9 * margin
    for action in range(len(out)):
        out[action] = (_look_ahead(m, lane, state, action, margin)[1] - totals.best) / temperature


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    _prefer(m, turn.lane, state, m.preferences[turn.slot])
    number = 0
    if alternates(m.quantiles):
        visits = int(m.states[turn.lane, state].visits)
        number = number_decision(m.repeats, turn, state, visits, m.totals[turn.lane].steps)
    drop_masked(turn, m.preferences[turn.slot])
    root = 0 if len(m.nodes) else -1
    return descend(m.quantiles, m.nodes, root, m.preferences[turn.slot], turn, state, number)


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
    lane, totals = turn.lane, m.totals[turn.lane]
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
        has_room = not outcomes or (outcomes < _OUTCOMES and totals.links < _SPARE_LINKS)
        if has_room and totals.links + 1 < m.links.shape[1]:
            totals.links += 1
            m.links[lane, totals.links].link = pair.link
            pair.link = rarest = totals.links
        # With no room the rarest outcome and this one draw lots, which keeps the shares unbiased.
        found = rarest
        if uniform(turn) * (m.links[lane, found].share + rate) <= rate:
            m.links[lane, found].state = step.next_state
    m.links[lane, found].share += rate


@kernel
def _note_masks(m: Memory, turn: Turn, step: Step) -> None:
    """Keep what the masks rule out from counting in the values of their states."""
    lane, changed = turn.lane, False
    for action in range(m.pairs.shape[2]):
        if not (m.states[lane, step.state].visits or was_allowed(turn, action)):
            m.pairs[lane, step.state, action].masked = 1
        pair = m.pairs[lane, step.next_state, action]
        if not step.terminated and pair.masked == allowed(turn, action):
            pair.masked, changed = not allowed(turn, action), True
    if changed and m.states[lane, step.next_state].visits:
        _back_up(m, lane, step.next_state, _margin(m, lane))


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, totals, actions = turn.lane, m.totals[turn.lane], m.pairs.shape[2]
    if not totals.steps:
        totals.lowest = totals.highest = totals.best = totals.sweep_best = step.reward
    totals.steps += 1
    totals.ends |= step.terminated
    totals.lowest = min(totals.lowest, step.reward)
    totals.highest = max(totals.highest, step.reward)
    state, pair = m.states[lane, step.state], m.pairs[lane, step.state, step.action]
    if turn.masked:
        _note_masks(m, turn, step)
    if not state.visits:
        m.seen[lane, totals.seen] = step.state
        totals.seen += 1
    if pair.visits:
        ahead = 0.0 if step.terminated else m.gamma * m.states[lane, step.next_state].value
        error = step.reward + ahead - _look_ahead(m, lane, step.state, step.action, 0.0)[0]
        totals.error += (abs(error) - totals.error) / min(totals.steps, 1000)
    state.visits += 1
    for action in range(actions):
        m.pairs[lane, step.state, action].visits *= 1 - 1 / _MEMORY
    pair.visits += 1
    _count_outcome(m, turn, step, max(m.learning_rate, 1 / pair.visits))

    # Back up this state, and then the next few in turn: the last found first, as rewards flow back.
    work = min(int(_SWEEPS * totals.seen / totals.steps), _MOST_WORK // actions)
    margin = _margin(m, lane)
    _back_up(m, lane, step.state, margin)
    for _ in range(min(2 + work, totals.seen)):
        if not totals.cursor:
            totals.cursor = totals.seen
            totals.best, totals.sweep_best = totals.sweep_best, -math.inf
        totals.cursor -= 1
        _back_up(m, lane, m.seen[lane, totals.cursor], margin)


def _prefer_in_all(arrays: tuple[np.ndarray, ...], states: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(states)):
        _prefer(Memory(*arrays), 0, states[row], out[row])  # type: ignore[arg-type]


class TableForm(Form[Memory]):
    """A model of each joint action in each state."""

    rule = Rule(_choose, _update, _values, scratch=("preferences", "repeats"))

    def make_memory(self, states: int, lanes: int, slots: int) -> Memory:
        """An empty model. The system gives an array of zeros memory only where it is written to."""
        actions, quantiles = self.actions.joint, quantiles_of(self.settings.signal)
        pairs = checks.count("states times actions", states * actions, 0, MAX_PAIRS)
        links = 1 + min(pairs * min(states, _OUTCOMES), pairs + _SPARE_LINKS)
        return Memory(
            np.zeros(lanes, _TOTALS),
            np.zeros((lanes, states), _STATE),
            np.zeros((lanes, states, actions), _PAIR),
            np.zeros((lanes, links), _LINK),
            np.zeros((lanes, states), np.int32),
            np.zeros((slots, actions)),
            schedule.make_repeats(quantiles, slots, states),
            quantiles,
            tree.joint_tree(self.actions.levels),
            *self.settings.numbers("gamma", "learning_rate"),
        )

    def _leads(self, m: Memory, states: np.ndarray) -> np.ndarray:
        preferences = np.empty((len(states), self.actions.joint))
        arguments = tuple(m), np.ascontiguousarray(states, np.int64), preferences
        bind(_prefer_in_all, arguments)(*arguments)
        return tree.leads_of(m.nodes, preferences)

    def thresholds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        visits, steps = memory.states["visits"][0, states], memory.totals["steps"]
        numbers = schedule.next_numbers(memory.repeats, states, visits, steps)
        leads = self._leads(memory, states)
        return tree.thresholds(memory.quantiles, memory.nodes, leads, states, numbers)

    def odds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        leads = self._leads(memory, states)
        return tree.odds(memory.quantiles, memory.nodes, leads, self.actions.joint)

    def table(self, memory: Memory) -> np.ndarray:
        return self.thresholds(memory, np.arange(memory.states.shape[1]), np.zeros(0))

    def pack(self, memory: Memory) -> Content:
        """The states that were seen, and the links in use."""
        seen = memory.seen[0, : memory.totals["seen"][0]]
        return {
            "totals": by_field(memory.totals),
            "seen": seen,
            "states": by_field(memory.states[0, seen]),
            "pairs": by_field(memory.pairs[0, seen]),
            "links": by_field(memory.links[0, : memory.totals["links"][0] + 1]),
        }

    def unpack(self, memory: Memory, saved: Content) -> None:
        restore(memory.totals, saved["totals"], "totals")
        totals, size = memory.totals[0], memory.states.shape[1]
        require(
            0 <= totals["cursor"] <= totals["seen"] <= min(size, totals["steps"]), "count of states"
        )
        require(0 <= totals["links"] < memory.links.shape[1] and totals["steps"] < 2**62, "totals")
        seen, links = memory.seen[0, : totals["seen"]], memory.links[0, : totals["links"] + 1]
        restore(seen, saved["seen"], "list of states")
        require(((seen >= 0) & (seen < size)).all() and len(np.unique(seen)) == len(seen), "state")
        states, pairs = memory.states[0, seen], memory.pairs[0, seen]
        for name, array in ("states", states), ("pairs", pairs), ("links", links):
            restore(array, saved[name], name)
        require(states["visits"] >= 1, "count of visits")
        require(
            (pairs["link"] >= 0) & (pairs["link"] < len(links)) & (pairs["visits"] >= 0), "pair"
        )
        require((links["state"] >= 0) & (links["state"] < size), "next state")
        # A link points to an earlier one, so every chain ends.
        require((links["link"] >= 0) & (links["link"] < np.arange(len(links)).clip(1)), "link")
        memory.states[0, seen], memory.pairs[0, seen] = states, pairs
