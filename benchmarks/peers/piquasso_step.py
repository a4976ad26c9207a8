"""One gradient step of the thesis's circuit on Piquasso with JAX, reading mean photon numbers.

Prints as JSON the seconds for a step, and the untrained weights for an input of 0.5.
"""

import json
import time
from itertools import combinations
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import piquasso as pq

MODES, CUTOFF, STEPS = 4, 10, 1000

jax.config.update("jax_enable_x64", True)
simulator = pq.PureFockSimulator(
    d=MODES, config=pq.Config(cutoff=CUTOFF, validate=False), connector=pq.JaxConnector()
)


def weights(angles: Any, amplitude: Any) -> Any:
    """Each mode's share of the photons."""
    with pq.Program() as program:
        pq.Q() | pq.Vacuum()
        for mode in range(MODES):
            pq.Q(mode) | pq.Displacement(r=amplitude)
        for place, pair in enumerate(combinations(range(MODES), 2)):
            pq.Q(*pair) | pq.Beamsplitter(np.pi / 4, angles[place])
            pq.Q(*pair) | pq.Beamsplitter(np.pi / 4, 0.0)
        for mode in range(MODES):
            pq.Q(mode) | pq.Squeezing(r=angles[6 + mode])
            pq.Q(mode) | pq.CubicPhase(angles[10 + mode])
    state = simulator.execute(program).state
    amplitudes = state.state_vector
    photons = (amplitudes.real**2 + amplitudes.imag**2) @ state._space
    return photons / photons.sum()


@jax.jit
def step(angles: Any, arm: Any, reward: Any) -> Any:
    """Gradient descent on -reward · log weight[arm]."""
    return angles + 0.01 * reward * jax.grad(lambda a: jnp.log(weights(a, arm * 1.0)[arm]))(angles)


def main() -> None:
    """Time the compiled step."""
    start = jnp.full(14, 0.1, jnp.float64)  # weakly typed, it would be compiled again while timed
    angles = step(start, 1, 0.3).block_until_ready()
    began = time.perf_counter()
    for pull in range(STEPS):
        angles = step(angles, 1 + pull % 3, 0.3).block_until_ready()
    seconds = (time.perf_counter() - began) / STEPS
    if not jnp.isfinite(angles).all():
        raise ArithmeticError("Piquasso's gradient was not finite")
    print(json.dumps({"seconds": seconds, "weights": jax.jit(weights)(start, 0.5).tolist()}))


if __name__ == "__main__":
    main()
