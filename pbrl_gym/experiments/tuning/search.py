"""The default method of `tune`: differential evolution, and then a run-off against the defaults."""

import dataclasses
import math
from typing import TYPE_CHECKING

import numpy as np

from pbrl_gym.aliases import Keywords
from pbrl_gym.experiments.resuming.journal import Journal
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.tuning.problem import Problem, SearchOutcome
from pbrl_gym.experiments.tuning.result import Trial
from pbrl_gym.experiments.tuning.space import Space
from pbrl_gym.experiments.workers import spread

if TYPE_CHECKING:
    from tqdm.auto import tqdm

FEWEST_TRIALS = 5  # differential evolution's smallest population
FINALISTS, MORE_ROUNDS = 4, 4
_GENERATIONS, _RISK = 5, 0.05


def mean_returns(result: RoundsResult) -> np.ndarray:
    """Each group's mean return over all its episodes."""
    return result.by_trace["returns"].mean(axis=1)


def _without_curves(result: RoundsResult) -> RoundsResult:
    """What the run-off needs of a result, which is small enough to keep."""
    by_trace = {"returns": mean_returns(result)[:, np.newaxis]}
    return dataclasses.replace(result, by_trace=by_trace, arm_rewards=None, settings={})


def _score(problem: Problem, settings: Keywords, rounds: int, seed: int) -> float:
    if problem.refusal(settings):  # a range may hold combinations that the agent rules out
        return -math.inf
    return float(problem.run(settings, rounds, seed, 1).round_returns.mean())


def search(
    problem: Problem,
    space: Space,
    defaults: Keywords,
    *,
    rounds: int,
    budget: int,
    seeds: tuple[int, int],
    n_jobs: int | None,
    bar: "tqdm",
    journal: Journal,
) -> SearchOutcome:
    """The settings with the highest mean return, if they clearly beat the defaults."""
    from scipy.optimize import differential_evolution
    from scipy.stats import qmc

    # Every trial has the same seed, so that they differ by their settings more than by luck.
    tried: dict[str, Trial] = {}

    def losses(places: np.ndarray) -> np.ndarray:
        points = [
            {name: axis.value(float(at)) for (name, axis), at in zip(space.items(), p, strict=True)}
            for p in places.T
        ]
        new = {repr(point): point for point in points if repr(point) not in tried}
        bar.update(len(points) - len(new))
        tasks = [(problem, point, rounds, seeds[0]) for point in new.values()]
        keys = [("search", point) for point in new.values()]
        scores = spread(_score, tasks, n_jobs, journal=journal, keys=keys)
        for (key, point), score in zip(new.items(), scores, strict=True):
            tried[key] = Trial("search", point, score)
            bar.update()
        return np.array([-tried[repr(point)].score for point in points])

    population = max(FEWEST_TRIALS, budget // _GENERATIONS)
    generations = budget // population
    bar.reset(population * generations + (FINALISTS + 1) * MORE_ROUNDS)
    random = np.random.default_rng(seeds[0])
    first = qmc.LatinHypercube(len(space), seed=random).random(population)
    first[0] = [axis.place(defaults[name]) for name, axis in space.items()]
    try:
        differential_evolution(
            losses,
            [(0, 1)] * len(space),
            maxiter=generations - 1,
            init=first,
            seed=random,
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
    except RuntimeError as error:
        if isinstance(cause := error.__cause__, ValueError | TypeError):
            raise cause from None  # scipy blames a trial's own error on the form of `losses`
        raise
    trials = list(tried.values())
    ranked = sorted(trials, key=lambda trial: -trial.score)
    finalists = [t.settings for t in ranked if t.score > -math.inf and t.settings != defaults]
    found = _run_off(
        problem, finalists[:FINALISTS], rounds * MORE_ROUNDS, seeds[1], n_jobs, bar, journal
    )
    return SearchOutcome(found.changes, trials + found.trials)


def _run_off(
    problem: Problem,
    finalists: list[Keywords],
    rounds: int,
    seed: int,
    n_jobs: int | None,
    bar: "tqdm",
    journal: Journal,
) -> SearchOutcome:
    """The best finalist on new rounds, among those that beat the defaults in a paired t test."""
    from scipy.stats import t

    def run(settings: Keywords) -> RoundsResult:
        return journal.once(
            ("run-off", settings),
            lambda: _without_curves(problem.run(settings, rounds, seed, n_jobs)),
        )

    usual = run({})
    bar.update(MORE_ROUNDS)
    clear = t.isf(_RISK / max(1, len(finalists)), len(usual.trace_rounds) - 1)
    trials, best, lead = [], {}, 0.0
    for settings in finalists:
        result = run(settings)
        bar.update(MORE_ROUNDS)
        trials.append(Trial("run-off", settings, float(result.round_returns.mean())))
        gain, error = usual.estimate(mean_returns(result) - mean_returns(usual))
        if gain > max(lead, clear * error):
            best, lead = settings, gain
    return SearchOutcome(best, trials)
