"""What each part of PBRL's default rule is worth: scores on a tight budget, with one part left out.

`python -m benchmarks.bench_ablation APPROXIMATOR...` runs some of the tables.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from benchmarks.bench_suite import FIRST_SEED, SUITES
from benchmarks.harness import Row, install, peer
from pbrl_gym.experiments import output

_NEVER = 1e9


class Study(NamedTuple):
    """An approximator's steps on each task, its seeds, and the constants that remove each part."""

    steps: dict[str, int]
    seeds: int
    without: dict[str, dict[str, float]]


STUDIES = {
    "table": Study(
        {"FrozenLake-v1": 1500, "Taxi-v4": 6000, "bsuite deep_sea 30, index": 10_000},
        20,
        {
            "Optimism": {"table.rule._PRIOR_VISITS": 1e-9},
            "Far optimism": {"table.rule._FAR": 0},
            "Sweeps": {"table.rule._SWEEPS": 0},
            "A warm start": {"table.rule._EARLY_TEMPERATURE": 0},
        },
    ),
    "tiles": Study(
        {"CartPole-v1": 2000, "MountainCar-v0": 2500, "Acrobot-v1": 2400},
        12,
        {
            "λ": {"tiles.learning._TRACE": 0},
            "Cutting λ": {"tiles.learning._TOLERANCE": _NEVER},
            "Wider gaps": {"tiles.learning._GAP": 0},
            "Shared corrections": {"tiles.learning._SHARED": 0},
            "Falling step sizes": {"tiles.weights._SLOWING": 0},
            "Early replay": {"tiles.rule._EARLY_REPLAY": 0},
            "Relearning after a fit": {"tiles.fitting._REFIT": 0},
        },
    ),
    "network": Study(
        {
            "Pendulum-v1": 1500,
            "MountainCarContinuous-v0": 6000,
            "InvertedDoublePendulum-v5": 5000,
            "Reacher-v5": 8000,
            "bsuite deep_sea 14, picture": 4000,
        },
        3,
        {
            "Longer returns": {"network.training._STEPS": 1},
            "Cutting returns": {"network.training._TOLERANCE": _NEVER},
            "Wider gaps": {"network.form._ALPHA": 0, "network.form._WHOLE_ALPHA": 0},
            "Recent steps": {"network.training._RECENT": 0},
            "Early updates": {"network.rule._EARLY_UPDATES": 0},
            "Trying far levels": {"network.rule.MOST_LEAD": _NEVER},
            "Searching": {"search._ORDINARY": _NEVER},
        },
    ),
}


def _scores(approximator: str, changes: dict[str, float]) -> list[str]:
    study = STUDIES[approximator]
    seeds = list(range(FIRST_SEED, FIRST_SEED + study.seeds))
    job = {"approximator": approximator, "seeds": seeds, "steps": study.steps, "changes": changes}
    found = peer("suites", SUITES, "ablated_scores.py", json.dumps(job), pinned=False)
    return [f"{each:,.0f}" if abs(each) >= 100 else f"{each:.3g}" for each in found]


def run(approximators: Iterable[str] = STUDIES) -> Iterator[Row]:
    """Print a table for each approximator. There are no targets, and so no rows."""
    install("suites", SUITES)
    for approximator in approximators:
        study = STUDIES[approximator]
        without = {"Nothing": {}} | study.without
        with ThreadPoolExecutor(2) as pool:
            scores = pool.map(partial(_scores, approximator), without.values())
            lines = [(part, *found) for part, found in zip(without, scores, strict=True)]
        tasks = (f"{task} at {steps:,}" for task, steps in study.steps.items())
        print(f"\n{output.table((f'Left out of the {approximator}', *tasks), lines)}", flush=True)
    yield from ()


if __name__ == "__main__":
    list(run(sys.argv[1:] or STUDIES))
