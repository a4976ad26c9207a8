"""What an agent needs to know about the environment it is given."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from pbrl_gym import checks
from pbrl_gym.engine.twins import layers
from pbrl_gym.interop.sb3 import is_vec_env

MAX_ACTIONS = 65_536


def is_env(env: object) -> bool:
    """Whether `env` is an environment, or a vector of them of either library."""
    return isinstance(env, gym.Env | VectorEnv) or is_vec_env(env)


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
    if not is_env(env):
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


def require_spaces(model: Any, env: Any) -> None:
    """Refuse an environment whose spaces are not the model's."""
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    for name in ("observation", "action"):
        own, given = getattr(model, f"{name}_space"), getattr(env, f"{prefix}{name}_space")
        if own != given:
            raise ValueError(f"the model's {name} space is {own}, and the environment's {given}")


def attribute(env: Any, name: str) -> Any:
    """An attribute of the environment (the first, in a vector) or a wrapper of it, or None."""
    with suppress(AttributeError):
        if is_vec_env(env):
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


def clocks(env: Any) -> Callable[[], list[int]]:
    """A quick function that reads the first environment's timers and monitors."""
    counters = [
        (vars(layer), name)
        for first in members(env)[:1]
        for layer in layers(first)
        for name in ("_elapsed_steps", "total_steps")
        if isinstance(vars(layer).get(name, ()), int | None)
    ]
    return lambda: [attributes[name] for attributes, name in counters]


def whereabouts(env: Any) -> str:
    """Text that changes whenever the environment is reset or stepped, as far as can be seen."""
    return f"{[saved_state(first) for first in members(env)[:1]]}{clocks(env)()}"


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
