"""What a learning rule is, and what its kernels are given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pbrl_gym.jit import is_kernel

PREVIOUS, LATEST = range(2)
"""The rows of a slot in `Turn.masks`."""


class Turn(NamedTuple):
    """Whose turn it is, and where its randomness comes from.

    A *lane* is a learner, with tables of its own; `learn` has lane 0 alone, and `run_rounds` runs
    many. A *slot* is an environment, with an episode of its own: a vector environment has several
    slots that feed one lane. Draw through `uniform`, `below`, `normal` and `level`, and read the
    mask through `allowed`.
    """

    lane: int
    slot: int
    random: np.ndarray
    signal: np.ndarray
    row: int
    parts: np.ndarray
    """(parts, slots): the level of each part of the action."""
    masks: np.ndarray
    """(slots, 2, choices): 1 where allowed, for the previous and the latest observation."""
    masked: bool
    """Whether `masks` holds anything."""
    t: int
    """The steps that the slot's episode has counted. Always 0 for `predict`."""


class Step(NamedTuple):
    """One transition. `next_state` is never from across a reset."""

    state: int
    action: int
    """The joint action; for a factored rule, the level of the first part."""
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
        factored: Whether the rule takes each part of the action by itself. `choose` then writes
            `turn.parts[:, turn.slot]` and `update` reads it, and values and masks have an entry
            for each level of each part. It needs an `encode`.
        interpreted: Whether the functions are plain Python, which only the Python loop can run.
        gain_reach: If given, one wild reward cannot spoil what was learned. The first reward to lie
            far outside the others' range reaches `update` cut to this many widths of that range if
            it is a gain, and to two if it is a loss.
        threads: For a rule that calls BLAS, the threads that it may use.
    """

    choose: Callable[..., int | None]
    update: Callable[..., None]
    values: Callable[..., None]
    encode: Callable[..., int] | None = None
    scratch: tuple[str, ...] = ()
    lanes: int = 1
    one_step: bool = False
    interpreted: bool = False
    factored: bool = False
    gain_reach: float | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        for name in ("choose", "update", "values", "encode"):
            function = getattr(self, name)
            if not (self.interpreted or function is None or is_kernel(function)):
                raise TypeError(f"the rule's {name} is plain Python: decorate it with @kernel")
        if self.factored and self.encode is None:
            raise TypeError("a factored rule needs an encode kernel of its own")
