"""Recognising Stable-Baselines3's objects without importing it, which would load torch.

A program that holds one of those objects has already imported its module.
"""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, TypeGuard

from gymnasium import spaces

from pbrl_gym import checks
from pbrl_gym.aliases import Space

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize

ALGORITHMS = ("ppo", "dqn", "a2c", "sac", "td3")
"""Those that can be compared by name."""
_WATCHERS = ("VecMonitor", "VecCheckNan", "VecVideoRecorder")


def algorithms_for(actions: Space) -> list[str]:
    """Those of `ALGORITHMS` that can act in this space."""
    if isinstance(actions, spaces.Discrete):
        return ["ppo", "dqn", "a2c"]
    if isinstance(actions, spaces.Box):
        return ["ppo", "a2c", "sac", "td3"]
    return [] if isinstance(actions, spaces.Tuple | spaces.Dict) else ["ppo", "a2c"]


def _loaded(name: str) -> ModuleType | None:
    """The module `stable_baselines3.common.<name>`, if the program has imported it."""
    return sys.modules.get(f"stable_baselines3.common.{name}")


def _is_instance(item: object, module: str, name: str) -> bool:
    found = _loaded(module)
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
    found = _loaded("base_class")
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


def transposes_images(wrapper: object) -> bool:
    """Whether this is the wrapper that SB3 adds for images, whose work its `predict` also does."""
    return _is_instance(wrapper, "vec_env", "VecTransposeImage")


def is_callback_list(callback: object) -> bool:
    """Whether `callback` is a `CallbackList`."""
    return _is_instance(callback, "callbacks", "CallbackList")


def is_its_own(item: object) -> bool:
    """Whether a class or a function was written in SB3."""
    return str(getattr(item, "__module__", "")).startswith("stable_baselines3.")


def is_model_file(names: list[str]) -> bool:
    """Whether a zip with these members looks like one of SB3's models."""
    return "policy.pth" in names


def algorithm(name: str) -> type["BaseAlgorithm"]:
    """The class for one of `ALGORITHMS`. This imports SB3."""
    return getattr(checks.extra("stable_baselines3", "sb3", name), name.upper())


def console_logger(verbose: int) -> "Logger | None":
    """SB3's logger, printing if `verbose`, or None if the program has not imported SB3."""
    if (module := _loaded("logger")) is None:
        return None
    return module.Logger(None, [module.HumanOutputFormat(sys.stdout)] if verbose else [])


def tensorboard_logger(verbose: int, folder: str, name: str, new_run: bool) -> "Logger":
    """SB3's logger for TensorBoard. This imports SB3."""
    checks.extra("tensorboard", "sb3", "tensorboard_log")
    utils = checks.extra("stable_baselines3.common.utils", "sb3", "tensorboard_log")
    return utils.configure_logger(verbose, folder, name, new_run)


def packages() -> tuple[str, ...]:
    """The distributions that SB3's results depend on, or none if it is not installed."""
    return ("stable-baselines3", "torch") if find_spec("stable_baselines3") else ()
