"""Moments of exp(-a u² + b u + i g u³/3) along the real line, which is an Airy integral.

With d = √(a² - igb), the integral is Ai(z) times elementary factors, at z = d²/|g|^(4/3). Small z
are reached by a Taylor step from a table. Large z, which include g = 0, take the asymptotic series
about the integrand's saddle points. Either is accurate to near rounding, however small the integral
is, where a quadrature rule would be lost in cancellation.
"""

import cmath
import math
from functools import cache

import numpy as np

from pbrl_gym.jit import kernel, routine

# Beyond this |z|, the asymptotic series falls below rounding before it begins to diverge.
_RADIUS = 10.5
_SPACING = 0.5
_CENTRE = round(_RADIUS / _SPACING)
_TAYLOR_TERMS = 20
_ASYMPTOTIC_TERMS = 42

_SixMoments = tuple[complex, complex, complex, complex, complex, complex]
"""The moments of orders 0 to 5."""


@cache
def table() -> np.ndarray:
    """Ai and its derivative on a square grid of complex z."""
    from scipy.special import airy

    axis = _SPACING * np.arange(-_CENTRE, _CENTRE + 1)
    return np.stack(airy(axis[:, None] + 1j * axis)[:2], axis=-1)


@kernel
def norm(z: complex) -> float:
    """|z|²."""
    return z.real * z.real + z.imag * z.imag


@kernel
def _inverse(z: complex) -> complex:
    # numba's own complex division raises at zero, whatever the error model.
    return z.conjugate() * (1 / norm(z))


@kernel
def _airy(grid: np.ndarray, z: complex) -> tuple[complex, complex]:
    """Ai(z) and Ai'(z), by the Taylor series that Ai'' = z Ai gives about the nearest node."""
    row, column = math.floor(z.real / _SPACING + 0.5), math.floor(z.imag / _SPACING + 0.5)
    node = complex(row, column) * _SPACING
    value, slope = (
        grid[_CENTRE + row, _CENTRE + column, 0],
        grid[_CENTRE + row, _CENTRE + column, 1],
    )
    step, before, last, latest = z - node, 0j, value, slope
    value, power = value + slope * step, step
    for n in range(2, _TAYLOR_TERMS):
        before, last, latest = last, latest, (node * last + before) * (1 / (n * (n - 1)))
        slope += n * latest * power
        power *= step
        value += latest * power
    return value, slope


@kernel
def _shifted(t: _SixMoments, by: complex) -> _SixMoments:
    """The moments of t + `by`, from those of t."""
    t0, t1, t2, t3, t4, t5 = t
    t1, t2, t3, t4, t5 = t1 + by * t0, t2 + by * t1, t3 + by * t2, t4 + by * t3, t5 + by * t4
    t2, t3, t4, t5 = t2 + by * t1, t3 + by * t2, t4 + by * t3, t5 + by * t4
    t3, t4, t5 = t3 + by * t2, t4 + by * t3, t5 + by * t4
    t4, t5 = t4 + by * t3, t5 + by * t4
    return t0, t1, t2, t3, t4, t5 + by * t4


@kernel
def _series(order: int, power: int, small: complex) -> complex:
    """The sum of a moment's asymptotic series, relative to its first term.

    Expanding exp(igt³/3) gives Gaussian moments. The first is that of t^`power`, at this `order`.
    """
    term = total = 1 + 0j
    for _ in range(_ASYMPTOTIC_TERMS):
        term *= small * ((power + 1) * (power + 3) * (power + 5) / ((order + 1) * (order + 2)))
        total += term
        order, power = order + 2, power + 6
        if norm(term) < 1e-32:
            break
    return total


@routine
def _about_saddle(d: complex, g: float) -> _SixMoments:
    """Moments of exp(-d t² + i g t³/3): two by series, and the rest by integrating by parts."""
    s, ig = _inverse(2 * d), 1j * g
    small = s * s * s * (-g * g / 9)
    t2 = s * _series(0, 2, small)
    t5 = 35 * ig * s * s * s * s * _series(1, 8, small)
    t1, t4 = s * ig * t2, s * (3 * t2 + ig * t5)
    t3 = s * (2 * t1 + ig * t4)
    return 2 * d * t2 - ig * t3, t1, t2, t3, t4, t5


@kernel
def _about_inflection(grid: np.ndarray, y: complex, g: float) -> _SixMoments:
    """Moments of exp(i y t + i g t³/3): two from Ai, and the rest by integrating by parts."""
    scale, k = math.copysign(abs(g) ** (-1 / 3), g), 1 / g
    t0, slope = _airy(grid, y * scale)
    t1 = -1j * scale * slope
    t2, t3 = -k * y * t0, k * (1j * t0 - y * t1)
    return t0, t1, t2, t3, k * (2j * t1 - y * t2), k * (3j * t2 - y * t3)


@routine
def moments(grid: np.ndarray, a: float, b: complex, g: float) -> tuple[complex, ...]:
    """The integrals of u to u⁵ times the integrand, each over the integral of the integrand."""
    square = a * a - 1j * g * b
    d = cmath.sqrt(square)
    if norm(d) ** 1.5 < _RADIUS**1.5 * g * g:
        m = _shifted(_about_inflection(grid, square * (1 / g), g), -1j * (a / g))
    else:
        m = _shifted(_about_saddle(d, g), b * _inverse(a + d))
        if 3 * d.real * d.real < d.imag * d.imag:  # past a Stokes line, the other saddle counts too
            share = math.copysign(1, d.imag) * 1j * cmath.exp(square * d * (4 / (3 * g * g)))
            o = _shifted(_about_saddle(-d, g), (a + d) * (-1j / g))
            m = (
                m[0] + share * o[0],
                m[1] + share * o[1],
                m[2] + share * o[2],
                m[3] + share * o[3],
                m[4] + share * o[4],
                m[5] + share * o[5],
            )
    over = _inverse(m[0])
    return m[1] * over, m[2] * over, m[3] * over, m[4] * over, m[5] * over
