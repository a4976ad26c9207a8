"""Making a user's environment, and looking into it, be it one or a vector of either kind."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard, overload

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from pbrl_gym.aliases import Env, Space
from pbrl_gym.interop.sb3 import is_vec_env

if TYPE_CHECKING:
    from pbrl_gym.interop.sb3 import VecEnv

EnvOrVector: TypeAlias = "Env | VectorEnv | VecEnv"
GivenEnv: TypeAlias = "str | EnvSpec | Env | VectorEnv | VecEnv"


class HasSpaces(Protocol):
    """A model, or an environment."""

    @property
    def observation_space(self) -> Space: ...

    @property
    def action_space(self) -> Space: ...


def is_env(env: object) -> TypeGuard[EnvOrVector]:
    """Whether `env` is an environment, or a vector of them of either library."""
    return isinstance(env, gym.Env | VectorEnv) or is_vec_env(env)


@overload
def make_env(env: str | EnvSpec, **kwargs: object) -> Env: ...
@overload
def make_env(env: GivenEnv) -> EnvOrVector: ...
def make_env(env: GivenEnv, **kwargs: Any) -> EnvOrVector:
    """An environment from an id or a spec; an environment or a vector of them as it is."""
    if isinstance(env, str | EnvSpec):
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


def spaces_of(owner: HasSpaces) -> tuple[Space, Space]:
    """The observation and action spaces; of a vector, those of one environment."""
    if isinstance(owner, VectorEnv):
        return owner.single_observation_space, owner.single_action_space
    return owner.observation_space, owner.action_space


def require_spaces(model: HasSpaces, env: HasSpaces) -> None:
    """Refuse an environment whose spaces are not the model's."""
    names = "observation", "action"
    for name, own, given in zip(names, spaces_of(model), spaces_of(env), strict=True):
        if own != given:
            raise ValueError(f"the model's {name} space is {own}, and the environment's {given}")


def attribute(env: EnvOrVector, name: str) -> Any:
    """An attribute of the environment (the first, in a vector) or a wrapper of it, or None."""
    with suppress(AttributeError):
        if isinstance(env, gym.Env):
            return env.get_wrapper_attr(name)
        if isinstance(env, VectorEnv):
            # Asking a worker for an attribute it lacks would shut that worker down.
            vector: Any = env.unwrapped
            return vector.get_attr(name)[0] if vector.call("has_wrapper_attr", name)[0] else None
        return env.get_attr(name, 0)[0] if env.has_attr(name) else None
    return None


def name_of(env: Env) -> str:
    """The environment's id, or the name of its class."""
    spec = env.unwrapped.spec
    return spec.id if spec is not None else type(env.unwrapped).__name__


def is_cartpole(env: "EnvOrVector | None") -> bool:
    """Whether `env` is Gymnasium's CartPole, a subclass, or a vector of them."""
    module = sys.modules.get("gymnasium.envs.classic_control.cartpole")
    if env is None or module is None:
        return False
    core = env.unwrapped if isinstance(env, gym.Env | VectorEnv) else None
    if isinstance(core, module.CartPoleEnv | module.CartPoleVectorEnv):
        return True
    return not isinstance(env, gym.Env) and attribute(env, "polemass_length") is not None


def members(env: EnvOrVector) -> list[Env]:
    """The environment, or those of a vector that live in this process."""
    return [env] if isinstance(env, gym.Env) else list(getattr(env.unwrapped, "envs", ()))
