"""A network with two hidden layers, and its gradient.

    h₁ = relu(norm(x W₁)),    h₂ = relu(norm(h₁ W₂)),    outputs = W₃ h₂ᵀ

`norm` gives a layer zero mean and unit variance (Ba et al. 2016). Each layer's last unit is held at
1, and stands in for a bias. So the three matrices are all the weights, and are rows of one array.
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.network.memory import AVERAGE, ONLINE, TARGET, Memory
from pbrl_gym.engine import Turn, kernel, routine, uniform
from pbrl_gym.jit.algebra import combine_rows, dot, multiply, total

NORMALISED, RECTIFIED, SLOPE = 0, 2, 4
"""Where each kind of array begins in `Memory.layers`. The second layer's follows the first's."""
_MEAN = 2  # the row of `Memory.norms`
_ZERO, _ONE = np.float32(0), np.float32(1)
_LEAST_VARIANCE = np.float32(1e-5)
_USUAL_INPUTS = 64  # of a wide observation, about this many are in use at once


@kernel
def _first_rows(m: Memory) -> tuple[int, int]:
    """Where W₂ and W₃ begin."""
    third = len(m.gradient) - len(m.outputs)
    return third - m.gradient.shape[1], third


@routine
def initialise(m: Memory, turn: Turn) -> None:
    """Draw W₁ and W₂ within ±1/√(inputs). W₃ stays zero, so all actions start equal."""
    second, third = _first_rows(m)
    weights = m.weights[turn.lane]
    for row in range(third):
        inputs = min(m.features.shape[1], _USUAL_INPUTS) if row < second else third - second
        for unit in range(weights.shape[2]):
            weight = (2 * uniform(turn) - 1) / math.sqrt(inputs)
            for array in ONLINE, TARGET, AVERAGE:
                weights[array, row, unit] = weight


@kernel
def _add_multiple(out: np.ndarray, factor: np.float32, row: np.ndarray) -> None:
    for unit in range(len(out)):
        out[unit] += factor * row[unit]


@kernel
def clear(row: np.ndarray) -> None:
    """Set a vector to zero."""
    for unit in range(len(row)):
        row[unit] = 0


@routine
def _activate(m: Memory, layer: int, count: int) -> None:
    """Normalise a layer in place, and rectify it."""
    per_unit = _ONE / np.float32(m.layers.shape[2])
    for sample in range(count):
        z = m.layers[NORMALISED + layer, sample]
        mean = total(z) * per_unit
        variance = max(dot(z, z) * per_unit - mean * mean, _ZERO)
        m.norms[layer, sample] = _ONE / np.sqrt(variance + _LEAST_VARIANCE)
        m.norms[_MEAN, sample] = mean
    for sample in range(count):
        z, h = m.layers[NORMALISED + layer, sample], m.layers[RECTIFIED + layer, sample]
        inverse, mean = m.norms[layer, sample], m.norms[_MEAN, sample]
        for unit in range(len(z)):
            x = (z[unit] - mean) * inverse
            z[unit], h[unit] = x, x if x > 0 else _ZERO
        h[len(h) - 1] = 1


@routine
def _back_through_activation(m: Memory, layer: int) -> None:
    """Turn the gradient of a rectified layer into that of the layer before it was normalised."""
    per_unit = _ONE / np.float32(m.layers.shape[2])
    for sample in range(m.layers.shape[1]):
        z, slope = m.layers[NORMALISED + layer, sample], m.layers[SLOPE + layer, sample]
        for unit in range(len(z)):
            slope[unit] *= np.float32(z[unit] > 0)
        slope[len(slope) - 1] = 0
    for sample in range(m.layers.shape[1]):
        z, slope = m.layers[NORMALISED + layer, sample], m.layers[SLOPE + layer, sample]
        mean, along = total(slope) * per_unit, dot(slope, z) * per_unit
        inverse = m.norms[layer, sample]
        for unit in range(len(z)):
            slope[unit] = (slope[unit] - mean - along * z[unit]) * inverse


@routine
def forward(m: Memory, weights: np.ndarray, sparse: bool, outputs: np.ndarray) -> None:
    """Fill (outputs, n) `outputs` from the first n rows of `features`."""
    second, third = _first_rows(m)
    count = outputs.shape[1]
    if sparse:
        for sample in range(count):
            rows = m.sources[sample, : m.counts[sample]]
            combine_rows(m.layers[NORMALISED, sample], weights, rows, m.features[sample])
    else:
        multiply(m.layers[NORMALISED][:count], m.features[:count], False, weights[:second], False)
    _activate(m, 0, count)
    hidden = m.layers[RECTIFIED][:count]
    multiply(m.layers[NORMALISED + 1][:count], hidden, False, weights[second:third], False)
    _activate(m, 1, count)
    multiply(outputs, weights[third:], False, m.layers[RECTIFIED + 1][:count], True)


@routine
def backward(m: Memory, weights: np.ndarray, sparse: bool) -> None:
    """After `forward` on a batch, turn the gradient in `outputs` into the weights' `gradient`."""
    second, third = _first_rows(m)
    multiply(m.gradient[third:], m.outputs, False, m.layers[RECTIFIED + 1], False)
    multiply(m.layers[SLOPE + 1], m.outputs, True, weights[third:], False)
    _back_through_activation(m, 1)
    multiply(m.gradient[second:third], m.layers[RECTIFIED], True, m.layers[SLOPE + 1], False)
    multiply(m.layers[SLOPE], m.layers[SLOPE + 1], False, weights[second:third], True)
    _back_through_activation(m, 0)
    for row in range(len(m.touched)):
        m.touched[row] = row >= second or not sparse
    if not sparse:
        multiply(m.gradient[:second], m.features, True, m.layers[SLOPE], False)
        return
    for sample in range(len(m.features)):
        for index in range(m.counts[sample]):
            row = m.sources[sample, index]
            if not m.touched[row]:
                clear(m.gradient[row])
                m.touched[row] = True
            _add_multiple(m.gradient[row], m.features[sample, index], m.layers[SLOPE, sample])


@kernel
def rescale_outputs(m: Memory, weights: np.ndarray, factor: float, shift: float) -> None:
    """Change W₃ to multiply every output by `factor`, and to add `shift` to the first."""
    third = _first_rows(m)[1]
    for row in range(third, len(weights)):
        for unit in range(weights.shape[1]):
            weights[row, unit] *= factor
    weights[third, weights.shape[1] - 1] += shift
