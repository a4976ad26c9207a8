"""The circuit, described once: both backends and `to_program` walk this table of gates."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

DISPLACEMENT, MIXER, SQUEEZING, KERR, CUBIC = range(5)
"""Kinds of gate. In Strawberry Fields' terms, with t the gate's angle: `Dgate(t, phase)`;
`BSgate(π/4, t)` then `BSgate(π/4, 0)`; `Sgate(t, 0)`; `Kgate(t)`; `Vgate(t)`."""

DARK = 1e-24
"""A readout below this is the vacuum's, to rounding. It has no logarithm."""


@dataclass(frozen=True)
class Circuit:
    """A displacement of each mode, then layers of mesh, squeezing and cubic phase."""

    modes: int
    layers: int = 1
    kerr: bool = False

    @cached_property
    def gates(self) -> np.ndarray:
        """Each gate's kind, first mode, second mode and place among the angles, in order.

        The angles begin with the displacements' amplitudes, and then their phases.
        """
        modes = range(self.modes)
        # After the cubic phase, a Kerr gate would commute with the readout and do nothing.
        kinds = (SQUEEZING, KERR, CUBIC) if self.kerr else (SQUEEZING, CUBIC)
        layer = [(MIXER, *pair) for pair in combinations(modes, 2)]
        layer += [(kind, mode, mode) for kind in kinds for mode in modes]
        rows = [(DISPLACEMENT, mode, mode, mode) for mode in modes]
        rows += [(*gate, place) for place, gate in enumerate(layer * self.layers, 2 * self.modes)]
        return np.array(rows, np.int64)

    @property
    def kinds(self) -> np.ndarray:
        """The kind of gate that each angle belongs to."""
        return np.concatenate([np.full(self.modes, DISPLACEMENT), self.gates[:, 0]])

    def by_name(self, network: np.ndarray) -> dict[str, np.ndarray]:
        """Views of the angles after the displacements, by kind of gate, with a row per layer."""
        layers = network.reshape(self.layers, -1)
        kinds = self.kinds[2 * self.modes :][: layers.shape[1]]
        names = {"mesh": MIXER, "squeezing": SQUEEZING, "kerr": KERR, "cubic": CUBIC}
        places = {name: np.flatnonzero(kinds == kind) for name, kind in names.items()}
        return {name: layers[:, at[0] : at[-1] + 1] for name, at in places.items() if len(at)}


class Memory(NamedTuple):
    """What the rules learn, and the workspace in which a backend runs the circuit for each slot.

    A backend is two functions. `measure(memory, slot)` fills `light` from `angles`.
    `differentiate(memory, slot, arm, normalised)` also fills `gradient`, with the derivative of the
    logarithm of the arm's light, or of its share of all the light if `normalised`.
    """

    network: np.ndarray
    """(lanes, angles): the angles after the displacements, shared by all contexts."""
    displacements: np.ndarray
    """(lanes, contexts, 2 modes): amplitudes, then phases."""
    action: np.ndarray
    """(lanes,): the published rule's input, which is the last arm pulled."""
    visits: np.ndarray
    """(lanes, contexts, arms): the pulls behind each of the regression's estimates."""
    drift: np.ndarray
    """(lanes, contexts, arms): the mean of each estimate's recent errors."""
    rewards: np.ndarray
    """(lanes, contexts, 3): the weight, mean and standard deviation of the regression's rewards."""

    gates: np.ndarray
    mobility: np.ndarray
    """Each angle's share of a gradient step."""
    limits: np.ndarray
    """The largest size of each angle at which the readout is accurate."""
    airy: np.ndarray
    angles: np.ndarray
    light: np.ndarray
    """(slots, modes): each mode's mean photons, or its two-photon probability over the vacuum's."""
    gradient: np.ndarray
    work: np.ndarray

    two_photon: bool
    cutoff: int
    epsilon: float
    learning_rate: float


LEARNED = 6
"""The fields of `Memory` before this one are saved."""
