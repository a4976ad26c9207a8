"""PBRL's default rule where states are discrete: thresholds from a learned model of the task.

The rule counts where each action has led and what it has paid, and keeps two values for each state
up to date by value iteration. `value` believes the counts, and gives the greedy policy.
`optimistic` adds to each action a prior: a fraction of a visit that led somewhere better than any
known state (Brafman and Tennenholtz 2002). It gives the thresholds.

    Q(s, a) = R(s, a) + γ Σ P(s' | s, a) max Q(s', ·)
    U(s, a) = (n [R(s, a) + γ Σ P(s' | s, a) max U(s', ·)] + n₀ prior) / (n + n₀)
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.persistence import with_held_samples
from pbrl_gym.agents.pbrl.search import margin, note_step, searching
from pbrl_gym.agents.pbrl.table.counting import count_step
from pbrl_gym.agents.pbrl.table.memory import SCRATCH, Memory
from pbrl_gym.agents.thresholds.quantiles import alternates
from pbrl_gym.agents.thresholds.schedule import number_decision
from pbrl_gym.agents.thresholds.tree import descend, drop_masked
from pbrl_gym.engine import Rule, Step, Turn, allowed, kernel, routine
from pbrl_gym.engine.choices import was_allowed
from pbrl_gym.engine.reward_range import GAIN_REACH, believed, note_reward

_PRIOR_VISITS = 0.5  # the weight of the prior in each action's optimistic value
_OPTIMISM = 1.5  # in usual shortfalls of a reward: more tries poor actions again for longer
_FAR = 200.0  # times that, added while searching and where no episode terminates
_FAR_VISITS = 8.0  # the visits that halve that addition
_TEMPERATURE = 0.02  # the gap in optimistic value worth one unit of log-odds, in mean errors
_EARLY_TEMPERATURE = 0.5  # added to that on a state's first visit
_LARGEST_ERROR = 4.0  # in optimisms, or a penalty's errors would make every choice random
_SWEEPS = 400.0  # sweeps of value iteration in the time that it takes the step count to grow e-fold
_MOST_WORK = 100  # pairs backed up for each step


@kernel
def _optimism(m: Memory, lane: int) -> float:
    """How much better than the best known state the prior's is."""
    return _OPTIMISM * margin(m.search[lane], m.rewards[lane])


@kernel
def with_prior(estimate: float, visits: float, prior: float) -> float:
    """The mean of an estimate from `visits` and a prior from `_PRIOR_VISITS`."""
    return prior + (estimate - prior) * visits / (visits + _PRIOR_VISITS)


@kernel
def _look_ahead(
    m: Memory, lane: int, state: int, action: int, optimism: float
) -> tuple[float, float]:
    """An action's value and its optimistic value, from those of the states it leads to."""
    totals, pair = m.totals[lane], m.pairs[lane, state, action]
    # A search must outlast the costs on its way. And where nothing ends, a known reward can be had
    # for ever, so a new one must outbid all that.
    far = 0.0 if m.search[lane].ends and m.search[lane].over else _FAR * optimism
    unknown = totals.best + optimism + far
    value, optimistic, index = 0.0, 0.0, pair.link
    while index:
        link = m.links[lane, index]
        after = m.states[lane, link.state]
        value += link.share * after.value
        optimistic += link.share * (after.optimistic if after.visits else unknown)
        index = link.link
    prior = totals.best + optimism + (far / (1 + (pair.visits / _FAR_VISITS) ** 2) if far else 0.0)
    optimistic = with_prior(pair.reward + m.gamma * optimistic, pair.visits, prior)
    return pair.reward + m.gamma * value, optimistic


@kernel
def _back_up(m: Memory, lane: int, state: int, optimism: float) -> None:
    value = optimistic = -math.inf
    for action in range(m.pairs.shape[2]):
        if m.pairs[lane, state, action].masked:
            continue
        its_value, its_optimistic = _look_ahead(m, lane, state, action, optimism)
        value = max(value, its_value) if m.pairs[lane, state, action].visits else value
        optimistic = max(optimistic, its_optimistic)
    value = value if value > -math.inf else 0.0  # no allowed action has been tried
    m.states[lane, state].value, m.states[lane, state].optimistic = value, optimistic
    totals = m.totals[lane]
    totals.sweep_best, totals.best = max(totals.sweep_best, value), max(totals.best, value)


@kernel
def prefer(m: Memory, lane: int, state: int, out: np.ndarray) -> None:
    totals, optimism = m.totals[lane], _optimism(m, lane)
    temperature = _TEMPERATURE + _EARLY_TEMPERATURE / math.sqrt(1 + m.states[lane, state].visits)
    # With the second term, a difference of rounding is still a tie.
    temperature = temperature * totals.error + 1e-9 * optimism
    for action in range(len(out)):
        out[action] = (_look_ahead(m, lane, state, action, optimism)[1] - totals.best) / temperature


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    prefer(m, turn.lane, state, m.preferences[turn.slot])
    number = 0
    if alternates(m.quantiles):
        visits = int(m.states[turn.lane, state].visits)
        number = number_decision(m.repeats, turn, state, visits, m.totals[turn.lane].steps)
    drop_masked(turn, m.preferences[turn.slot])
    root = 0 if len(m.nodes) else -1
    persists = searching(m.search[turn.lane], m.rewards[turn.lane])
    held = with_held_samples(m, turn, persists)
    return descend(m.quantiles, m.nodes, root, m.preferences[turn.slot], held, state, number)


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    """An action that was never tried ranks just below the worst that was."""
    worst = math.inf
    for action in range(len(out)):
        out[action] = _look_ahead(m, turn.lane, state, action, 0.0)[0]
        worst = min(worst, out[action]) if m.pairs[turn.lane, state, action].visits else worst
    for action in range(len(out)):
        if worst < math.inf and not m.pairs[turn.lane, state, action].visits:
            out[action] = worst - 1e-9 * max(abs(worst), _optimism(m, turn.lane))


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
        _back_up(m, lane, step.next_state, _optimism(m, lane))


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, totals, actions = turn.lane, m.totals[turn.lane], m.pairs.shape[2]
    if not totals.steps:
        totals.best = totals.sweep_best = step.reward
    totals.steps += 1
    note_reward(m.rewards[lane], step.reward)
    note_step(m.search[lane], m.rewards[lane], step)
    state, pair = m.states[lane, step.state], m.pairs[lane, step.state, step.action]
    if turn.masked:
        _note_masks(m, turn, step)
    if not state.visits:
        m.seen[lane, totals.seen] = step.state
        totals.seen += 1
    optimism = _optimism(m, lane)
    if pair.visits:
        ahead = 0.0 if step.terminated else m.gamma * m.states[lane, step.next_state].value
        target = believed(m.rewards[lane], step.reward, GAIN_REACH) + ahead
        error = abs(target - _look_ahead(m, lane, step.state, step.action, 0.0)[0])
        totals.error += (error - totals.error) / min(totals.steps, 1000)
        totals.error = min(totals.error, _LARGEST_ERROR * optimism)
    count_step(m, turn, step)

    # Back up this state, and then the next few in turn: the last found first, as rewards flow back.
    work = min(int(_SWEEPS * totals.seen / totals.steps), _MOST_WORK // actions)
    _back_up(m, lane, step.state, optimism)
    for _ in range(min(2 + work, totals.seen)):
        if not totals.cursor:
            totals.cursor = totals.seen
            totals.best, totals.sweep_best = totals.sweep_best, -math.inf
        totals.cursor -= 1
        _back_up(m, lane, m.seen[lane, totals.cursor], optimism)


RULE = Rule(_choose, _update, _values, scratch=SCRATCH)
