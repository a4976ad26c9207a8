"""The return and length of each finished episode."""

from array import array

import numpy as np


class History:
    """One entry for each finished episode, in order. A length counts every step."""

    def __init__(self) -> None:
        self._entries = array("d")

    def extend(self, entries: np.ndarray) -> None:
        """Add an (episodes, 2) float64 array of returns and lengths."""
        self._entries.frombytes(entries.tobytes())

    def latest(self, episodes: int) -> np.ndarray:
        """The returns and lengths of the last `episodes`, as an (episodes, 2) array."""
        return np.frombuffer(self._entries[max(0, 2 * (len(self) - episodes)) :]).reshape(-1, 2)

    @property
    def returns(self) -> np.ndarray:
        """The sum of each episode's rewards."""
        return np.frombuffer(self._entries)[0::2].copy()

    @property
    def lengths(self) -> np.ndarray:
        """The steps in each episode."""
        return np.frombuffer(self._entries)[1::2].astype(np.int64)

    def __len__(self) -> int:
        return len(self._entries) // 2

    def __repr__(self) -> str:
        return f"History({len(self)} episodes)"
