"""A network's outputs as a value for each level of each part of the action.

    Q_i(s, a_i) = V(s) + Σ_k w_k(a_i) A_ik(s),        Q(s, a) = mean over i of Q_i(s, a_i)

Output 0 is V. A part of whole numbers has one output A for each level. A real one has a few, whose
weights w are Legendre polynomials of the level. So what one level learns its neighbours share, and
fine levels cost no more steps than coarse ones. The mean is that of Seyde et al. 2023.
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.network.memory import Memory
from pbrl_gym.agents.pbrl.replay import was_allowed_at
from pbrl_gym.engine import kernel, routine
from pbrl_gym.spaces.actions import Actions

_DEGREES = np.array([1, 1, 0.5, 0.5])
"""The size of each polynomial, from the first degree up. Small ones are learned slowly."""
# These scale A against V, which is the larger: less is quieter, and slower to learn.
_ADVANTAGE, _WHOLE_ADVANTAGE = 0.7, 0.4


def make_terms(actions: Actions) -> tuple[np.ndarray, np.ndarray]:
    """For each level, the outputs that it adds to V and their weights: two of (levels, terms)."""
    ordered = ~actions.layout.whole
    terms = len(_DEGREES) if ordered.any() else 1
    outputs = np.zeros((actions.total, terms), np.int64)
    weights = np.zeros((actions.total, terms), np.float32)
    used = 1
    for first, levels, is_ordered in zip(actions.firsts, actions.levels, ordered, strict=True):
        rows = slice(first, first + levels)
        if is_ordered:
            degrees = np.arange(1, min(terms, levels - 1) + 1)
            polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, levels), terms)
            outputs[rows, : len(degrees)] = used + degrees - 1
            weights[rows, : len(degrees)] = (
                polynomials[:, degrees] * _DEGREES[degrees - 1] * _ADVANTAGE
            )
            used += len(degrees)
        else:
            outputs[rows, 0], weights[rows, 0] = used + np.arange(levels), _WHOLE_ADVANTAGE
            used += levels
    return outputs, weights


@routine
def level_values(m: Memory, outputs: np.ndarray, values: np.ndarray) -> None:
    """Fill (levels, batch) `values` from (outputs, batch) `outputs`."""
    for level in range(len(values)):
        row = values[level]
        for sample in range(len(row)):
            row[sample] = outputs[0, sample]
        for term in range(m.term_outputs.shape[1]):
            weight, output = m.term_weights[level, term], outputs[m.term_outputs[level, term]]
            for sample in range(len(row)):
                row[sample] += weight * output[sample]


@kernel
def keep_lower_values(m: Memory) -> None:
    """Lower each value to its second opinion, if that is less."""
    for level in range(m.values.shape[1]):
        first, second = m.values[0, level], m.values[1, level]
        for sample in range(len(first)):
            first[sample] = min(first[sample], second[sample])


@kernel
def _drop_masked(m: Memory, lane: int, place: int, side: int, sample: int) -> None:
    for level in range(m.values.shape[1]):
        if not was_allowed_at(m, lane, place, side, level):
            m.values[0, level, sample] = -math.inf


@routine
def best_values(m: Memory, lane: int, side: int, out: np.ndarray) -> None:
    """Each sample's highest value of an action that was allowed on one side of its step.

    It uses up `values`.
    """
    for sample in range(len(out)):
        out[sample] = 0
        if m.steps[lane, m.places[side, sample]].masked:
            _drop_masked(m, lane, m.places[side, sample], side, sample)
    for part in m.parts:
        top = m.values[0, part.first]
        for level in range(part.first + 1, part.first + part.levels):
            row = m.values[0, level]
            for sample in range(len(top)):
                top[sample] = max(top[sample], row[sample])
        for sample in range(len(out)):
            out[sample] += top[sample] / len(m.parts)


@kernel
def taken_value(m: Memory, taken: np.ndarray, sample: int) -> float:
    """A sample's value of the action with these levels."""
    total = 0.0
    for index in range(len(taken)):
        total += m.values[0, m.parts[index].first + taken[index], sample]
    return total / len(taken)


@kernel
def write_gradient(m: Memory, taken: np.ndarray, sample: int, slope: float) -> None:
    """Write into zeroed `outputs` the gradient of `slope` times that action's value."""
    m.outputs[0, sample] = slope
    for index in range(len(taken)):
        level = m.parts[index].first + taken[index]
        for term in range(m.term_outputs.shape[1]):
            share = m.term_weights[level, term] / len(taken)
            m.outputs[m.term_outputs[level, term], sample] += slope * share
