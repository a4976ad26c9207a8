"""Scored episodes side by side, on the lanes of a compiled twin."""

from typing import Any

import gymnasium as gym
import numpy as np

from pbrl_gym.compiling import bind
from pbrl_gym.engine.twins import NoTwin, Stack, pcg
from pbrl_gym.engine.twins.base import observe
from pbrl_gym.experiments.scoring.actor import Actor
from pbrl_gym.experiments.scoring.episodes import Scores
from pbrl_gym.grid import Grid

_LANES = 4096

# The stack fills these in.
World: Any = None
twin_reset: Any = None
twin_step: Any = None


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


class TwinEpisodes:
    """The episodes of `RealEpisodes`, bit for bit. Raises `NoTwin` if `env` has no twin."""

    def __init__(self, env: gym.Env[Any, Any], cap: int | None) -> None:
        self._env, self._cap, self._stack = env, cap, Stack(env, warn=False)
        if self._stack.entropy is not None:
            raise NoTwin("each episode has an entropy channel of its own")
        self._space: Any = env.observation_space

    def play(self, actor: Actor, seeds: range) -> Scores:
        """An episode for each seed."""
        starts = range(0, len(seeds), _LANES)
        waves = [self._play_together(actor, seeds[start : start + _LANES]) for start in starts]
        return Scores(*map(np.concatenate, zip(*waves, strict=True)))

    def _reset(self, seeds: range) -> tuple[Any, ...]:
        stack, lanes = self._stack, len(seeds)
        words = [pcg.words(np.random.PCG64(seed)) for seed in seeds]
        world = stack.twin.world(np.array(words, np.uint64).T.copy())
        shown = np.zeros((int(np.prod(self._space.shape)), lanes))
        stage = tuple(world), tuple(stack.view), np.zeros((stack.dims, lanes)), shown
        bind(_reset_lanes, (stage,), **stack.parts)(stage)
        if stack.twin.resets_in_python:
            for lane, seed in enumerate(seeds):
                shown[:, lane] = self._env.reset(seed=seed)[0]
        return stage

    def _play_together(self, actor: Actor, seeds: range) -> Scores:
        stage, scores = self._reset(seeds), Scores.zeros(len(seeds))
        lanes, steps = np.arange(len(seeds), dtype=np.int64), 0
        rewards, ended = np.empty(len(seeds)), np.empty(len(seeds), bool)
        step = bind(_step_lanes, (stage, lanes, lanes, rewards, ended), **self._stack.parts)
        actor.restart()
        while len(lanes) and steps != self._cap:
            rows = stage[3].take(lanes, axis=1).T.astype(self._space.dtype, order="C")
            # The actor checks its actions: kernels do not check indices.
            actions = actor(lanes, rows.reshape(len(lanes), *self._space.shape))
            step(stage, lanes, np.array(actions, np.int64), rewards, ended)
            steps += 1
            scores.returns[lanes] += rewards[: len(lanes)]
            scores.lengths[lanes] = steps
            lanes = lanes[~ended[: len(lanes)]] if steps < self._stack.limit else lanes[:0]
        scores.cut[lanes] = True
        return scores
