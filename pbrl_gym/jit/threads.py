"""Keeping BLAS to a number of threads while compiled code runs.

Left alone, it spreads even a small product over every core, which costs CPU time and saves none.
"""

import threading
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

from pbrl_gym.jit.binding import Compiled


@cache
def _libraries() -> list[LibController]:
    import scipy.linalg.cython_blas  # noqa: F401  (numba calls the BLAS that this loads)

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Limit:
    """The number of threads belongs to the process, so the last call to end gives it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers: set[int] = set()
        self._changed: list[tuple[LibController, int]] = []

    def impose(self, threads: int) -> None:
        with self._lock:
            self._callers.add(threading.get_ident())
            for library in _libraries():
                if (before := library.get_num_threads()) != threads:
                    self._changed.append((library, before))
                    library.set_num_threads(threads)

    def lift(self) -> None:
        with self._lock:
            self._callers.discard(threading.get_ident())
            while self._changed and not self._callers:
                library, before = self._changed.pop()
                library.set_num_threads(before)


_limit = _Limit()


def on_threads(threads: int, function: Compiled) -> Compiled:
    """`function`, with BLAS kept to that many threads during each call."""

    def limited(*arguments: object) -> object:
        try:
            _limit.impose(threads)
            return function(*arguments)
        finally:
            _limit.lift()

    return limited
