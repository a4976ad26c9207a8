"""An environment with its wrappers, matched to a twin."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from pbrl_gym.engine.learner import NO_GRID
from pbrl_gym.engine.twins import arithmetic, pcg, releases
from pbrl_gym.engine.twins.acrobot import Acrobot
from pbrl_gym.engine.twins.bandit import Bandit
from pbrl_gym.engine.twins.base import NoTwin, Twin
from pbrl_gym.engine.twins.cartpole import CartPole
from pbrl_gym.engine.twins.mountain_car import MountainCar
from pbrl_gym.engine.twins.provenance import is_checked
from pbrl_gym.engine.twins.toy_text import ToyText
from pbrl_gym.envs.bandits import KINDS
from pbrl_gym.wrappers import DiscretizeObservation, EntropyObservation

_WRAPPERS = TimeLimit, OrderEnforcing, PassiveEnvChecker, DiscretizeObservation, EntropyObservation
# Each stock class by module and name, so that looking one up imports nothing. The numbers are the
# observation's shape and the actions, where the twin fixes them.
_TWINS: dict[tuple[str, str], tuple[type[Twin], tuple[int, ...], int | None]] = {
    ("gymnasium.envs.classic_control.cartpole", "CartPoleEnv"): (CartPole, (4,), 2),
    ("gymnasium.envs.classic_control.mountain_car", "MountainCarEnv"): (MountainCar, (2,), 3),
    ("gymnasium.envs.classic_control.acrobot", "AcrobotEnv"): (Acrobot, (6,), None),
    ("gymnasium.envs.toy_text.frozen_lake", "FrozenLakeEnv"): (ToyText, (), None),
    ("gymnasium.envs.toy_text.cliffwalking", "CliffWalkingEnv"): (ToyText, (), None),
    ("gymnasium.envs.toy_text.taxi", "TaxiEnv"): (ToyText, (), None),
    **{(kind.__module__, kind.__name__): (Bandit, (), None) for kind in KINDS},
}
NO_LIMIT = 2**62


def layers(env: Any) -> Iterator[Any]:
    """Each wrapper from the outside in, and then the environment."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


class Stack:
    """The twin of an environment and what its wrappers do. Raises `NoTwin` if there is none.

    If only a Gymnasium release is to blame, and `warn` is set, it says so once in a process.
    """

    def __init__(self, env: object, *, warn: bool = True) -> None:
        if not isinstance(env, gym.Env):
            raise NoTwin("it is a vector environment")
        changed = _changed_by_release(env)
        try:
            # Even if the release has changed: a user who has a reason of their own is not warned.
            self._read(env)
        except (AttributeError, LookupError, TypeError):
            if not changed:
                raise
        if changed:
            reason = (
                f"the {changed[0]} of Gymnasium {gym.__version__} is not what the compiled twin "
                "was checked against"
            )
            if warn:
                releases.warn_once(reason)
            raise NoTwin(reason)

    def _read(self, env: gym.Env[Any, Any]) -> None:
        *wrappers, core = layers(env)
        self._timers: list[Any] = [layer for layer in wrappers if type(layer) is TimeLimit]
        self.limit = min((timer._max_episode_steps for timer in self._timers), default=NO_LIMIT)
        if not isinstance(self.limit, int | np.integer) or self.limit > NO_LIMIT:
            raise NoTwin(f"its time limit is {self.limit!r}")
        views = [layer for layer in wrappers if type(layer) is DiscretizeObservation]
        self.entropy = next((each for each in wrappers if type(each) is EntropyObservation), None)
        for wrapper in wrappers:
            changes_space = wrapper in views or wrapper is self.entropy
            if wrapper._action_space is not None or (
                wrapper._observation_space is not None and not changes_space
            ):
                raise NoTwin(f"the spaces of its {type(wrapper).__name__} have been replaced")
        if len(views) > 1:
            raise NoTwin("it is discretized twice")
        self.view = views[0].state_grid if views else NO_GRID
        self.twin = _twin_of(core)
        self.dims = math.prod(core.observation_space.shape)
        self._generator = np.zeros((4, 1), np.uint64)
        self._world = self.twin.world(self._generator)
        self._raw = np.zeros((self.dims, 1))
        self.parts = {
            "World": type(self._world),
            "twin_reset": self.twin.reset,
            "twin_step": self.twin.step,
            "DISCRETIZED": bool(views),
        }

    def stage(self) -> tuple[Any, ...]:
        """The environment's present state, as the compiled loop takes it."""
        self._generator[:, 0] = pcg.words(self.twin.env.np_random.bit_generator)
        self.twin.load(self._world)
        return tuple(self._world), tuple(self.view), self._raw

    def store(self, clock: np.ndarray, steps: int) -> None:
        """Leave the environment and its wrappers as `steps` on the twin have left the stage."""
        pcg.advance_to(self.twin.env.np_random.bit_generator, self._generator)
        self.twin.store(self._world, int(clock[2]))
        for timer in self._timers:
            timer._elapsed_steps = int(clock[1])
        if self.entropy is not None:
            self.entropy.position += steps


def _changed_by_release(env: gym.Env[Any, Any]) -> list[str]:
    """The classes that Gymnasium has changed, moved or added. A user's own raise `NoTwin`."""
    *wrappers, core = layers(env)
    changed = []
    for wrapper in wrappers:
        kind = type(wrapper)
        if kind not in _WRAPPERS and not releases.is_added_by_make(kind):
            raise NoTwin(f"it is wrapped in {kind.__name__}")
        if kind not in _WRAPPERS or not is_checked(wrapper):
            changed.append(kind.__name__)
    kind = type(core)
    listed = (kind.__module__, kind.__name__) in _TWINS
    moved = not listed and _is_moved(kind)
    if not (listed or moved) or vars(sys.modules[kind.__module__]).get(kind.__name__) is not kind:
        raise NoTwin(f"{kind.__name__} has no compiled twin")
    if moved or not is_checked(core):
        changed.append(kind.__name__)
    return changed


def _is_moved(kind: type) -> bool:
    """Whether this is a stock class that its usual package now imports from another module."""
    packages = [module.rpartition(".")[0] for module, name in _TWINS if name == kind.__name__]
    exported = [getattr(sys.modules.get(package), kind.__name__, None) for package in packages]
    return releases.is_gymnasiums(kind.__module__) and kind in exported


def _twin_of(core: Any) -> Twin:
    twin, shape, actions = _TWINS[type(core).__module__, type(core).__name__]
    if core.render_mode is not None:
        raise NoTwin("it renders")
    generator = core._np_random
    if generator is not None and not (
        type(generator) is np.random.Generator and type(generator.bit_generator) is np.random.PCG64
    ):
        raise NoTwin("its random generator is not NumPy's default")
    observations, moves = core.observation_space, core.action_space
    if (
        type(observations) is not (gym.spaces.Box if shape else gym.spaces.Discrete)
        or observations.shape != shape
        or getattr(observations, "start", 0) != 0
        or (moves.start, moves.n) != (0, actions or moves.n)
    ):
        raise NoTwin("its spaces have been replaced")
    arithmetic.require_draws()
    return twin(core)
