"""Many seeded episodes side by side: on real environments, or on the lanes of a compiled twin."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from pbrl_gym.compiling import bind
from pbrl_gym.engine.twins import NoTwin, Stack, pcg
from pbrl_gym.engine.twins.base import observe
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.grid import Grid

# The stack fills these in.
World: Any = None
twin_reset: Any = None
twin_step: Any = None


def stacked(space: gym.Space[Any], items: Sequence[Any]) -> Any:
    """Members of `space` as one batch, as a vector environment gives them."""
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


def unstacked(space: gym.Space[Any], batch: Any) -> list[Any]:
    """The members of a batch, as a single environment takes and gives them."""
    if isinstance(space, gym.spaces.Discrete):
        return np.asarray(batch).tolist()
    return list(iterate(gym.vector.utils.batch_space(space), batch))


class RealBatch:
    """One environment for each episode, made when first needed and then reused."""

    width = 100

    def __init__(self, make: EnvFactory) -> None:
        self._make, self._envs = make, [make()]
        self._shown: list[Any] = []

    def reset(self, seeds: Sequence[int]) -> None:
        """Start an episode for each seed, of which there are at most `width`."""
        self._envs += [self._make() for _ in range(len(seeds) - len(self._envs))]
        self._shown = [self._envs[lane].reset(seed=seed)[0] for lane, seed in enumerate(seeds)]

    def observations(self, lanes: np.ndarray) -> Any:
        """What those episodes show now, as a batch."""
        shown = [self._shown[lane] for lane in lanes.tolist()]
        return stacked(self._envs[0].observation_space, shown)

    def step(self, lanes: np.ndarray, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """Step those episodes, and give their rewards and whether each has ended."""
        rewards, ended = np.empty(len(lanes)), np.empty(len(lanes), bool)
        each = unstacked(self._envs[0].action_space, actions)
        for row, (lane, action) in enumerate(zip(lanes.tolist(), each, strict=True)):
            self._shown[lane], rewards[row], *flags, _ = self._envs[lane].step(action)
            ended[row] = any(flags)
        return rewards, ended

    def close(self) -> None:
        """Close the environments."""
        for env in self._envs:
            env.close()


def _reset_lanes(stage: Any) -> None:
    world, view, raw, shown = World(*stage[0]), Grid(*stage[1]), stage[2], stage[3]
    for lane in range(raw.shape[1]):
        twin_reset(world, lane, raw)
        observe(view, raw, shown, lane)


def _step_lanes(
    stage: Any, lanes: np.ndarray, actions: np.ndarray, rewards: np.ndarray, ended: np.ndarray
) -> None:
    world, view, raw, shown = World(*stage[0]), Grid(*stage[1]), stage[2], stage[3]
    for row in range(len(lanes)):
        rewards[row], ended[row] = twin_step(world, lanes[row], actions[row], raw, True)
        observe(view, raw, shown, lanes[row])


class TwinBatch:
    """The episodes of `RealBatch`, bit for bit, on a twin. Raises `NoTwin` if there is none."""

    width = 4096

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env, self._stack = env, Stack(env)
        if self._stack.entropy is not None:
            raise NoTwin("each episode has an entropy channel of its own")
        self._space: Any = env.observation_space

    def reset(self, seeds: Sequence[int]) -> None:
        """Start an episode for each seed."""
        stack, lanes = self._stack, len(seeds)
        words = [pcg.words(np.random.PCG64(seed)) for seed in seeds]
        world = stack.twin.world(np.array(words, np.uint64).T.copy())
        self._shown = np.zeros((int(np.prod(self._space.shape)), lanes))
        self._stage = tuple(world), tuple(stack.view), np.zeros((stack.dims, lanes)), self._shown
        bind(_reset_lanes, (self._stage,), **stack.parts)(self._stage)
        if stack.twin.resets_in_python:
            for lane, seed in enumerate(seeds):
                self._shown[:, lane] = self._env.reset(seed=seed)[0]
        example = np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros(1), np.zeros(1, bool)
        self._step, self._steps = bind(_step_lanes, (self._stage, *example), **stack.parts), 0

    def observations(self, lanes: np.ndarray) -> np.ndarray:
        """What those episodes show now, as a batch."""
        rows = self._shown.take(lanes, axis=1).T.astype(self._space.dtype, order="C")
        return rows.reshape(len(lanes), *self._space.shape)

    def step(self, lanes: np.ndarray, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """Step those episodes with actions already checked: kernels do not check indices."""
        rewards, ended = np.empty(len(lanes)), np.empty(len(lanes), bool)
        self._step(self._stage, lanes, np.array(actions, np.int64), rewards, ended)
        self._steps += 1
        return rewards, ended | (self._steps >= self._stack.limit)

    def close(self) -> None:
        """Close the environment that the twin was read from."""
        self._env.close()
