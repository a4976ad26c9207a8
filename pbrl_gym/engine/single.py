"""Training on one Gymnasium environment, in Python or on its compiled twin."""

from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, cast

import gymnasium as gym
import numpy as np

from pbrl_gym.engine import steps
from pbrl_gym.engine.normalization import RewardTap
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.steps import CONTINUES, ENDED, IDLE, LOGGED, STARTED, STEPPED
from pbrl_gym.engine.twins import Stack
from pbrl_gym.sources.base import HIGHEST

_SCALARS = float, int, np.bool_, np.floating, np.integer

Watcher = Callable[..., bool]
"""Called after each step with its observation, action, reward, two flags and info; False stops."""


def action_table(space: gym.spaces.Discrete) -> Sequence[Any]:
    """Each action by its index, in the space's type. Python's integers stand for int64."""
    actions = range(int(space.start), int(space.start) + int(space.n))
    return list(actions if space.dtype == np.int64 else np.array(actions, space.dtype))


def _checked(reward: Any, terminated: Any, truncated: Any) -> float:
    """The reward as a float. Compiled code would parse text, and take anything for a flag."""
    for name, value in ("reward", reward), ("terminated", terminated), ("truncated", truncated):
        if not isinstance(value, _SCALARS):
            array = np.asarray(value)
            if array.size != 1 or not (array.dtype.kind in "biuf" or isinstance(value, Number)):
                raise TypeError(f"{name} must be one number or bool, not {value!r:.40}")
    return float(reward if isinstance(reward, _SCALARS) else np.asarray(reward).item())


class SingleDriver:
    """Steps one environment. It is reset just before an episode's first step, never ahead."""

    slots = 1

    def __init__(self, env: gym.Env[Any, Any], seed: int | None) -> None:
        self.env = env
        self.seed = seed
        """The seed for the next reset: the environment is seeded once."""
        self.running = False
        self.moved = False
        """Set by a watcher that has stepped or reset the environment, to give up the episode."""
        self.monitored = False
        """Whether a monitor among the environment's wrappers has reported an episode."""
        self._actions = action_table(cast(gym.spaces.Discrete, env.action_space))

    def keep_streams(self) -> None:
        """Do not seed the environment: its generator has been restored."""
        self.seed = None

    def _reset(self, session: Session, write: Callable[[Any], None]) -> None:
        result = self.env.reset(seed=self.seed) if self.seed is not None else self.env.reset()
        self.seed = None
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("reset() must return (observation, info), as in Gymnasium's API")
        try:
            write(result[0])
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"before step {session.counts[steps.STEPS] + 1}, reset gave {result[0]!r:.80}, "
                f"which does not fit {self.env.observation_space}: {error}"
            ) from error

    def run_python(
        self, session: Session, count: int, episodes: int, watch: Watcher | None
    ) -> bool:
        """Take `count` steps, or fewer if `episodes` end first. False if `watch` stopped it."""
        tick = session.entry(steps.tick, 0, 0.0, 0.0, False, False, False)
        write = session.learner.layout.writer(session.progress.observations[:, 0])
        tap = RewardTap.under(self.env)
        step = self.env.step if tap is None else tap.step_outer
        actions, lock, note = self._actions, session.lock, session.history.note
        session.prepare(count)
        running, self.running = self.running, False  # an exception gives up the episode
        action, self.moved = CONTINUES if running else ENDED, False
        looks_ahead, going = watch is None, True
        for left in range(count - 1, -1, -1):
            if action < 0:
                if action == ENDED:
                    self._reset(session, write)
                with lock:
                    action = tick(STARTED if action == ENDED else IDLE, 0, 0, False, False, True)
                if action < 0:
                    break
            taken = actions[action]
            observation, reward, terminated, truncated, info = step(taken)
            try:
                write(observation)
                if not (type(reward) is float and type(terminated) is type(truncated) is bool):
                    reward = _checked(reward, terminated, truncated)
                paid = reward if tap is None else tap.reward.item()
                # Choosing the next action within this call saves a call. It must not happen at the
                # end of a run, which would leave the random streams a step ahead.
                with lock:
                    action = tick(
                        STEPPED, reward, paid, terminated, truncated, looks_ahead and left
                    )
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(
                    f"at step {session.counts[steps.STEPS] + 1}, the environment gave observation "
                    f"{observation!r:.80} and reward {reward!r:.40}: {error}"
                ) from error
            if action < 0:
                if action < ENDED:
                    break
                if action == ENDED:
                    episodes -= 1
                    if info and note(info):
                        self.monitored = True
                if watch is not None:
                    going = watch(observation, taken, reward, terminated, truncated, info)
                if not (going and episodes) or self.moved:
                    break
        if action < ENDED:
            session.refuse(action, 0)
        self.running = action == CONTINUES and not self.moved
        return going

    def run_twin(self, session: Session, stack: Stack, count: int, episodes: int) -> None:
        """The same on the twin, leaving the environment as those steps would have."""
        session.prepare(count)
        counts, at, entropy = session.counts, session.progress, stack.entropy
        first = int(counts[steps.STEPS])
        write = session.learner.layout.writer(at.observations[:, 0])
        while (before := int(counts[steps.STEPS])) < first + count and counts[LOGGED] < episodes:
            running, self.running = self.running, False
            if not running:
                self._reset(session, write)
            if entropy is not None and before == first:
                at.signal[:count] = entropy.stream.rows(entropy.position, count)
            clock = np.array([stack.limit, at.episodes[steps.LENGTH, 0] * running, 0], np.int64)
            stage = stack.stage()
            run = session.entry(steps.run_twin, stage, clock, False, 0, 0, **stack.parts)
            stop = counts[LOGGED] + 1 if stack.twin.resets_in_python else episodes
            with session.lock:
                try:
                    result = run(stage, clock, not running, first + count - before, stop)
                finally:
                    stack.store(clock, int(counts[steps.STEPS]) - before)
            if result < ENDED:
                session.refuse(result, 0)
            self.running = result == CONTINUES
        if entropy is not None:  # the Python loop may take over from here
            at.observations[-session.width :] = entropy.stream.rows(entropy.position, 1).T / HIGHEST
