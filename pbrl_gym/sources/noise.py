"""Pseudorandom sources, to set beside the laser."""

import math

import numpy as np

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords
from pbrl_gym.sources.base import HIGHEST, LEVELS, LOWEST, Source, check_std, quantise


class Normal(Source):
    """Independent normally distributed levels, with standard deviation `std`."""

    family = "normal"
    length = 2**18

    def __init__(self, *, std: float = 33.0) -> None:
        self.std = check_std(std)

    def trace(self, index: int) -> np.ndarray:
        white = np.random.default_rng(index).standard_normal(self.length, np.float32)
        return quantise(self._colour(white), self.std)

    def _colour(self, white: np.ndarray) -> np.ndarray:
        return white

    def distribution(self) -> np.ndarray:
        below = [math.erfc(-level / self.std / math.sqrt(2)) / 2 for level in LEVELS[:-1]]
        return np.diff([0.0, *below, 1.0])

    def arguments(self) -> Keywords:
        return {"std": self.std}


class Correlated(Normal):
    """Normal levels whose autocorrelation at lag k is `rho`**k: an AR(1) process.

    It has the laser's negative correlation between successive samples and nothing else of it.
    """

    def __init__(self, rho: float, *, std: float = 33.0) -> None:
        super().__init__(std=std)
        self.rho = checks.number("rho", rho)
        if not -1 < self.rho < 1:
            raise ValueError(f"rho must be strictly between -1 and 1, not {rho!r}")

    def _colour(self, white: np.ndarray) -> np.ndarray:
        from scipy.signal import lfilter

        gain = math.sqrt(1 - self.rho**2)
        stationary_start = [(1 - gain) * white[0]]
        return lfilter([gain], [1, -self.rho], white, zi=stationary_start)[0]

    def arguments(self) -> Keywords:
        return {"rho": self.rho, "std": self.std}


class Uniform(Source):
    """Independent levels, each of the 256 equally likely."""

    family = "uniform"
    length = 2**18
    std = float(LEVELS.std())

    def trace(self, index: int) -> np.ndarray:
        return np.random.default_rng(index).integers(LOWEST, HIGHEST + 1, self.length, np.int16)

    def distribution(self) -> np.ndarray:
        return np.full(len(LEVELS), 1 / len(LEVELS))

    def arguments(self) -> Keywords:
        return {}
