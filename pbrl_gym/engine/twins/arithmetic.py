"""Checks that compiled arithmetic gives, on this machine, the bits that NumPy and Python give.

Builds differ: some bring their own sine or power, and some fuse a multiplication and an addition
into one rounding. Each check runs once in a process, when a twin first relies on it.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from gymnasium.utils import seeding

from pbrl_gym.engine.twins import pcg
from pbrl_gym.engine.twins.base import NoTwin
from pbrl_gym.engine.twins.trig import sincos
from pbrl_gym.jit import bind

_SEED = 0
_LOW, _HIGH = -0.6, -0.4
_SAMPLES = 8192  # pow(x, 2) and x * x differ for about one x in a thousand
_COMPARED = 256  # for the rest, since each costs a call from Python


class Samples(NamedTuple):
    """Inputs, and what compiled code made of them."""

    x: np.ndarray
    draw: np.ndarray
    uniform: np.ndarray
    fused_uniform: np.ndarray
    sine: np.ndarray
    cosine: np.ndarray
    lone_cosine: np.ndarray
    """Of 3x. The compiler may call another routine where the sine is not wanted too."""
    logarithm: np.ndarray
    square: np.ndarray
    multiply_add: np.ndarray
    single: np.ndarray


def _compute(rows: np.ndarray, generator: np.ndarray, two: float) -> None:
    for column in range(rows.shape[1]):
        x = rows[0, column]
        sine, cosine = sincos(x, True)
        results = (
            pcg.draw(generator, 0),
            pcg.between(generator, 1, _LOW, _HIGH, False),
            pcg.between(generator, 2, _LOW, _HIGH, True),
            sine,
            cosine,
            sincos(3 * x, True)[1],
            math.log(abs(x)),
            x**two,
            x * x + x,
            np.float64(np.float32(x)),
        )
        for row in range(len(results)):
            rows[1 + row, column] = results[row]


@cache
def _all_samples() -> Samples:
    rows = np.empty((len(Samples._fields), _SAMPLES))
    # Dense near zero, as angles are. Any run of them covers the range.
    spread = np.arange(1, _SAMPLES + 1) * (math.sqrt(5) - 1) % 2 - 1
    rows[0] = 7 * spread * spread * spread
    generator = np.array([pcg.words(np.random.PCG64(_SEED))] * 3, np.uint64).T.copy()
    bind(_compute, (rows, generator, 2.0))(rows, generator, 2.0)
    return Samples(*rows)


def _samples() -> Samples:
    return Samples(*(row[:_COMPARED] for row in _all_samples()))


def _gives(function: Callable[[np.float64], object], x: np.ndarray, compiled: np.ndarray) -> bool:
    # One at a time, as an environment calls it: NumPy may treat a whole array differently.
    return [function(each) for each in x] == compiled.tolist()


def _seeded() -> np.random.Generator:
    return seeding.np_random(_SEED)[0]


@cache
def _draws_agree() -> bool:
    generator = _seeded()
    if type(generator.bit_generator) is not np.random.PCG64:
        return False
    return [generator.random() for _ in range(_COMPARED)] == _samples().draw.tolist()


def require_draws() -> None:
    """An environment's seed starts a PCG64, whose `random()` is `pcg.draw`."""
    if not _draws_agree():
        raise NoTwin("this NumPy or Gymnasium makes other random numbers from a seed")


@cache
def _uniform_is_fused() -> bool | None:
    generator = _seeded()
    singly = [generator.uniform(_LOW, _HIGH) for _ in range(_COMPARED)]
    together = _seeded().uniform(_LOW, _HIGH, _COMPARED).tolist()
    if singly == together == _samples().uniform.tolist():
        return False
    if singly == together == _samples().fused_uniform.tolist():
        return True
    return None


def uniform_is_fused() -> bool:
    """Whether `Generator.uniform` rounds once, as on macOS arm64, rather than twice."""
    fused = _uniform_is_fused()
    if fused is None:
        raise NoTwin("this NumPy rounds its uniform random numbers in an unknown way")
    return fused


@cache
def _rounding_agrees() -> bool:
    found = _samples()
    unfused = np.array_equal(np.square(found.x) + found.x, found.multiply_add)
    return unfused and np.array_equal(found.x.astype(np.float32), found.single)


def require_rounding() -> None:
    """Compiled code rounds after every operation, and to float32, as NumPy does."""
    if not _rounding_agrees():
        raise NoTwin("compiled code rounds differently from NumPy on this machine")


@cache
def _numpy_trigonometry_agrees() -> bool:
    found = _samples()
    return (
        _gives(np.sin, found.x, found.sine)
        and _gives(np.cos, found.x, found.cosine)
        and _gives(np.cos, 3 * found.x, found.lone_cosine)
    )


def require_numpy_trigonometry() -> None:
    """The compiled sine and cosine are `np.sin` and `np.cos`."""
    if not _numpy_trigonometry_agrees():
        raise NoTwin("this NumPy's sine and cosine differ from those of compiled code")


@cache
def _math_agrees() -> bool:
    found = _samples()
    cosines_agree = _gives(math.cos, 3 * found.x, found.lone_cosine)
    return cosines_agree and _gives(math.log, abs(found.x), found.logarithm)


def require_math() -> None:
    """The compiled cosine and logarithm are `math.cos` and `math.log`."""
    if not _math_agrees():
        raise NoTwin("this Python's cosine or logarithm differs from that of compiled code")


def _squared(x: np.float64) -> np.float64:
    return x**2


@cache
def _squares_agree() -> bool:
    found = _all_samples()
    telling = found.square != found.x * found.x
    telling[:_COMPARED] = True
    return _gives(_squared, found.x[telling], found.square[telling])


def require_squares() -> None:
    """`x**2` on a NumPy scalar is the compiled `pow`."""
    if not _squares_agree():
        raise NoTwin("this NumPy's powers differ from those of compiled code")
