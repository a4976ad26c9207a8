"""Training a Stable-Baselines3 algorithm as RL Baselines3 Zoo would. Importing this loads torch."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import A2C
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import (
    ActionNoise,
    NormalActionNoise,
    OrnsteinUhlenbeckActionNoise,
)
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from pbrl_gym import checks
from pbrl_gym.aliases import Env, Keywords, Space
from pbrl_gym.interop import sb3, zoo
from pbrl_gym.spaces.nested import walk

_NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


class Plan(NamedTuple):
    """An algorithm's settings, in the Zoo's terms, and where they are from: "Zoo" or "defaults"."""

    settings: Keywords
    origin: str


def plan(kind: type, keywords: Keywords, env: Env, name: str) -> Plan:
    """The Zoo's settings for `env`, called `name`, if there are any, under a user's `keywords`."""
    keywords = dict(keywords)
    table = zoo.CONTINUOUS if isinstance(env.action_space, spaces.Box) else zoo.DISCRETE
    stock = sb3.is_its_own(kind)
    wanted = keywords.pop("zoo", True) and stock and isinstance(env.observation_space, spaces.Box)
    tuned = table.get((kind.__name__, name)) if wanted else None
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    return Plan({"policy": policy, **(tuned or {}), **keywords}, "Zoo" if tuned else "defaults")


def adapted(make: Callable[[], Env]) -> Env:
    """An environment from `make`, in spaces that SB3 takes: no tuples, no nesting, no `start`."""
    env = make()
    nested = isinstance(env.observation_space, spaces.Tuple) or any(
        len(path) > 1 or np.any(getattr(leaf, "start", 0))
        for path, leaf in walk(env.observation_space)
    )
    if nested:
        env = gym.wrappers.FlattenObservation(env)
    if isinstance(actions := env.action_space, spaces.Discrete) and actions.start:
        env = gym.wrappers.TransformAction(env, actions.start.__add__, spaces.Discrete(actions.n))
    return env


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain nothing from threads, whose spinning would count as CPU time."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@cache
def rehearse() -> None:
    """Make torch load what it loads at the first update, which takes seconds."""
    model = A2C("MlpPolicy", "CartPole-v1", device="cpu")
    model.set_logger(Logger(None, []))
    model.learn(10)


def _linear(start: float, stretch: float, remaining: float) -> float:
    return start * (remaining if stretch == 1 else max(0.0, 1 - (1 - remaining) * stretch))


def _noise(kind: str, deviation: float, actions: Space) -> ActionNoise:
    zeros = np.zeros(actions.shape or ())
    return _NOISES[checks.choice("noise_type", kind, _NOISES)](zeros, zeros + deviation)


def build(
    kind: Callable[..., BaseAlgorithm],
    settings: Keywords,
    make: Callable[[], Env],
    seed: int,
    budget: int,
) -> tuple[BaseAlgorithm, int]:
    """The model, and the steps to ask of `learn` so that its schedules keep their horizon."""
    settings = copy.deepcopy(settings)
    horizon = checks.count("n_timesteps", settings.pop("n_timesteps", budget), 1)
    # Past the horizon, schedules stay at their last values. A learning rate of zero ends the run.
    ends = isinstance(settings.get("learning_rate"), zoo.Linear)
    total = horizon if ends else max(horizon, budget)
    for name, value in settings.items():
        if isinstance(value, zoo.Linear):
            settings[name] = partial(_linear, value.start, total / horizon)
    if "exploration_fraction" in settings:
        settings["exploration_fraction"] *= horizon / total
    env: VecEnv = DummyVecEnv([make] * checks.count("n_envs", settings.pop("n_envs", 1), 1, 1024))
    if settings.pop("normalize", False):
        env = VecNormalize(env, gamma=settings.get("gamma", 0.99))
    if "noise_type" in settings:
        described = settings.pop("noise_type"), settings.pop("noise_std", 0.1)
        settings.setdefault("action_noise", _noise(*described, env.action_space))
    policy = settings.get("policy_kwargs") or {}
    if policy.get("activation_fn") == "ReLU":  # the Zoo's table must not load torch
        policy["activation_fn"] = torch.nn.ReLU
    model = kind(settings.pop("policy"), env, seed=seed, **{"device": "cpu"} | settings)
    if not (model.verbose or model.tensorboard_log):
        model.set_logger(Logger(None, []))  # the default one leaves a folder behind
    return model, total


class _BeforeStep(VecEnvWrapper):
    def __init__(self, venv: VecEnv, call: Callable[[], None]) -> None:
        super().__init__(venv)
        self._call = call

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self._call()
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()


def rollout(model: BaseAlgorithm) -> int | None:
    """The steps that an on-policy algorithm collects for each update."""
    return model.n_steps * model.n_envs if isinstance(model, OnPolicyAlgorithm) else None


def train(model: BaseAlgorithm, total: int, before_step: Callable[[], None]) -> None:
    """One `learn` call: several would restart its schedules and round up to whole rollouts.

    `before_step` is called when the next step is about to be taken. A callback would come too
    soon: before the update that the last step has earned.
    """
    env = model.env
    assert env is not None

    def pause() -> None:
        paused, model.env = model.env, env  # a scorer reads the model's own wrappers
        before_step()
        model.env = paused

    try:
        model.env = _BeforeStep(env, pause)
        model.learn(total)
    finally:
        model.env = env
