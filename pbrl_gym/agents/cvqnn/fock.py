"""The circuit on Strawberry Fields' TensorFlow backend, in a truncated Fock space."""

import logging
import math
from typing import TYPE_CHECKING

import numpy as np

from pbrl_gym.agents.cvqnn.circuit import CUBIC, DISPLACEMENT, KERR, MIXER, Circuit, Memory
from pbrl_gym.agents.cvqnn.library import import_strawberryfields, import_tensorflow

if TYPE_CHECKING:
    from strawberryfields import Program
    from tensorflow import Tensor

MAX_BYTES = 8 * 2**30
"""The most memory that one training step may be expected to take."""
FINER = 4
"""How much higher the cutoff is in the simulation that checks truncation."""
# The library differentiates V(γ) through the eigenvectors of γx³, which degenerate at small γ.
_SMALL_CUBIC = 1e-3


def check_size(circuit: Circuit, cutoff: int) -> None:
    """Refuse a simulation that would not fit in `MAX_BYTES`."""
    # The library keeps the state after every gate, and the tape a transposed copy of each, with
    # each beamsplitter's tensor.
    beamsplitters = 2 * int(np.sum(circuit.gates[:, 0] == MIXER))
    states = len(circuit.gates) + beamsplitters // 2 + circuit.modes + 4
    training = 2 * states * cutoff**circuit.modes + (3 * beamsplitters + 6) * cutoff**4
    checking = states * (cutoff + FINER) ** circuit.modes + 4 * (cutoff + FINER) ** 4
    if (needed := 16 * max(training, checking)) > MAX_BYTES:
        raise ValueError(
            f"{circuit.modes} modes at cutoff {cutoff} need about {needed / 2**30:.3g} GiB of "
            f"memory, past the limit of {MAX_BYTES // 2**30} GiB: use a lower cutoff, fewer arms "
            'or layers, or backend="exact"'
        )


def program(
    gates: np.ndarray, angles: "np.ndarray | list[Tensor]", differentiable: bool = False
) -> "Program":
    """The circuit as a `Program`, with no measurement. `angles` are numbers or scalar tensors."""
    sf = import_strawberryfields()
    ops, modes = sf.ops, int(np.sum(gates[:, 0] == DISPLACEMENT))
    # TensorFlow would read Python's floats in single precision.
    half, zero = np.float64(math.pi / 4), np.float64(0)
    made = sf.Program(modes)
    with made.context as q:
        for kind, mode, other, place in gates.tolist():
            angle = angles[place]
            if kind == DISPLACEMENT:
                phase = angles[place + modes]
                # The library takes the logarithm of the amplitude.
                ops.Dgate(*((angle, phase) if angle >= 0 else (-angle, phase + math.pi))) | q[mode]
            elif kind == MIXER:
                ops.BSgate(half, angle) | (q[mode], q[other])
                ops.BSgate(half, zero) | (q[mode], q[other])
            elif kind == KERR:
                ops.Kgate(angle) | q[mode]
            elif kind == CUBIC and differentiable and abs(angle) < _SMALL_CUBIC:
                ops.Vgate(angle + 2 * _SMALL_CUBIC) | q[mode]
                ops.Vgate(np.float64(-2 * _SMALL_CUBIC)) | q[mode]
            elif kind == CUBIC:
                ops.Vgate(angle) | q[mode]
            else:
                ops.Sgate(angle, zero) | q[mode]
    return made


def _readout(
    m: Memory, angles: "np.ndarray | list[Tensor]", differentiable: bool
) -> "tuple[Tensor, Tensor | float]":
    """Each mode's readout, and what divides it to give `Memory.light`."""
    sf, tf = import_strawberryfields(), import_tensorflow()
    engine = sf.Engine("tf", backend_options={"cutoff_dim": m.cutoff, "dtype": tf.complex128})
    ket = engine.run(program(m.gates, angles, differentiable)).state.ket()
    # `state.mean_photon` would form the density matrix, which is the square of this size.
    odds, modes = tf.math.real(ket * tf.math.conj(ket)), m.light.shape[1]
    if m.two_photon:
        flat = tf.reshape(odds, [-1])
        return tf.gather(flat, 2 * m.cutoff ** np.arange(modes)[::-1]), flat[0]
    marginals = [
        tf.reduce_sum(tf.reshape(odds, [m.cutoff**mode, m.cutoff, -1]), [0, 2])
        for mode in range(modes)
    ]
    return tf.linalg.matvec(tf.stack(marginals), np.arange(m.cutoff, dtype=float)), 1.0


def measure(m: Memory, slot: int) -> None:
    """Fill the slot's `light` from its `angles`."""
    readout, divisor = _readout(m, m.angles[slot], False)
    m.light[slot] = readout / divisor


def differentiate(m: Memory, slot: int, arm: int, normalised: bool) -> None:
    """Fill `light`, and `gradient` for the log of the arm's light or of its share of the light."""
    tf = import_tensorflow()
    # The library skips a gate whose angle is exactly 0, and so would lose its gradient.
    angles = tf.constant(np.where((m.angles[slot] == 0) & (m.mobility > 0), 1e-30, m.angles[slot]))
    with tf.GradientTape() as tape:
        tape.watch(angles)
        listed = zip(tf.unstack(angles), m.angles[slot], m.mobility, strict=True)
        readout, divisor = _readout(m, [a if moves else fixed for a, fixed, moves in listed], True)
        logarithm = tf.math.log(readout[arm] / (tf.reduce_sum(readout) if normalised else divisor))
    tf.get_logger().addFilter(_is_worth_logging)
    try:
        m.light[slot], m.gradient[slot] = readout / divisor, tape.gradient(logarithm, angles)
    finally:
        tf.get_logger().removeFilter(_is_worth_logging)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A real angle's gradient is rightly the real part, yet TensorFlow warns for every gate."""
    return "discard the imaginary part" not in record.getMessage()
