"""A rule with its memory: the one object that every loop takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from pbrl_gym.engine.rule import Rule, Turn
from pbrl_gym.jit import DISABLED, Compiled, bind, fill, kernel
from pbrl_gym.jit.held import Held
from pbrl_gym.jit.threads import on_threads
from pbrl_gym.spaces.actions import Actions
from pbrl_gym.spaces.grid import Grid
from pbrl_gym.spaces.layout import Layout

Arrays = tuple[tuple[Any, ...], ...]
"""NamedTuples as plain tuples, which numba takes from Python far sooner."""


class Memory(Protocol):
    """A rule's own NamedTuple of arrays and scalar settings."""

    def _asdict(self) -> dict[str, Any]: ...

    @property
    def _replace(self) -> Callable[..., Self]: ...

    def __iter__(self) -> Iterator[object]: ...


@kernel
def _no_encoding(memory: Memory, turn: Turn, observations: np.ndarray) -> int:
    return 0


@dataclass
class Learner:
    """A rule, its memory, and the spaces that it works in."""

    rule: Rule
    memory: Memory
    grid: Grid
    layout: Layout
    actions: Actions
    warms_up: bool
    """Whether the grid's ranges are estimated in a warm-up."""

    @property
    def choices(self) -> int:
        """How many values the rule has for a state: one for each joint action, or each level."""
        return self.actions.total if self.rule.factored else self.actions.joint

    @property
    def width(self) -> int:
        """The samples of the signal that go with a decision."""
        return self.layout.channel or self.actions.width

    def compile(
        self, template: Callable[..., object], example: tuple[object, ...], **parts: object
    ) -> Compiled:
        """`template` bound to this rule and to `parts`, for arguments typed like `example`."""
        rule = self.rule
        parts |= {
            "RuleMemory": type(self.memory),
            "choose": rule.choose,
            "update": rule.update,
            "values": rule.values,
            "encode": rule.encode or _no_encoding,
            "OWN_STATES": rule.encode is not None,
            "WARMS_UP": self.warms_up,
            "ONE_STEP": rule.one_step,
            "FACTORED": rule.factored,
            "GAIN_REACH": float(rule.gain_reach or 0),
        }
        if rule.interpreted:
            return fill(template, parts)
        compiled = bind(template, example, **parts)
        return compiled if rule.threads is None else on_threads(rule.threads, compiled)

    def entry(
        self,
        template: Callable[..., object],
        held: Arrays,
        *example: object,
        **parts: object,
    ) -> Compiled:
        """`template(arrays, ...)`, with the memory, the grid and `held` already passed."""
        arrays = tuple(self.memory), tuple(self.grid), *map(tuple, held)
        given = self.hold(arrays)
        return partial(self.compile(template, (given, *example), **parts), given)

    def hold(self, arrays: tuple[object, ...]) -> object:
        """`arrays` as an argument that costs nothing to pass again."""
        return arrays if DISABLED or self.rule.interpreted else Held(arrays)
