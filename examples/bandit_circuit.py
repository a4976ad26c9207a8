"""Register a bandit, train a CV-QNN on it, and run the trained circuit on Strawberry Fields.

The last step needs the `quantum` extra.
"""

import numpy as np

from pbrl_gym import CVQNN, register_bandit
from pbrl_gym.agents.cvqnn import import_strawberryfields

CUTOFF = 10


def main() -> None:
    """Print the weights that training found, the circuit, and the library's weights for it."""
    register_bandit("ThreeFibres-v0", means=[-4.1, -3.2, -3.8], sigma=0.5)
    model = CVQNN("ThreeFibres-v0", seed=0).learn(5_000)
    print("best arm:", model.predict(0, deterministic=True)[0])
    print("weights, exact:", model.weights().round(4))

    program = model.to_program()
    program.print()

    sf = import_strawberryfields()
    state = sf.Engine("fock", backend_options={"cutoff_dim": CUTOFF}).run(program).state
    photons = np.array([state.mean_photon(mode)[0] for mode in range(model.n_actions)])
    print("weights, Strawberry Fields:", (photons / photons.sum()).round(4))


if __name__ == "__main__":
    main()
