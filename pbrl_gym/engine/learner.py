"""A rule with its memory: the one object that every loop takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pbrl_gym.compiling import bind, fill, kernel
from pbrl_gym.engine.rule import Rule, Turn, below
from pbrl_gym.grid import Grid, cell, survey
from pbrl_gym.layout import Layout

WARMING_UP = -1
"""The state of an observation that came before the grid's ranges were fixed."""

# `Learner.compile` fills these in.
choose: Any = None
update: Any = None
encode: Any = None
OWN_STATES = SURVEYS = False


def locate(memory: Any, grid: Grid, turn: Turn, observations: np.ndarray, learning: bool) -> int:
    """The state of the slot's observation."""
    if OWN_STATES:
        return encode(memory, turn, observations)
    if SURVEYS and grid.survey[turn.lane, 0] > 0:
        if learning:
            survey(grid, turn.lane, observations, turn.slot)
        return WARMING_UP
    return cell(grid, turn.lane, observations, turn.slot)


def decide(memory: Any, turn: Turn, state: int, actions: int) -> int:
    """The rule's action, or one at even odds during the warm-up."""
    if SURVEYS and state == WARMING_UP:
        return below(turn, actions)
    return choose(memory, turn, state)


def absorb(memory: Any, turn: Turn, step: Any) -> None:
    """Let the rule learn from a step, unless it began during the warm-up."""
    if not SURVEYS or step.state != WARMING_UP:
        update(memory, turn, step)


@kernel
def is_valid(limits: np.ndarray, observations: np.ndarray, slot: int) -> bool:
    """Whether the slot's observation is within `Layout.limits`. Kernels do not check indices."""
    for dim in range(observations.shape[0]):
        value = observations[dim, slot]
        if not limits[0, dim] <= value <= limits[1, dim]:
            return False
        if limits[2, dim] and value != np.floor(value):
            return False
    return True


@kernel
def _no_encoding(memory: Any, turn: Turn, observations: np.ndarray) -> int:
    return 0


NO_GRID = Grid(np.zeros((0, 0, 1)), np.zeros((0, 4)), np.zeros((1, 1)))


@dataclass
class Learner:
    """A rule, its memory, and the spaces that it works in."""

    rule: Rule
    memory: Any
    grid: Grid
    layout: Layout
    actions: int
    surveys: bool
    """Whether the grid's ranges are estimated in a warm-up."""

    def compile(self, template: Any, example: tuple[Any, ...], **parts: Any) -> Callable[..., Any]:
        """`template` bound to this rule and to `parts`, for arguments typed like `example`."""
        rule = self.rule
        parts |= {
            "Memory": type(self.memory),
            "choose": rule.choose,
            "update": rule.update,
            "values": rule.values,
            "encode": rule.encode or _no_encoding,
            "OWN_STATES": rule.encode is not None,
            "SURVEYS": self.surveys,
            "ONE_STEP": rule.one_step,
        }
        return fill(template, parts) if rule.interpreted else bind(template, example, **parts)

    def entry(self, template: Any, held: Any, *example: Any, **parts: Any) -> Callable[..., Any]:
        """`template(arrays, ...)` with this learner's arrays and `held` already passed."""
        arrays = tuple(self.memory), tuple(self.grid), tuple(held)
        return partial(self.compile(template, (arrays, *example), **parts), arrays)
