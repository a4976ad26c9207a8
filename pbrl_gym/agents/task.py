"""What an agent needs to know about the environment it is given."""

import math
import sys
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from pbrl_gym import checks
from pbrl_gym.engine.normalization import is_sb3
from pbrl_gym.engine.twins import layers

MAX_ACTIONS = 65_536
_MOST_ITEMS = 100_000


def make_env(env: Any, **kwargs: Any) -> Any:
    """An environment from an id or a spec; an environment or a vector of them as it is."""
    if isinstance(env, str | gym.envs.registration.EnvSpec):
        try:
            return gym.make(env, **kwargs)
        except (gym.error.Error, ModuleNotFoundError, LookupError, AssertionError) as error:
            hint = " (agents take no policy: drop it)" if str(env).endswith("Policy") else ""
            raise ValueError(
                f"cannot make the environment {env!r}{hint}: {type(error).__name__}: {error}"
            ) from error
    if not (isinstance(env, gym.Env | VectorEnv) or is_sb3(env)):
        raise TypeError(
            "env must be a Gymnasium environment, its id, a Gymnasium vector environment or an "
            f"SB3 VecEnv, not {env!r:.80}"
        )
    return env


def spaces_of(env: Any) -> tuple[Any, Any]:
    """The observation and action spaces of one environment, checked."""
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    observations, actions = (
        getattr(env, f"{prefix}{of}_space") for of in ("observation", "action")
    )
    if not isinstance(actions, spaces.Discrete):
        raise TypeError(
            f"actions must be Discrete, not {actions}: wrap the environment in "
            "gymnasium.wrappers.DiscretizeAction"
        )
    checks.count("the number of actions", int(actions.n), 1, MAX_ACTIONS)
    return observations, actions


def attribute(env: Any, name: str) -> Any:
    """An attribute of the environment (the first, in a vector) or a wrapper of it, or None."""
    with suppress(AttributeError):
        if is_sb3(env):
            return env.get_attr(name, 0)[0] if env.has_attr(name) else None
        if isinstance(env, VectorEnv):
            # Asking a worker for an attribute it lacks would shut that worker down.
            vector: Any = env.unwrapped
            return vector.get_attr(name)[0] if vector.call("has_wrapper_attr", name)[0] else None
        return env.get_wrapper_attr(name)
    return None


def name_of(env: gym.Env[Any, Any]) -> str:
    """The environment's id, or the name of its class."""
    spec = env.unwrapped.spec
    return spec.id if spec is not None else type(env.unwrapped).__name__


def is_cartpole(env: Any) -> bool:
    """Whether `env` is Gymnasium's CartPole, a subclass, or a vector of them."""
    module = sys.modules.get("gymnasium.envs.classic_control.cartpole")
    if env is None or module is None:
        return False
    core = env.unwrapped if isinstance(env, gym.Env | VectorEnv) else None
    if isinstance(core, module.CartPoleEnv | module.CartPoleVectorEnv):
        return True
    return not isinstance(env, gym.Env) and attribute(env, "polemass_length") is not None


def members(env: Any) -> list[gym.Env[Any, Any]]:
    """The environment, or those of a vector that live in this process."""
    return [env] if isinstance(env, gym.Env) else list(getattr(env.unwrapped, "envs", ()))


def saved_state(env: gym.Env[Any, Any]) -> dict[str, Any]:
    """The environment's generator, and the counters of our own environments and wrappers."""
    bits = getattr(env.unwrapped._np_random, "bit_generator", None)
    return {
        "generator": None if bits is None else bits.state,
        "counters": {type(layer).__name__: layer.saved_counters() for layer in _counting(env)},
    }


def whereabouts(env: Any) -> str:
    """Text that changes whenever the environment is reset or stepped, as far as can be seen."""
    return "".join(
        f"{saved_state(first)}{[vars(layer).get('_elapsed_steps') for layer in layers(first)]}"
        for first in members(env)[:1]
    )


def restore_state(env: gym.Env[Any, Any], state: dict[str, Any]) -> None:
    """Put `env` where `saved_state` found another."""
    try:
        if state["generator"] is not None:
            bits: Any = env.unwrapped.np_random.bit_generator
            if type(bits).__name__ != state["generator"]["bit_generator"]:
                raise ValueError(f"it used a {state['generator']['bit_generator']} generator")
            bits.state = state["generator"]
        for layer in _counting(env):
            if type(layer).__name__ in state["counters"]:
                layer.restore_counters(state["counters"][type(layer).__name__])
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"cannot resume the saved model's environment: {error}") from error


def _counting(env: gym.Env[Any, Any]) -> list[Any]:
    return [layer for layer in layers(env) if hasattr(type(layer), "saved_counters")]


def origin(env: Any) -> dict[str, Any] | None:
    """The id and plain keywords that make `env` again, or None if they would make another."""
    spec = env.spec if isinstance(env, gym.Env) else None
    registered = gym.registry.get(spec.id) if spec is not None else None
    if spec is None or registered is None:
        return None
    if spec.additional_wrappers != registered.additional_wrappers:
        return None
    kwargs = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    kwargs["max_episode_steps"] = spec.max_episode_steps
    return {"id": spec.id, "kwargs": kwargs} if _items(kwargs) <= _MOST_ITEMS else None


def _items(value: Any) -> float:
    """How many numbers and texts `value` holds, or infinity if a model file cannot hold it."""
    if isinstance(value, dict | list | tuple):
        return sum(map(_items, value.items() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray | np.generic):
        return value.size if value.dtype.kind in "biuf" else math.inf
    if isinstance(value, str):
        return 1 + len(value) / 100
    return 1 if value is None or isinstance(value, int | float) else math.inf
