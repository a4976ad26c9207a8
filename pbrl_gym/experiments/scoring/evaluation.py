"""Scoring a model on seeded episodes."""

from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np
from gymnasium.wrappers import TimeLimit

from pbrl_gym import checks
from pbrl_gym.adapters.layers import layers
from pbrl_gym.agents import Agent
from pbrl_gym.aliases import Env, Keywords
from pbrl_gym.engine.twins import NoTwin
from pbrl_gym.envs.bandits import Bandit
from pbrl_gym.experiments.env_factory import EnvFactory, EnvLike, env_factory
from pbrl_gym.experiments.interfaces import Predictor
from pbrl_gym.experiments.scoring.actor import Actor
from pbrl_gym.experiments.scoring.as_trained import AsTrained
from pbrl_gym.experiments.scoring.episodes import RealEpisodes
from pbrl_gym.experiments.scoring.on_twin import TwinEpisodes
from pbrl_gym.tasks.access import EnvOrVector, attribute, is_env
from pbrl_gym.tasks.randomness import private_randomness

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
    """The seed of the environment's generator in each episode of `evaluate`."""
    first = FIRST_SEED + int(np.random.SeedSequence(seed).generate_state(1)[0]) // 4
    return range(first, first + episodes)


def episode_cap(env: Env, max_steps: int | None) -> int | None:
    """The steps after which to cut an episode, or None to leave that to `env`."""
    if max_steps is not None:
        return checks.count("max_steps", max_steps, 1)
    limited = any(isinstance(layer, TimeLimit | Bandit) for layer in layers(env))
    return None if limited else DEFAULT_CAP


class Evaluator:
    """Scores models again and again on environments from `make`, which it keeps between calls."""

    def __init__(self, make: EnvFactory, max_steps: int | None = None) -> None:
        self._make, self._bandits = make, list[Bandit]()
        self._env = self._new_env()
        self.cap = episode_cap(self._env, max_steps)
        self._start = (self._bandits[0].start_pull, self._bandits[0].pulls) if self._bandits else ()
        self._real = RealEpisodes(self._env, self._new_env, self.cap)
        self._twin: TwinEpisodes | None = None
        with suppress(NoTwin):
            self._twin = TwinEpisodes(self._env, self.cap)

    def _new_env(self) -> Env:
        env = self._make()
        if isinstance(bandit := env.unwrapped, Bandit):
            bandit.sigma, bandit.bernoulli = 0.0, False  # it pays its true means
            bandit.start_pull = (self._bandits or [bandit])[0].start_pull
            self._bandits.append(bandit)
        return env

    def __call__(
        self,
        model: Predictor,
        episodes: int,
        seed: int,
        deterministic: bool = True,
        pull: int | None = None,
        trained_on: "EnvOrVector | None" = None,
    ) -> Evaluation:
        """The model's scores on the episodes that `seed` picks; on our bandits, at this `pull`.

        `trained_on` is the model's environment, for one that does not hold it.
        """
        episodes = checks.count("episodes", episodes, 1, MAX_EPISODES)
        seeds = episode_seeds(checks.count("seed", seed), episodes)
        if pull is None and self._start:
            pull = _last_pull(model, *self._start)
        for bandit in self._bandits:
            bandit.start_pull = pull or 0
        with private_randomness(seeds[0]):
            as_trained = AsTrained(model, trained_on)
            env = as_trained(self._env)
            actor = Actor(model, env, deterministic, normalised=as_trained.through_vec_env)
            if self._twin is not None and env is self._env and self._twin.serves(actor):
                scores = self._twin.play(actor, seeds)
            else:
                scores = self._real.play(actor, seeds, as_trained)
        return Evaluation(scores.returns, scores.lengths, self.cap, int(scores.cut.sum()), pull)

    def close(self) -> None:
        """Close the environments."""
        self._real.close()
        self._env.close()


def _last_pull(model: Predictor, start_pull: int, pulls_here: int) -> int:
    """The last pull of the model's training, from the best record that there is of it."""
    env, pulls = getattr(model, "env", None), None
    for state in (model.conditions.env_states or [])[:1] if isinstance(model, Agent) else ():
        pulls = next((c["pulls"] for c in state["counters"].values() if "pulls" in c), None)
    if pulls is None and is_env(env):
        pulls = attribute(env, "pulls")
        pulls = pulls if pulls != attribute(env, "start_pull") else None
    if pulls is None and pulls_here > start_pull:
        pulls = pulls_here
    if pulls is None:
        pulls = start_pull + getattr(model, "num_timesteps", 0) // getattr(model, "n_envs", 1)
    return max(start_pull, int(pulls) - 1)


def evaluate(
    model: Predictor,
    env: EnvLike,
    *,
    episodes: int = 100,
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
    env_kwargs: Keywords | None = None,
) -> Evaluation:
    """Score anything with `predict`, leaving `env` and the model's training as they were.

    Wrappers that learn, such as normalisers, get the statistics of the model's training, and the
    returns leave out any normalising of rewards. Our bandits pay their true means as they were at
    the last pull of the model's training.

    Args:
        model: One of our agents, an SB3 model, or any object with their `predict`.
        env: An id, an environment (which is copied), or a function that makes one.
        episodes: How many to play, one after another.
        seed: Picks the episodes, whose own seeds are apart from any used in training.
        deterministic: Whether to take the greedy action.
        max_steps: Cut episodes here. The default is 1,000 if `env` has no time limit.
        env_kwargs: Keywords for the id or the function.
    """
    with closing(Evaluator(env_factory(env, env_kwargs), max_steps)) as evaluator:
        return evaluator(model, episodes, seed, deterministic)
