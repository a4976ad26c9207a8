"""What every source is: a numbered series of traces, read as one stream."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords

LOWEST, HIGHEST, CENTRE = -127, 128, 0.5
LEVELS = np.arange(LOWEST, HIGHEST + 1)
TRACES = 32
"""The number of independent traces that a many-round study draws on."""
MAX_SAMPLES = 1_000_000_000
_GOLDEN = 0x9E3779B97F4A7C15


def quantise(scores: np.ndarray, std: float) -> np.ndarray:
    """Values of zero mean and unit variance as an 8-bit oscilloscope's levels."""
    return np.clip(np.ceil(scores * std), LOWEST, HIGHEST).astype(np.int16)


def check_std(std: object) -> float:
    """A source's standard deviation, in levels."""
    return checks.number("std", std, 1, HIGHEST)


def check_source(source: object) -> "Source":
    """Return `source` if it is one."""
    if not isinstance(source, Source):
        raise TypeError(
            "source must be an instance from pbrl_gym.sources, such as LaserChaos() or "
            f"Recording(values), not {source!r:.60}"
        )
    return source


class Source(ABC):
    """A signal in levels from -127 to 128, centred on 0.5."""

    std: float
    """The standard deviation in levels, before clipping."""
    length: int
    """Samples in each trace."""
    family: str
    """The row of the PBRL paper's table 1 that applies: "chaos", "normal" or "uniform"."""

    @abstractmethod
    def trace(self, index: int) -> np.ndarray:
        """Trace number `index` (any non-negative integer) as `length` int16 levels."""

    @abstractmethod
    def arguments(self) -> Keywords:
        """The keywords that build this source again."""

    def reader(self, index: int) -> Callable[[slice], np.ndarray]:
        """A function that gives slices of `trace(index)`. Override it if a part costs less."""
        return self.trace(index).__getitem__

    @property
    def bank_length(self) -> int:
        """How many samples a many-round study draws on."""
        return TRACES * self.length

    @property
    def period(self) -> int | None:
        """The samples after which the signal is reused, or None if it never is."""
        return None

    def distribution(self) -> np.ndarray:
        """The probability of each of the 256 levels, lowest first."""
        return np.bincount(self.trace(0) - LOWEST, minlength=len(LEVELS)) / self.length

    def sample(self, n: int, seed: int = 0) -> np.ndarray:
        """`n` successive int16 levels: those that an agent with this seed would read."""
        n = checks.count("n", n, 0, MAX_SAMPLES)
        return Stream(self, checks.count("seed", seed)).rows(0, n)[:, 0]

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise AttributeError(f"a source cannot be changed: make another with that {name}")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        # A source cannot change, so the copies of an environment can share a long recording.
        return self

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({listed})"

    def __eq__(self, other: object) -> bool:
        complete = "..." not in repr(self)  # NumPy abridges long arrays
        return other is self or (
            complete and type(other) is type(self) and repr(other) == repr(self)
        )

    def __hash__(self) -> int:
        return hash(repr(self))


def level_shares(source: Source) -> np.ndarray:
    """`source.distribution()`, counted once: a source cannot change, and may be very long.

    The count is kept on the source, so it travels with it to a worker. Do not write to it.
    """
    kept = vars(source)
    if "_level_shares" not in kept:
        kept["_level_shares"] = source.distribution()
    return kept["_level_shares"]


class Stream:
    """A source's traces end to end from the place that `seed` picks, `width` levels to a row.

    A row serves one decision. Its columns are read far apart, because neighbouring samples of a
    laser are anticorrelated and would bias a tree of comparisons towards its middle actions.
    An `aligned` stream begins where a trace does.
    """

    def __init__(self, source: Source, seed: int, width: int = 1, aligned: bool = False) -> None:
        self.source, self.seed, self.width, self.aligned = source, seed, width, aligned
        first = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
        offset = 0 if aligned else (seed * _GOLDEN % 2**64) * source.length >> 64
        gap = (2**40 + 3) * source.length + source.length // width
        self._starts = [first * source.length + offset + column * gap for column in range(width)]
        self._held: dict[int, tuple[int, Callable[[slice], np.ndarray]]] = {}

    def rows(self, start: int, count: int) -> np.ndarray:
        """Rows `start` to `start + count`, as a (count, width) int16 array."""
        rows = np.empty((count, self.width), np.int16)
        for column, origin in enumerate(self._starts):
            done = 0
            while done < count:
                index, offset = divmod(origin + start + done, self.source.length)
                if column not in self._held or self._held[column][0] != index:
                    self._held[column] = index, self.source.reader(index)
                piece = self._held[column][1](slice(offset, offset + count - done))
                rows[done : done + len(piece), column] = piece
                done += len(piece)
                if not len(piece):
                    raise ValueError(f"a trace of {self.source} is shorter than its length")
        return rows

    def __reduce__(self) -> tuple[object, ...]:
        return Stream, (self.source, self.seed, self.width, self.aligned)
