"""The traces that the rounds of a job share."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pbrl_gym.sources.base import TRACES, Source


class TraceBank(Source):
    """A source that keeps the traces it has read: a surrogate's costs a whole shuffle to make.

    A `closed` bank has only the traces of `bank_length`, and gives those for any other number.
    """

    def __init__(self, source: Source, width: int, closed: bool = False) -> None:
        self.source, self.width, self.closed = source, width, closed
        self.length = source.length
        self._traces = math.ceil(source.bank_length / source.length)
        # Each column reads traces of its own, and a round can run on past the last of the bank.
        self._reader = lru_cache(width * (TRACES + 2))(source.reader)

    def trace(self, index: int) -> np.ndarray:
        return self.reader(index)(slice(None))

    def reader(self, index: int) -> Callable[[slice], np.ndarray]:
        return self._reader(index % self._traces if self.closed else index)

    def arguments(self) -> dict[str, object]:
        return {"source": self.source, "width": self.width, "closed": self.closed}
