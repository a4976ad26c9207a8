"""Bandits as Gymnasium environments: one pull is one episode."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import pairwise
from operator import index

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from pbrl_gym import checks
from pbrl_gym.aliases import Env, Info, Keywords

THESIS_SCHEDULE = ((0, (0.0, 0.5, 0.3, 0.2)), (5000, (0.3, 0.2, 0.0, 0.5)))
MAX_REWARD = 1e100
"""The largest mean or sigma. Agents square rewards, and the squares must stay finite."""
_CONTEXTS = ((0.8, 0.2, 0.4, 0.0), (0.0, 0.8, 0.2, 0.4), (0.4, 0.0, 0.8, 0.2), (0.2, 0.4, 0.0, 0.8))


def payout(mean: float, sigma: float, bernoulli: bool, u: float, v: float) -> float:
    """A pull's reward from two uniform draws. The compiled twin calls this too."""
    if bernoulli:
        return 1.0 if u < mean else 0.0
    if sigma == 0:
        return mean
    return mean + sigma * math.sqrt(-2 * math.log(1 - u)) * math.cos(2 * math.pi * v)


def numbers(name: str, values: object) -> np.ndarray:
    """`values` as an array of finite floats."""
    try:
        array = np.array(values)
        if array.dtype.kind not in "biufO":  # NumPy would parse text and drop imaginary parts
            raise TypeError(array.dtype)
        array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} must be numbers, in rows of one length: {values!r:.80}"
        ) from error
    if not (np.abs(array) <= MAX_REWARD).all():
        raise ValueError(
            f"{name} must be finite, with no NaN, and within ±{MAX_REWARD:g}: {values!r:.80}"
        )
    return array


def _arms(name: str, values: object, ndim: int, bernoulli: bool) -> np.ndarray:
    array = numbers(name, values)
    if array.ndim != ndim or array.size == 0 or array.shape[-1] < 2:
        form = "a list" if ndim == 1 else "rows"
        raise ValueError(f"{name} must be {form} of two or more arms, not shape {array.shape}")
    if bernoulli and not ((array >= 0) & (array <= 1)).all():
        raise ValueError(f"{name} must be probabilities from 0 to 1: {values!r:.80}")
    return array


class Bandit(Env):
    """What the four bandits share: a table of means for each phase, context and arm.

    The pull counter survives `reset()` and restarts on `reset(seed=...)`. `info["regret"]` is the
    pull's expected regret and `info["best_arm"]` the best arm, both from the true means.
    """

    def __init__(
        self,
        table: np.ndarray,
        sigma: float,
        bernoulli: bool = False,
        switches: tuple[int, ...] = (),
        start_pull: int = 0,
    ) -> None:
        self.table, self.switches, self.bernoulli = table, switches, bool(bernoulli)
        self.sigma = checks.number("sigma", sigma, 0, MAX_REWARD)
        if self.bernoulli and self.sigma:
            raise ValueError("a Bernoulli bandit takes no sigma")
        self.pulls = self.start_pull = checks.count("start_pull", start_pull, 0, 2**52)
        self.context = 0
        self.total_regret = 0.0
        """The expected regret since the last seeded reset."""
        self.observation_space = spaces.Discrete(table.shape[1])
        self.action_space = spaces.Discrete(table.shape[2])

    @property
    def means(self) -> np.ndarray:
        """The true means at the next pull: one for each arm, or a row for each context."""
        table = self.table[bisect_right(self.switches, self.pulls)]
        return table[0] if len(table) == 1 else table

    def reset(
        self, *, seed: int | None = None, options: Keywords | None = None
    ) -> tuple[int, Info]:
        if seed is not None:
            super().reset(seed=seed)
            self.pulls, self.total_regret = self.start_pull, 0.0
        contexts = self.table.shape[1]
        self.context = int(self.np_random.random() * contexts) if contexts > 1 else 0
        return self.context, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        means = self.table[bisect_right(self.switches, self.pulls), self.context]
        try:
            arm = index(action)
        except TypeError:
            arm = -1
        if not 0 <= arm < len(means):
            raise ValueError(
                f"{action!r:.40} is not an arm: the arms are the integers 0 to {len(means) - 1}"
            )
        best, mean = int(means.argmax()), means.item(arm)
        # Always two draws, so that for one seed every agent meets the same noise at each pull.
        draw = (self._np_random or self.np_random).random
        reward = payout(mean, self.sigma, self.bernoulli, draw(), draw())
        regret = means.item(best) - mean
        self.pulls += 1
        self.total_regret += regret
        return self.context, reward, True, False, {"regret": regret, "best_arm": best}

    def saved_counters(self) -> dict[str, float]:
        """The pull counter and the regret so far, for a model file."""
        return {"pulls": self.pulls, "total_regret": self.total_regret}

    def restore_counters(self, counters: Mapping[str, object]) -> None:
        """Go to the pull that `saved_counters` gave."""
        self.pulls = checks.count("pulls", counters["pulls"], 0, 2**52)
        self.total_regret = checks.number("total_regret", counters["total_regret"], 0)


class GaussianBandit(Bandit):
    """Arms that pay their entry of `means` plus normal noise of standard deviation `sigma`."""

    def __init__(
        self, means: ArrayLike = THESIS_SCHEDULE[0][1], sigma: float = 0.3, render_mode: None = None
    ) -> None:
        super().__init__(_arms("means", means, 1, False)[None, None], sigma)


class BernoulliBandit(Bandit):
    """Arms that pay 1 with their entry of `probs`, and otherwise 0."""

    def __init__(self, probs: ArrayLike = (0.2, 0.7, 0.5, 0.4), render_mode: None = None) -> None:
        super().__init__(_arms("probs", probs, 1, True)[None, None], 0.0, True)


class ContextualBandit(Bandit):
    """A row of `means` for each context. The observation is the context, drawn evenly."""

    def __init__(
        self, means: ArrayLike = _CONTEXTS, sigma: float = 0.3, render_mode: None = None
    ) -> None:
        super().__init__(_arms("means", means, 2, False)[None], sigma)


class SwitchingBandit(Bandit):
    """Arms whose means change on a schedule; by default the problem of Bunch's thesis.

    Args:
        schedule: `{first pull: means}`, or those pairs in a list. Pulls count from 0.
        sigma: The standard deviation of the noise.
        bernoulli: Whether the means are probabilities of a reward of 1.
        start_pull: The place in the schedule at which a seeded reset starts.
    """

    def __init__(
        self,
        schedule: Mapping[int, ArrayLike] | Iterable[tuple[int, ArrayLike]] = THESIS_SCHEDULE,
        sigma: float = 0.0,
        bernoulli: bool = False,
        start_pull: int = 0,
        render_mode: None = None,
    ) -> None:
        if not isinstance(bernoulli, bool | np.bool_):
            raise TypeError(f"bernoulli must be True or False, not {bernoulli!r}")
        try:
            pairs = sorted(schedule.items()) if isinstance(schedule, Mapping) else schedule
            starts, means = zip(*pairs, strict=True)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"schedule must be {{first pull: means}} or a list of such pairs: {schedule!r:.80}"
            ) from error
        pulls = [checks.count("a pull in the schedule", start, 0, 2**52) for start in starts]
        if pulls[0] != 0 or any(a >= b for a, b in pairwise(pulls)):
            raise ValueError(f"the schedule's pulls must start at 0 and increase: {pulls!r:.80}")
        table = _arms("the schedule's means", means, 2, bernoulli)[:, None]
        super().__init__(table, sigma, bernoulli, tuple(pulls[1:]), start_pull)


KINDS = (GaussianBandit, BernoulliBandit, SwitchingBandit, ContextualBandit)
