"""Pendulum, in Gymnasium's order of operations and precisions so that every bit agrees."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.twins import arithmetic
from pbrl_gym.engine.twins.base import Twin, parameters, weak_parameters
from pbrl_gym.engine.twins.pcg import between
from pbrl_gym.engine.twins.trig import sincos
from pbrl_gym.jit import kernel


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    fused: bool
    two: float
    """The exponent, unknown to the compiler: Python's `x**2` is not always `x * x`."""
    start_angle: float
    start_spin: float
    max_speed: float
    dt: float
    by_gravity: float
    by_torque: np.float32
    max_torque: np.float32


@kernel
def _place(
    w: World, lane: int, angle: float, spin: float, observations: np.ndarray, exact: bool
) -> None:
    sine, cosine = sincos(angle, exact)
    w.state[0, lane], w.state[1, lane] = angle, spin
    observations[0, lane] = np.float32(cosine)
    observations[1, lane] = np.float32(sine)
    observations[2, lane] = np.float32(spin)


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    angle = between(w.generator, lane, -w.start_angle, w.start_angle, w.fused)
    spin = between(w.generator, lane, -w.start_spin, w.start_spin, w.fused)
    _place(w, lane, angle, spin, observations, True)


@kernel
def _step(
    w: World, lane: int, action: np.float32, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    angle, spin = w.state[0, lane], w.state[1, lane]
    torque = min(max(action, -w.max_torque), w.max_torque)
    tilt = (angle + math.pi) % (2 * math.pi) - math.pi
    if exact:
        squares = tilt**w.two, spin**w.two, torque ** np.float32(w.two)
    else:
        squares = tilt * tilt, spin * spin, torque * torque
    cost = squares[0] + 0.1 * squares[1] + np.float32(0.001) * squares[2]
    spin += (w.by_gravity * sincos(angle, exact)[0] + w.by_torque * torque) * w.dt
    spin = min(max(spin, -w.max_speed), w.max_speed)
    _place(w, lane, angle + spin * w.dt, spin, observations, exact)
    return -cost, False


class Pendulum(Twin[World]):
    """`gymnasium.envs.classic_control.PendulumEnv`."""

    reset, step = staticmethod(_reset), staticmethod(_step)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        arithmetic.require_rounding()
        arithmetic.require_numpy_trigonometry()
        arithmetic.require_squares()
        self._fused = arithmetic.uniform_is_fused()
        starts = parameters(sys.modules[type(env).__module__], "DEFAULT_X", "DEFAULT_Y")
        max_speed, dt, gravity = parameters(env, "max_speed", "dt", "g")
        mass, length, max_torque = weak_parameters(env, "m", "l", "max_torque")
        by_torque = np.float32(3.0 / (mass * length**2))
        self._doubles = starts[0], starts[1], max_speed, dt, 3 * gravity / (2 * length)
        self._singles = by_torque, np.float32(max_torque)

    def world(self, generator: np.ndarray) -> World:
        state = np.zeros((2, generator.shape[1]))
        return World(state, generator, self._fused, 2.0, *self._doubles, *self._singles)

    def load(self, world: World) -> None:
        world.state[:, 0] = self.env.state

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.state = world.state[:, 0].copy()
        self.env.last_u = np.clip(action, -world.max_torque, world.max_torque)
