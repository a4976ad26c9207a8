"""The clock of a comparison, which must resolve runs of a few milliseconds."""

import time
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

_COARSEST_TICK = 5e-4
_PATIENCE = 0.1  # seconds to wait for a tick


class Clock(NamedTuple):
    """A function that gives seconds, and what it counts."""

    now: Callable[[], float]
    kind: Literal["cpu", "wall"]


@cache
def training_clock() -> Clock:
    """The process's CPU time, or elapsed time where that moves in coarse ticks.

    Windows counts CPU time in ticks of 15.6 ms and reports a resolution of 100 ns, so the tick is
    measured. A run keeps to one thread, so on an idle core the two clocks agree.
    """
    ticks = filter(None, (_tick() for _ in range(3)))
    if min(ticks, default=0) > _COARSEST_TICK:
        return Clock(time.perf_counter, "wall")
    return Clock(lambda: time.process_time(), "cpu")


def _tick() -> float | None:
    before, deadline = time.process_time(), time.perf_counter() + _PATIENCE
    while time.perf_counter() < deadline:
        if (now := time.process_time()) != before:
            return now - before
    return None
