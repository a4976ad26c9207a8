"""One environment seen through copies of a `VecEnv`'s wrappers. Importing this loads torch."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from pbrl_gym.adapters.reward_tap import Outcome
from pbrl_gym.aliases import Env, Info, Keywords, Member, Space, Wrapper
from pbrl_gym.copying import copy_attributes
from pbrl_gym.interop.sb3 import acting_wrappers
from pbrl_gym.spaces.batches import stacked, unstacked


def _repeated(space: Space, item: Member, times: int) -> Any:
    return stacked(space, [item] * times)


def _first(space: Space, batch: Member) -> Member:
    return unstacked(space, batch)[0]


class _InEverySlot(DummyVecEnv):
    """Shows one environment in all the slots that the wrappers have made room for."""

    def __init__(self, env: Env, slots: int) -> None:
        self.envs = [env] * slots
        VecEnv.__init__(self, slots, env.observation_space, env.action_space)
        self.seed_of_reset: int | None = None
        self.outcome: Outcome = ()

    def reset(self) -> VecEnvObs:
        observation, self.reset_infos[0] = self.envs[0].reset(seed=self.seed_of_reset)
        return _repeated(self.observation_space, observation, self.num_envs)

    def step_wait(self) -> VecEnvStepReturn:
        result = self.envs[0].step(_first(self.action_space, self.actions))
        observation, reward, _, _, info = result
        self.outcome, slots = result[1:], self.num_envs
        batch = _repeated(self.observation_space, observation, slots)
        infos = [dict(info) for _ in range(slots)]
        # No slot is ever done: the next episode begins with a reset of all of them.
        return batch, np.full(slots, float(reward)), np.zeros(slots, bool), infos


class ThroughWrappers(Wrapper):
    """`env` with the observations and actions of `trained_on`, and with its own rewards.

    Normalisers keep the statistics that they have, and `trained_on` is left as it was.
    """

    def __init__(self, env: Env, trained_on: VecEnv) -> None:
        super().__init__(env)
        self._bottom = _InEverySlot(env, trained_on.num_envs)
        self._top: VecEnv = self._bottom
        for wrapper in reversed(list(acting_wrappers(trained_on))):
            made = object.__new__(type(wrapper))
            vars(made).update(vars(wrapper), venv=self._top)
            methods = wrapper.class_attributes
            stand_ins: dict[int, object] = {id(wrapper.venv): self._top, id(methods): methods}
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

    def reset(
        self, *, seed: int | None = None, options: Keywords | None = None
    ) -> tuple[Member, Info]:
        self._bottom.seed_of_reset = seed
        return _first(self.observation_space, self._top.reset()), self._bottom.reset_infos[0]

    def step(self, action: Member) -> Outcome:
        batch = self._top.step(_repeated(self.action_space, action, self._top.num_envs))[0]
        return _first(self.observation_space, batch), *self._bottom.outcome
