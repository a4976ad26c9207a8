"""The CV-QNN thesis's claims, each judged from a `Study`'s data.

A claim says that some figures are all positive. Each gets a t interval over the runs, with the 5%
risk split evenly over the claim's figures (Bonferroni). Arms count from 1, as in the thesis.
"""

import math

import numpy as np

from pbrl_gym.experiments.estimates import Estimate
from pbrl_gym.experiments.studies.cvqnn import EVERY, SIGMAS, SWITCH, Study
from pbrl_gym.experiments.studies.verdicts import FAILS, HOLDS, OPEN, RISK, Claim, shown

WINDOW = 500
"""A run has found the new best arm once it has most of this many successive pulls."""


def _above(figures: dict[str, np.ndarray], bar: float, form: str) -> tuple[str, str]:
    """The figures with their intervals, and whether every one is above `bar`."""
    from scipy.stats import t

    found = {}
    for name, runs in figures.items():
        error = runs.std(ddof=1) / math.sqrt(len(runs))
        reach = t.isf(RISK / len(figures) / 2, len(runs) - 1) * error
        found[name] = Estimate(runs.mean(), runs.mean() - reach, runs.mean() + reach)
    verdict = HOLDS if all(each.low > bar for each in found.values()) else OPEN
    if any(each.high <= bar for each in found.values()):
        verdict = FAILS
    return "; ".join(f"{name} {shown(each, form)}" for name, each in found.items()), verdict


def _by_sigma(figures: np.ndarray) -> dict[str, np.ndarray]:
    return {f"σ {sigma:g}:": runs for sigma, runs in zip(SIGMAS, figures, strict=True)}


def _lead(rewards: np.ndarray, arm: int) -> np.ndarray:
    """The arm's reward less that of the rival that has most on average, for each σ and run."""
    rivals = np.delete(rewards, arm - 1, axis=2)
    strongest = rivals.mean(axis=1).argmax(axis=1)
    return rewards[:, :, arm - 1] - rivals[np.arange(len(SIGMAS)), :, strongest]


def _trend(figures: np.ndarray, sign: int, form: str) -> tuple[str, str]:
    """Whether a figure rises with σ or, with sign -1, falls, by each run's least-squares slope."""
    slopes = np.polyfit(SIGMAS, figures - figures[0], 1)[0]
    word = "rise" if sign > 0 else "fall"
    text, verdict = _above({f"{word} per unit of σ": sign * slopes}, 0, "+" + form)
    return f"{', '.join(f'{mean:{form}}' for mean in figures.mean(axis=1))}; {text}", verdict


def delays(best: np.ndarray) -> np.ndarray:
    """Pulls from the switch until a `WINDOW` has been mostly on the best arm, or infinity."""
    after, width = best[:, :, SWITCH // EVERY :], WINDOW // EVERY
    found = after[:, :, width:] - after[:, :, :-width] > WINDOW / 2
    return np.where(found.any(axis=2), found.argmax(axis=2) * EVERY + WINDOW, np.inf)


def judge(study: Study, agent: str) -> list[Claim]:
    """Each of the thesis's claims about its results, for one agent."""
    curves = study.curves[agent]
    before, final = curves.rewards[:, :, SWITCH // EVERY], curves.rewards[:, :, -1]
    slopes, waits = study.late_rate(curves.rewards), delays(curves.best)
    waited, slower = _trend(np.minimum(waits, study.pulls - SWITCH), 1, ",.0f")
    if never := int(np.isinf(waits).sum()):
        waited += f". {never} of {waits.size} runs never did, and count as the rest of the run"
    late = f"the last {study.late:,} pulls"
    rows = [
        (
            "Arm 2 first",
            "3",
            "Without noise, arm 2 has brought the most reward by the switch",
            "its lead over the next arm",
            _above({"σ 0:": _lead(before, 2)[0]}, 0, "+,.0f"),
        ),
        (
            "Arm 4 in the end",
            "3 to 6",
            "At every σ, arm 4 has brought the most reward by the end",
            "its lead over the next arm",
            _above(_by_sigma(_lead(final, 4)), 0, "+,.0f"),
        ),
        (
            "Exploits arm 4",
            "3 to 6",
            "At every σ, the network finds arm 4 after the switch and exploits it",
            f"its share of {late}, which must pass a half",
            _above(_by_sigma(study.late_rate(curves.best)), 0.5, ".2f"),
        ),
        (
            "Noise delays the switch",
            "4 to 6",
            "Finding the new best arm takes longer as σ rises",
            f"pulls until it has first had most of {WINDOW} in a row, at each σ",
            (waited, slower),
        ),
        (
            "Noise lowers the slope",
            "4",
            "Arm 4's curve is less steep as σ rises",
            f"its reward per pull over {late}, at each σ",
            _trend(slopes[:, :, 3], -1, ".3f"),
        ),
        (
            "Arm 1 gains on arm 2",
            "5",
            "At σ 0.6, arm 1 is on course to overtake arm 2",
            f"arm 1's reward per pull less arm 2's, over {late}",
            _above({"σ 0.6:": slopes[2, :, 0] - slopes[2, :, 1]}, 0, "+.4f"),
        ),
        (
            "Arm 1 passes arm 2",
            "6",
            "At σ 0.9, arm 1 ends with more reward than arm 2",
            "its lead",
            _above({"σ 0.9:": final[3, :, 0] - final[3, :, 1]}, 0, "+,.0f"),
        ),
        (
            "Noise roughens the curves",
            "5 and 6",
            "The curves are less steady as σ rises",
            "the rewards' standard deviation, at each σ",
            _trend(curves.jitter, 1, ".2f"),
        ),
    ]
    return [
        Claim(name, figure, f"{text}. Measured: {measure}.", *outcome)
        for name, figure, text, measure, outcome in rows
    ]
