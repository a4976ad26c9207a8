"""The control for any claim about a signal's dynamics: the same levels in random order."""

import numpy as np

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords
from pbrl_gym.sources.base import Source, check_source, level_shares


class Surrogate(Source):
    """`source` shuffled in time: its histogram, and no autocorrelation.

    Surrogates with different values of `shuffle` are independent.
    """

    def __init__(self, source: Source, *, shuffle: int = 0) -> None:
        self.source = check_source(source)
        self.shuffle = checks.count("shuffle", shuffle)
        self.std, self.length, self.family = source.std, source.length, source.family

    def trace(self, index: int) -> np.ndarray:
        return np.random.default_rng([self.shuffle, 1, index]).permutation(self.source.trace(index))

    @property
    def bank_length(self) -> int:
        return self.source.bank_length

    @property
    def period(self) -> int | None:
        return self.source.period

    def distribution(self) -> np.ndarray:
        return level_shares(self.source).copy()

    def arguments(self) -> Keywords:
        return {"source": self.source, "shuffle": self.shuffle}
