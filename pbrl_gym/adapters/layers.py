"""The wrappers around an environment."""

from collections.abc import Iterator

import gymnasium as gym
from gymnasium.vector import VectorWrapper

from pbrl_gym.aliases import Env, Wrapper


def layers(env: Env) -> Iterator[Env]:
    """Each wrapper from the outside in, and then the environment."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def wrappers(env: object) -> Iterator[Wrapper | VectorWrapper]:
    """The Gymnasium wrappers of an environment or of a vector, from the outside in."""
    while isinstance(env, gym.Wrapper | VectorWrapper):
        yield env
        env = env.env
