"""What `UCB` and `Thompson` share: each arm's statistics, change detection, and probes.

Every context keeps its own. Only differences between rewards and ratios of those enter a
decision, so the rewards' unit and origin do not matter.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.base.settings import Settings
from pbrl_gym.engine import Step, Turn, allowed, below, kernel, uniform
from pbrl_gym.engine.choices import was_allowed
from pbrl_gym.jit import plain
from pbrl_gym.storage.model_file import Content

Numbers = TypeVar("Numbers", float, np.ndarray)

MAX_CELLS = 5_000_000
"""The most contexts times arms: each takes about 100 bytes."""

# Rows of `Arms.arms`. SQUARES sums squared deviations; LAST is the context's pull count then.
PULLS, LOG_PULLS, MEAN, SQUARES, LAST = range(5)
# Entries of `Arms.context`: pulls, arms tried, the sum of SQUARES, the extreme rewards, the arm
# pulled most, the arm being probed plus one (0 for none), what it has paid above the leader, and
# the pulls since the stalest arm was last pulled.
TOTAL, TRIED, POOLED, LOW, HIGH, BUSIEST, PROBED, LEAD, WAITED = range(9)

_SHIFTS = np.array([sign * size for size in (1 / 16, 1 / 4, 3 / 4, 2) for sign in (1, -1)])
"""The changes of a mean that are watched for, in standard deviations."""
_FAIR = 1 / (1 + _SHIFTS**2 / 2)
_MOST_EVIDENCE = 50.0
"""The factor that one pull can contribute, so that a lone outlier restarts nothing."""
_POOL_WEIGHT = 3.0
"""The pulls that the pooled variance counts for in each arm's own."""
_RANGE_WEIGHT = 0.05
_STALE = 4
"""An arm is neglected once all arms could have been pulled this many times since it was."""


@dataclass(frozen=True, kw_only=True)
class ArmSettings(Settings):
    """Settings of `UCB` and `Thompson`.

    Attributes:
        exploration: Multiplies every arm's standard error. 0 is greedy.
        detect_changes: Whether to restart when an arm's mean changes.
        threshold: A restart needs evidence of `threshold * arms * (pulls + 100)`. Default 100.
        probe_rate: Probes for each pull are up to `probe_rate * sqrt((arms - 1) / pulls)`.
    """

    exploration: float = 0.7
    detect_changes: bool = True
    threshold: float | None = None
    probe_rate: float = 0.12


class Arms(NamedTuple):
    """Statistics since the last restart. All but the last array start (lanes, contexts)."""

    arms: np.ndarray
    context: np.ndarray
    evidence: np.ndarray
    """For each arm and shift, the Shiryaev-Roberts statistic."""
    restarts: np.ndarray
    scores: np.ndarray
    """(slots, arms), scratch."""
    exploration: float
    threshold: float
    probe_rate: float


@kernel
def pooled_noise(context: np.ndarray) -> tuple[float, float]:
    """The variance of a reward over all arms, and what is added to each arm's sum of squares.

    The range of the rewards stands in for the noise until there are pulls enough to measure it.
    """
    spread = (context[HIGH] - context[LOW]) ** 2
    pooled = (context[POOLED] + spread / 4) / (context[TOTAL] - context[TRIED] + 1)
    return pooled, _POOL_WEIGHT * pooled + _RANGE_WEIGHT * spread


@kernel
def mean_variance(pulls: Numbers, squares: Numbers, noise: tuple[float, float]) -> Numbers:
    """The variance of an arm's mean. It takes numbers or arrays.

    No arm counts as quieter than the pool: one that pays rarely may not have paid yet.
    """
    return (np.maximum(squares, (pulls - 1) * noise[0]) + noise[1]) / (
        (pulls - 1 + _POOL_WEIGHT) * pulls
    )


@kernel
def _probe_chance(rate: float, arms: int, context: np.ndarray) -> float:
    """Nothing until a probe is almost due: even gaps find a change sooner than random ones."""
    frequency = rate * math.sqrt((arms - 1) / context[TOTAL])
    return min(0.5, 8 * frequency) if context[WAITED] * frequency >= 7 / 8 else 0.0


@kernel
def forced(m: Arms, turn: Turn, state: int) -> int:
    """The arm to pull whatever the scores say (untried, being probed, or stalest), or -1."""
    arms, context = m.arms[turn.lane, state], m.context[turn.lane, state]
    n = arms.shape[1]
    untried = n - int(context[TRIED])
    for arm in range(n if untried and turn.masked else 0):
        untried -= arms[PULLS, arm] == 0 and not allowed(turn, arm)
    if untried:
        skip = below(turn, untried)
        for arm in range(n):
            skip -= arms[PULLS, arm] == 0 and allowed(turn, arm)
            if skip < 0:
                return arm
    if context[PROBED] and allowed(turn, int(context[PROBED]) - 1):
        return int(context[PROBED]) - 1
    chance = _probe_chance(m.probe_rate, n, context)
    if chance == 0 or uniform(turn) >= chance:
        return -1
    stalest = -1
    for arm in range(n):
        if allowed(turn, arm) and (stalest < 0 or arms[LAST, arm] < arms[LAST, stalest]):
            stalest = arm
    return stalest


@kernel
def _has_changed(m: Arms, lane: int, step: Step) -> bool:
    """Weigh the reward as evidence that its arm's mean has moved.

    For a surprise z of mean 0 and variance 1, 1 + λz + (λz)²/2 has mean 1 + λ²/2 whatever its
    distribution. So it can stand in for the likelihood ratio of a shift λ, and false alarms stay
    rare with skewed or heavy-tailed rewards.
    """
    arms, context = m.arms[lane, step.state], m.context[lane, step.state]
    evidence, pulls = m.evidence[lane, step.state, step.action], arms[PULLS, step.action]
    variance = mean_variance(pulls, arms[SQUARES, step.action], pooled_noise(context))
    if not variance > 0:
        return False
    surprise = (step.reward - arms[MEAN, step.action]) / math.sqrt(variance * (pulls + 1))
    total = 0.0
    for index in range(len(_SHIFTS)):
        bet = _SHIFTS[index] * surprise
        factor = min(_MOST_EVIDENCE, (1 + bet + bet * bet / 2) * _FAIR[index])
        evidence[index] = (evidence[index] + 1) * factor
        total += evidence[index]
    return total > m.threshold * arms.shape[1] * (context[TOTAL] + 100)


@kernel
def _restart(m: Arms, lane: int, state: int) -> None:
    """Forget the context: when one arm has changed, others may have."""
    m.arms[lane, state] = 0
    m.context[lane, state] = 0
    m.evidence[lane, state] = 0
    m.restarts[lane, state] += 1


@kernel
def _follow_up(turn: Turn, arms: np.ndarray, context: np.ndarray, arm: int, reward: float) -> None:
    """Keep pulling a neglected arm for as long as it has paid more than the leader would have."""
    rival, stalest = -math.inf, True
    for other in range(arms.shape[1]):
        if other != arm and was_allowed(turn, other):
            rival = max(rival, arms[MEAN, other])
            stalest &= arms[LAST, other] > arms[LAST, arm]
    neglected = stalest and context[TOTAL] - arms[LAST, arm] >= _STALE * arms.shape[1]
    if stalest:
        context[WAITED] = 0
    if context[PROBED] == arm + 1 or (neglected and not context[PROBED]):
        lead = context[LEAD] + reward - rival
        going = lead > 0 and arms[MEAN, arm] < rival
        context[PROBED], context[LEAD] = (arm + 1.0, lead) if going else (0.0, 0.0)


@kernel
def update(m: Arms, turn: Turn, step: Step) -> None:
    """Take in a pull."""
    arms, context = m.arms[turn.lane, step.state], m.context[turn.lane, step.state]
    arm, reward = step.action, step.reward
    context[LOW], context[HIGH] = min(context[LOW], reward), max(context[HIGH], reward)
    if m.threshold and arms[PULLS, arm] and _has_changed(m, turn.lane, step):
        _restart(m, turn.lane, step.state)
    if context[TOTAL] == 0:
        context[LOW] = context[HIGH] = reward
    context[WAITED] += 1
    may_be_stalest = context[TOTAL] - arms[LAST, arm] >= arms.shape[1] - 1
    all_tried = context[TRIED] == arms.shape[1] or (turn.masked and arms[PULLS, arm] > 0)
    if m.probe_rate and all_tried and (may_be_stalest or context[PROBED]):
        _follow_up(turn, arms, context, arm, reward)
    pulls, deviation = arms[PULLS, arm] + 1, reward - arms[MEAN, arm]
    arms[MEAN, arm] += deviation / pulls
    square = deviation * (reward - arms[MEAN, arm])
    arms[SQUARES, arm] += square
    context[POOLED] += square
    context[TRIED] += pulls == 1
    context[TOTAL] += 1
    arms[PULLS, arm], arms[LOG_PULLS, arm] = pulls, math.log(pulls)
    arms[LAST, arm] = context[TOTAL]
    if pulls > arms[PULLS, int(context[BUSIEST])]:
        context[BUSIEST] = arm


@kernel
def values(m: Arms, turn: Turn, state: int, out: np.ndarray) -> None:
    """Each arm's mean reward. An untried arm gets the lowest reward seen."""
    arms = m.arms[turn.lane, state]
    for arm in range(arms.shape[1]):
        out[arm] = arms[MEAN, arm] if arms[PULLS, arm] else m.context[turn.lane, state, LOW]


class ArmAgent(Agent[ArmSettings]):
    """An agent that scores arms from `Arms`. A subclass gives `make_rule` and `scored_odds`."""

    Settings = ArmSettings
    exploration: float
    detect_changes: bool
    threshold: float | None
    probe_rate: float

    @abstractmethod
    def scored_odds(self, arms: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The odds when no pull is forced, from one context's rows and its means' variances."""

    def configure(self, settings: ArmSettings) -> ArmSettings:
        checks.number("exploration", settings.exploration, 0, 1e6)
        if not isinstance(settings.detect_changes, bool):
            raise TypeError(
                f"detect_changes must be True or False, not {settings.detect_changes!r}"
            )
        checks.number("probe_rate", settings.probe_rate, 0)
        if not settings.detect_changes:
            settings.refuse("threshold", under="detect_changes=False")
            return settings
        settings = settings.with_defaults(threshold=100.0)
        checks.number("threshold", settings.threshold, 0, strict=True)
        return settings

    def make_memory(self, lanes: int, slots: int) -> Arms:
        s, n, contexts = self.settings, self.n_actions, (lanes, self.n_states)
        checks.count("contexts times arms", self.n_states * n, 0, MAX_CELLS)
        return Arms(
            np.zeros((*contexts, LAST + 1, n)),
            np.zeros((*contexts, WAITED + 1)),
            np.zeros((*contexts, n, len(_SHIFTS))),
            np.zeros(contexts, np.int64),
            np.zeros((slots, n)),
            *s.numbers("exploration", "threshold", "probe_rate"),
        )

    def unpack(self, saved: Content) -> None:
        super().unpack(saved)
        context, n = self.memory.context, self.n_actions
        if not (
            np.isin(context[..., BUSIEST], range(n)) & np.isin(context[..., PROBED], range(n + 1))
        ).all():
            raise ValueError("the saved statistics name an arm that does not exist")

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(states, return_inverse=True)
        return np.array([self._odds_in(state) for state in distinct])[places]

    def _odds_in(self, state: int) -> np.ndarray:
        arms, context = self.memory.arms[0, state], self.memory.context[0, state]
        if (untried := arms[PULLS] == 0).any():
            return untried / untried.sum()
        if context[PROBED]:
            return 1.0 * (np.arange(self.n_actions) == context[PROBED] - 1)
        chance = plain(_probe_chance)(self.memory.probe_rate, self.n_actions, context)
        noise = plain(pooled_noise)(context)
        variances = plain(mean_variance)(arms[PULLS], arms[SQUARES], noise)
        odds = (1 - chance) * self.scored_odds(arms, variances)
        odds[arms[LAST].argmin()] += chance
        return odds

    @property
    def pulls(self) -> np.ndarray:
        """Pulls of each arm since its context's last restart, (contexts, arms)."""
        return self.memory.arms[0, :, PULLS].astype(np.int64)

    @property
    def restarts(self) -> np.ndarray:
        """How many changes have been detected in each context."""
        return self.memory.restarts[0].copy()
