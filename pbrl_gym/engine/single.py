"""Training on one Gymnasium environment, in Python or on its compiled twin."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from pbrl_gym.engine import steps
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.steps import CONTINUES, ENDED, IDLE, LOGGED, STARTED, STEPPED
from pbrl_gym.engine.twins import Stack
from pbrl_gym.sources.base import HIGHEST

Watcher = Callable[..., bool]
"""Called after each step with its observation, action, reward, two flags and info; False stops."""


class SingleDriver:
    """Steps one environment. It is reset just before an episode's first step, never ahead."""

    slots = 1

    def __init__(self, env: gym.Env[Any, Any], seed: int | None) -> None:
        self.env = env
        self.seed = seed
        """The seed for the next reset: the environment is seeded once."""
        self.running = False
        self._first_action = int(getattr(env.action_space, "start", 0))

    def keep_streams(self) -> None:
        """Do not seed the environment: its generator has been restored."""
        self.seed = None

    def _reset(self, session: Session) -> None:
        result = self.env.reset(seed=self.seed) if self.seed is not None else self.env.reset()
        self.seed = None
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("reset() must return (observation, info), as in Gymnasium's API")
        session.progress.observations[:] = session.learner.layout.columns(result[0])[0]

    def run_python(
        self, session: Session, count: int, episodes: int, watch: Watcher | None
    ) -> bool:
        """Take `count` steps, or fewer if `episodes` end first. False if `watch` stopped it."""
        tick = session.entry(steps.tick, 0, 0.0, False, False, False)
        write = session.learner.layout.writer(session.progress.observations[:, 0])
        step, reset, first = self.env.step, self.env.reset, self._first_action
        session.prepare(count)
        running, self.running = self.running, False  # an exception gives up the episode
        if not running:
            self._reset(session)
        # Choosing the next action within the update's call saves a call. It must not happen at the
        # end of a run, which would leave the random streams a step ahead.
        action = tick(IDLE if running else STARTED, 0.0, False, False, True)
        looks_ahead, going = watch is None, True
        reward: Any = 0.0
        for left in range(count - 1, -1, -1):
            if action < 0:
                if action == ENDED:
                    write(reset()[0])
                    action = tick(STARTED, 0.0, False, False, True)
                elif action == CONTINUES:
                    action = tick(IDLE, 0.0, False, False, True)
                if action < 0:
                    break
            taken = action + first
            observation, reward, terminated, truncated, info = step(taken)
            try:
                write(observation)
                action = tick(STEPPED, reward, terminated, truncated, looks_ahead and left)
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(
                    f"at step {session.counts[steps.STEPS] + 1}, the environment gave observation "
                    f"{observation!r:.80} and reward {reward!r:.40}: {error}"
                ) from error
            if action < 0:
                if watch is not None and action >= ENDED:
                    going = watch(observation, taken, reward, terminated, truncated, info)
                episodes -= action == ENDED
                if not (going and episodes):
                    break
        if action < ENDED:
            session.refuse(action, 0, reward)
        self.running = action == CONTINUES
        return going

    def run_twin(self, session: Session, stack: Stack, count: int, episodes: int) -> None:
        """The same on the twin, leaving the environment as those steps would have."""
        session.prepare(count)
        counts, at, entropy = session.counts, session.progress, stack.entropy
        first = int(counts[steps.STEPS])
        while (before := int(counts[steps.STEPS])) < first + count and counts[LOGGED] < episodes:
            running, self.running = self.running, False
            if not running:
                self._reset(session)
            if entropy is not None and before == first:
                at.signal[:count] = entropy.stream.rows(entropy.position, count)
            clock = np.array([stack.limit, at.episodes[steps.LENGTH, 0] * running, 0], np.int64)
            stage = stack.stage()
            run = session.entry(steps.run_twin, stage, clock, False, 0, 0, **stack.parts)
            stop = counts[LOGGED] + 1 if stack.twin.resets_in_python else episodes
            try:
                result = run(stage, clock, not running, first + count - before, stop)
            finally:
                stack.store(clock, int(counts[steps.STEPS]) - before)
            if result < ENDED:
                session.refuse(result, 0, np.nan)
            self.running = result == CONTINUES
        if entropy is not None:  # the Python loop may take over from here
            at.observations[-session.width :] = entropy.stream.rows(entropy.position, 1).T / HIGHEST
