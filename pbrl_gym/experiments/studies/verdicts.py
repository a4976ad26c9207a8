"""A published claim beside what was measured."""

from typing import NamedTuple

from pbrl_gym.experiments.estimates import Estimate

HOLDS, FAILS, OPEN = "holds", "does not hold", "not resolved"
RISK = 0.05


class Claim(NamedTuple):
    """What the paper says, where it says it, what was measured, and the verdict."""

    name: str
    figure: str
    text: str
    measured: str
    verdict: str


def shown(estimate: Estimate, form: str = "+.1f") -> str:
    """A figure and its interval."""
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
