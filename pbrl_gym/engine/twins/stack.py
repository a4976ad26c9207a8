"""An environment with its wrappers, matched to a twin."""

import math
import sys
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from pbrl_gym.adapters import masks
from pbrl_gym.adapters.layers import layers
from pbrl_gym.adapters.layers import wrappers as wrappers_of
from pbrl_gym.aliases import Env
from pbrl_gym.engine.learner import Arrays
from pbrl_gym.engine.twins import arithmetic, pcg, releases
from pbrl_gym.engine.twins.acrobot import Acrobot
from pbrl_gym.engine.twins.bandit import Bandit
from pbrl_gym.engine.twins.base import NoTwin, Twin
from pbrl_gym.engine.twins.cartpole import CartPole
from pbrl_gym.engine.twins.mountain_car import MountainCar
from pbrl_gym.engine.twins.mountain_car_continuous import MountainCarContinuous
from pbrl_gym.engine.twins.pendulum import Pendulum
from pbrl_gym.engine.twins.provenance import is_checked
from pbrl_gym.engine.twins.toy_text import ToyText
from pbrl_gym.envs.bandits import KINDS
from pbrl_gym.jit import DISABLED
from pbrl_gym.spaces.actions import Actions
from pbrl_gym.spaces.grid import NO_GRID
from pbrl_gym.wrappers import DiscretizeObservation, EntropyObservation

_WRAPPERS = TimeLimit, OrderEnforcing, PassiveEnvChecker, DiscretizeObservation, EntropyObservation
_CLASSIC, _TOY_TEXT = "gymnasium.envs.classic_control", "gymnasium.envs.toy_text"


class _Entry(NamedTuple):
    twin: type[Twin[Any]]
    shape: tuple[int, ...]
    """Of the observation."""
    actions: int | None = None
    """How many, where the twin fixes that."""
    continuous: bool = False
    """Whether the action is a `Box` of one float32."""


# Each stock class by module and name, so that looking one up imports nothing.
_TWINS = {
    (f"{_CLASSIC}.cartpole", "CartPoleEnv"): _Entry(CartPole, (4,), 2),
    (f"{_CLASSIC}.mountain_car", "MountainCarEnv"): _Entry(MountainCar, (2,), 3),
    (f"{_CLASSIC}.continuous_mountain_car", "Continuous_MountainCarEnv"): _Entry(
        MountainCarContinuous, (2,), continuous=True
    ),
    (f"{_CLASSIC}.pendulum", "PendulumEnv"): _Entry(Pendulum, (3,), continuous=True),
    (f"{_CLASSIC}.acrobot", "AcrobotEnv"): _Entry(Acrobot, (6,)),
    (f"{_TOY_TEXT}.frozen_lake", "FrozenLakeEnv"): _Entry(ToyText, ()),
    (f"{_TOY_TEXT}.cliffwalking", "CliffWalkingEnv"): _Entry(ToyText, ()),
    (f"{_TOY_TEXT}.taxi", "TaxiEnv"): _Entry(ToyText, ()),
    **{(kind.__module__, kind.__name__): _Entry(Bandit, ()) for kind in KINDS},
}
NO_LIMIT = 2**62


class TwinStack:
    """The twin of an environment and what its wrappers do. Raises `NoTwin` if there is none.

    If only a Gymnasium release is to blame, and `warn` is set, it says so once in a process.
    """

    def __init__(self, env: object, *, warn: bool = True) -> None:
        if not isinstance(env, gym.Env):
            raise NoTwin("it is a vector environment")
        if DISABLED:
            raise NoTwin("NUMBA_DISABLE_JIT is set")
        self._env = env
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

    def _read(self, env: Env) -> None:
        wrappers, core = list(wrappers_of(env)), env.unwrapped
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
        self.dims = math.prod(core.observation_space.shape or ())
        self.continuous = isinstance(core.action_space, gym.spaces.Box)
        self._generator = np.zeros((4, 1), np.uint64)
        self._world = self.twin.world(self._generator)
        self._action_values = np.zeros(0, np.float32)
        self._masks = np.zeros((0, 0), np.uint8)
        self.parts: dict[str, object] = {
            "TwinWorld": type(self._world),
            "twin_reset": self.twin.reset,
            "twin_step": self.twin.step,
            "DISCRETIZED": bool(views),
            "CONTINUOUS": self.continuous,
            "MASKED": False,
        }

    def use_levels(self, actions: Actions) -> None:
        """Take a `Box` action as one of these levels."""
        if self.continuous:
            self._action_values = actions.values[0]

    def use_masks(self) -> None:
        """Give the masks that the environment's info has. Raises `NoTwin` if it has others."""
        if masks.has_method(self._env):
            raise NoTwin("its masks come from a method")
        self._masks, self.parts["MASKED"] = self.twin.masks(), True

    def masks_in(self, states: np.ndarray) -> np.ndarray:
        """The masks of the environment's own states."""
        return self._masks[states]

    def arrays(self, world: tuple[object, ...], lanes: int) -> Arrays:
        """A `Stage` on `world`, taken apart for `stage_of`."""
        rest = np.zeros((self.dims, lanes)), self._action_values, self._masks, int(self.limit)
        return tuple(world), tuple(self.view), rest

    def load(self) -> Arrays:
        """A stage of one lane in the environment's present state."""
        self._generator[:, 0] = pcg.words(self.twin.env.np_random.bit_generator)
        self.twin.load(self._world)
        return self.arrays(self._world, 1)

    def store(self, steps: int, elapsed: int, level: int) -> None:
        """Leave the environment and its wrappers as `steps` on the loaded stage have left that.

        The episode is then `elapsed` steps old, and its last action had this `level`.
        """
        pcg.advance_to(self.twin.env.np_random.bit_generator, self._generator)
        self.twin.store(self._world, self._action_values[level] if self.continuous else level)
        for timer in self._timers:
            timer._elapsed_steps = elapsed
        if self.entropy is not None:
            self.entropy.position += steps


def _changed_by_release(env: Env) -> list[str]:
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


def _twin_of(core: Env) -> Twin[Any]:
    twin, shape, actions, continuous = _TWINS[type(core).__module__, type(core).__name__]
    if core.render_mode is not None:
        raise NoTwin("it renders")
    generator = core._np_random
    if generator is not None and not (
        type(generator) is np.random.Generator and type(generator.bit_generator) is np.random.PCG64
    ):
        raise NoTwin("its random generator is not NumPy's default")
    observations, moves = core.observation_space, core.action_space
    if isinstance(moves, gym.spaces.Discrete):
        usual = not continuous and (moves.start, moves.n) == (0, actions or moves.n)
    else:
        usual = continuous and (moves.shape, moves.dtype) == ((1,), np.float32)
    if (
        type(observations) is not (gym.spaces.Box if shape else gym.spaces.Discrete)
        or observations.shape != shape
        or getattr(observations, "start", 0) != 0
        or not usual
    ):
        raise NoTwin("its spaces have been replaced")
    arithmetic.require_draws()
    return twin(core)
