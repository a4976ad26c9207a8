"""Default PBRL on the tasks that users bring, with the laser beside its surrogate.

`python -m benchmarks.bench_suite TASK...` runs some of the tasks.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness import HEADER, ROOT, Row, at_least, at_most, install, peer
from benchmarks.peers.suite_tasks import TASKS
from pbrl_gym.experiments import output

SUITES = [
    f"--editable={ROOT}",
    "gymnasium[box2d,mujoco]==1.4.0",
    "minatar==1.0.15",
    "minigrid==3.4.0",
    "bsuite==0.3.6",
]
FIRST_SEED = 930_000  # no rule was tuned on these
CONTROLLED = (
    "MountainCarContinuous-v0",
    "Reacher-v5",
    "LunarLander-v3",
    "MinAtar Breakout",
    "MiniGrid DoorKey-5x5",
    "bsuite deep_sea 14, picture",
)
"""One of each family is also run on the laser's shuffled surrogate."""
LONGEST_DOUBLED = 30_000
"""Tasks with a target of up to this many steps are also trained for twice as long."""


def _runs(name: str, steps: list[int], surrogate: bool) -> dict[str, np.ndarray]:
    seeds = list(range(FIRST_SEED, FIRST_SEED + TASKS[name].seeds))
    job = {"task": name, "seeds": seeds, "steps": steps, "surrogate": surrogate}
    runs = peer("suites", SUITES, "suite_scores.py", json.dumps(job), pinned=False)
    return {key: np.array([run[key] for run in runs]) for key in runs[0]}


def _spread(scores: np.ndarray) -> str:
    median, low, high = (f"{each:,.4g}" for each in np.percentile(scores, [50, 0, 100]))
    return f"{median} ({low} to {high})"


def rows(name: str) -> list[Row]:
    """A task's rows."""
    task = TASKS[name]
    steps = [task.steps, 2 * task.steps] if task.steps <= LONGEST_DOUBLED else [task.steps]
    runs = _runs(name, steps, surrogate=False)
    scores, label = runs["scores"][:, 0], name + " †" * task.held_out
    against = ""
    if name in CONTROLLED:
        against = f"surrogate {_spread(_runs(name, steps[:1], surrogate=True)['scores'])}"
    shown = f"{_spread(scores)} in {np.median(runs['seconds']):.2g} s"
    job = f"{label}: score at {task.steps:,} steps"
    found = [Row(job, shown, against, float(np.median(scores)), task.score)]
    if task.seeds >= 20:
        reached = int((scores >= task.score).sum())
        job = f"{label}: seeds that reach it"
        found.append(at_least(job, f"{reached}/{task.seeds}", reached, task.seeds - 1))
    if len(steps) > 1:
        first, later = np.median(runs["scores"], axis=0)
        lost = max(0.0, (first - later) / (first - runs["random"].mean()))
        job = f"{label}: share of the gain lost by {steps[1]:,}"
        found.append(at_most(job, f"{lost:.2f} (score {later:,.4g})", lost, 0.1))
    print(*(" | ".join(row.cells()) for row in found), sep="\n", file=sys.stderr, flush=True)
    return found


def run(tasks: Iterable[str] = TASKS, at_once: int = 2) -> Iterator[Row]:
    """The rows of this benchmark."""
    install("suites", SUITES)
    with ThreadPoolExecutor(at_once) as pool:
        for found in pool.map(rows, tasks):
            yield from found


if __name__ == "__main__":
    print(f"\n{output.table(HEADER, [row.cells() for row in run(sys.argv[1:] or TASKS)])}")
