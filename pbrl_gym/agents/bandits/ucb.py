"""Upper confidence bounds, with the noise estimated and restarts after a change."""

import math

import numpy as np

from pbrl_gym.agents.bandits import arms as stats
from pbrl_gym.agents.bandits.arms import (
    LOG_PULLS,
    MEAN,
    PULLS,
    SQUARES,
    TOTAL,
    ArmAgent,
    Arms,
    Numbers,
)
from pbrl_gym.engine import Rule, Turn, best, kernel
from pbrl_gym.engine.reward_range import NEAR
from pbrl_gym.jit import plain


@kernel
def _bound(mean: Numbers, variance: Numbers, log_ratio: Numbers, exploration: float) -> Numbers:
    return mean + exploration * np.sqrt(2 * variance * log_ratio)


@kernel
def _choose(m: Arms, turn: Turn, state: int) -> int:
    """The arm with the highest mean + standard error * sqrt(2 log(all pulls / its pulls))."""
    chosen = stats.forced(m, turn, state)
    if chosen >= 0:
        return chosen
    arms, context = m.arms[turn.lane, state], m.context[turn.lane, state]
    pooled, log_total = stats.pooled_noise(context), math.log(context[TOTAL])
    bounds = m.scores[turn.slot]
    for arm in range(len(bounds)):
        variance = stats.mean_variance(arms[PULLS, arm], arms[SQUARES, arm], pooled)
        log_ratio = log_total - arms[LOG_PULLS, arm]
        bounds[arm] = _bound(arms[MEAN, arm], variance, log_ratio, m.exploration)
    return best(turn, bounds)


class UCB(ArmAgent):
    """Upper confidence bounds. See `ArmSettings` for its keywords and `Agent` for the rest.

    Example:
        >>> model = UCB("pbrl_gym/BernoulliBandit-v0", seed=0).learn(2_000)
        >>> int(model.predict(0, deterministic=True)[0])
        1
    """

    def make_rule(self) -> Rule:
        return Rule(
            _choose, stats.update, stats.values, scratch=("scores",), one_step=True, gain_reach=NEAR
        )

    def scored_odds(self, arms: np.ndarray, variances: np.ndarray) -> np.ndarray:
        log_ratio = math.log(arms[PULLS].sum()) - arms[LOG_PULLS]
        bounds = plain(_bound)(arms[MEAN], variances, log_ratio, self.memory.exploration)
        highest = bounds == bounds.max()
        return highest / highest.sum()
