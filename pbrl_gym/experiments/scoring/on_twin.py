"""Scored episodes side by side, on the lanes of a compiled twin."""

import math

import numpy as np

from pbrl_gym.aliases import Env
from pbrl_gym.engine.learner import Arrays
from pbrl_gym.engine.twins import NoTwin, TwinStack, pcg
from pbrl_gym.engine.twins.stage import reset_lane, show, stage_of, step_lane
from pbrl_gym.experiments.scoring.actor import Actor
from pbrl_gym.experiments.scoring.episodes import Scores
from pbrl_gym.jit import bind

_LANES = 4096


def _reset_lanes(staged: Arrays, shown: np.ndarray) -> None:
    stage = stage_of(staged)
    for lane in range(shown.shape[1]):
        reset_lane(stage, shown, lane)


def _step_lanes(
    staged: Arrays,
    shown: np.ndarray,
    lanes: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    ended: np.ndarray,
) -> None:
    stage = stage_of(staged)
    for row in range(len(lanes)):
        rewards[row], ended[row] = step_lane(stage, shown, lanes[row], actions[row], True)
        show(stage, shown, lanes[row])


class TwinEpisodes:
    """The episodes of `RealEpisodes`, bit for bit. Raises `NoTwin` if `env` has no twin."""

    def __init__(self, env: Env, cap: int | None) -> None:
        self._env, self._cap, self._twin = env, cap, TwinStack(env, warn=False)
        if self._twin.entropy is not None:
            raise NoTwin("each episode has an entropy channel of its own")
        self._shape = env.observation_space.shape or ()
        self._parts = dict(self._twin.parts)

    def serves(self, actor: Actor) -> bool:
        """Whether the twin has all that the actor takes from an environment."""
        if not actor.takes_masks:
            return True
        try:
            self._twin.use_masks()
        except NoTwin:
            return False
        return not self._parts["DISCRETIZED"]

    def play(self, actor: Actor, seeds: range) -> Scores:
        """An episode for each seed."""
        starts = range(0, len(seeds), _LANES)
        waves = [self._play_together(actor, seeds[start : start + _LANES]) for start in starts]
        return Scores(*map(np.concatenate, zip(*waves, strict=True)))

    def _reset(self, seeds: range) -> tuple[Arrays, np.ndarray]:
        twin = self._twin.twin
        words = [pcg.words(np.random.PCG64(seed)) for seed in seeds]
        stage = self._twin.arrays(twin.world(np.array(words, np.uint64).T.copy()), len(seeds))
        shown = np.zeros((math.prod(self._shape), len(seeds)))
        bind(_reset_lanes, (stage, shown), **self._parts)(stage, shown)
        if twin.resets_in_python:
            for lane, seed in enumerate(seeds):
                shown[:, lane] = self._env.reset(seed=seed)[0]
        return stage, shown

    def _play_together(self, actor: Actor, seeds: range) -> Scores:
        (stage, shown), scores = self._reset(seeds), Scores.zeros(len(seeds))
        lanes, steps = np.arange(len(seeds), dtype=np.int64), 0
        rewards, ended = np.empty(len(seeds)), np.empty(len(seeds), bool)
        actions = np.zeros(len(seeds), np.float32 if self._twin.continuous else np.int64)
        step = bind(_step_lanes, (stage, shown, lanes, actions, rewards, ended), **self._parts)
        actor.restart()
        while (count := len(lanes)) and steps != self._cap:
            rows = shown.take(lanes, axis=1).T.astype(self._env.observation_space.dtype, order="C")
            rows = rows.reshape(count, *self._shape)
            masks = self._twin.masks_in(rows) if actor.takes_masks else None
            actions[:count] = np.reshape(np.asarray(actor(lanes, rows, masks)), count)
            step(stage, shown, lanes, actions, rewards, ended)
            steps += 1
            scores.returns[lanes] += rewards[:count]
            scores.lengths[lanes] = steps
            lanes = lanes[~ended[:count]] if steps < self._twin.limit else lanes[:0]
        scores.cut[lanes] = True
        return scores
