"""The return and length of each finished episode."""

from array import array
from collections import deque
from collections.abc import Mapping

import numpy as np

from pbrl_gym.aliases import Info

WINDOW = 100
"""The latest episodes that logs average over."""


class History:
    """One entry for each finished episode, in order. A length counts every step."""

    def __init__(self) -> None:
        self._entries = array("d")
        self.monitored: deque[Info] = deque(maxlen=WINDOW)
        """What the environment's own monitor, if it has one, said of the latest episodes."""
        self.successes: deque[float] = deque(maxlen=WINDOW)
        """`info["is_success"]` of the latest episodes that had it."""

    def note(self, info: Info) -> bool:
        """Take in the info of an episode's last step. Whether a monitor wrote to it."""
        if (success := info.get("is_success")) is not None:
            self.successes.append(float(success))
        episode = info.get("episode")
        if not (isinstance(episode, Mapping) and "r" in episode and "l" in episode):
            return False
        self.monitored.append(dict(episode))
        return True

    def summaries(self) -> deque[Info]:
        """The latest episodes' returns ("r") and lengths ("l"): a monitor's, where there is one."""
        if self.monitored:
            return self.monitored.copy()
        episodes = self.latest(WINDOW).tolist()
        return deque(({"r": total, "l": int(length)} for total, length in episodes), WINDOW)

    def extend(self, entries: np.ndarray) -> None:
        """Add an (episodes, 2) float64 array of returns and lengths."""
        self._entries.frombytes(entries.tobytes())

    def latest(self, episodes: int) -> np.ndarray:
        """The returns and lengths of the last `episodes`, as an (episodes, 2) array."""
        return np.frombuffer(self._entries[max(0, 2 * (len(self) - episodes)) :]).reshape(-1, 2)

    @property
    def returns(self) -> np.ndarray:
        """The sum of each episode's rewards."""
        return self.latest(len(self))[:, 0].copy()

    @property
    def lengths(self) -> np.ndarray:
        """The steps in each episode."""
        return self.latest(len(self))[:, 1].astype(np.int64)

    def __len__(self) -> int:
        return len(self._entries) // 2

    def __repr__(self) -> str:
        return f"History({len(self)} episodes)"
