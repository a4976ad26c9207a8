"""An environment in a form that any process can make fresh copies of."""

import pickle
from typing import Any

import cloudpickle
import gymnasium as gym

from pbrl_gym.agents.task import make_env


class EnvRecipe:
    """Calling it makes the environment anew: from an id, a function, or a copy of an instance.

    An id travels as its registration, so one registered only in this process reaches workers too.
    """

    def __init__(self, env: Any, kwargs: dict[str, Any] | None = None) -> None:
        self.kwargs = dict(kwargs or {})
        self._source: Any = env
        if isinstance(env, str):
            made = make_env(env, **self.kwargs)
            self._source = gym.spec(made.unwrapped.spec.id)
            made.close()
        elif isinstance(env, gym.Env):
            if kwargs:
                raise ValueError("env_kwargs needs an id or a function, not a made environment")
            try:
                self._source = cloudpickle.dumps(env)
            except (TypeError, ValueError, pickle.PicklingError) as error:
                raise TypeError(
                    f"{env} cannot be copied ({error}): pass its id, or a function that makes it"
                ) from error
        elif not callable(env):
            raise TypeError(
                f"env must be one Gymnasium environment, an id or a function, not {env!r:.80}"
            )

    def __call__(self) -> gym.Env[Any, Any]:
        if isinstance(self._source, bytes):
            return pickle.loads(self._source)
        if callable(self._source):
            env = self._source(**self.kwargs)
            if not isinstance(env, gym.Env):
                raise TypeError(
                    f"the function must give one Gymnasium environment, not {env!r:.80}"
                )
            return env
        # Given a spec, gym.make takes its time limit and wrappers as it does for the id.
        return make_env(self._source, **self.kwargs)


def name_of(env: gym.Env[Any, Any]) -> str:
    """The environment's id, or its class's name."""
    spec = env.unwrapped.spec
    return spec.id if spec is not None else type(env.unwrapped).__name__
