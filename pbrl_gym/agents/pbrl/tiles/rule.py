"""PBRL's default rule with tiles: how it chooses, and what it replays and refits."""

import math

import numpy as np

from pbrl_gym.agents.pbrl.choice import choose_parts, prefer, was_own_choice
from pbrl_gym.agents.pbrl.replay import (
    AFTER,
    encode,
    forget_if_changed,
    remember,
    remembered,
    write_point,
)
from pbrl_gym.agents.pbrl.search import searching
from pbrl_gym.agents.pbrl.tiles.fitting import fit
from pbrl_gym.agents.pbrl.tiles.learning import sweep
from pbrl_gym.agents.pbrl.tiles.memory import SCRATCH, Memory
from pbrl_gym.agents.pbrl.tiles.weights import evaluate
from pbrl_gym.engine import Rule, Step, Turn, below, kernel, routine
from pbrl_gym.engine.reward_range import GAIN_REACH, believed

STRETCH = 64
"""Steps replayed in a row."""
_TEMPERATURE = 0.3  # the gap in value that is worth one unit of log-odds, in typical errors
_REPLAY = 1.5  # steps replayed for each new one: more learn in fewer steps, and take more time
_EARLY_REPLAY, _EARLY_STEPS = 9.0, 4000  # this many more at first, and half of them by then
_FIRST_FIT, _LAST_FIT = 64, 4096  # between these, tiles are refitted each time the steps double
_LARGEST_REWARD = 1e30  # weights are float32, and a value can be many thousand rewards


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    totals = m.totals[turn.lane]
    write_point(m, turn, AFTER, m.vectors[0])
    evaluate(m, turn.lane, m.vectors[0])
    for index in range(len(m.parts)):
        part = m.parts[index]
        for level in range(part.levels):
            above = m.q[0, m.columns[index].first + level]
            out[part.first + level] = (totals.baseline + above) * totals.unit


@kernel
def inverse_temperature(error: float, unit: float) -> float:
    """The log-odds that a reward of 1 is worth, at a mean square error in that unit."""
    return 1 / (_TEMPERATURE * math.sqrt(error) * unit) if error > 0 else 0.0


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> None:
    lane, totals = turn.lane, m.totals[turn.lane]
    _values(m, turn, state, m.preferences[turn.slot])
    prefer(m, turn, inverse_temperature(totals.error, totals.unit), math.inf)
    choose_parts(m, turn, m.span[lane].steps, searching(m.search[lane], m.rewards[lane]))


@kernel
def _enlarge_unit(m: Memory, lane: int) -> bool:
    """Take a unit near the largest reward, if the weights could not hold it. Whether it did."""
    totals, rewards = m.totals[lane], m.rewards[lane]
    lowest = believed(rewards, rewards.lowest, GAIN_REACH)
    largest = max(-lowest, believed(rewards, rewards.highest, GAIN_REACH))
    if largest <= _LARGEST_REWARD * totals.unit:
        return False
    totals.unit, totals.error, totals.errors = largest, 0.0, 0
    return True


@routine
def _update(m: Memory, turn: Turn, step: Step) -> None:
    lane, totals, search = turn.lane, m.totals[turn.lane], m.search[turn.lane]
    outlook = search.over, search.ends > 0  # what the baseline was chosen for
    serial = remember(m, turn, step)
    is_stale = outlook != (search.over, search.ends > 0)
    # The steps since a change show a policy thrashing, and would make the tiles too wide.
    is_stale |= forget_if_changed(m, lane, was_own_choice(m, turn), m.gamma, _FIRST_FIT)
    is_stale |= _enlarge_unit(m, lane)
    count = remembered(m, lane)
    if count < _FIRST_FIT:
        return
    steps = count if count < m.steps.shape[1] else serial + 1  # since the start, or a change
    has_doubled = not steps & (steps - 1)
    if is_stale or has_doubled:
        fit(m, lane, not is_stale and steps > max(_FIRST_FIT, _LAST_FIT * m.effort))

    sweep(m, lane, serial, 1, True)
    age = count / (_EARLY_STEPS * m.effort)
    totals.replay_due += _REPLAY * m.effort + _EARLY_REPLAY / (1 + age * age)
    while totals.replay_due > STRETCH:
        start = serial - below(turn, count)
        totals.replay_due -= sweep(m, lane, start, STRETCH, False)


RULE = Rule(_choose, _update, _values, encode, SCRATCH, factored=True)
