"""One environment seen through copies of a `VecEnv`'s wrappers. Importing this loads torch."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from pbrl_gym.copying import copy_attributes
from pbrl_gym.interop.sb3 import acting_wrappers


def _repeated(space: gym.Space[Any], item: Any, times: int) -> Any:
    empty: Any = create_empty_array(space, times)
    return concatenate(space, [item] * times, empty)


def _first(space: gym.Space[Any], batch: Any) -> Any:
    return next(iter(iterate(batch_space(space), batch)))


class _InEverySlot(DummyVecEnv):
    """Shows one environment in all the slots that the wrappers have made room for."""

    def __init__(self, env: gym.Env[Any, Any], slots: int) -> None:
        self.envs = [env] * slots
        VecEnv.__init__(self, slots, env.observation_space, env.action_space)
        self.seed_of_reset: int | None = None
        self.outcome: tuple[Any, ...] = ()

    def reset(self) -> Any:
        observation, _ = self.envs[0].reset(seed=self.seed_of_reset)
        return _repeated(self.observation_space, observation, self.num_envs)

    def step_wait(self) -> Any:
        result = self.envs[0].step(_first(self.action_space, self.actions))
        observation, reward, _, _, info = result
        self.outcome, slots = result[1:], self.num_envs
        batch = _repeated(self.observation_space, observation, slots)
        infos = [dict(info) for _ in range(slots)]
        # No slot is ever done: the next episode begins with a reset of all of them.
        return batch, np.full(slots, float(reward)), np.zeros(slots, bool), infos


class ThroughWrappers(gym.Wrapper[Any, Any, Any, Any]):
    """`env` with the observations and actions of `trained_on`, and with its own rewards.

    Normalisers keep the statistics that they have, and `trained_on` is left as it was.
    """

    def __init__(self, env: gym.Env[Any, Any], trained_on: VecEnv) -> None:
        super().__init__(env)
        self._bottom = _InEverySlot(env, trained_on.num_envs)
        self._top: VecEnv = self._bottom
        for wrapper in reversed(list(acting_wrappers(trained_on))):
            made = object.__new__(type(wrapper))
            vars(made).update(vars(wrapper), venv=self._top)
            methods = wrapper.class_attributes
            stand_ins = {id(wrapper.venv): self._top, id(methods): methods}
            if left := copy_attributes(wrapper, made, stand_ins):
                raise TypeError(
                    f"the model trained under {type(wrapper).__name__}, whose {left[0]} cannot be "
                    "copied for scoring: use SB3's evaluate_policy on a second such VecEnv"
                )
            if isinstance(made, VecNormalize):
                made.training = False
            self._top = made
        self.observation_space = self._top.observation_space
        self.action_space = self._top.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._bottom.seed_of_reset = seed
        return _first(self.observation_space, self._top.reset()), {}

    def step(self, action: Any) -> Any:
        batch = self._top.step(_repeated(self.action_space, action, self._top.num_envs))[0]
        return _first(self.observation_space, batch), *self._bottom.outcome
