"""Checking that times are evenly spaced, as far as their printed digits can show."""

from collections.abc import Callable
from decimal import Decimal

import numpy as np

JITTER = 0.1
"""How far a step may differ from the rest, as a share of it, beyond what rounding explains."""
_DRIFT = 0.25  # the same for a time's distance from the straight line
_BLOCK = 2**18


def even_step(times: np.ndarray, where: Callable[[int], str]) -> float:
    """The step between `times`, or an error at `where(row)` if it is not constant."""
    times = np.asarray(times, float)
    if not (finite := np.isfinite(times)).all():
        raise ValueError(f"the time at {where(int(finite.argmin()))} is NaN or infinite")
    steps = len(times) - 1
    step = (times[-1] - times[0]) / steps
    rounding = _rounding(times)
    slack = rounding(times[[0, -1]]).max()
    distance, farthest, uneven = 0.0, 0, step <= 0
    for start in range(0, steps, _BLOCK):
        block = times[start : start + _BLOCK + 1]
        off = np.abs(block - (times[0] + step * np.arange(start, start + len(block))))
        if off.max() > distance:
            distance, farthest = off.max(), start + int(off.argmax())
        uneven = uneven or _odd_steps(block, step, rounding, steps).any()
    if uneven or distance > _DRIFT * step + slack:
        raise ValueError(_fault(times, rounding, farthest, where))
    # The shortest decimal that the times allow: 2e-08 rather than 1.99999997e-08.
    error = 2 * distance / steps + 1e-14 * step
    return next(s for d in range(17) if abs((s := float(f"{step:.{d}e}")) - step) <= error)


def _rounding(times: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The size of the last digit that was kept of a time, as a function of the time."""
    zero = max(0, int(np.searchsorted(times, 0)) - 100)
    some = np.concatenate([times[:200], times[zero : zero + 200], times[-200:]])
    written = [Decimal(f"{time:.14e}").normalize().as_tuple() for time in some if time]
    digits = max((len(each.digits) for each in written), default=1)
    finest = 10.0 ** min((int(each.exponent) for each in written), default=0)

    def printed(at: np.ndarray) -> np.ndarray:
        return np.maximum(finest, 10 ** (np.floor(np.log10(np.abs(at) + finest)) - digits + 1))

    def as_float32(at: np.ndarray) -> np.ndarray:
        return np.maximum(printed(at), np.spacing(np.abs(at).astype(np.float32)))

    with np.errstate(over="ignore"):
        was_float32 = np.all(np.abs(some.astype(np.float32) - some) <= 0.51 * printed(some))
    return as_float32 if was_float32 and digits > 7 else printed


def _odd_steps(
    times: np.ndarray, step: float, rounding: Callable[[np.ndarray], np.ndarray], steps: int
) -> np.ndarray:
    excess = np.abs(np.diff(times) - step) - JITTER * abs(step)
    odd = excess > 0
    digit = rounding(np.maximum(np.abs(times[:-1][odd]), np.abs(times[1:][odd])))
    # A step of a whole number of last digits is printed exactly: any other step there is real.
    whole = np.maximum(1, np.round(step / digit))
    exact = np.abs(step / digit - whole) <= max(0.03, 2.01 / steps)
    odd[odd] = exact | (excess[odd] > digit)
    return odd


def _fault(
    times: np.ndarray,
    rounding: Callable[[np.ndarray], np.ndarray],
    farthest: int,
    where: Callable[[int], str],
) -> str:
    steps = np.diff(times)
    usual = float(np.quantile(steps, 0.5, method="lower"))
    odd = _odd_steps(times, usual, rounding, len(steps)) if usual > 0 else steps <= 0
    # Where rounding makes the steps alternate, the true one is their mean.
    near = steps[np.abs(steps - usual) <= 1.01 * rounding(times[[0, -1]]).max()].mean()
    if near > 0 and 0 < (fewer := _odd_steps(times, near, rounding, len(steps))).sum() < odd.sum():
        usual, odd = near, fewer
    row = int(odd.argmax()) if odd.any() else min(farthest, len(steps) - 1)
    if steps[row] <= 0:
        cause = "time repeats" if steps[row] == 0 else "time runs backwards"
    else:
        cause = "there is a gap" if steps[row] > 1.5 * usual else "the step changes"
    return (
        f"uneven time base: {cause} at {where(row + 1)}, from {times[row]:.10g} to "
        f"{times[row + 1]:.10g} where the usual step is {usual:.6g}; "
        "keep one evenly sampled stretch, or pass time=None to ignore the times"
    )
