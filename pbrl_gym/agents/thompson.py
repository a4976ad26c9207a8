"""Thompson sampling, with the noise estimated and restarts after a change."""

import math

import numpy as np

from pbrl_gym.agents import arms as stats
from pbrl_gym.agents.arms import BUSIEST, MEAN, PULLS, SQUARES, ArmAgent, Arms
from pbrl_gym.engine import Rule, Turn, below, kernel, normal, uniform


@kernel
def _choose(m: Arms, turn: Turn, state: int) -> int:
    """Draw each arm's mean from a normal posterior, and take the highest."""
    chosen = stats.forced(m, turn, state)
    if chosen >= 0:
        return chosen
    arms, context = m.arms[turn.lane, state], m.context[turn.lane, state]
    pooled, scale = stats.pooled_noise(context), m.exploration**2
    chosen = first = int(context[BUSIEST])
    variance = scale * stats.mean_variance(arms[PULLS, first], arms[SQUARES, first], pooled)
    top, ties = arms[MEAN, first] + math.sqrt(variance) * normal(turn), 1
    for arm in range(arms.shape[1]):
        if arm == first:
            continue
        variance = scale * stats.mean_variance(arms[PULLS, arm], arms[SQUARES, arm], pooled)
        gap, u = top - arms[MEAN, arm], 1 - uniform(turn)
        # A Box-Muller draw reaches `top` only if u < exp(-x), and exp(x) is above its series. So
        # most arms are ruled out with no logarithm or cosine, and the odds stay exact.
        x = gap * gap / (2 * variance)
        if gap > 0 and u * (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))) >= 1:
            continue
        radius = math.sqrt(-2 * variance * math.log(u))
        drawn = arms[MEAN, arm] + radius * math.cos(math.pi * uniform(turn))
        if drawn > top:
            chosen, top, ties = arm, drawn, 1
        elif drawn == top:
            ties += 1
            chosen = arm if below(turn, ties) == 0 else chosen
    return chosen


def odds_of_highest(means: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The probability that each of these independent normal variables is the highest."""
    from scipy.special import log_ndtr

    means = means - means.max()
    if not errors.all():
        return (means == 0) / np.sum(means == 0)
    edges = np.unique(means[:, None] + errors[:, None] * np.linspace(-8, 8, 33))
    nodes, weights = np.polynomial.legendre.leggauss(5)
    half = np.diff(edges)[:, None] / 2
    x = (edges[:-1, None] + half * (1 + nodes)).reshape(-1, 1)
    z = (x - means) / errors
    below_x = log_ndtr(z)
    density = np.exp(below_x.sum(axis=1, keepdims=True) - below_x - z * z / 2) / errors
    odds = (half * weights).ravel() @ density
    return odds / odds.sum()


class Thompson(ArmAgent):
    """Thompson sampling. See `ArmSettings` for its keywords and `Agent` for the rest."""

    def make_rule(self) -> Rule:
        return Rule(_choose, stats.update, stats.values, scratch=("scores",), one_step=True)

    def scored_odds(self, arms: np.ndarray, context: np.ndarray) -> np.ndarray:
        variance = stats.mean_variance.py_func(
            arms[PULLS], arms[SQUARES], stats.pooled_noise.py_func(context)
        )
        return odds_of_highest(arms[MEAN], self.memory.exploration * np.sqrt(variance))
