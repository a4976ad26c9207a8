"""The two learning rules, each written once for both backends."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from pbrl_gym.agents.cvqnn import exact, fock
from pbrl_gym.agents.cvqnn.circuit import DARK, LEARNED, Memory
from pbrl_gym.engine import Rule, Step, Turn, best, kernel, random_action, uniform
from pbrl_gym.engine.choices import first_best
from pbrl_gym.engine.reward_range import NEAR
from pbrl_gym.jit import UNBOUND, fill

AMPLITUDE = 0.5
"""The regression's first input on each mode. So little light needs only a low cutoff."""
WARM_UP_PULLS = 8
"""Pulls per arm that the regression makes at even odds in each context, before it exploits."""
# In log light, from the untrained circuit's. While the rewards hold still, no arm passes ±1.
_RANGE, _LONGEST_STEP = 1.5, 0.5
_REWARDS_KEPT = 2000.0
# In standard deviations of the rewards. From noise alone, drift has a deviation of 0.18 at most.
_OUTLIER, _CHANGED, _DRIFT_RATE = 3.0, 0.8, 1 / 16
_VISITS_AFTER_CHANGE = 4.0
WEIGHT, MEAN, SPREAD = range(3)

# `make_rule` fills these in from a backend.
measure = differentiate = UNBOUND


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
        return random_action(turn, len(weights))
    _weights(m, turn, state, weights)
    return first_best(turn, weights, 0, len(weights))


def _update_as_published(m: Memory, turn: Turn, step: Step) -> None:
    """Gradient descent on -reward · log weight[action], with that action as input."""
    if step.reward != 0:
        set_angles(m, turn.lane, turn.slot, step.state, step.action)
        differentiate(m, turn.slot, step.action, True)
        if not m.light[turn.slot, step.action] <= DARK:
            _move(m, turn, step.state, m.learning_rate * step.reward)
    m.action[turn.lane] = step.action


def _is_warming_up(m: Memory, turn: Turn, state: int) -> bool:
    return m.visits[turn.lane, state].sum() < WARM_UP_PULLS * m.light.shape[1]


def _choose(m: Memory, turn: Turn, state: int) -> int:
    weights = m.light[turn.slot]
    if _is_warming_up(m, turn, state) or uniform(turn) < m.epsilon:
        return random_action(turn, len(weights))
    _weights(m, turn, state, weights)
    return best(turn, weights)


def _standard(m: Memory, turn: Turn, step: Step) -> tuple[float, float, float]:
    """The weight, mean and standard deviation of the context's rewards, with this one included."""
    light, before = m.light[turn.slot], m.rewards[turn.lane, step.state]
    # Counting all arms alike keeps the standard from moving when the favourite changes.
    weight = 1.0
    if light[step.action] == max(light) and not _is_warming_up(m, turn, step.state):
        chance = max(m.epsilon, 0.1) / len(light)
        weight = chance / (1 - chance * (len(light) - 1))
    kept = min(before[WEIGHT] + weight, _REWARDS_KEPT)
    share, deviation = weight / kept, step.reward - before[MEAN]
    spread = math.hypot(
        math.sqrt(1 - share) * before[SPREAD], math.sqrt(share * (1 - share)) * deviation
    )
    return kept, before[MEAN] + share * deviation, spread


def _update(m: Memory, turn: Turn, step: Step) -> None:
    """Regress the log of the arm's light on the standardised reward, over √arms.

    The gradient is divided by its squared length, as in normalised least mean squares. So whatever
    the circuit's size and angles, a step removes a known share of the error: 1/n at the arm's nth
    pull, as in a sample mean, until that falls to `learning_rate`. When the errors keep one sign,
    the arm has changed, and its count starts again.
    """
    slot, pair = turn.slot, (turn.lane, step.state, step.action)
    set_angles(m, turn.lane, slot, step.state, 0.0)
    differentiate(m, slot, step.action, False)
    light, contrast = m.light[slot, step.action], 1 / math.sqrt(m.light.shape[1])
    level = math.log(max(light, DARK) / (AMPLITUDE**4 / 2 if m.two_photon else AMPLITUDE**2))
    kept, mean, spread = _standard(m, turn, step)

    if spread != 0:  # while all rewards are equal, nothing tells the arms apart
        error = (step.reward - mean) / spread - level / contrast
        visits, drift = m.visits[pair] + 1, m.drift[pair]
        drift += _DRIFT_RATE * (_clip(error, _OUTLIER) - drift)
        if abs(drift) > _CHANGED:
            visits, drift = min(visits, _VISITS_AFTER_CHANGE), 0.0
        wanted = level + max(m.learning_rate, 1 / visits) * contrast * error
        change, length = _clip(_clip(wanted, _RANGE) - level, _LONGEST_STEP), 0.0
        if not light <= DARK:
            for place in range(len(m.mobility)):
                length += m.mobility[place] * m.gradient[slot, place] ** 2
            _move(m, turn, step.state, change / length)
        m.visits[pair], m.drift[pair] = visits, drift
        if abs(wanted) > _RANGE and not _is_warming_up(m, turn, step.state):
            # The rewards have left their old scale altogether: warm the context up afresh.
            kept = 0.0
            for arm in range(m.light.shape[1]):
                m.visits[turn.lane, step.state, arm] = 0
    rewards = m.rewards[turn.lane, step.state]
    rewards[WEIGHT], rewards[MEAN], rewards[SPREAD] = kept, mean, spread


def _clip(value: float, size: float) -> float:
    return min(max(value, -size), size)


RULES = {"regression": (_choose, _update), "paper": (_choose_as_published, _update_as_published)}
BACKENDS = {"exact": exact, "strawberryfields": fock}


@dataclass(frozen=True)
class _NamedRule(Rule):
    """Pickled by name, because its functions are copies that no module holds."""

    names: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[object, ...]:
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
        gain_reach=None if rule == "paper" else NEAR,
        interpreted=interpreted,
        names=(rule, backend),
    )
