"""Fitting the tiles to what is remembered, so that units and declared bounds do not matter."""

import math

from pbrl_gym.agents.pbrl.replay import BEFORE, place_of, remembered, reward_at
from pbrl_gym.agents.pbrl.search import margin
from pbrl_gym.agents.pbrl.spreads import DEVIATION, MEAN, measure
from pbrl_gym.agents.pbrl.tiles.learning import horizon
from pbrl_gym.agents.pbrl.tiles.memory import MIDDLE, SCALE, Memory
from pbrl_gym.agents.pbrl.tiles.weights import evaluate, visit
from pbrl_gym.engine import kernel, routine

_DEVIATIONS = 5.0  # a range's width: wider ones generalise more, and resolve less
_REFIT = 3.0  # times that the memory is replayed after the tiles have moved
_SPELL = 48  # steps for which a reward must last, to be hoped for for ever
_OUTGROWN = 3.0  # the factor by which a range must grow to be worth learning everything again


@kernel
def _best_spell(m: Memory, lane: int) -> float:
    """The highest running mean of the remembered rewards."""
    best, mean = -math.inf, 0.0
    for count in range(1, remembered(m, lane) + 1):
        reward = reward_at(m, lane, place_of(m, m.span[lane].oldest + count - 1))
        mean += (reward - mean) / min(count, _SPELL)
        best = max(best, mean) if count >= _SPELL else best
    return best


@kernel
def _mean_final_reward(m: Memory, lane: int) -> tuple[float, int]:
    """That of the remembered steps that terminated, and how many they are."""
    total, ends = 0.0, 0
    for serial in range(m.span[lane].oldest, m.span[lane].steps):
        if m.steps[lane, place_of(m, serial)].terminated:
            total, ends = total + reward_at(m, lane, place_of(m, serial)), ends + 1
    return total / max(1, ends), ends


@kernel
def _baseline(m: Memory, lane: int) -> float:
    """An optimistic value for what has not been tried. Too high a one would hide a goal."""
    rewards, search, steps = m.rewards[lane], m.search[lane], horizon(m.gamma)
    final, ends = _mean_final_reward(m, lane)
    if not (search.over or (ends and rewards.highest > rewards.high)):
        # Nothing has stood out, so hope for more than any step has paid, whatever the steps cost.
        return (rewards.high + margin(search, rewards)) * steps
    if not ends:
        return _best_spell(m, lane) * steps
    if ends == remembered(m, lane):
        return final
    # Hope to end at once or, where steps pay steadily, never to end.
    is_steady = 2 * search.ties >= rewards.count
    usual = rewards.high if is_steady else rewards.high - margin(search, rewards)
    pays = usual > 0 and (is_steady or rewards.low > 0)
    return max(final, usual * steps if pays else usual)


@kernel
def _scale(m: Memory, dim: int) -> float:
    """The inverse width of a dimension. A constant one gets 0, and is ignored."""
    width = _DEVIATIONS * m.spreads[DEVIATION, dim]
    return 1 / width if width else 0.0


@kernel
def _has_outgrown(m: Memory, lane: int) -> bool:
    for dim in range(m.ranges.shape[2]):
        scale = 0.0 if m.given[1, dim] else _scale(m, dim)
        if scale > 0 and not 0 < m.ranges[lane, SCALE, dim] < _OUTGROWN * scale:
            return True
    return False


@routine
def fit(m: Memory, lane: int, only_if_outgrown: bool) -> None:
    """Fit the ranges and the baseline to the remembered steps, and set out to learn those again."""
    totals, ranges = m.totals[lane], m.ranges[lane]
    measure(m, lane, m.spreads)
    if only_if_outgrown and not _has_outgrown(m, lane):
        return
    for dim in range(ranges.shape[1]):
        given = m.given[0, dim] - m.origin[lane, dim], m.given[1, dim]
        fitted = m.spreads[MEAN, dim], _scale(m, dim)
        ranges[MIDDLE, dim], ranges[SCALE, dim] = given if m.given[1, dim] else fitted
    table = m.table[lane].flat
    for index in range(m.table.shape[1] * m.table.shape[2]):
        table[index] = 0
    for serial in range(m.span[lane].oldest, m.span[lane].steps):
        evaluate(m, lane, m.points[lane, place_of(m, serial), BEFORE])
        visit(m, lane, m.actions[lane, place_of(m, serial)])
    totals.baseline = _baseline(m, lane) / totals.unit
    totals.replay_due += _REFIT * remembered(m, lane)
