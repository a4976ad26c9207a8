"""An environment with its wrappers, matched to a twin."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from pbrl_gym.engine.learner import NO_GRID
from pbrl_gym.engine.twins import pcg
from pbrl_gym.engine.twins.acrobot import Acrobot
from pbrl_gym.engine.twins.bandit import Bandit
from pbrl_gym.engine.twins.base import NoTwin, Twin
from pbrl_gym.engine.twins.cartpole import CartPole
from pbrl_gym.engine.twins.mountain_car import MountainCar
from pbrl_gym.engine.twins.provenance import require_stock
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
    """The twin of an environment and what its wrappers do. Raises `NoTwin` if there is none."""

    def __init__(self, env: Any) -> None:
        if not isinstance(env, gym.Env):
            raise NoTwin("it is a vector environment")
        *wrappers, core = layers(env)
        self._timers: list[Any] = [layer for layer in wrappers if type(layer) is TimeLimit]
        self.limit = min((timer._max_episode_steps for timer in self._timers), default=NO_LIMIT)
        if not isinstance(self.limit, int | np.integer) or self.limit > NO_LIMIT:
            raise NoTwin(f"its time limit is {self.limit!r}")
        views = [layer for layer in wrappers if type(layer) is DiscretizeObservation]
        self.entropy = next((each for each in wrappers if type(each) is EntropyObservation), None)
        for wrapper in wrappers:
            if type(wrapper) not in _WRAPPERS:
                raise NoTwin(f"it is wrapped in {type(wrapper).__name__}")
            require_stock(wrapper)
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


def _twin_of(core: Any) -> Twin:
    kind = type(core)
    entry = _TWINS.get((kind.__module__, kind.__name__))
    if entry is None or getattr(sys.modules[kind.__module__], kind.__name__) is not kind:
        raise NoTwin(f"{kind.__name__} has no compiled twin")
    twin, shape, actions = entry
    require_stock(core)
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
    return twin(core)
