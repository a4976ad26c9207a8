"""CartPole, in Gymnasium's order of operations so that every bit agrees."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.twins import arithmetic
from pbrl_gym.engine.twins.base import Twin, parameters
from pbrl_gym.engine.twins.pcg import between
from pbrl_gym.engine.twins.trig import sincos, small_sincos
from pbrl_gym.jit import kernel, plain


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    fused: bool
    euler: bool
    sutton_barto: bool
    gravity: float
    masspole: float
    total_mass: float
    length: float
    polemass_length: float
    force_mag: float
    tau: float
    theta_threshold_radians: float
    x_threshold: float


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    for dim in range(4):
        w.state[dim, lane] = between(w.generator, lane, -0.05, 0.05, w.fused)
        observations[dim, lane] = np.float32(w.state[dim, lane])


@kernel
def _has_fallen(w: World, x: float, angle: float) -> bool:
    return (abs(x) > w.x_threshold) | (abs(angle) > w.theta_threshold_radians)


@kernel
def _per_mass(w: World, value: float, exact: bool) -> float:
    return value / w.total_mass if exact else value * (1 / w.total_mass)


@kernel
def _step(
    w: World, lane: int, action: int, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    x, speed, angle, spin = w.state[0, lane], w.state[1, lane], w.state[2, lane], w.state[3, lane]
    upright = not exact and w.theta_threshold_radians < np.pi / 4
    sine, cosine = small_sincos(angle) if upright else sincos(angle, exact)
    push = w.force_mag if action == 1 else -w.force_mag
    drive = _per_mass(w, push + w.polemass_length * (spin * spin) * sine, exact)
    inertia = w.length * (4.0 / 3.0 - _per_mass(w, w.masspole * (cosine * cosine), exact))
    swing = (w.gravity * sine - cosine * drive) / inertia
    new_speed = speed + w.tau * (drive - _per_mass(w, w.polemass_length * swing * cosine, exact))
    new_spin = spin + w.tau * swing
    x += w.tau * (speed if w.euler else new_speed)
    angle += w.tau * (spin if w.euler else new_spin)
    w.state[0, lane], observations[0, lane] = x, np.float32(x)
    w.state[1, lane], observations[1, lane] = new_speed, np.float32(new_speed)
    w.state[2, lane], observations[2, lane] = angle, np.float32(angle)
    w.state[3, lane], observations[3, lane] = new_spin, np.float32(new_spin)
    fallen = _has_fallen(w, x, angle)
    return (-1.0 if fallen else 0.0) if w.sutton_barto else 1.0, fallen


class CartPole(Twin[World]):
    """`gymnasium.envs.classic_control.CartPoleEnv`."""

    reset, step = staticmethod(_reset), staticmethod(_step)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        arithmetic.require_rounding()
        arithmetic.require_numpy_trigonometry()
        self._fused = arithmetic.uniform_is_fused()
        flags = bool(env.kinematics_integrator == "euler"), bool(env._sutton_barto_reward)
        self._settings: tuple[Any, ...] = (*flags, *parameters(env, *World._fields[5:]))

    def world(self, generator: np.ndarray) -> World:
        return World(np.zeros((4, generator.shape[1])), generator, self._fused, *self._settings)

    def load(self, world: World) -> None:
        world.state[:, 0] = self.env.state

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.state = state = world.state[:, 0].copy()
        fallen = plain(_has_fallen)(world, state[0], state[2])
        self.env.steps_beyond_terminated = 0 if fallen else None
