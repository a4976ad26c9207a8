"""What a twin is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from pbrl_gym.aliases import Env

World = TypeVar("World", bound=tuple[object, ...])


class NoTwin(Exception):
    """The reason why an environment has to run in Python."""


class Twin(ABC, Generic[World]):
    """An environment's dynamics as two kernels over a *world*.

    A world is a NamedTuple of parameters and of arrays whose last axis is the lane. It has a
    field `generator`: each lane's PCG64 state.

    - `reset(world, lane, observations)` starts an episode.
    - `step(world, lane, action, observations, exact)` gives `(reward, terminated)`. The action
      is an integer, or the one float32 of a `Box`. Without `exact`, it may use sines, cosines and
      reciprocals that are accurate only to rounding.

    Both write the observation, in the precision that the environment gives it, to
    `observations[:, lane]`.
    """

    reset: ClassVar[Callable[..., None]]
    step: ClassVar[Callable[..., tuple[float, bool]]]
    resets_in_python: ClassVar[bool] = False
    """Whether `reset` is right only to rounding, so that `learn` calls the environment's own."""

    def __init__(self, env: Env) -> None:
        """Read the parameters of `env`, or raise `NoTwin`."""
        self.env: Any = env

    @abstractmethod
    def world(self, generator: np.ndarray) -> World:
        """A world with as many lanes as `generator`, as the environment is before any episode."""

    @abstractmethod
    def load(self, world: World) -> None:
        """Copy the environment's state, within an episode, to lane 0."""

    @abstractmethod
    def store(self, world: World, action: int | np.float32) -> None:
        """Copy lane 0 to the environment, just after it stepped with `action`."""

    def masks(self) -> np.ndarray:
        """The mask that the environment's info has in each state: (states, actions) bytes."""
        raise NoTwin("its twin has no action masks")


def parameters(env: object, *names: str) -> list[float]:
    """Attributes of `env` that must be plain numbers: other types would round differently."""
    found = [getattr(env, name) for name in names]
    for name, value in zip(names, found, strict=True):
        if type(value) not in (int, float, np.float64) or not math.isfinite(value):
            raise NoTwin(f"its {name} is {value!r}, not a finite Python number")
    return [float(value) for value in found]


def weak_parameters(env: object, *names: str) -> list[float]:
    """`parameters` that meet a float32, which NumPy's own float64 would widen."""
    for name in names:
        if isinstance(getattr(env, name), np.generic):
            raise NoTwin(f"its {name} is a NumPy number")
    return parameters(env, *names)
