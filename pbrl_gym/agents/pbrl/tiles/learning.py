"""Learning tile-coded values from remembered steps, newest first.

    y_t = r_t + γ G_t+1
    δ_t = y_t - α g_t - Q(s_t, a_t),                   g_t = max Q(s_t, ·) - Q(s_t, a_t)
    G_t = max Q(s_t, ·) + λ_t (y_t + (1 - α) g_t - max Q(s_t, ·)),     λ_t = λ / (1 + g_t / κ)

G is the λ-return of the best action (Peng and Williams 1996), with what the action taken is thought
to have lost added back (Harutyunyan et al. 2016). α widens the gaps between actions (Bellemare et
al. 2016), so (1 - α) g is the true gap.
"""

import math

from pbrl_gym.agents.pbrl.replay import AFTER, BEFORE, place_of, reward_at
from pbrl_gym.agents.pbrl.search import margin, penalty_line
from pbrl_gym.agents.pbrl.tiles.memory import Memory
from pbrl_gym.agents.pbrl.tiles.weights import best_value, correct, evaluate, taken_value, visit
from pbrl_gym.engine import kernel, routine

_GAP = 0.82  # α: more keeps the best action clear of the tiles' error, and slows a change of mind
_TRACE = 0.96  # λ: more passes news back further, and more noise with it
_TOLERANCE = 0.8  # κ in typical errors: less keeps more of exploring's mistakes out of returns
# The share of a correction that the levels not taken also get. More of it spreads a state's value
# faster, and less of it tells levels apart faster, which is harder when parts share one error.
_SHARED, _SHARED_AMONG_PARTS = 0.85, 0.7
_WINDOW = 1000  # new steps over which the typical error is averaged
_LARGEST = 1e36  # off-policy values can diverge, and must stay within float32


@kernel
def advantage_error(target: float, value: float, best: float) -> float:
    """δ."""
    return target - _GAP * (best - value) - value


@kernel
def greedy_return(target: float, value: float, best: float, tolerance: float) -> float:
    """G."""
    gap = best - value
    trace = _TRACE * tolerance / (tolerance + gap)
    return best + trace * (target + (1 - _GAP) * gap - best)


@kernel
def horizon(gamma: float) -> float:
    """The steps that a value looks ahead."""
    return 1 / max(1 - gamma, 1e-3)


@kernel
def _note_error(m: Memory, lane: int, error: float) -> None:
    totals = m.totals[lane]
    totals.errors = min(totals.errors + 1, _WINDOW)
    totals.error += (error * error - totals.error) / totals.errors


@routine
def sweep(m: Memory, lane: int, serial: int, length: int, is_new: bool) -> int:
    """Learn from up to `length` steps, back from number `serial`. Gives how many."""
    totals, per_unit = m.totals[lane], 1 / m.totals[lane].unit
    tolerance = _TOLERANCE * math.sqrt(totals.error) + 1e-200
    shared = _SHARED if len(m.parts) == 1 else _SHARED_AMONG_PARTS
    # A penalty, or an action known to lose so much, tells nothing of the others in its state.
    penalty = penalty_line(m.search[lane], m.rewards[lane])
    ruinous = horizon(m.gamma) * margin(m.search[lane], m.rewards[lane]) * per_unit
    ahead, done, side = 0.0, 0, AFTER
    while done < length and serial >= m.span[lane].oldest:
        place = place_of(m, serial)
        step, taken = m.steps[lane, place], m.actions[lane, place]
        evaluate(m, lane, m.points[lane, place, side])
        best = float(best_value(m, lane, place, side))
        if side == AFTER:  # a stretch starts from the value that its last step led to
            ahead, side = best, BEFORE
            continue
        future = 0.0 if step.terminated else totals.baseline + min(max(ahead, -_LARGEST), _LARGEST)
        reward = reward_at(m, lane, place)
        target = reward * per_unit + m.gamma * future - totals.baseline
        value = float(taken_value(m, taken))
        error = advantage_error(target, value, best)
        is_ruinous = best - value > ruinous or reward < penalty
        if is_new:
            visit(m, lane, taken)
            if not is_ruinous:
                _note_error(m, lane, error)
        correct(m, lane, taken, error, 0.0 if is_ruinous else shared)
        ahead = best if is_ruinous else greedy_return(target, value, best, tolerance)
        serial, done, side = serial - step.back, done + 1, AFTER if step.first else BEFORE
    return done
