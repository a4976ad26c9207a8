"""PBRL's default rule with a network: how it chooses, and when it trains."""

import math

import numpy as np

from pbrl_gym.agents.pbrl.change import SINCE_CHANGE, mean_return
from pbrl_gym.agents.pbrl.choice import choose_parts, is_predicting, prefer, was_own_choice
from pbrl_gym.agents.pbrl.network.heads import level_values
from pbrl_gym.agents.pbrl.network.inputs import fit_ranges, write_inputs
from pbrl_gym.agents.pbrl.network.layers import forward, initialise
from pbrl_gym.agents.pbrl.network.memory import AVERAGE, ONLINE, SCRATCH, Memory
from pbrl_gym.agents.pbrl.network.novelty import cell_of, count_steps, novelty
from pbrl_gym.agents.pbrl.network.training import train
from pbrl_gym.agents.pbrl.replay import (
    AFTER,
    encode,
    forget_if_changed,
    place_of,
    remember,
    remembered,
    reward_at,
    write_point,
)
from pbrl_gym.agents.pbrl.search import SETTLING, margin, penalty_line, searching
from pbrl_gym.engine import Rule, Step, Turn, kernel, routine

MOST_LEAD = 3.25
"""In log-odds. The network shares what it learns among levels, so it needs far ones tried too."""
_TEMPERATURE = 0.55  # the gap in value that is worth one unit of log-odds, in typical errors
_FIRST_FIT = 128  # steps before anything is learned
_UPDATES = 1.25  # for each step: more learn in fewer steps, and take more time
_EARLY_UPDATES, _EARLY_STEPS = 4.5, 5000  # this many more at first, and half of them by then
_AFTER_CHANGE = (
    16_384  # steps until inputs are scaled again, so that the weights keep their meaning
)

_STRETCH = 256  # while searching, the way of choosing changes after this many steps
_PATIENCE = 16_384  # the steps after which only half of the stretches follow novelty
# In log novelty. A keen choice goes straight to what is new; a loose one leaves room for holds.
_KEEN, _LOOSE = 0.05, 0.3
_GOLDEN = (math.sqrt(5) - 1) / 2


@routine
def _evaluate(m: Memory, turn: Turn, array: int, out: np.ndarray) -> None:
    """Each level's value at the slot's observation, under one array of weights."""
    totals = m.totals[turn.lane]
    if not totals.updates:
        for level in range(len(out)):
            out[level] = 0
        return
    write_point(m, turn, AFTER, m.point)
    write_inputs(m, turn.lane, m.point, 0)
    forward(m, m.weights[turn.lane, array], totals.sparse != 0, m.one_output)
    level_values(m, m.one_output, m.one_value)
    for level in range(len(out)):
        out[level] = totals.offset + totals.unit * m.one_value[level, 0]


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    _evaluate(m, turn, AVERAGE, out)


@kernel
def inverse_temperature(error: float) -> float:
    """The log-odds that a unit of value is worth, at that mean square error."""
    return 1 / (_TEMPERATURE * math.sqrt(error)) if error > 0 else 0.0


@kernel
def _is_blank(m: Memory, lane: int) -> bool:
    """Whether every policy has so far been as good as every other."""
    rewards = m.rewards[lane]
    return rewards.lowest == rewards.highest and not (rewards.high and m.search[lane].ends)


@kernel
def _follows_novelty(m: Memory, lane: int) -> bool:
    """Whether this stretch of steps is spent on the search. The others go to known rewards."""
    steps = m.span[lane].steps
    is_due = steps // (2 * _STRETCH) * _GOLDEN % 1 < 1 / (1 + steps / _PATIENCE)
    return searching(m.search[lane], m.rewards[lane]) and (is_due or _is_blank(m, lane))


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> None:
    lane, steps, out = turn.lane, m.span[turn.lane].steps, m.preferences[turn.slot]
    persists = False
    if _follows_novelty(m, lane) and not is_predicting(m, turn):
        # Holds build up momentum, and in a maze they turn on the spot. So they take turns.
        persists = steps // _STRETCH % 2 == 1
        write_point(m, turn, AFTER, m.point)
        cell = cell_of(m, lane, m.point)
        for level in range(len(out)):
            out[level] = math.log(novelty(m, lane, cell, level))
        prefer(m, turn, 1 / (_LOOSE if persists else _KEEN), math.inf)
    else:
        # The online weights waver from step to step, which explores.
        _evaluate(m, turn, AVERAGE if is_predicting(m, turn) else ONLINE, out)
        prefer(m, turn, inverse_temperature(m.totals[lane].error), MOST_LEAD)
    choose_parts(m, turn, steps, persists)


@kernel
def _begin(m: Memory, turn: Turn) -> None:
    """Draw the first weights, with every value at the mean return so far, less any penalties."""
    lane, totals = turn.lane, m.totals[turn.lane]
    totals.unit = margin(m.search[lane], m.rewards[lane])
    least = penalty_line(m.search[lane], m.rewards[lane])
    total, steps, ends = 0.0, 0, 0
    for serial in range(m.span[lane].oldest, m.span[lane].steps):
        if reward_at(m, lane, place_of(m, serial)) >= least:
            total += reward_at(m, lane, place_of(m, serial))
            steps += 1
        ends += m.steps[lane, place_of(m, serial)].terminated
    totals.offset = totals.level = mean_return(total, max(1, steps), min(ends, steps), m.gamma)
    initialise(m, turn)


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, totals, span = turn.lane, m.totals[turn.lane], m.span[turn.lane]
    m.gaps[lane, place_of(m, remember(m, turn, step))] = 0
    if forget_if_changed(m, lane, was_own_choice(m, turn), m.gamma, SINCE_CHANGE):
        totals.next_fit = span.steps + _AFTER_CHANGE
    if span.steps < _FIRST_FIT:
        return
    is_fitting = span.steps >= totals.next_fit
    if is_fitting:
        fit_ranges(m, lane)
        totals.next_fit = span.steps + remembered(m, lane) // 8
    if searching(m.search[lane], m.rewards[lane]):
        count_steps(m, turn, is_fitting or span.steps == SETTLING)
    if _is_blank(m, lane):
        return
    if not totals.updates:
        _begin(m, turn)
    age = remembered(m, lane) / _EARLY_STEPS
    totals.updates_due += _UPDATES + _EARLY_UPDATES / (1 + age * age)
    while totals.updates_due >= 1:
        train(m, turn)
        totals.updates_due -= 1


RULE = Rule(_choose, _update, _values, encode, SCRATCH, factored=True)
