"""Recognising Stable-Baselines3's objects without importing it, which would load torch.

A program that holds one of those objects has already imported its module.
"""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize

_WATCHERS = ("VecMonitor", "VecCheckNan", "VecVideoRecorder")


def loaded(name: str) -> ModuleType | None:
    """The module `stable_baselines3.common.<name>`, if the program has imported it."""
    return sys.modules.get(f"stable_baselines3.common.{name}")


def _is_instance(item: object, module: str, name: str) -> bool:
    found = loaded(module)
    return found is not None and isinstance(item, getattr(found, name))


def is_vec_env(env: object) -> TypeGuard["VecEnv"]:
    """Whether `env` is a `VecEnv`."""
    return _is_instance(env, "vec_env", "VecEnv")


def is_normalizer(env: object) -> TypeGuard["VecNormalize"]:
    """Whether `env` is a `VecNormalize`."""
    return _is_instance(env, "vec_env", "VecNormalize")


def is_algorithm(model: object) -> TypeGuard["BaseAlgorithm"]:
    """Whether `model` is an instance of one of SB3's algorithms, or of a subclass."""
    return _is_instance(model, "base_class", "BaseAlgorithm")


def is_algorithm_class(kind: object) -> bool:
    """Whether `kind` is one of SB3's algorithms, or a subclass."""
    found = loaded("base_class")
    return found is not None and isinstance(kind, type) and issubclass(kind, found.BaseAlgorithm)


def _is_wrapper(env: object) -> TypeGuard["VecEnvWrapper"]:
    return _is_instance(env, "vec_env", "VecEnvWrapper")


def acting_wrappers(env: object) -> Iterator["VecEnvWrapper"]:
    """A `VecEnv`'s wrappers from the outside in, but for the stock ones that only watch."""
    while _is_wrapper(env):
        if type(env).__name__ not in _WATCHERS:
            yield env
        env = env.venv


def normalizer(env: object) -> "VecNormalize | None":
    """The outermost `VecNormalize` of `env`, if it has one."""
    return next(filter(is_normalizer, acting_wrappers(env)), None)
