"""Where to look while searching: towards the action that has been tried least, however far off.

Observations are hashed into *cells* (Tang et al. 2017). A level that was tried n times in a cell,
and led on to cells s', has the novelty

    U(s, a) = max(1 / (1 + n)², γ E[max over a' of U(s', a')])

Rewards play no part, so no cost can outweigh it, and the greedy policy knows nothing of it.
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.network.inputs import SCALE, standardised
from pbrl_gym.agents.pbrl.network.memory import Memory
from pbrl_gym.agents.pbrl.replay import AFTER, BEFORE, place_of, remembered, was_allowed_at
from pbrl_gym.engine import Turn, below, kernel, routine
from pbrl_gym.spaces.actions import Actions

ENTRIES = 2**19
"""Cells, each with a run of entries for its levels, are hashed to this many."""
TRIES, ONWARD = range(2)
"""What an entry holds: n, and the second term of U."""
_FINENESS = (
    2.0  # cells to a standard deviation: finer ones tell more apart, and take longer to fill
)
_DISCOUNT = 0.95  # γ: nearer 1 sees further, and is slower to notice that nothing is left
_LEAST_RATE = 0.25  # of the running mean that stands for E
_THIRDS = 3  # a `Box` dimension's levels count as low, middle and high
_LOOKUPS = 256  # entries read by the backups of each step
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def make_groups(actions: Actions) -> np.ndarray:
    """For each level, its entry among a cell's."""
    groups, used = [], 0
    for levels, is_whole in zip(actions.levels, actions.layout.whole, strict=True):
        count = levels if is_whole else min(levels, _THIRDS)
        groups.append(used + np.arange(levels) * count // levels)
        used += count
    return np.concatenate(groups)


@routine
def cell_of(m: Memory, lane: int, point: np.ndarray) -> int:
    """The first entry of a point's cell."""
    mixed = np.uint64(0)
    for dim in range(len(point)):
        is_category = m.ranges[lane, SCALE, dim] == 0
        x = point[dim] if is_category else standardised(m, lane, point, dim) * _FINENESS
        mixed = (mixed + np.uint64(math.floor(x + 0.5) & 0xFFFFFFFF) + np.uint64(1)) * _MIXER
        mixed ^= mixed >> np.uint64(32)
    return int(np.int64(mixed % np.uint64(ENTRIES - len(m.groups))))


@kernel
def novelty(m: Memory, lane: int, cell: int, level: int) -> float:
    """U."""
    entry = cell + m.groups[level]
    return max(1 / (1 + m.novelties[lane, entry, TRIES]) ** 2, m.novelties[lane, entry, ONWARD])


@routine
def _back_up(m: Memory, lane: int, place: int) -> None:
    """Move a step's second term towards what its next cell offers."""
    step, ahead = m.steps[lane, place], 0.0
    for part in m.parts:
        top = 0.0
        for level in range(part.first, part.first + part.levels * (not step.terminated)):
            if not step.masked or was_allowed_at(m, lane, place, AFTER, level):
                top = max(top, novelty(m, lane, m.cells[lane, place, AFTER], level))
        ahead += _DISCOUNT * top / len(m.parts)
    for index in range(len(m.parts)):
        level = m.parts[index].first + m.actions[lane, place, index]
        entry = m.novelties[lane, m.cells[lane, place, BEFORE] + m.groups[level]]
        entry[ONWARD] += max(1 / entry[TRIES], _LEAST_RATE) * (ahead - entry[ONWARD])


@kernel
def _count(m: Memory, lane: int, place: int) -> None:
    for side in range(2):
        m.cells[lane, place, side] = cell_of(m, lane, m.points[lane, place, side])
    for index in range(len(m.parts)):
        level = m.parts[index].first + m.actions[lane, place, index]
        m.novelties[lane, m.cells[lane, place, BEFORE] + m.groups[level], TRIES] += 1


@routine
def count_steps(m: Memory, turn: Turn, afresh: bool) -> None:
    """Count the latest step or, once the cells have moved, all of them; and pass novelty back."""
    lane, span = turn.lane, m.span[turn.lane]
    first = span.oldest if afresh else span.steps - 1
    for entry in range(ENTRIES if afresh else 0):
        m.novelties[lane, entry, TRIES] = m.novelties[lane, entry, ONWARD] = 0
    for serial in range(first, span.steps):
        _count(m, lane, place_of(m, serial))
    # Newest first, as novelty flows back: the new steps, those just before, and some at random.
    extra = max(1, _LOOKUPS // len(m.groups) // 2)
    for serial in range(span.steps - 1, max(span.oldest, first - extra) - 1, -1):
        _back_up(m, lane, place_of(m, serial))
    start = span.oldest + below(turn, remembered(m, lane))
    for serial in range(start, max(span.oldest, start - extra) - 1, -1):
        _back_up(m, lane, place_of(m, serial))
