"""What a learning rule is, and what its kernels are given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import is_jitted

from pbrl_gym.compiling import kernel


class Turn(NamedTuple):
    """Whose turn it is, and where its randomness comes from.

    A *lane* is a learner, with tables of its own; `learn` has lane 0 alone, and `run_rounds` runs
    many. A *slot* is an environment, with an episode of its own: a vector environment has several
    slots that feed one lane. Draw through `uniform`, `below`, `normal` and `level`.
    """

    lane: int
    slot: int
    random: np.ndarray
    signal: np.ndarray
    row: int


class Step(NamedTuple):
    """One transition. `next_state` is never from across a reset."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    t: int
    """Steps before this one in its episode."""


@dataclass(frozen=True)
class Rule:
    """A learning rule: kernels over a *memory*, a NamedTuple of arrays and scalar settings.

    Kernels index arrays by `turn.lane`, and those named in `scratch` by `turn.slot`. Actions count
    from 0. `predict` calls `encode`, `choose` and `values` on a spare slot, so they may write to
    their own slot's scratch and nothing else.

    Attributes:
        choose: `(memory, turn, state) -> action`, exploration included.
        update: `(memory, turn, step)` learns from a `Step`.
        values: `(memory, turn, state, out)` scores each action; the greedy one scores highest.
        encode: `(memory, turn, observations) -> state` reads `observations[dim, turn.slot]` once
            for each observation, and gives a non-negative integer. Without it, the state is the
            observation's cell in the agent's grid.
        scratch: Fields that are not saved, and are made anew when the slots change.
        lanes: Rounds that `run_rounds` steps together. 32 pays for a rule of a few operations.
        one_step: Whether an episode longer than one step is refused.
        interpreted: Whether the functions are plain Python, which only the Python loop can run.
    """

    choose: Callable[..., int]
    update: Callable[..., None]
    values: Callable[..., None]
    encode: Callable[..., int] | None = None
    scratch: tuple[str, ...] = ()
    lanes: int = 1
    one_step: bool = False
    interpreted: bool = False

    def __post_init__(self) -> None:
        for name in ("choose", "update", "values", "encode"):
            function = getattr(self, name)
            if not (self.interpreted or function is None or is_jitted(function)):
                raise TypeError(f"the rule's {name} is plain Python: decorate it with @kernel")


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


@kernel
def highest(values: np.ndarray, start: int, stop: int) -> float:
    """The largest of `values[start:stop]`."""
    top = values[start]
    for index in range(start + 1, stop):
        top = values[index] if values[index] > top else top
    return top


@kernel
def first_best(values: np.ndarray) -> int:
    """The index of the largest of `values`, with ties going to the first."""
    chosen = 0
    for index in range(1, len(values)):
        chosen = index if values[index] > values[chosen] else chosen
    return chosen


@kernel
def best(turn: Turn, values: Any) -> int:
    """The index of the largest of `values`, with ties broken at random."""
    chosen, ties = 0, 1
    for index in range(1, len(values)):
        if values[index] > values[chosen]:
            chosen, ties = index, 1
        elif values[index] == values[chosen]:
            ties += 1
    if ties > 1:
        for _ in range(below(turn, ties)):
            top = values[chosen]
            chosen += 1
            while values[chosen] != top:
                chosen += 1
    return chosen
