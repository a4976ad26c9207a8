"""The moments of the Airy integral, against arbitrary precision."""

import cmath

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_gym.agents.cvqnn import airy


def by_mpmath(a, b, g):
    """The mean from Ai'/Ai, and the rest by a recurrence that only 60 digits make safe."""
    with mpmath.workdps(60):
        a, b, g = mpmath.mpf(a), mpmath.mpc(b), mpmath.mpf(g)
        scale = abs(g) ** (mpmath.mpf(-4) / 3)
        z = (a * a - 1j * g * b) * scale
        m = [1, -1j * (a / g + g * scale * mpmath.airyai(z, 1) / mpmath.airyai(z))]
        for k in range(4):
            m.append((2 * a * m[k + 1] - b * m[k] - k * m[k - 1]) / (1j * g))
        return np.array([complex(each) for each in m[1:]])


def assert_close(found, expected, tolerance):
    width = max(abs(each) ** (1 / power) for power, each in enumerate(expected, 1))
    assert (abs(np.array(found) - expected) < tolerance * width ** np.arange(1, 6)).all()


@pytest.mark.parametrize("g", [0.0, 1e-200, 1e-9, 0.02, -0.1, 0.5, -3.0])
def test_moments_match_direct_integration(g):
    a, b, u = 0.4, 0.7 - 0.5j, np.linspace(-14, 14, 20_001)
    weight = np.exp(-a * u**2 + b * u + 1j * g * u**3 / 3)
    expected = np.array([(u**k * weight).sum() / weight.sum() for k in range(1, 6)])
    assert_close(airy.moments(airy.table(), a, b, g), expected, 1e-10)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    radius=st.sampled_from([0.1, 3.0, 8.0, 10.49, 10.51, 15.0, 60.0]),
    angle=st.floats(-np.pi, np.pi) | st.sampled_from([np.pi, 3.1, -3.1, 2.09, 2.1, -2.1]),
    a=st.floats(0.25, 5),
    g=st.floats(0.003, 30),
    sign=st.sampled_from([-1, 1]),
)
def test_moments_are_accurate_in_every_region_of_the_airy_plane(radius, angle, a, g, sign):
    b = (a * a - cmath.rect(radius, angle) * g ** (4 / 3)) / (1j * g * sign)
    assert_close(airy.moments(airy.table(), a, b, g * sign), by_mpmath(a, b, g * sign), 1e-8)
