"""Tune an apparatus whose measurements come back late and out of order."""

import heapq

import numpy as np
from gymnasium.spaces import Discrete

from pbrl_gym import PBRL

BEST_VOLTAGE = 1, 6, 3  # for each of three wavelengths; the agent is not told
rng = np.random.default_rng(0)


def transmission(wavelength: int, voltage: int) -> float:
    return 1 / (1 + (voltage - BEST_VOLTAGE[wavelength]) ** 2)


model = PBRL.from_spaces(Discrete(3), Discrete(8), seed=0)
pending: list[tuple[int, int, int, float]] = []
delivered = []
for now in range(3_000):
    wavelength = int(rng.integers(3))
    voltage = model.act(wavelength)
    delivered.append(transmission(wavelength, voltage))
    measured = delivered[-1] + rng.normal(0, 0.1)
    heapq.heappush(pending, (now + int(rng.integers(5, 50)), wavelength, voltage, measured))

    while pending and pending[0][0] <= now:
        _, shown, applied, reward = heapq.heappop(pending)
        model.observe(shown, applied, reward, shown, terminated=True)

voltages, _ = model.predict(np.arange(3), deterministic=True)
print(f"{model.label}: {np.mean(delivered[-500:]):.2f} transmission in the last 500 shots")
print(f"voltages {voltages.tolist()}, where the best are {list(BEST_VOLTAGE)}")
