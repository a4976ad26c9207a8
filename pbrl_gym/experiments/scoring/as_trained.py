"""Showing a model observations like those that it trained on."""

from typing import Any

from pbrl_gym.agents import Agent
from pbrl_gym.aliases import Env
from pbrl_gym.interop import sb3
from pbrl_gym.spaces.nested import walk
from pbrl_gym.tasks.access import EnvOrVector, is_env, require_spaces
from pbrl_gym.tasks.wrapper_statistics import adopt, statistics_of, with_normalizer


class AsTrained:
    """Wraps environments as the model's own was wrapped, wherever that depends on its training.

    Args:
        model: Anything with `predict`.
        trained_on: The environment that it trained on, if the model does not hold that as `env`.
    """

    def __init__(self, model: object, trained_on: "EnvOrVector | None" = None) -> None:
        self._model = model
        own = getattr(model, "env", None)
        self._env: Any = own if is_env(own) else trained_on
        if isinstance(model, Agent):
            conditions = model.conditions
            self._statistics = conditions.wrapper_statistics
            self._altered_by = conditions.altered_by
        else:
            self._statistics = [] if self._env is None else statistics_of(self._env)
        self.through_vec_env = False
        """Whether the last environment went under a `VecEnv`'s wrappers, its normaliser too."""

    def __call__(self, env: Env) -> Env:
        """`env`, whose wrappers get what training's have learned, under any that it lacks."""
        env = with_normalizer(self._statistics, env)
        adopt(self._statistics, env)
        self.through_vec_env = self._needs_vec_env(env)
        if self.through_vec_env:
            from pbrl_gym.interop.replay_wrappers import ThroughWrappers

            env = ThroughWrappers(env, self._env)
        if isinstance(self._model, Agent) or (sb3.is_algorithm(self._model) and not _images(env)):
            require_spaces(self._model, env)
        return env

    def _needs_vec_env(self, env: Env) -> bool:
        model, wrappers = self._model, list(sb3.acting_wrappers(self._env))
        if isinstance(model, Agent):
            unlike = wrappers and env.observation_space != model.observation_space
            needed = bool(self._altered_by or unlike)
            if needed and not wrappers:
                raise ValueError(
                    f"the model trained under {' and '.join(self._altered_by)}, which its file "
                    "does not hold: load it with such a VecEnv as env="
                )
        else:
            # `Actor` normalises, and SB3's `predict` transposes images.
            others = [each for each in wrappers if not sb3.transposes_images(each)]
            needed = bool(others) and not (len(wrappers) == 1 and sb3.is_normalizer(wrappers[0]))
        if not needed or env.observation_space == self._env.unwrapped.observation_space:
            return needed
        if sb3.normalizer(self._env) is not None:
            require_spaces(self._env.unwrapped, env)
        return False  # its own wrappers may do what those did, and its spaces will show


def _images(env: Env) -> bool:
    """SB3 holds the space of an image with its axes in another order."""
    return any(len(leaf.shape or ()) == 3 for _, leaf in walk(env.observation_space))
