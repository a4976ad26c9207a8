"""An agent's environment as the `VecEnv` that SB3's tools expect. Importing this loads torch."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from pbrl_gym.adapters.infos import autoreset_mode, slot_info, step_info
from pbrl_gym.aliases import Env


def as_vec_env(env: Env | VectorEnv | VecEnv) -> VecEnv:
    """A `VecEnv` over `env` itself, not over a copy."""
    if isinstance(env, VecEnv):
        return env
    if isinstance(env, gym.Env):
        return DummyVecEnv([lambda: env if is_wrapped(env, Monitor) else Monitor(env)])
    return _GymnasiumVector(env)


def join_episode(env: Env, length: int, total: float) -> None:
    """Tell `as_vec_env`'s `Monitor` of an episode that has gone on without it."""
    if isinstance(env, Monitor) and (env.needs_reset or len(env.rewards) != length):
        env.rewards = [total, *[0.0] * (length - 1)][:length]
        env.needs_reset = False


class _GymnasiumVector(VecEnv):
    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        self._core: Any = (
            env.unwrapped
        )  # the sync and async vectors have more than the base declares
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        seed = self._seeds[0]
        self._reset_seeds()
        return self.env.reset(seed=seed)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        batch, rewards, terminated, truncated, merged = self.env.step(self._actions)
        dones = terminated | truncated
        infos = [step_info(slot_info(merged, slot)) for slot in range(self.num_envs)]
        for slot, observation in enumerate(iterate(self.env.observation_space, batch)):
            infos[slot]["TimeLimit.truncated"] = bool(truncated[slot] and not terminated[slot])
            if dones[slot]:
                infos[slot]["terminal_observation"] = infos[slot].get("final_obs", observation)
        if dones.any() and autoreset_mode(self.env) is not AutoresetMode.SAME_STEP:
            if not hasattr(self.env.unwrapped, "env_fns"):
                raise ValueError(
                    f"{self.env} cannot reset one environment at a time, as a VecEnv must: "
                    'make it with vectorization_mode="sync"'
                )
            batch = self.env.reset(options={"reset_mask": dones.copy()})[0]
        return batch, rewards, dones, infos

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[object]:
        vector = self._core
        if hasattr(vector, "get_attr"):
            values = vector.get_attr(attr_name)
        else:
            values = [getattr(vector, attr_name)] * self.num_envs
        return [values[slot] for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        chosen = set(self._get_indices(indices))
        old = self.get_attr(attr_name) if len(chosen) < self.num_envs else [value] * self.num_envs
        new = [value if slot in chosen else each for slot, each in enumerate(old)]
        self._core.set_attr(attr_name, new)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> list[object]:
        if indices is not None:
            raise ValueError("a Gymnasium vector environment calls all its environments together")
        return list(self._core.call(method_name, *args, **kwargs))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
