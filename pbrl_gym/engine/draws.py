"""A rule's two sources of chance: the signal, and a pseudorandom stream."""

import math

import numpy as np

from pbrl_gym.engine.rule import Turn
from pbrl_gym.jit import kernel


@kernel
def level(turn: Turn, depth: int) -> int:
    """This decision's signal level for the comparison at `depth` of the tree over actions."""
    return turn.signal[turn.row, depth]


@kernel
def uniform(turn: Turn) -> float:
    """A draw from [0, 1), by SplitMix64 (Steele, Lea and Flood 2014)."""
    z = turn.random[turn.lane] + np.uint64(0x9E3779B97F4A7C15)
    turn.random[turn.lane] = z
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def below(turn: Turn, n: int) -> int:
    """An integer from 0 to `n` - 1, each equally likely."""
    return int(uniform(turn) * n)


@kernel
def normal(turn: Turn) -> float:
    """A standard normal draw, by Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(turn) - 1, 2 * uniform(turn) - 1
        radius = x * x + y * y
        if 0 < radius < 1:
            return x * math.sqrt(-2 * math.log(radius) / radius)
