"""Training a Stable-Baselines3 algorithm as RL Baselines3 Zoo would, under a referee."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from pbrl_gym import checks
from pbrl_gym.agents.task import name_of
from pbrl_gym.experiments.comparing import zoo
from pbrl_gym.experiments.comparing.referee import Referee
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.layout import walk


class Plan(NamedTuple):
    """An algorithm's settings, in the Zoo's terms, and where they are from: "Zoo" or "defaults"."""

    settings: dict[str, Any]
    origin: str


def plan(kind: type, keywords: dict[str, Any], env: gym.Env[Any, Any]) -> Plan:
    """The Zoo's settings for `env` if there are any, with a user's `keywords` over them."""
    keywords = dict(keywords)
    table = zoo.CONTINUOUS if isinstance(env.action_space, spaces.Box) else zoo.DISCRETE
    stock = kind.__module__.startswith("stable_baselines3.")
    wanted = keywords.pop("zoo", True) and stock and isinstance(env.observation_space, spaces.Box)
    tuned = table.get((kind.__name__, name_of(env))) if wanted else None
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    return Plan({"policy": policy, **(tuned or {}), **keywords}, "Zoo" if tuned else "defaults")


def adapted(make: EnvFactory) -> gym.Env[Any, Any]:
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


def build(kind: type, settings: dict[str, Any], referee: Referee) -> tuple[Any, int]:
    """The model, and the steps to ask of `learn` so that its schedules keep their horizon."""
    settings, budget = copy.deepcopy(settings), referee.protocol.steps
    horizon = checks.count("n_timesteps", settings.pop("n_timesteps", budget), 1)
    # Past the horizon, schedules stay at their last values. A learning rate of zero ends the run.
    ends = isinstance(settings.get("learning_rate"), zoo.Linear)
    total = horizon if ends else max(horizon, budget)
    for name, value in settings.items():
        if isinstance(value, zoo.Linear):
            settings[name] = partial(_linear, value.start, total / horizon)
    if "exploration_fraction" in settings:
        settings["exploration_fraction"] *= horizon / total
    env: Any = DummyVecEnv(
        [referee.new_env] * checks.count("n_envs", settings.pop("n_envs", 1), 1, 1024)
    )
    if settings.pop("normalize", False):
        env = VecNormalize(env, gamma=settings.get("gamma", 0.99))
    model = kind(settings.pop("policy"), env, seed=referee.run.seed, **{"device": "cpu"} | settings)
    if not (model.verbose or model.tensorboard_log):
        model.set_logger(Logger(None, []))  # the default one leaves a folder behind
    return model, total


class _Scorer(BaseCallback):
    def __init__(self, referee: Referee) -> None:
        super().__init__()
        self._referee = referee

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._referee.due:
            self._referee.score(self.model, self.num_timesteps)
        return not self._referee.over


def train(model: Any, total: int, referee: Referee) -> None:
    """One `learn` call: several would restart its schedules and round up to whole rollouts."""
    model.learn(total, callback=_Scorer(referee))
    referee.finish(model, model.num_timesteps)
