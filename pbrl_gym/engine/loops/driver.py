"""What the loops that step an environment for `learn` have in common, and the loop around them."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from pbrl_gym.engine.session import CHUNK, Session

Watcher = Callable[[Any, Any, Any, Any, Any, Any], bool]
"""Called after each step with its observation, action, reward, two flags and info; False stops."""


class Driver(ABC):
    """Steps an environment, or a vector of them, for a session."""

    def __init__(self, slots: int, seed: int | None, masked: bool) -> None:
        self.slots, self.masked = slots, masked
        self.seed = seed
        """The seed for the next reset: the environment is seeded once."""
        self.running = False
        """Whether the episodes can carry on."""
        self.moved = False
        """Set by a watcher that has stepped or reset the environment, to give up the episodes."""
        self.monitored = False
        """Whether a monitor among the environment's wrappers has reported an episode."""

    def keep_streams(self) -> None:
        """Do not seed the environment: its generator has been restored."""
        self.seed = None

    @abstractmethod
    def run(self, session: Session, count: int, episodes: int, watch: Watcher | None) -> bool:
        """Take `count` steps, or fewer if `episodes` end first. False if `watch` stopped it."""


def run_in_stretches(
    session: Session,
    driver: Driver,
    last_step: float,
    *,
    watch: Watcher | None = None,
    episodes: float = math.inf,
    steps: float = math.inf,
    pause: Callable[[bool], None] = lambda due: None,
) -> None:
    """Train until the count reaches `last_step`, or `watch` says stop.

    `pause` is called between stretches, with True after every `episodes` or `steps`.
    """
    history, going = session.history, True
    due_episode, due_step = len(history) + episodes, session.steps + steps
    while going and (taken := session.steps) < last_step:
        count = int(min(session.stretch, min(last_step, due_step) - taken))
        finished, began = len(history), time.perf_counter()
        ends = int(min(due_episode - finished, 2 * CHUNK + driver.slots))
        going = driver.run(session, count, ends, watch)
        session.pace(count, time.perf_counter() - began)
        if len(session.history) > finished and not driver.monitored:
            history.monitored.clear()  # those were another environment's
        due = len(history) >= due_episode or session.steps >= due_step
        if due:
            due_episode, due_step = len(history) + episodes, session.steps + steps
        pause(due)
