"""Scoring a model on seeded episodes, run as a batch."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from pbrl_gym import checks
from pbrl_gym.agents import task
from pbrl_gym.engine.twins import NoTwin, layers
from pbrl_gym.envs.bandits import Bandit
from pbrl_gym.experiments.env_factory import EnvFactory, env_factory
from pbrl_gym.experiments.scoring.actor import Actor
from pbrl_gym.experiments.scoring.episode_batch import RealBatch, TwinBatch

DEFAULT_CAP = 1000
"""The most steps in an episode of an environment that has no time limit."""
MAX_EPISODES = 10_000_000
FIRST_SEED = 2**31
"""Episodes' seeds start here, above training's, and stay below some generators' limit, 2³²."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The scores of a model.

    Attributes:
        returns: The sum of each episode's rewards.
        lengths: The steps in each episode.
        cap: The steps after which we cut an episode, or None if the environment's limit ends it.
        capped: How many episodes we cut.
        pull: On our bandits, the pull (counted from 0) whose true means were the rewards.
    """

    returns: np.ndarray
    lengths: np.ndarray
    cap: int | None
    capped: int
    pull: int | None = None

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        """The standard deviation of the returns, as in SB3's `evaluate_policy`."""
        return float(self.returns.std())

    def __str__(self) -> str:
        text = f"mean return {self.mean:.5g} ± {self.std:.3g} over {len(self.returns):,} episodes"
        if self.pull is not None:
            text += f", against the true means at pull {self.pull:,}"
        if self.cap is not None:
            text += f"; episodes were capped at {self.cap:,} steps, which cut {self.capped:,}"
        return text


def episode_seeds(seed: int, episodes: int) -> range:
    """The seed that each episode of `evaluate` passes to `reset`."""
    first = FIRST_SEED + int(np.random.SeedSequence(seed).generate_state(1)[0]) // 4
    return range(first, first + episodes)


def episode_cap(env: gym.Env[Any, Any], max_steps: int | None) -> int | None:
    """The steps after which to cut an episode, or None to leave that to `env`."""
    if max_steps is not None:
        return checks.count("max_steps", max_steps, 1)
    limited = any(isinstance(layer, TimeLimit | Bandit) for layer in layers(env))
    return None if limited else DEFAULT_CAP


@contextmanager
def private_randomness(seed: int) -> Iterator[None]:
    """Seed the global generators, which SB3 and some environments use, and then put them back."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


class Evaluator:
    """Scores models again and again on environments from `make`, which it keeps between calls."""

    def __init__(self, make: EnvFactory, max_steps: int | None = None) -> None:
        self._make, self._bandits = make, list[Bandit]()
        self._env = self._new_env()
        self.cap = episode_cap(self._env, max_steps)
        self._start = (self._bandits[0].start_pull, self._bandits[0].pulls) if self._bandits else ()
        self._batch: RealBatch | TwinBatch
        try:
            self._batch = TwinBatch(self._env)
        except NoTwin:
            self._batch = RealBatch(self._new_env)

    def _new_env(self) -> gym.Env[Any, Any]:
        env = self._make()
        if isinstance(bandit := env.unwrapped, Bandit):
            bandit.sigma, bandit.bernoulli = 0.0, False  # it pays its true means
            bandit.start_pull = (self._bandits or [bandit])[0].start_pull
            self._bandits.append(bandit)
        return env

    def __call__(
        self,
        model: Any,
        episodes: int,
        seed: int,
        deterministic: bool = True,
        pull: int | None = None,
    ) -> Evaluation:
        """The model's scores on the episodes that `seed` picks; on our bandits, at this `pull`."""
        episodes = checks.count("episodes", episodes, 1, MAX_EPISODES)
        seeds, width = episode_seeds(checks.count("seed", seed), episodes), self._batch.width
        if pull is None and self._start:
            pull = _last_pull(model, *self._start)
        for bandit in self._bandits:
            bandit.start_pull = pull or 0
        with private_randomness(seeds[0]):
            actor = Actor(model, self._env, deterministic)
            waves = [self._play(actor, seeds[at : at + width]) for at in range(0, episodes, width)]
        returns, lengths, cut = map(np.concatenate, zip(*waves, strict=True))
        return Evaluation(returns, lengths, self.cap, len(cut), pull)

    def _play(self, actor: Actor, seeds: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The episodes' returns and lengths, and the lanes still running at the cap."""
        batch, lanes, step = self._batch, np.arange(len(seeds), dtype=np.int64), 0
        returns, lengths = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)
        batch.reset(seeds)
        actor.restart()
        while len(lanes) and step != self.cap:
            rewards, ended = batch.step(lanes, actor(lanes, batch.observations(lanes)))
            step += 1
            if not np.isfinite(rewards).all():
                raise ValueError(f"at step {step} of an episode, the reward is NaN or infinite")
            returns[lanes] += rewards
            lengths[lanes] = step
            lanes = lanes[~ended]
        return returns, lengths, lanes

    def close(self) -> None:
        """Close the environments."""
        self._batch.close()
        if isinstance(self._batch, RealBatch):
            self._env.close()


def _last_pull(model: Any, start_pull: int, pulls_here: int) -> int:
    """The last pull of the model's training, from the best record that there is of it."""
    saved = (getattr(model, "_saved_envs", None) or [{}])[0]
    pulls = next((c["pulls"] for c in saved.get("counters", {}).values() if "pulls" in c), None)
    if pulls is None and (env := getattr(model, "env", None)) is not None:
        pulls = task.attribute(env, "pulls")
        pulls = pulls if pulls != task.attribute(env, "start_pull") else None
    if pulls is None and pulls_here > start_pull:
        pulls = pulls_here
    if pulls is None:
        pulls = start_pull + getattr(model, "num_timesteps", 0) // getattr(model, "n_envs", 1)
    return max(start_pull, int(pulls) - 1)


def evaluate(
    model: Any,
    env: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
) -> Evaluation:
    """Score anything with `predict`, leaving `env` and the model's training as they were.

    Our bandits pay their true means as they were at the last pull of the model's training.

    Args:
        model: One of our agents, an SB3 model, or any object with their `predict`.
        env: An id, an environment (which is copied), or a function that makes one.
        episodes: How many to run. They run side by side, on the compiled twin if there is one.
        seed: Picks the episodes, whose own seeds are apart from any used in training.
        deterministic: Whether to take the greedy action.
        max_steps: Cut episodes here. The default is 1,000 if `env` has no time limit.
        env_kwargs: Keywords for the id or the function.
    """
    with closing(Evaluator(env_factory(env, env_kwargs), max_steps)) as evaluator:
        return evaluator(model, episodes, seed, deterministic)
