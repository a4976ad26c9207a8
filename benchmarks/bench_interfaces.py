"""Each interface that users call, small and large, against Stable-Baselines3 or Gymnasium."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.bench_learn import TASK, learning, stepping
from benchmarks.harness import Row, at_most, lead, rate, seconds
from pbrl_gym import PBRL, QLearning, sources
from pbrl_gym.wrappers import DiscretizeObservation, EntropyObservation


class Drift(gym.Env[Any, Any]):
    """A cheap environment of any size: a random walk that pays for matching its first dimension."""

    def __init__(self, dims: int, actions: int) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (dims,))
        self.action_space, self._actions, self._t = gym.spaces.Discrete(actions), actions, 0
        self._path = np.random.default_rng(0).normal(size=(5000, dims)).cumsum(0).astype(np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._path[self._t % 5000], {}

    def step(self, action: int) -> Any:
        reward = -abs(action - self._path.item(self._t % 5000, 0) % self._actions)
        self._t += 1
        return self._path[self._t % 5000], reward, False, self._t % 100 == 0, {}


def _each(call: Callable[[], Any], times: int) -> float:
    return seconds(lambda: [call() for _ in range(times)]) / times


def _race(job: str, ours: float, theirs: float, name: str, target: float | None = None) -> Row:
    return lead(
        job, f"{ours * 1e6:,.1f} µs", f"{name} {theirs * 1e6:,.1f} µs", theirs / ours, target
    )


def _models() -> Iterator[Row]:
    model, ppo = PBRL(TASK, seed=0).learn(), PPO("MlpPolicy", TASK, seed=0)
    batch = np.random.default_rng(0).normal(0, 0.1, (4096, 4)).astype(np.float32)
    for job, observation, times, target in [
        ("predict, one observation", batch[0], 2000, 10),
        ("predict, batch of 16", batch[:16], 1000, 2),
        ("predict, batch of 4,096", batch, 20, 2),
    ]:
        pair = (_each(partial(each.predict, observation), times) for each in (model, ppo))
        yield _race(job, *pair, "PPO", target)  # type: ignore[call-arg]
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder) / "ours.zip", Path(folder) / "theirs.zip"
        yield _race(
            "save", _each(lambda: model.save(ours), 5), _each(lambda: ppo.save(theirs), 5), "PPO"
        )
        yield _race(
            "load", _each(lambda: PBRL.load(ours), 5), _each(lambda: PPO.load(theirs), 5), "PPO"
        )


def _wrappers() -> Iterator[Row]:
    def added(wrapper: Any) -> float:
        return 1 / stepping(wrapper(gym.make("MountainCar-v0"))) - bare

    bare = 1 / stepping(gym.make("MountainCar-v0"))
    theirs = added(partial(gym.wrappers.DiscretizeObservation, bins=6))
    yield _race(
        "DiscretizeObservation, added", added(DiscretizeObservation), theirs, "Gymnasium's", 3
    )
    theirs = added(partial(gym.wrappers.TimeAwareObservation, flatten=False))
    yield _race(
        "EntropyObservation, added", added(EntropyObservation), theirs, "TimeAwareObservation"
    )


def _training() -> Iterator[Row]:
    stop = partial(StopTrainingOnMaxEpisodes, 10**9)
    sizes = [(2, 2), (12, 2), (2, 32), (2, 1024), (12, 1024)]
    for job, make, callback, approximator in [
        ("a function callback", partial(gym.make, TASK), lambda: lambda *_: True, "tiles"),
        ("an SB3 callback", partial(gym.make, TASK), stop, "tiles"),
        ("DummyVecEnv of 1", partial(make_vec_env, TASK, 1), type(None), "tiles"),
        ("DummyVecEnv of 8", partial(make_vec_env, TASK, 8), type(None), "tiles"),
        *(
            (
                f"{dims} dimensions, {actions:,} actions",
                partial(Drift, dims, actions),
                type(None),
                form,
            )
            for form, some in [("tiles", sizes), ("network", sizes[1:2])]
            for dims, actions in some
        ),
    ]:
        ppo = PPO("MlpPolicy", make(), n_steps=256, seed=0)
        theirs = seconds(partial(ppo.learn, 2048, callback()), 1) / 2048
        ours = 1 / learning(PBRL, make(), 20_000, callback(), approximator=approximator)
        yield _race(f"learn with {approximator}, {job}", ours, theirs, "PPO", 2)
    for mode, slots in [("sync", 8), ("vector_entry_point", 256)]:
        envs, actions = gym.make_vec(TASK, slots, mode), np.arange(slots) % 2
        envs.reset(seed=0)
        bare = _each(partial(envs.step, actions), 500) / slots
        ours = 1 / learning(QLearning, envs, 4000 * slots)
        yield _race(f"QLearning.learn, Gymnasium vector of {slots}", ours, bare, "bare steps")


def _sources() -> Iterator[Row]:
    count = 5_000_000
    normal = count / seconds(
        lambda: np.random.default_rng(0).normal(0.5, 33, count).round().astype(np.int16)
    )
    laser, recording = sources.LaserChaos(), sources.Recording(sources.Normal().sample(10**6))
    noise = sources.Normal(), sources.Correlated(-0.5), sources.Uniform()
    for source in (laser, sources.Surrogate(laser), *noise, recording):
        ours = count / seconds(partial(source.sample, count))
        job = f"{type(source).__name__}.sample"
        yield lead(job, rate(ours), f"NumPy normal {rate(normal)}", ours / normal)


def run() -> Iterator[Row]:
    """The rows of this benchmark."""
    torch.set_num_threads(1)
    for rows in (_models, _wrappers, _training, _sources):
        yield from rows()
    command = Path(sys.executable).with_name("pbrl-gym")
    for line, target in [("--help", 0.5), (f"train {TASK}", None)]:
        taken = seconds(partial(subprocess.check_output, [command, *line.split()]))
        yield at_most(f"pbrl-gym {line}", f"{taken:.2f} s", taken, target)
