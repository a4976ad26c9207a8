"""The PBRL paper's claims, each judged from a `Study`'s data.

A claim is a statement about some figures. Each figure gets a t interval over the groups of rounds,
with differences taken group by group. The 5% risk is split evenly over the claims, and within a
claim over its figures (Bonferroni), so all the intervals hold together 95% of the time.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pbrl_gym.experiments.estimates import Estimate
from pbrl_gym.experiments.rounds.fom_band import fom_band
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.studies.pbrl import (
    NORMAL,
    Q_LEARNING,
    SPECTRUM,
    STRIDES,
    Study,
    early_steps,
    early_variety,
)
from pbrl_gym.experiments.studies.verdicts import FAILS, HOLDS, OPEN, RISK, Claim, shown

FLAT, SIMILAR = 0.02, 0.10
"""What we take "flat" and "similar" to mean, as shares of the mean. The paper gives no margins."""
SAMPLES_TO_JUDGE = 50_000
"""In a shorter recording, the luck of its few samples is an error that more rounds do not show."""

Measure = Callable[[RoundsResult], np.ndarray]


def _all(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=(FAILS, OPEN, HOLDS).index)


def _inside(estimate: Estimate, low: float, high: float) -> str:
    if low <= estimate.low and estimate.high <= high:
        return HOLDS
    return FAILS if estimate.high < low or estimate.low > high else OPEN


def _positive(estimate: Estimate) -> str:
    return HOLDS if estimate.low > 0 else FAILS if estimate.high <= 0 else OPEN


class _ClaimTests:
    """Kinds of claim. Each method gives what was measured, in words, and a verdict."""

    def __init__(self, study: Study, risk: float) -> None:
        self.study, self.risk, self.any_run = study, risk, study.runs[NORMAL]

    def critical(self, figures: int = 1) -> float:
        from scipy.stats import t

        return float(t.isf(self.risk / figures / 2, len(self.any_run.trace_rounds) - 1))

    def intervals(self, figures: Sequence[np.ndarray]) -> list[Estimate]:
        reach = self.critical(len(figures))
        means, errors = self.any_run.estimate(np.column_stack(figures))
        return list(map(Estimate, means, means - reach * errors, means + reach * errors))

    def fom(self, result: RoundsResult, low: int, high: int) -> tuple[str, str]:
        band, episodes = fom_band(result, self.critical()), len(result.mean_successes)
        if band.high < episodes:
            return shown(band, ".0f"), _inside(band, low, high)
        # The run ended before the curve was surely above the target.
        return f"at least {band.low:.0f}", _inside(band._replace(high=math.inf), low, high)

    def all_positive(self, gaps: dict[str, np.ndarray], words: str) -> tuple[str, str]:
        found = dict(zip(gaps, self.intervals(list(gaps.values())), strict=True))
        name = min(found, key=lambda each: found[each].value)
        return words.format(gap=shown(found[name]), name=name), _all(map(_positive, found.values()))

    def all_within(self, gaps: dict[str, np.ndarray], margin: float, words: str) -> tuple[str, str]:
        found = dict(zip(gaps, self.intervals(list(gaps.values())), strict=True))
        name = max(found, key=lambda each: abs(found[each].value))
        verdict = _all(_inside(each, -margin, margin) for each in found.values())
        return words.format(gap=shown(found[name]), name=name) + f"; margin ±{margin:.1f}", verdict

    def swept(self, kind: str, measure: Measure) -> dict[int, np.ndarray]:
        return {stride: measure(self.study.runs[kind, stride]) for stride in STRIDES}

    def flat(self, measure: Measure, unit: str) -> tuple[str, str]:
        each = self.swept("surrogate", measure)
        mean = np.mean(list(each.values()), axis=0)
        gaps = {self.study.at(stride): groups - mean for stride, groups in each.items()}
        words = f"furthest from the mean of {mean.mean():.1f} {unit}: {{gap}} at {{name}}"
        return self.all_within(gaps, FLAT * mean.mean(), words)

    def extreme(self, measure: Measure, sign: int, unit: str) -> tuple[str, str]:
        """Whether the highest (or with sign -1, the lowest) is at or beside the trough."""
        each, at = self.swept("chaos", measure), self.study.at
        ranked = sorted(STRIDES, key=lambda stride: -sign * each[stride].mean())
        near = [stride for stride in ranked if abs(stride - self.study.trough) <= 1]
        far = [stride for stride in ranked if stride not in near]
        pairs = [(a, b) for a in near for b in far]
        leads = self.intervals([sign * (each[a] - each[b]) for a, b in pairs])
        lead = dict(zip(pairs, leads, strict=True))
        verdict = OPEN
        if any(all(lead[a, b].low > 0 for b in far) for a in near):
            verdict = HOLDS
        elif any(all(lead[a, b].high < 0 for a in near) for b in far):
            verdict = FAILS
        best, a, b = ranked[0], near[0], far[0]
        return (
            f"{'highest' if sign > 0 else 'lowest'} at {at(best)}, {each[best].mean():.1f} {unit}; "
            f"{at(a)} leads {at(b)} by {shown(lead[a, b])}"
        ), verdict

    def mirrored(self) -> tuple[str, str]:
        """Whether steps and variety are anticorrelated over the intervals, by the jackknife."""
        sweep, weights = self.study.sweep("chaos"), self.any_run.trace_rounds
        both = np.array([list(map(early_steps, sweep)), list(map(early_variety, sweep))])
        groups = len(weights)

        def score(kept: np.ndarray) -> float:
            r = np.corrcoef(np.average(both, axis=2, weights=kept))[0, 1]
            return float(np.arctanh(np.clip(r, -0.999999, 0.999999)))

        left_out = [score(weights * (np.arange(groups) != group)) for group in range(groups)]
        z, reach = score(weights), self.critical() * math.sqrt((groups - 1) * np.var(left_out))
        found = Estimate(*np.tanh([z, z - reach, z + reach]))
        return f"correlation over the intervals {shown(found, '+.2f')}", _inside(found, -1, 0)


def judge(study: Study) -> list[Claim]:
    """Each claim of the paper, with a verdict from the data."""
    steps = {name: early_steps(run) for name, run in study.overview().items()}
    signal, *_, baseline = steps
    q_steps, uniform = steps.pop(baseline), steps.pop("Uniform")
    late = {name: run.by_trace["variety"][:, -2:].mean(1) for name, run in study.overview().items()}
    fall = {name: early_variety(run) - late[name] for name, run in study.overview().items()}
    q_late, q_fall = late.pop(baseline), fall.pop(baseline)
    sweep = dict(zip(map(study.at, STRIDES), map(early_steps, study.sweep("chaos")), strict=True))
    shortest = sweep.pop(study.at(1))
    trough, normal, q = study.at(study.trough), study.runs[NORMAL], study.runs[Q_LEARNING]
    chaos, surrogate = (early_steps(study.runs[k, study.trough]) for k in ("chaos", "surrogate"))
    beside = f"at or beside the autocorrelation's minimum ({trough})"

    # Each row: name, figure, claim, whether it rests on the signal's order, and how to judge it.
    rows: list[tuple[str, str, str, bool, Callable[[_ClaimTests], tuple[str, str]]]] = [
        (
            "pbrl_fom", "S1", "PBRL's figure of merit on normal noise is near 45 (40 to 52)", False,
            lambda tests: tests.fom(normal, 40, 52),
        ),
        (
            "q_fom", "S1", "Q-learning's figure of merit is near 148 (135 to 190)", False,
            lambda tests: tests.fom(q, 135, 190),
        ),
        (
            "beats_q", "3(a)", "PBRL learns faster than Q-learning on every source", False,
            lambda tests: tests.all_positive(
                {name: each - q_steps for name, each in (steps | {"Uniform": uniform}).items()},
                "least lead: {gap} steps, {name}",
            ),
        ),
        (
            "uniform_slowest", "3(a)", "Uniform noise is the slowest of the four sources", True,
            lambda tests: tests.all_positive(
                {name: each - uniform for name, each in steps.items()},
                "least lead over it: {gap} steps, {name}",
            ),
        ),
        (
            "others_alike", "3(a)", f"The other three do not differ evidently ({FLAT:.0%})", True,
            lambda tests: tests.all_within(
                {f"{a} minus {b}": steps[a] - steps[b] for a, b in combinations(steps, 2)},
                FLAT * steps[signal].mean(),
                "widest gap: {gap} steps, {name}",
            ),
        ),
        (
            "shortest_slowest", "3(b)", f"{study.at(1)} is the slowest interval", True,
            lambda tests: tests.all_positive(
                {name: each - shortest for name, each in sweep.items()},
                "least lead over it: {gap} steps, {name}",
            ),
        ),
        (
            "fastest_at_trough", "3(c)", f"Learning is fastest {beside}", True,
            lambda tests: tests.extreme(early_steps, 1, "steps"),
        ),
        (
            "beats_surrogate", "3(c)", f"At {trough} the signal beats its surrogate", True,
            lambda tests: tests.all_positive({"": chaos - surrogate}, "{gap} steps"),
        ),
        (
            "surrogate_steps_flat", "3(c)", f"Surrogates' speed is flat ({FLAT:.0%})", True,
            lambda tests: tests.flat(early_steps, "steps"),
        ),
        (
            "variety_lowest_at_trough", "4(a, c)", f"Variety is lowest {beside}", True,
            lambda tests: tests.extreme(early_variety, -1, "states"),
        ),
        (
            "surrogate_variety_flat", "4(b, c)", f"Surrogates' variety is flat ({FLAT:.0%})", True,
            lambda tests: tests.flat(early_variety, "states"),
        ),
        (
            "variety_mirrors_steps", "3(c), 4(c)", "Less variety goes with faster learning", True,
            lambda tests: tests.mirrored(),
        ),
        (
            "pbrl_variety_falls", "4(d)", "PBRL's variety falls on every source", False,
            lambda tests: tests.all_positive(fall, "least fall: {gap} states, {name}"),
        ),
        (
            "q_variety_rises", "4(d)", "Q-learning's variety rises", False,
            lambda tests: tests.all_positive({"": -q_fall}, "{gap} states"),
        ),
        (
            "varieties_meet", "4(d)", f"It ends similar to PBRL's ({SIMILAR:.0%})", False,
            lambda tests: tests.all_within(
                {name: q_late - each for name, each in late.items()},
                SIMILAR * float(np.mean(list(late.values()))),
                "widest gap: {gap} states over {name}",
            ),
        ),
    ]  # fmt: skip
    claim_tests = _ClaimTests(study, RISK / len(rows))
    claims = []
    for name, figure, text, needs_signal, test in rows:
        measured, verdict = test(claim_tests)
        if needs_signal and study.signal.length < SAMPLES_TO_JUDGE:
            measured, verdict = f"{measured}; the recording is too short to judge", OPEN
        claims.append(Claim(name, figure, text, measured, verdict))
    return claims


class Control(NamedTuple):
    """Gains in figure 3(c)'s measure at the autocorrelation's minimum, with 95% intervals.

    Attributes:
        signal: The signal's gain over its surrogate.
        one_lag: The gain of `Correlated` noise of the same ρ over independent normal noise.
        all_lags: That of normal noise with the signal's whole autocorrelation.
        rest: `signal` minus `all_lags`.
    """

    signal: Estimate
    one_lag: Estimate
    all_lags: Estimate
    rest: Estimate


def gains(study: Study, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """For each group, the signal's gain and the matched noise's, each over its white version."""
    chaos, surrogate, matched = (
        early_steps(study.runs[kind, stride]) for kind in ("chaos", "surrogate", "matched")
    )
    return chaos - surrogate, matched - early_steps(study.runs[NORMAL])


def control(study: Study) -> Control:
    """How much of the signal's gain autocorrelation gives by itself."""
    signal, one_lag = gains(study, study.trough)
    all_lags = early_steps(study.runs[SPECTRUM]) - early_steps(study.runs[NORMAL])
    return Control(
        *_ClaimTests(study, RISK).intervals([signal, one_lag, all_lags, signal - all_lags])
    )
