"""Making any number of environments like the one a user names, here or in a worker."""

import copy
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from pbrl_gym.aliases import Env, Keywords
from pbrl_gym.copying import copy_attributes
from pbrl_gym.tasks.access import make_env

EnvFactory = Callable[[], Env]
EnvLike: TypeAlias = str | EnvSpec | Env | Callable[..., Env]
"""An environment's id or spec, an instance to copy, or a function that makes one."""


def env_factory(env: EnvLike, env_kwargs: Keywords | None = None) -> EnvFactory:
    """A function that gives a new environment at each call, from an id, an instance or a factory.

    It carries an id's registration with it, so it works in a process where that is unknown.
    """
    kwargs = dict(env_kwargs or {})
    if isinstance(env, str | EnvSpec):
        with make_env(env, **kwargs) as made:
            registered = cast(EnvSpec, made.unwrapped.spec)
        spec = env if isinstance(env, EnvSpec) else gym.spec(registered.id)
        if isinstance(spec.entry_point, str):
            creator: Any = load_env_creator(spec.entry_point)
            spec = dataclasses.replace(spec, entry_point=creator)
        return partial(make_env, spec, **kwargs)
    if callable(env) and not isinstance(env, gym.Env):
        make = partial(env, **kwargs)
        first, second = _single(make()), _single(make())
        if first.unwrapped is second.unwrapped:  # `lambda: env`
            return partial(_copy, first)
        first.close()
        second.close()
        return make
    if kwargs:
        raise ValueError("env_kwargs are for an id or a factory, not for an environment instance")
    return partial(_copy, _single(env))


def _single(env: object) -> Env:
    if not isinstance(env, gym.Env):
        raise TypeError(
            "env must be one Gymnasium environment (not a vector of them), its id, or a function "
            f"that makes it; got {env!r:.80}"
        )
    return env


def _copy(env: Env) -> Env:
    try:
        made = copy.deepcopy(env)
    except Exception as error:
        raise TypeError(
            f"{env} cannot be copied ({error}): pass a function that makes the environment"
        ) from error
    if isinstance(made.unwrapped, gym.utils.EzPickle):
        # These are rebuilt from their arguments, which would lose a parameter set afterwards.
        copy_attributes(env.unwrapped, made.unwrapped, {})
    if made.unwrapped.render_mode == "human":  # or each copy would open a window
        made.unwrapped.render_mode = None
    return made
