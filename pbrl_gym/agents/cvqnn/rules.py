"""The two learning rules, each written once for both backends."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pbrl_gym.agents.cvqnn import exact, fock
from pbrl_gym.agents.cvqnn.circuit import DARK, LEARNED, Memory
from pbrl_gym.compiling import fill
from pbrl_gym.engine import Rule, Step, Turn, below, best, kernel, uniform

AMPLITUDE = 0.5
"""The regression's first input on each mode. So little light needs only a low cutoff."""
SURVEY = 8
"""Pulls per arm that the regression makes at even odds in each context, before it exploits."""
_CONTRAST = 0.5  # log light per standard deviation of the rewards
_DIMMEST, _BRIGHTEST = -3.0, 1.5  # log light, relative to the untrained circuit's
_LONGEST_STEP = 0.5  # in log light: the gradient holds no further
_REWARDS_KEPT = 2000.0
WEIGHT, MEAN, SPREAD = range(3)

# `make_rule` fills these in from a backend.
measure: Any = None
differentiate: Any = None


def set_angles(m: Memory, lane: int, slot: int, context: int, action: float) -> None:
    """Lay out the slot's angles for a context, with `action` added to every amplitude."""
    modes = m.light.shape[1]
    for place in range(2 * modes):
        m.angles[slot, place] = m.displacements[lane, context, place]
    for place in range(modes):
        m.angles[slot, place] += action
    for place in range(m.network.shape[1]):
        m.angles[slot, 2 * modes + place] = m.network[lane, place]


def _weights(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    """Each arm's share of the light. In the dark they share evenly."""
    set_angles(m, turn.lane, turn.slot, state, m.action[turn.lane])
    measure(m, turn.slot)
    total = m.light[turn.slot].sum()
    if not total < math.inf:
        raise ValueError("the circuit's readout overflows at these parameters: make them smaller")
    for arm in range(len(out)):
        out[arm] = m.light[turn.slot, arm] / total if total > DARK else 1 / len(out)


def _move(m: Memory, turn: Turn, context: int, distance: float) -> None:
    """Step along the slot's gradient, or refuse and change nothing."""
    lane, slot, inputs = turn.lane, turn.slot, m.displacements.shape[2]
    for place in range(len(m.mobility)):
        m.gradient[slot, place] *= distance * m.mobility[place]
        if not abs(m.angles[slot, place] + m.gradient[slot, place]) <= m.limits[place]:
            raise ValueError(
                "this gradient step would take the circuit where its readout cannot be computed "
                "accurately, so it was not taken: scale the rewards down, lower learning_rate, or "
                'use rule="regression"'
            )
    for place in range(inputs):
        m.displacements[lane, context, place] += m.gradient[slot, place]
    for place in range(inputs, len(m.mobility)):
        m.network[lane, place - inputs] += m.gradient[slot, place]


def _choose_as_published(m: Memory, turn: Turn, state: int) -> int:
    """ε-greedy on the weights, with the previous action as input. Ties go to the first arm."""
    weights = m.light[turn.slot]
    if uniform(turn) < m.epsilon:
        return below(turn, len(weights))
    _weights(m, turn, state, weights)
    chosen = 0
    for arm in range(1, len(weights)):
        chosen = arm if weights[arm] > weights[chosen] else chosen
    return chosen


def _update_as_published(m: Memory, turn: Turn, step: Step) -> None:
    """Gradient descent on -reward · log weight[action], with that action as input."""
    if step.reward != 0:
        set_angles(m, turn.lane, turn.slot, step.state, step.action)
        differentiate(m, turn.slot, step.action, True)
        if not m.light[turn.slot, step.action] <= DARK:
            _move(m, turn, step.state, m.learning_rate * step.reward)
    m.action[turn.lane] = step.action


def _choose(m: Memory, turn: Turn, state: int) -> int:
    weights = m.light[turn.slot]
    if m.visits[turn.lane, state].sum() < SURVEY * len(weights) or uniform(turn) < m.epsilon:
        return below(turn, len(weights))
    _weights(m, turn, state, weights)
    return best(turn, weights)


def _update(m: Memory, turn: Turn, step: Step) -> None:
    """Regress the log of the arm's light on the standardised reward.

    The gradient is divided by its squared length, as in normalised least mean squares. So whatever
    the circuit's size and angles, a step removes a known share of the error: 1/n at the arm's nth
    pull, as in a sample mean, until that falls to `learning_rate`.
    """
    lane, slot, arm, arms = turn.lane, turn.slot, step.action, m.light.shape[1]
    set_angles(m, lane, slot, step.state, 0.0)
    differentiate(m, slot, arm, False)
    light, rewards = m.light[slot], m.rewards[lane]

    # Weighting each arm alike keeps the standard from moving when the favourite arm changes.
    visits = m.visits[lane, step.state]
    favoured = visits.sum() >= SURVEY * arms and light[arm] == max(light)
    chance = max(m.epsilon, 0.1) / arms
    weight = chance / (1 - chance * (arms - 1)) if favoured else 1.0
    kept = min(rewards[WEIGHT] + weight, _REWARDS_KEPT)
    share, deviation = weight / kept, step.reward - rewards[MEAN]
    mean = rewards[MEAN] + share * deviation
    spread = math.sqrt(1 - share) * math.hypot(rewards[SPREAD], math.sqrt(share) * deviation)

    if spread != 0:  # while all rewards are equal, there is nothing to tell the arms apart by
        untrained = AMPLITUDE**4 / 2 if m.two_photon else AMPLITUDE**2
        level = math.log(max(light[arm], DARK) / untrained)
        rate = max(m.learning_rate, 1 / (visits[arm] + 1))
        change = rate * (_CONTRAST * (step.reward - mean) / spread - level)
        change = min(max(change, _DIMMEST - level), _BRIGHTEST - level)
        change = min(max(change, -_LONGEST_STEP), _LONGEST_STEP)
        length = 0.0
        for place in range(len(m.mobility)):
            length += m.mobility[place] * m.gradient[slot, place] ** 2
        if light[arm] > DARK:
            _move(m, turn, step.state, change / length)
        visits[arm] += 1
    rewards[WEIGHT], rewards[MEAN], rewards[SPREAD] = kept, mean, spread


RULES = {"regression": (_choose, _update), "paper": (_choose_as_published, _update_as_published)}
BACKENDS = {"exact": exact, "strawberryfields": fock}


@dataclass(frozen=True)
class _NamedRule(Rule):
    """Pickled by name, because its functions are copies that no module holds."""

    names: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return make_rule, self.names


@cache
def make_rule(rule: str, backend: str) -> Rule:
    """A rule on a backend: compiled on the exact one, and plain Python on the library."""
    parts = {name: getattr(BACKENDS[backend], name) for name in ("measure", "differentiate")}
    interpreted = backend != "exact"
    choose, update, values = (
        fill(each, parts) if interpreted else kernel(fill(each, parts, kernel))
        for each in (*RULES[rule], _weights)
    )
    return _NamedRule(
        choose,
        update,
        values,
        scratch=tuple(
            f for f in Memory._fields[LEARNED:] if Memory.__annotations__[f] is np.ndarray
        ),
        one_step=True,
        interpreted=interpreted,
        names=(rule, backend),
    )
