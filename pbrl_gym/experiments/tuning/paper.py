"""`tune(method="paper")`: the appendix of the PBRL paper (Urushibara et al.), to the letter.

Two misprints are put right. The appendix bounds r_penalty by 1, yet starts it at 999: the bound is
1000. And its four golden-section values are ordered and golden only if the first is -2, not 2.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pbrl_gym.agents import Agent
from pbrl_gym.agents.pbrl.agent import PBRL
from pbrl_gym.agents.q_learning import QLearning
from pbrl_gym.aliases import Keywords
from pbrl_gym.experiments.resuming.journal import Journal
from pbrl_gym.experiments.tuning.problem import Problem, SearchOutcome
from pbrl_gym.experiments.tuning.result import Trial
from pbrl_gym.sources import Normal, Surrogate

if TYPE_CHECKING:
    from tqdm.auto import tqdm

EPISODES = 1000
SIMPLEX_ROUNDS, GOLDEN_ROUNDS = 4800, 2700  # table S1
SIMPLEX_ITERATIONS, GOLDEN_ITERATIONS = 20, 25
OUT_OF_RANGE = 2000
_PHI = (1 + math.sqrt(5)) / 2
GOLDEN_START = (-2.0, 0.0, 2 * (_PHI - 1), 2 * _PHI)
_SHRINK = 0.9

PBRL_RANGES = {"delta_th": (0, 10), "penalty": (10, 1000), "gamma": (0, 1)}
PBRL_SIMPLEX = ((0.1, 11, 0.99), (0.1, 999, 0.5), (9.9, 11, 0.5), (0.1, 11, 0.01))
Q_RANGES = {"penalty": (0, 1000), "gamma": (0, 1), "learning_rate": (0, 1), "epsilon": (0, 1)}
Q_SIMPLEX = (
    (999, 0.01, 0.01, 0.01),
    (999, 0.5, 0.01, 0.01),
    (1, 0.99, 0.5, 0.99),
    (1, 0.01, 0.99, 0.5),
    (1, 0.01, 0.01, 0.01),
)


def ranges_of(agent: type[Agent]) -> dict[str, tuple[int, int]]:
    """The settings that the paper tunes, with the open range of each."""
    if not issubclass(agent, PBRL | QLearning):
        raise ValueError(
            f'method="paper" tunes PBRL and QLearning, not {agent.__name__}: use the default method'
        )
    return PBRL_RANGES if issubclass(agent, PBRL) else Q_RANGES


def nelder_mead(
    loss: Callable[[np.ndarray], float], simplex: np.ndarray, iterations: int
) -> np.ndarray:
    """The best vertex after exactly so many transformations of the simplex."""
    from scipy.optimize import minimize

    # scipy counts the starting simplex as an iteration, and no spread is below a tolerance of -1.
    options = {"initial_simplex": simplex, "maxiter": iterations + 1, "xatol": -1, "fatol": -1}
    return minimize(loss, simplex[0], method="Nelder-Mead", options=options).x


def golden_section(
    loss: Callable[[float], float], start: Sequence[float], iterations: int
) -> float:
    """The best of four golden points after so many narrowings.

    scipy's search lacks the paper's rule for ties, which a whole-numbered loss often meets: when
    the outer points tie and the inner ones do too, all four close in on their centre.
    """
    points, losses = list(start), list(map(loss, start))
    for _ in range(iterations):
        (c1, c2, c3, c4), (f1, f2, f3, f4) = points, losses
        if f1 == f4 and f2 == f3:
            centre = (c1 + c4) / 2
            points = [centre + _SHRINK * (c - centre) for c in points]
            losses = list(map(loss, points))
        elif (f2, f1) < (f3, f4):
            new = c1 + c3 - c2
            points, losses = [c1, new, c2, c3], [f1, loss(new), f2, f3]
        else:
            new = c2 + c4 - c3
            points, losses = [c2, c3, new, c4], [f2, f3, loss(new), f4]
    return points[min((1, 2, 0, 3), key=losses.__getitem__)]


def search(
    problem: Problem,
    model: Agent,
    *,
    rounds: int | None,
    seed: int,
    n_jobs: int | None,
    bar: "tqdm",
    journal: Journal,
) -> SearchOutcome:
    """Nelder-Mead on the figure of merit and, for PBRL, a golden-section search on the scale."""
    ranges, trials = ranges_of(problem.agent), []

    def fom(stage: str, values: np.ndarray, fixed: Keywords, usual_rounds: int) -> float:
        settings = dict(zip(ranges, map(float, values), strict=True))
        score = max(OUT_OF_RANGE, 2 * problem.episodes)
        if all(low < settings[name] < high for name, (low, high) in ranges.items()):
            score = journal.once(
                (stage, settings),
                lambda: problem.run(settings | fixed, rounds or usual_rounds, seed, n_jobs).fom,
            )
        trials.append(Trial(stage, settings, score))
        bar.update()
        return score

    is_pbrl = ranges is PBRL_RANGES
    # The paper tunes on normal noise, and then fits the scale to each histogram: the laser's is
    # that of its surrogate. An entropy channel leaves no choice of source.
    noise: Keywords = {}
    own: Keywords = {}
    if is_pbrl and not model.layout.channel:
        source = model.settings.source
        noise = {"source": Normal()}
        if source.family == "chaos" and not isinstance(source, Surrogate):
            own = {"source": Surrogate(source)}
    best = nelder_mead(
        lambda values: fom("Nelder-Mead", values, noise, SIMPLEX_ROUNDS),
        np.array(PBRL_SIMPLEX if is_pbrl else Q_SIMPLEX),
        SIMPLEX_ITERATIONS,
    )
    if is_pbrl:
        exponent = golden_section(
            lambda c: fom("golden section", _scaled(best, c), own, GOLDEN_ROUNDS),
            GOLDEN_START,
            GOLDEN_ITERATIONS,
        )
        best = _scaled(best, exponent)
    rounded = [float(f"{value:.4g}") for value in best]  # as in table 1; these are what is scored
    return SearchOutcome(dict(zip(ranges, rounded, strict=True)), trials)


def _scaled(values: np.ndarray, c: float) -> np.ndarray:
    """[10^c ΔTH, 10^c A₀, γ]."""
    return values * (10**c, 10**c, 1)
