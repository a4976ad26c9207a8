"""NumPy's default generator over a plain array, so that a twin draws what the environment would.

A NumPy `Generator` cannot serve here: each lane needs one, and passing it is slow. A state is four
words: the 128-bit value and increment of PCG64 (O'Neill 2014), high word first.
"""

import numpy as np

from pbrl_gym.jit import kernel
from pbrl_gym.jit.instructions import fused_multiply_add, high_product

_HIGH, _LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)


@kernel
def draw(generator: np.ndarray, lane: int) -> float:
    """What `Generator.random()` gives next."""
    high, low = generator[0, lane], generator[1, lane]
    high = high * _LOW + low * _HIGH + high_product(low, _LOW) + generator[2, lane]
    low = low * _LOW + generator[3, lane]
    high += np.uint64(low < generator[3, lane])
    generator[0, lane], generator[1, lane] = high, low
    folded, turn = high ^ low, high >> np.uint64(58)
    bits = (folded >> turn) | (folded << ((np.uint64(64) - turn) & np.uint64(63)))
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def between(generator: np.ndarray, lane: int, low: float, high: float, fused: bool) -> float:
    """What `Generator.uniform(low, high)` gives next, in a NumPy that rounds once if `fused`."""
    fraction = draw(generator, lane)
    if fused:
        return fused_multiply_add(high - low, fraction, low)
    return low + (high - low) * fraction


def words(source: np.random.BitGenerator) -> tuple[int, ...]:
    """A PCG64's state as four words."""
    state = source.state["state"]
    return (*divmod(state["state"], 2**64), *divmod(state["inc"], 2**64))


def advance_to(target: np.random.BitGenerator, generator: np.ndarray) -> None:
    """Set a PCG64 to lane 0 of `generator`."""
    state = dict(target.state)
    state["state"]["state"] = int(generator[0, 0]) << 64 | int(generator[1, 0])
    target.state = state
