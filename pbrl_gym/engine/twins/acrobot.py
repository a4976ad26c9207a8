"""Acrobot, in Gymnasium's order of operations so that every bit agrees."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.twins import arithmetic
from pbrl_gym.engine.twins.base import NoTwin, Twin, parameters
from pbrl_gym.engine.twins.pcg import between
from pbrl_gym.engine.twins.trig import sincos
from pbrl_gym.jit import kernel, routine

_GRAVITY = 9.8
_Four = tuple[float, float, float, float]


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    fused: bool
    torques: np.ndarray
    nips: bool
    two: float
    """The exponent, unknown to the compiler: Python's `x**2` is not always `x * x`."""
    dt: float
    m1: float
    m2: float
    l1: float
    lc1: float
    lc2: float
    moment: float
    max_spin1: float
    max_spin2: float
    l1_squared: float
    lc1_squared: float
    lc2_squared: float


@kernel
def _square(w: World, x: float, exact: bool) -> float:
    return x**w.two if exact else x * x


@routine
def _rates(w: World, s: _Four, torque: float, exact: bool) -> _Four:
    """The equations of motion of Sutton and Barto's book, or of Sutton's 1996 paper."""
    angle1, angle2, spin1, spin2 = s
    sine, cosine = sincos(angle2, exact)
    reach = w.l1_squared + w.lc2_squared + 2 * w.l1 * w.lc2 * cosine
    d1 = w.m1 * w.lc1_squared + w.m2 * reach + w.moment + w.moment
    d2 = w.m2 * (w.lc2_squared + w.l1 * w.lc2 * cosine) + w.moment
    phi2 = w.m2 * w.lc2 * _GRAVITY * sincos(angle1 + angle2 - math.pi / 2, exact)[1]
    phi1 = (
        -w.m2 * w.l1 * w.lc2 * _square(w, spin2, exact) * sine
        - 2 * w.m2 * w.l1 * w.lc2 * spin2 * spin1 * sine
        + (w.m1 * w.lc1 + w.m2 * w.l1) * _GRAVITY * sincos(angle1 - math.pi / 2, exact)[1]
        + phi2
    )
    drive = torque + d2 / d1 * phi1
    if not w.nips:
        drive -= w.m2 * w.l1 * w.lc2 * _square(w, spin1, exact) * sine
    swing2 = (drive - phi2) / (w.m2 * w.lc2_squared + w.moment - _square(w, d2, exact) / d1)
    return spin1, spin2, -(d2 * swing2 + phi1) / d1, swing2


@kernel
def _moved(s: _Four, rates: _Four, time: float) -> _Four:
    return (
        s[0] + time * rates[0],
        s[1] + time * rates[1],
        s[2] + time * rates[2],
        s[3] + time * rates[3],
    )


@kernel
def _wrapped(angle: float) -> float:
    if not abs(angle) < 1e9:  # the integration blew up: do not spin here, deaf to Ctrl-C
        return math.nan
    while angle > math.pi:
        angle -= 2 * math.pi
    while angle < -math.pi:
        angle += 2 * math.pi
    return angle


@kernel
def _place(w: World, lane: int, s: _Four, observations: np.ndarray, exact: bool) -> None:
    for link in range(2):
        sine, cosine = sincos(s[link], exact)
        w.state[link, lane], w.state[2 + link, lane] = s[link], s[2 + link]
        observations[2 * link, lane] = np.float32(cosine)
        observations[2 * link + 1, lane] = np.float32(sine)
        observations[4 + link, lane] = np.float32(s[2 + link])


@kernel
def _jitter(w: World, lane: int) -> np.float64:
    return np.float64(np.float32(between(w.generator, lane, -0.1, 0.1, w.fused)))


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    start = _jitter(w, lane), _jitter(w, lane), _jitter(w, lane), _jitter(w, lane)
    _place(w, lane, start, observations, True)


@kernel
def _step(
    w: World, lane: int, action: int, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    s = w.state[0, lane], w.state[1, lane], w.state[2, lane], w.state[3, lane]
    torque = w.torques[action]
    k1 = _rates(w, s, torque, exact)
    k2 = _rates(w, _moved(s, k1, w.dt / 2), torque, exact)
    k3 = _rates(w, _moved(s, k2, w.dt / 2), torque, exact)
    k4 = _rates(w, _moved(s, k3, w.dt), torque, exact)
    s = _moved(s, _moved(_moved(_moved(k1, k2, 2.0), k3, 2.0), k4, 1.0), w.dt / 6)
    s = (
        _wrapped(s[0]),
        _wrapped(s[1]),
        min(max(s[2], -w.max_spin1), w.max_spin1),
        min(max(s[3], -w.max_spin2), w.max_spin2),
    )
    _place(w, lane, s, observations, exact)
    up = -sincos(s[0], exact)[1] - sincos(s[1] + s[0], exact)[1] > 1.0
    return 0.0 if up else -1.0, up


class Acrobot(Twin[World]):
    """`gymnasium.envs.classic_control.AcrobotEnv`, without torque noise."""

    reset, step = staticmethod(_reset), staticmethod(_step)
    # The first observation takes NumPy's float32 sine, which depends on the processor.
    resets_in_python = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        arithmetic.require_rounding()
        arithmetic.require_numpy_trigonometry()
        arithmetic.require_squares()
        self._fused = arithmetic.uniform_is_fused()
        if env.torque_noise_max > 0:
            raise NoTwin("its torque is noisy")
        if len(env.AVAIL_TORQUE) < env.action_space.n:
            raise NoTwin("it has fewer torques than actions")
        torques = {f"torque {index}": torque for index, torque in enumerate(env.AVAIL_TORQUE)}
        self._torques = np.array(parameters(SimpleNamespace(**torques), *torques))
        links = ["MASS_1", "MASS_2", "LENGTH_1", "COM_POS_1", "COM_POS_2", "MOI"]
        found = parameters(env, "dt", *(f"LINK_{name}" for name in links), "MAX_VEL_1", "MAX_VEL_2")
        squares = [length**2 for length in found[3:6]]
        self._settings: tuple[Any, ...] = (bool(env.book_or_nips == "nips"), 2.0, *found, *squares)

    def world(self, generator: np.ndarray) -> World:
        state = np.zeros((4, generator.shape[1]))
        return World(state, generator, self._fused, self._torques, *self._settings)

    def load(self, world: World) -> None:
        world.state[:, 0] = self.env.state

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.state = world.state[:, 0].copy()
