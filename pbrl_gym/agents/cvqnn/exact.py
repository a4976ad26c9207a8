"""The one-layer circuit in closed form, with no Fock cutoff, and its analytic gradient.

Beamsplitters keep coherent states a product of coherent states, so the mesh only mixes amplitudes,
and each mode then meets its squeezing and cubic phase alone. Conventions are Strawberry Fields',
with ħ = 2. A derivative with respect to a complex amplitude is held as ∂/∂Re + i ∂/∂Im.
"""

import math

import numpy as np

from pbrl_gym.agents.cvqnn.airy import moments, norm
from pbrl_gym.agents.cvqnn.circuit import CUBIC, DISPLACEMENT, MIXER, SQUEEZING, Circuit, Memory
from pbrl_gym.jit import kernel, routine

# Rows of `Memory.work`. A column is a mode, or in TURN a gate.
AMPLITUDE, SQUEEZE, BY_AMPLITUDE, TURN = range(4)
# Squeezed further than this, the two-photon readout is at its limit to well within rounding.
_SATURATED = 80.0


def workspace(circuit: Circuit, slots: int) -> np.ndarray:
    """`Memory.work`."""
    return np.zeros((slots, TURN + 1, len(circuit.gates)), complex)


@kernel
def _mean_photons(beta: complex, r: float, gamma: float) -> tuple[float, complex, float, float]:
    """⟨n⟩ of V(γ) S(r) |β⟩, and its derivatives by β, r and γ."""
    stretch, sinh = math.exp(r), math.sinh(r)
    shrink = 1 / stretch
    x, p, variance = 2 * beta.real * shrink, 2 * beta.imag * stretch, shrink * shrink
    x2 = x * x + variance
    x4 = x * x * (x * x + 6 * variance) + 3 * variance * variance
    light = (x * x + p * p) / 4 + sinh * sinh + gamma * (p * x2 / 2 + gamma * x4 / 4)
    by_real = shrink * x * (1 + 2 * gamma * (p + gamma * (x * x + 3 * variance)))
    by_imag = stretch * (p + gamma * x2)
    by_gamma = (p * x2 + gamma * x4) / 2
    by_r = (p * p - x * x) / 2 + sinh * (stretch + shrink) - gamma * (p * x2 / 2 + gamma * x4)
    return light, complex(by_real, by_imag), by_r, by_gamma


@kernel
def _two_photons(
    airy: np.ndarray, beta: complex, r: float, gamma: float
) -> tuple[float, complex, float, float]:
    """P(2)/P(0) of V(γ) S(r) |β⟩, and its derivatives by β, r and γ.

    The wavefunction times the vacuum's is exp(-a u² + b u + i g u³/3), and the two-photon state is
    the vacuum times (u² - 1)/√2. So the amplitudes' ratio is (m2 - 1)/√2, in that weight's moments.
    """
    r = min(max(r, -_SATURATED), _SATURATED)
    stretch = math.exp(r)
    a, b, g = (1 + stretch * stretch) / 4, beta * stretch, gamma / 2
    m1, m2, m3, m4, m5 = moments(airy, a, b, g)
    ratio = m2 - 1
    if norm(ratio) < 1e-4:  # the same by parts, which does not cancel near the vacuum
        ratio = (1j * g * m3 + b * m1 - math.expm1(2 * r) / 2) * (0.5 / a)
    back = ratio.conjugate()
    by_b, by_a = back * (m3 - m2 * m1), back * (m2 * m2 - m4)
    by_r = (by_b * b).real + by_a.real * stretch * stretch / 2
    return norm(ratio) / 2, stretch * by_b.conjugate(), by_r, -(back * (m5 - m2 * m3)).imag / 6


@kernel
def _mixed(turn: complex, a: complex, b: complex) -> tuple[complex, complex]:
    """Two amplitudes after BS(π/4, φ) and BS(π/4, 0), for `turn` = exp(iφ)."""
    first, second = a - turn.conjugate() * b, turn * a + b
    return 0.5 * (first - second), 0.5 * (first + second)


@kernel
def _unmixed(turn: complex, a: complex, b: complex) -> tuple[complex, complex]:
    """The inverse of `_mixed`, which is also its adjoint."""
    first, second = 0.5 * (a + b), 0.5 * (b - a)
    return first + turn.conjugate() * second, second - turn * first


@routine
def _forward(
    gates: np.ndarray,
    angles: np.ndarray,
    two_photon: bool,
    airy: np.ndarray,
    work: np.ndarray,
    light: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill `light`, leaving each mode's own derivatives in `gradient` and `work`."""
    for gate in range(len(gates)):
        kind, mode, other, place = gates[gate, 0], gates[gate, 1], gates[gate, 2], gates[gate, 3]
        if kind == MIXER:
            work[TURN, gate] = turn = complex(math.cos(angles[place]), math.sin(angles[place]))
            pair = _mixed(turn, work[AMPLITUDE, mode], work[AMPLITUDE, other])
            work[AMPLITUDE, mode], work[AMPLITUDE, other] = pair
        elif kind == DISPLACEMENT:
            phase = angles[place + len(light)]
            work[TURN, gate] = turn = complex(math.cos(phase), math.sin(phase))
            work[AMPLITUDE, mode] = angles[place] * turn
        elif kind == SQUEEZING:
            work[SQUEEZE, mode] = place
        elif kind == CUBIC:
            squeezer = int(work[SQUEEZE, mode].real)
            state = work[AMPLITUDE, mode], angles[squeezer], angles[place]
            read = _two_photons(airy, *state) if two_photon else _mean_photons(*state)
            light[mode], work[BY_AMPLITUDE, mode], gradient[squeezer], gradient[place] = read


@kernel
def measure(m: Memory, slot: int) -> None:
    """Fill the slot's `light` from its `angles`."""
    out = m.work[slot], m.light[slot], m.gradient[slot]
    _forward(m.gates, m.angles[slot], m.two_photon, m.airy, *out)


@kernel
def differentiate(m: Memory, slot: int, arm: int, normalised: bool) -> None:
    """Fill `light`, and `gradient` for the log of the arm's light or of its share of the light."""
    measure(m, slot)
    gates, work, light, gradient = m.gates, m.work[slot], m.light[slot], m.gradient[slot]
    by_total, by_own = -1 / light.sum() if normalised else 0.0, 1 / light[arm]
    for gate in range(len(gates) - 1, -1, -1):
        kind, mode, other, place = gates[gate, 0], gates[gate, 1], gates[gate, 2], gates[gate, 3]
        turn, by_a = work[TURN, gate], work[BY_AMPLITUDE, mode]
        if kind == MIXER:
            # The mesh is unitary, so undoing it recovers the amplitudes that each mixer saw.
            a, b = _unmixed(turn, work[AMPLITUDE, mode], work[AMPLITUDE, other])
            by_b = work[BY_AMPLITUDE, other]
            through_a, through_b = turn * a * (by_b - by_a).conjugate(), turn * (by_a + by_b)
            gradient[place] = -0.5 * (through_a + b * through_b.conjugate()).imag
            work[AMPLITUDE, mode], work[AMPLITUDE, other] = a, b
            work[BY_AMPLITUDE, mode], work[BY_AMPLITUDE, other] = _unmixed(turn, by_a, by_b)
        elif kind == DISPLACEMENT:
            along = by_a * turn.conjugate()
            gradient[place] = along.real
            gradient[place + len(light)] = m.angles[slot, place] * along.imag
        else:
            by_light = by_total + (by_own if mode == arm else 0.0)
            gradient[place] *= by_light
            if kind == SQUEEZING:
                work[BY_AMPLITUDE, mode] = by_a * by_light
