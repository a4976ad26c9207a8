"""MountainCar, in Gymnasium's order of operations so that every bit agrees."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.twins import arithmetic
from pbrl_gym.engine.twins.base import Twin, parameters
from pbrl_gym.engine.twins.pcg import between
from pbrl_gym.engine.twins.trig import sincos
from pbrl_gym.jit import kernel


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    fused: bool
    min_position: float
    max_position: float
    max_speed: float
    goal_position: float
    goal_velocity: float
    force: float
    gravity: float


@kernel
def _place(w: World, lane: int, x: float, speed: float, observations: np.ndarray) -> None:
    w.state[0, lane], observations[0, lane] = x, np.float32(x)
    w.state[1, lane], observations[1, lane] = speed, np.float32(speed)


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    _place(w, lane, between(w.generator, lane, -0.6, -0.4, w.fused), 0.0, observations)


@kernel
def _step(
    w: World, lane: int, action: int, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    x, speed = w.state[0, lane], w.state[1, lane]
    speed += (action - 1) * w.force + sincos(3 * x, exact)[1] * -w.gravity
    speed = min(max(speed, -w.max_speed), w.max_speed)
    x = min(max(x + speed, w.min_position), w.max_position)
    speed = 0.0 if (x == w.min_position) & (speed < 0) else speed
    _place(w, lane, x, speed, observations)
    return -1.0, (x >= w.goal_position) & (speed >= w.goal_velocity)


class MountainCar(Twin[World]):
    """`gymnasium.envs.classic_control.MountainCarEnv`."""

    reset, step = staticmethod(_reset), staticmethod(_step)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        arithmetic.require_rounding()
        arithmetic.require_math()
        self._fused = arithmetic.uniform_is_fused()
        self._settings = parameters(env, *World._fields[3:])

    def world(self, generator: np.ndarray) -> World:
        return World(np.zeros((2, generator.shape[1])), generator, self._fused, *self._settings)

    def load(self, world: World) -> None:
        world.state[:, 0] = self.env.state

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.state = tuple(world.state[:, 0])
