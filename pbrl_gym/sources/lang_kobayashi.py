"""A semiconductor laser with delayed optical feedback, and its detector.

The Lang-Kobayashi equations for the field E and the carrier density N are

    g     = G_N (N - N0) / (1 + ε|E|²)
    dE/dt = ½ (1 + iα)(g - 1/τp) E + κ E(t - τ)
    dN/dt = j N_th/τs - N/τs - g|E|²,      N_th = N0 + 1/(G_N τp)

with a feedback phase of zero. They are integrated in nanoseconds for √ε E and G_N (N - N0).
"""

import numpy as np

from pbrl_gym.jit import bind, kernel

# Textbook values for such a laser.
GAIN = 8.4e-22  # G_N, m³/ns
TRANSPARENCY = 1.4e24  # N0, 1/m³
PHOTON_LIFETIME = 1.927e-3  # τp, ns
CARRIER_LIFETIME = 2.04  # τs, ns
LINEWIDTH_ENHANCEMENT = 3.0  # α
# Chosen to put the autocorrelation's minimum at 50 ps, where the PBRL paper's laser has it.
PUMP = 5.37  # j, in threshold currents
SATURATION = 1e-23  # ε, m³
FEEDBACK = 32.0  # κ, 1/ns
DELAY_SAMPLES = 4380  # τ = 43.8 ns

SAMPLE_PS = 10
_THRESHOLD = 1 / PHOTON_LIFETIME
_INJECTION = (PUMP * (GAIN * TRANSPARENCY + _THRESHOLD) - GAIN * TRANSPARENCY) / CARRIER_LIFETIME
_Triple = tuple[float, float, float]


@kernel
def _rates(now: _Triple, delayed_re: float, delayed_im: float) -> _Triple:
    re, im, carriers = now
    intensity = re * re + im * im
    gain = carriers / (1 + intensity)
    net = 0.5 * (gain - _THRESHOLD)
    return (
        net * (re - LINEWIDTH_ENHANCEMENT * im) + FEEDBACK * delayed_re,
        net * (im + LINEWIDTH_ENHANCEMENT * re) + FEEDBACK * delayed_im,
        _INJECTION - carriers * (1 / CARRIER_LIFETIME) - gain * intensity * (GAIN / SATURATION),
    )


@kernel
def _moved(now: _Triple, rates: _Triple, time: float) -> _Triple:
    return now[0] + time * rates[0], now[1] + time * rates[1], now[2] + time * rates[2]


def _runge_kutta(
    state: np.ndarray, past: np.ndarray, work: np.ndarray, substeps: int, out: np.ndarray
) -> None:
    """RK4 on many lasers at once, which the processor does in the time of a few.

    `past` is a ring of the field and its derivative over one delay. The delayed field at a
    half step is their cubic Hermite interpolation, which keeps the fourth order.
    """
    h = SAMPLE_PS * 1e-3 / substeps
    oldest = 0
    for sample in range(out.shape[0]):
        for laser in range(out.shape[1]):
            out[sample, laser] = state[0, laser] ** 2 + state[1, laser] ** 2
        for _ in range(substeps):
            following = (oldest + 1) % past.shape[0]
            a, b = past[oldest], past[following]
            for part in range(2):
                for laser in range(out.shape[1]):
                    slopes = a[2 + part, laser] - b[2 + part, laser]
                    work[part, laser] = 0.5 * (a[part, laser] + b[part, laser]) + h / 8 * slopes
                    work[2 + part, laser] = b[part, laser]
            _advance(state, a, work, h)
            oldest = following


def _advance(state: np.ndarray, oldest: np.ndarray, delayed: np.ndarray, h: float) -> None:
    re, im, carriers = state[0], state[1], state[2]
    for laser in range(state.shape[1]):
        now = re[laser], im[laser], carriers[laser]
        k1 = _rates(now, oldest[0, laser], oldest[1, laser])
        k2 = _rates(_moved(now, k1, h / 2), delayed[0, laser], delayed[1, laser])
        k3 = _rates(_moved(now, k2, h / 2), delayed[0, laser], delayed[1, laser])
        k4 = _rates(_moved(now, k3, h), delayed[2, laser], delayed[3, laser])
        oldest[0, laser], oldest[1, laser] = now[0], now[1]
        oldest[2, laser], oldest[3, laser] = k1[0], k1[1]
        slope = _moved(_moved(_moved(k1, k2, 2.0), k3, 2.0), k4, 1.0)
        re[laser], im[laser], carriers[laser] = _moved(now, slope, h / 6)


def random_history(lasers: int, seed: int) -> np.ndarray:
    """A field over the delay before t = 0 for each laser: complex, at every 10 ps, both ends in.

    It must vary throughout. From a constant one the laser rests for most of each round trip, and
    chaos takes some 6 µs to fill the delay.
    """
    draws = np.random.default_rng(seed).random((2, DELAY_SAMPLES + 1, lasers))
    # Not `uniform`: some builds fuse its multiply and add, and chaos magnifies the last bit.
    parts = 0.6 * draws - 0.3
    return parts[0] + 1j * parts[1]


def intensity(history: np.ndarray, samples: int, substeps: int = 4) -> np.ndarray:
    """ε|E|² every 10 ps, (samples, lasers), from a `history` that is linear between its points.

    Four substeps (2.5 ps) are converged; two bias the statistics.
    """
    lasers = history.shape[1]
    parts = np.stack([history.real, history.imag], axis=1)
    state = np.array([*parts[-1], np.full(lasers, _THRESHOLD)])
    past = np.zeros((DELAY_SAMPLES * substeps, 4, lasers))
    for substep in range(substeps):
        past[substep::substeps, :2] = parts[:-1] + np.diff(parts, axis=0) * (substep / substeps)
    out = np.empty((samples, lasers), np.float32)
    arguments = state, past, np.empty((4, lasers)), substeps, out
    bind(_runge_kutta, arguments)(*arguments)
    return out


def detect(signal: np.ndarray) -> np.ndarray:
    """An intensity as a detector sees it: a 0.1 GHz high-pass, then a 16 GHz low-pass."""
    from scipy.signal import butter, sosfilt

    rate_ghz = 1000 / SAMPLE_PS
    high_pass = butter(1, 0.1, "highpass", fs=rate_ghz, output="sos")
    low_pass = butter(4, 16, "lowpass", fs=rate_ghz, output="sos")
    return sosfilt(np.vstack([high_pass, low_pass]), signal)
