"""MountainCarContinuous, in Gymnasium's order of operations and precisions, to the bit.

Its state is float64 after a reset and float32 after a step, and the arithmetic follows the state.
"""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.twins import arithmetic
from pbrl_gym.engine.twins.base import Twin, weak_parameters
from pbrl_gym.engine.twins.pcg import between
from pbrl_gym.engine.twins.trig import sincos
from pbrl_gym.jit import kernel

POSITION, VELOCITY, SINGLE = range(3)


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    fused: bool
    min_action: float
    max_action: float
    min_position: float
    max_position: float
    max_speed: float
    goal_position: float
    goal_velocity: float
    power: float


@kernel
def _rounded(value: float, single: bool) -> float:
    """`value` in float32 if `single`. One operation on two such, rounded so, is float32's own."""
    return np.float64(np.float32(value)) if single else value


@kernel
def _place(
    w: World, lane: int, x: float, speed: float, single: bool, observations: np.ndarray
) -> None:
    w.state[POSITION, lane], observations[0, lane] = _rounded(x, single), np.float32(x)
    w.state[VELOCITY, lane], observations[1, lane] = _rounded(speed, single), np.float32(speed)
    w.state[SINGLE, lane] = single


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    _place(w, lane, between(w.generator, lane, -0.6, -0.4, w.fused), 0.0, False, observations)


@kernel
def _step(
    w: World, lane: int, action: np.float32, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    x, speed = w.state[POSITION, lane], w.state[VELOCITY, lane]
    single, force = w.state[SINGLE, lane] != 0, np.float64(action)
    slope = 0.0025 * sincos(_rounded(3 * x, single), exact)[1]
    if force < _rounded(w.min_action, True):  # a clipped force is Python's float, not a float32
        push = w.min_action * w.power - slope
    elif force > _rounded(w.max_action, True):
        push = w.max_action * w.power - slope
    else:
        drive = _rounded(force * _rounded(w.power, True), True)
        push = _rounded(drive - _rounded(slope, True), True)
    fastest, leftmost = _rounded(w.max_speed, single), _rounded(w.min_position, single)
    speed = min(max(_rounded(speed + _rounded(push, single), single), -fastest), fastest)
    x = max(min(_rounded(x + speed, single), _rounded(w.max_position, single)), leftmost)
    speed = 0.0 if (x == leftmost) & (speed < 0) else speed
    at_goal = (x >= _rounded(w.goal_position, single)) & (
        speed >= _rounded(w.goal_velocity, single)
    )
    _place(w, lane, x, speed, True, observations)
    return (100.0 if at_goal else 0.0) - force * force * 0.1, at_goal


class MountainCarContinuous(Twin[World]):
    """`gymnasium.envs.classic_control.Continuous_MountainCarEnv`."""

    reset, step = staticmethod(_reset), staticmethod(_step)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        arithmetic.require_rounding()
        arithmetic.require_math()
        self._fused = arithmetic.uniform_is_fused()
        self._settings = weak_parameters(env, *World._fields[3:])

    def world(self, generator: np.ndarray) -> World:
        return World(np.zeros((3, generator.shape[1])), generator, self._fused, *self._settings)

    def load(self, world: World) -> None:
        position, velocity = self.env.state
        world.state[:, 0] = position, velocity, isinstance(position, np.float32)

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.state = world.state[:SINGLE, 0].astype(
            np.float32 if world.state[SINGLE, 0] else float
        )
