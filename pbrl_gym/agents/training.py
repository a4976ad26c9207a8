"""One `learn` call: choose the engine, then run it in short stretches."""

import math
import time
from collections.abc import Callable
from typing import Any

from pbrl_gym.engine.session import CHUNK, STRETCH_SECONDS, Session
from pbrl_gym.engine.single import Watcher
from pbrl_gym.engine.steps import STEPS
from pbrl_gym.engine.twins import NoTwin, Stack

ENGINES = ("auto", "python", "compiled")


def find_twin(engine: str, env: Any, interpreted: bool, has_callback: bool) -> Stack | None:
    """The twin to train on, or None for the Python loop."""
    if engine == "python":
        return None
    try:
        if interpreted:
            raise NoTwin("this agent's rule runs in Python")
        if has_callback:
            raise NoTwin("a callback needs every step in Python")
        return Stack(env, warn=engine == "auto")
    except NoTwin as reason:
        if engine == "compiled":
            raise ValueError(
                f'engine="compiled" cannot run here, because {reason}: use engine="auto"'
            ) from None
        return None


def train(
    session: Session,
    driver: Any,
    stack: Stack | None,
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
    counts, going = session.counts, True
    due_episode, due_step = len(session.history) + episodes, counts[STEPS] + steps
    while going and counts[STEPS] < last_step:
        count = int(min(session.stretch, min(last_step, due_step) - counts[STEPS]))
        ends = int(min(due_episode - len(session.history), 2 * CHUNK + driver.slots))
        began, finished = time.perf_counter(), len(session.history)
        if stack is None:
            going = driver.run_python(session, count, ends, watch)
        else:
            driver.run_twin(session, stack, count, ends)
        if len(session.history) > finished and (stack is not None or not driver.monitored):
            session.history.monitored.clear()  # those were another environment's
        rate = count / max(time.perf_counter() - began, 1e-6)
        session.stretch = int(min(max(16, rate * STRETCH_SECONDS), 16 * count + 128, CHUNK))
        due = len(session.history) >= due_episode or counts[STEPS] >= due_step
        if due:
            due_episode, due_step = len(session.history) + episodes, counts[STEPS] + steps
        pause(due)
