"""Scored episodes, one after another on one real environment.

That is the only order in which every environment is right: one may keep a generator of its own, or
walk through a data set. A network is slow on single observations, though. So copies of the
environment play the coming episodes side by side, and an action found there is used for as long as
the real episode shows the very same observations.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from gymnasium.utils import seeding

from pbrl_gym.adapters.layers import layers
from pbrl_gym.adapters.masks import mask_finder, missing_mask
from pbrl_gym.adapters.reward_tap import RewardTap
from pbrl_gym.aliases import Env, Info, Member
from pbrl_gym.envs import Bandit
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.experiments.scoring.actor import Actor
from pbrl_gym.spaces.batches import stacked, unstacked
from pbrl_gym.tasks.randomness import GENERATORS, private_randomness
from pbrl_gym.wrappers import EntropyObservation

_COPIES = 100
_WORTH_COPYING = 4  # steps in the first episode

Plan = list[tuple[int, Member]]
"""For each step of an episode, the hash of its observation, and the action."""


class Scores(NamedTuple):
    """Each episode's return and length, and whether it was cut at the cap."""

    returns: np.ndarray
    lengths: np.ndarray
    cut: np.ndarray

    @classmethod
    def zeros(cls, episodes: int) -> Self:
        """Scores to fill in."""
        return cls(np.zeros(episodes), np.zeros(episodes, np.int64), np.zeros(episodes, bool))


def _hash(observation: Member) -> int:
    if isinstance(observation, dict | tuple):
        parts = observation.values() if isinstance(observation, dict) else observation
        return hash(tuple(map(_hash, parts)))
    return hash(np.asarray(observation).tobytes())


def _own_generators(env: Env) -> list[object]:
    return [
        value
        for layer in layers(env)
        for value in vars(layer).values()
        if isinstance(value, GENERATORS)
    ]


class RealEpisodes:
    """Plays on `env`, and makes copies with `make` once it has a use for them."""

    def __init__(self, env: Env, make: EnvFactory, cap: int | None) -> None:
        self._env, self._make, self._cap = env, make, cap
        self._copies: list[Env] = []
        self._width = 1
        """How many episodes copies may play ahead: one on trial, and none once they were wrong."""
        self._wants_seeds = False

    def play(self, actor: Actor, seeds: range, wrap: Callable[[Env], Env]) -> Scores:
        """An episode for each seed, with `wrap` around each environment."""
        env, scores = wrap(self._env), Scores.zeros(len(seeds))
        plans: list[Plan] = []
        for episode, seed in enumerate(seeds):
            worthwhile = actor.gains_from_batches and scores.lengths[0] >= _WORTH_COPYING
            if worthwhile and not actor.takes_masks and self._width and not plans:
                plans = self._plan(actor, seeds[episode : episode + self._width], wrap)[::-1]
                self._width = _COPIES
            observation, info = self._reset(env, seed) if episode else env.reset(seed=seed)
            found = self._episode(env, actor, observation, info, plans.pop() if plans else [])
            scores.returns[episode], scores.lengths[episode], scores.cut[episode] = found
        return scores

    def _reset(self, env: Env, seed: int) -> tuple[Member, Info]:
        """Start the episode that `seed` picks, without the rewinding that a seed may also cause."""
        if not self._wants_seeds:
            env.unwrapped.np_random = seeding.np_random(seed)[0]
            for layer in layers(env):
                if isinstance(layer, Bandit):
                    layer.pulls = layer.start_pull
                elif isinstance(layer, EntropyObservation):
                    layer.restore_counters({"seed": seed, "position": 0})
            generators = _own_generators(env)
            first = env.reset()
            # One that makes a new generator at every reset is repeatable only with a seed.
            self._wants_seeds = generators != _own_generators(env)
            if not self._wants_seeds:
                return first
        return env.reset(seed=seed)

    def _episode(
        self, env: Env, actor: Actor, observation: Member, info: Info, plan: Plan
    ) -> tuple[float, int, bool]:
        tap = RewardTap.under(env)
        step = env.step if tap is None else tap.step_outer
        find_mask = mask_finder(env) if actor.takes_masks else None
        total, steps, ended = 0.0, 0, False
        actor.restart()
        while not ended and steps != self._cap:
            if plan and (steps == len(plan) or plan[steps][0] != _hash(observation)):
                plan, self._width = [], 0
            mask = find_mask(observation, info) if find_mask else None
            if mask is None and actor.needs_masks:
                raise missing_mask()
            action = plan[steps][1] if plan else actor.one(observation, mask)
            observation, reward, terminated, truncated, info = step(action)
            total += np.asarray(reward if tap is None else tap.reward, float).item()
            steps, ended = steps + 1, terminated or truncated
            if not math.isfinite(total):
                raise ValueError(f"at step {steps} of an episode, the reward is NaN or infinite")
        return total, steps, not ended

    def _plan(self, actor: Actor, seeds: range, wrap: Callable[[Env], Env]) -> list[Plan]:
        """Play these episodes side by side on copies."""
        plans: list[Plan] = [[] for _ in seeds]
        with private_randomness(seeds[0]):
            self._copies += [self._make() for _ in range(len(seeds) - len(self._copies))]
            envs = [wrap(each) for each in self._copies[: len(seeds)]]
            shown = {lane: envs[lane].reset(seed=seed)[0] for lane, seed in enumerate(seeds)}
            steps = 0
            while shown and steps != self._cap:
                lanes = list(shown)
                batch = stacked(envs[0].observation_space, list(shown.values()))
                actions = unstacked(envs[0].action_space, actor(np.array(lanes), batch))
                for lane, action in zip(lanes, actions, strict=True):
                    plans[lane].append((_hash(shown[lane]), action))
                    shown[lane], _, terminated, truncated, _ = envs[lane].step(action)
                    if terminated or truncated:
                        del shown[lane]
                steps += 1
        return plans

    def close(self) -> None:
        """Close the copies."""
        for env in self._copies:
            env.close()
