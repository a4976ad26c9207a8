"""One update of the network, on a batch of remembered steps.

    y = r₁ + γ r₂ + … + γⁿ⁻¹ rₙ + γⁿ max over a' of min(Q_online, Q_target)(sₙ, a')
    δ = y - α (max Q(s, ·) - Q(s, a)) - Q(s, a)

The return is cut short before a penalty, or an action that fell well below the best (Watkins 1989).
The lower of two estimates keeps noise from inflating values (Fujimoto et al. 2018), and α widens
the gaps between actions (Bellemare et al. 2016).
"""

import math

from pbrl_gym.agents.pbrl.network.heads import (
    best_values,
    keep_lower_values,
    level_values,
    taken_value,
    write_gradient,
)
from pbrl_gym.agents.pbrl.network.inputs import write_inputs
from pbrl_gym.agents.pbrl.network.layers import backward, clear, forward, rescale_outputs
from pbrl_gym.agents.pbrl.network.memory import AVERAGE, ONLINE, TARGET, Memory
from pbrl_gym.agents.pbrl.network.optimiser import adamw, follow
from pbrl_gym.agents.pbrl.replay import AFTER, BEFORE, place_of, remembered, reward_at
from pbrl_gym.agents.pbrl.search import margin, penalty_line
from pbrl_gym.engine import Turn, below, kernel, routine, uniform

RETURN, DISCOUNT, BEST, TAKEN, ERROR = range(5)
"""The rows of `Memory.returns`."""

_STEPS = 5  # the longest return: more pass news back faster, and carry more of exploring's noise
_TOLERANCE = 1.2  # the gap that cuts a return, in typical errors
_RECENT = 0.3  # the share of a batch from the latest eighth of the steps
_HOPELESS = 6.0  # units below the best at which an action's value stops falling
_SORTING = 500  # updates that it takes to tell the hopeless actions from the others
_STEEPEST = 3.0  # the error, in units, beyond which the loss is linear (Huber 1964)
_RATE, _RATE_STEPS = 8e-4, 30_000  # the step size, which falls as 1/√(1 + steps/_RATE_STEPS)
_TARGET_RATE = 0.022  # for each update: faster passes values back sooner, and less steadily
_AVERAGE_RATE = 0.001  # likewise for the greedy policy's weights
_FOLLOW_EVERY = 4  # updates; following is a pass over all the weights
_WINDOW = 100  # updates over which targets and errors are averaged


@kernel
def advantage_error(target: float, value: float, best: float, floor: float, alpha: float) -> float:
    """δ. An action already half way down to `floor` is not pushed below it.

    It is enough to know that an action is hopeless. How hopeless would use up the network.
    """
    lowered = target - alpha * (best - value)
    return (max(lowered, floor) if value < (best + floor) / 2 else lowered) - value


@kernel
def _draw_return(m: Memory, turn: Turn, sample: int, penalty: float) -> None:
    """Pick a step, and add up the discounted rewards from it."""
    lane, count = turn.lane, remembered(m, turn.lane)
    age = below(turn, count // 8 + 1 if uniform(turn) < _RECENT else count)
    place = m.places[BEFORE, sample] = place_of(m, m.span[lane].steps - 1 - age)
    tolerance = _TOLERANCE * math.sqrt(m.totals[lane].error)
    # Until the actions that pay penalties have sunk, their errors would set the unit.
    least = penalty if m.totals[lane].updates < _SORTING else -math.inf
    total, discount = 0.0, 1.0
    for _ in range(_STEPS):
        step, m.places[AFTER, sample] = m.steps[lane, place], place
        total += discount * max(reward_at(m, lane, place), least)
        discount *= 0.0 if step.terminated else m.gamma
        place = place_of(m, place + step.onward)
        if (
            not step.onward
            or m.gaps[lane, place] > tolerance
            or m.steps[lane, place].reward < penalty
        ):
            break
    m.returns[RETURN, sample], m.returns[DISCOUNT, sample] = total, discount


@routine
def _evaluate(m: Memory, lane: int, side: int) -> None:
    """Find the values on one side of the batch's returns, and the best of them."""
    sparse = m.totals[lane].sparse != 0
    for sample in range(m.places.shape[1]):
        write_inputs(m, lane, m.points[lane, m.places[side, sample], side], sample)
    forward(m, m.weights[lane, ONLINE], sparse, m.outputs)
    level_values(m, m.outputs, m.values[0])
    if side == AFTER:
        forward(m, m.weights[lane, TARGET], sparse, m.outputs)
        level_values(m, m.outputs, m.values[1])
        keep_lower_values(m)
    else:
        for sample in range(m.places.shape[1]):
            taken = m.actions[lane, m.places[BEFORE, sample]]
            m.returns[TAKEN, sample] = taken_value(m, taken, sample)
    best_values(m, lane, side, m.returns[BEST])


@kernel
def _find_errors(m: Memory, lane: int) -> None:
    """Find each sample's δ, and follow the spread of the targets and of the errors."""
    totals, returns, batch = m.totals[lane], m.returns, m.places.shape[1]
    _evaluate(m, lane, AFTER)
    for sample in range(batch):
        if returns[DISCOUNT, sample]:
            ahead = totals.offset + totals.unit * returns[BEST, sample]
            returns[RETURN, sample] += returns[DISCOUNT, sample] * ahead
    _evaluate(m, lane, BEFORE)
    rate = 1 / (batch * min(totals.updates, _WINDOW))
    for sample in range(batch):
        value = totals.offset + totals.unit * returns[TAKEN, sample]
        best = max(totals.offset + totals.unit * returns[BEST, sample], value)
        floor = best - _HOPELESS * totals.unit
        error = advantage_error(returns[RETURN, sample], value, best, floor, m.alpha)
        returns[ERROR, sample] = error
        m.gaps[lane, m.places[BEFORE, sample]] = best - value
        deviation = best + error - totals.level
        totals.level += rate * deviation
        totals.variance += rate * (deviation * deviation - totals.variance)
        totals.error += rate * (error * error - totals.error)


@kernel
def _keep_outputs_near_one(m: Memory, lane: int) -> None:
    """Let the unit and the offset follow the targets (van Hasselt et al. 2016)."""
    totals = m.totals[lane]
    unit = max(math.sqrt(totals.variance) / 2, margin(m.search[lane], m.rewards[lane]))
    if not 0.9 < unit / totals.unit < 1.1 or abs(totals.level - totals.offset) > unit:
        shift = (totals.offset - totals.level) / unit
        for array in ONLINE, TARGET, AVERAGE:
            rescale_outputs(m, m.weights[lane, array], totals.unit / unit, shift)
        totals.offset, totals.unit = totals.level, unit


@routine
def train(m: Memory, turn: Turn) -> None:
    """Move the online weights towards the returns of a batch of steps."""
    lane, batch = turn.lane, m.places.shape[1]
    totals, weights = m.totals[lane], m.weights[lane]
    totals.updates += 1
    penalty = penalty_line(m.search[lane], m.rewards[lane])
    for sample in range(batch):
        _draw_return(m, turn, sample, penalty)
    _find_errors(m, lane)
    _keep_outputs_near_one(m, lane)

    for output in range(len(m.outputs)):
        clear(m.outputs[output])
    for sample in range(batch):
        slope = min(max(-m.returns[ERROR, sample] / totals.unit, -_STEEPEST), _STEEPEST)
        write_gradient(m, m.actions[lane, m.places[BEFORE, sample]], sample, slope / batch)
    backward(m, weights[ONLINE], totals.sparse != 0)
    rate = m.learning_rate or _RATE / math.sqrt(1 + remembered(m, lane) / _RATE_STEPS)
    adamw(weights, m.gradient, m.touched, rate, totals.updates)

    if totals.updates % _FOLLOW_EVERY == 0:
        follow(weights, TARGET, _FOLLOW_EVERY * _TARGET_RATE)
        # At first the average spans a thirtieth of the updates, or it would lag far behind.
        average_rate = max(_AVERAGE_RATE, 30 / totals.updates)
        follow(weights, AVERAGE, min(1.0, _FOLLOW_EVERY * average_rate))
