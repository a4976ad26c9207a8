"""The runs of the CV-QNN thesis's study (Bunch 2019), with our other agents beside it."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import agent_class
from pbrl_gym.aliases import Keywords
from pbrl_gym.envs.bandits import THESIS_SCHEDULE
from pbrl_gym.experiments.resuming.journal import Checkpoint, journal_in
from pbrl_gym.experiments.rounds.run import MAX_EPISODES, run_rounds
from pbrl_gym.experiments.workers import spread
from pbrl_gym.files import PathLike
from pbrl_gym.sources import LaserChaos

ENV = "pbrl_gym/SwitchingBandit-v0"
SIGMAS = (0.0, 0.3, 0.6, 0.9)
SWITCH = THESIS_SCHEDULE[1][0]
FULL = {"runs": 10, "pulls": 50_000}
QUICK = {"runs": 4, "pulls": 15_000}
MAX_RUNS = 1000
EVERY = 50
"""Pulls between the points of a curve."""

AGENTS: dict[str, tuple[str, Keywords]] = {
    "published": ("cvqnn", {"rule": "paper"}),
    "default": ("cvqnn", {}),
    **{name: (name, {}) for name in ("pbrl", "q", "tow", "ucb", "thompson")},
}
"""The agents of the study: each one's name on the command line, and its settings."""


class Curves(NamedTuple):
    """An agent's runs. The axes are σ, run and, in a curve, every 50th pull from 0."""

    label: str
    settings: Keywords
    rewards: np.ndarray
    """The reward that each arm has brought so far."""
    regret: np.ndarray
    best: np.ndarray
    """The pulls so far that were on the best arm of their time."""
    jitter: np.ndarray
    """The standard deviation of the rewards."""


@dataclass(frozen=True, eq=False)
class Study:
    """What was measured. A run has the same seed for every σ and agent."""

    curves: dict[str, Curves]
    runs: int
    pulls: int
    seed: int

    @property
    def axis(self) -> np.ndarray:
        """The pulls at a curve's points."""
        return np.arange(0, self.pulls + 1, EVERY)

    @property
    def late(self) -> int:
        """The pulls that count as late: about the last fifth."""
        return self.pulls // EVERY // 5 * EVERY

    def late_rate(self, curve: np.ndarray) -> np.ndarray:
        """A curve's gain per pull over the late pulls."""
        return (curve[:, :, -1] - curve[:, :, -1 - self.late // EVERY]) / self.late


def run_study(
    *,
    runs: int = FULL["runs"],
    pulls: int = FULL["pulls"],
    seed: int = 0,
    n_jobs: int | None = None,
    progress_bar: bool = False,
    checkpoint: PathLike | Checkpoint | None = None,
) -> Study:
    """Run every agent on the thesis's bandit, at each of its four noise levels.

    Args:
        runs: Independent runs for each agent and σ.
        pulls: Pulls in a run, a multiple of 50. The arms switch after 5,000.
        seed: The result depends on this, and never on `n_jobs`.
        n_jobs: Workers, as in joblib.
        progress_bar: Whether to show one.
        checkpoint: A folder in which to keep each finished run, so that the same call carries
            on after a stop. They are removed when it returns.
    """
    runs = checks.count("runs", runs, 2, MAX_RUNS)
    pulls = checks.count("pulls", pulls, 2 * SWITCH, MAX_EPISODES)
    seed = checks.count("seed", seed)
    if pulls % EVERY:
        raise ValueError(f"pulls must be a multiple of {EVERY}, not {pulls:,}")
    seeds = range(seed * MAX_RUNS, seed * MAX_RUNS + runs)
    tasks = list(product(AGENTS, [pulls], SIGMAS, seeds))
    inputs = run_study, ENV, AGENTS, SIGMAS, runs, pulls, seed
    with journal_in(checkpoint, inputs, (Curves,)) as journal:
        progress = "Runs" if progress_bar else None
        done = list(spread(_one_run, tasks, n_jobs, progress, journal=journal))
    curves, each = {}, len(SIGMAS) * runs
    for first, name in zip(range(0, len(done), each), AGENTS, strict=True):
        labels, settings, *parts = zip(*done[first : first + each], strict=True)
        arrays = (np.reshape(part, (len(SIGMAS), runs, *part[0].shape)) for part in parts)
        curves[name] = Curves(labels[0], _with_source(settings[0]), *arrays)
    return Study(curves, runs, pulls, seed)


def _one_run(agent: str, pulls: int, sigma: float, seed: int) -> Curves:
    """A single round, because the claims need each run's rewards by arm, and not their mean."""
    name, keywords = AGENTS[agent]
    result = run_rounds(
        agent_class(name),
        ENV,
        agent_kwargs=keywords,
        env_kwargs={"sigma": sigma},
        rounds=1,
        episodes=pulls,
        seed=seed,
        n_jobs=1,
    )
    settings = {
        k: v for k, v in result.settings.items() if k not in ("env_kwargs", "seed", "rounds")
    }
    if settings.get("source") is not None:  # a journal holds only data
        settings["source"] = settings["source"].arguments()
    rewards, regret, best = map(
        _so_far, (result.arm_rewards, result.mean_regrets, result.best_share)
    )
    return Curves(result.label, settings, rewards, regret, best, result.mean_returns.std())


def _with_source(settings: Keywords) -> Keywords:
    """A run's settings, with the laser in place of its arguments. No agent has another source."""
    if settings.get("source") is None:
        return settings
    return settings | {"source": LaserChaos(**settings["source"])}


def _so_far(each_pull: Any) -> np.ndarray:
    return np.insert(each_pull.cumsum(axis=0)[EVERY - 1 :: EVERY], 0, 0, axis=0)
