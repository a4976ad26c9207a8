"""Sines and cosines for the twins: the C library's, or polynomials that the compiler vectorises."""

import math

import numpy as np

from pbrl_gym.jit import kernel

# Taylor's series, highest power first: good to 1e-16 within ±π/4.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, 0, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, 0, -1))
# π/2 in two parts, the first so short that its multiples are exact.
_QUARTER_HIGH, _QUARTER_LOW = 1.5707963267341256, 6.077100506506192e-11


@kernel
def small_sincos(x: float) -> tuple[float, float]:
    """The sine and cosine of an angle within ±π/4, to within a few roundings."""
    z, s, c = x * x, _SINE, _COSINE
    # Estrin's scheme: pairs of terms are independent, so the processor overlaps them.
    zz = z * z
    sine = (s[6] + s[5] * z) + zz * ((s[4] + s[3] * z) + zz * ((s[2] + s[1] * z) + zz * s[0]))
    tail = (c[3] + c[2] * z) + zz * (c[1] + c[0] * z)
    cosine = (c[7] + c[6] * z) + zz * ((c[5] + c[4] * z) + zz * tail)
    return x + x * z * sine, 1 + z * cosine


@kernel
def sincos(angle: float, exact: bool) -> tuple[float, float]:
    """The sine and cosine of `angle`; to within a few roundings unless `exact`."""
    if exact:
        return math.sin(angle), math.cos(angle)
    quarters = np.rint(angle * (2 / math.pi))
    sine, cosine = small_sincos(angle - quarters * _QUARTER_HIGH - quarters * _QUARTER_LOW)
    quadrant = np.int32(quarters)
    sine, cosine = (cosine, -sine) if quadrant & 1 else (sine, cosine)
    return (-sine, -cosine) if quadrant & 2 else (sine, cosine)
