"""Thompson sampling, with the noise estimated and restarts after a change."""

import math

import numpy as np

from pbrl_gym.agents.bandits import arms as stats
from pbrl_gym.agents.bandits.arms import BUSIEST, MEAN, PULLS, SQUARES, ArmAgent, Arms
from pbrl_gym.engine import Rule, Turn, allowed, below, kernel, normal, uniform
from pbrl_gym.engine.reward_range import NEAR


@kernel
def _choose(m: Arms, turn: Turn, state: int) -> int:
    """Draw each arm's mean from a normal posterior, and take the highest."""
    chosen = stats.forced(m, turn, state)
    if chosen >= 0:
        return chosen
    arms, context = m.arms[turn.lane, state], m.context[turn.lane, state]
    pooled, scale = stats.pooled_noise(context), m.exploration**2
    first = int(context[BUSIEST])
    while not allowed(turn, first):
        first = (first + 1) % arms.shape[1]
    chosen = first
    variance = scale * stats.mean_variance(arms[PULLS, first], arms[SQUARES, first], pooled)
    top, ties = arms[MEAN, first] + math.sqrt(variance) * normal(turn), 1
    for arm in range(arms.shape[1]):
        if arm == first or not allowed(turn, arm):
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
    # The highest is all but surely above `start`. A variable that can still reach `start + x` is
    # at least x/16 wide, so panels may grow with x, however unequal the variables are.
    start, end = (means - 8 * errors).max(), (means + 8 * errors).max()
    panels = math.ceil(20 * math.log((end - start) / errors.min()))
    edges = start + np.append(0, np.geomspace(errors.min(), end - start, panels))
    nodes, weights = np.polynomial.legendre.leggauss(6)
    odds = np.zeros(len(means))
    for left, width in zip(edges, np.diff(edges), strict=False):
        z = (left + width * (1 + nodes[:, None]) / 2 - means) / errors
        log_below = log_ndtr(z)
        others_below = log_below.sum(axis=1, keepdims=True) - log_below
        odds += width * weights @ np.exp(others_below - z * z / 2) / errors
    return odds / odds.sum()


class Thompson(ArmAgent):
    """Thompson sampling. See `ArmSettings` for its keywords and `Agent` for the rest.

    Example:
        >>> model = Thompson("pbrl_gym/SwitchingBandit-v0", seed=0).learn(10_000)
        >>> int(model.predict(0, deterministic=True)[0]), model.restarts.tolist()
        (3, [1])
    """

    def make_rule(self) -> Rule:
        return Rule(
            _choose, stats.update, stats.values, scratch=("scores",), one_step=True, gain_reach=NEAR
        )

    def scored_odds(self, arms: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return odds_of_highest(arms[MEAN], self.memory.exploration * np.sqrt(variances))
