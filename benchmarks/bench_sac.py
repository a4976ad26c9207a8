"""CPU time to a task's score: default PBRL against SAC in SB3, SBX and RLtools.

`python -m benchmarks.bench_sac TASK...` runs some of the tasks.
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.bench_suite import FIRST_SEED, SUITES
from benchmarks.harness import HEADER, Row, lead, peer
from pbrl_gym.experiments import output
from pbrl_gym.interop import zoo

SCORING_STEPS = {"Pendulum-v1": 250, "InvertedDoublePendulum-v5": 1000, "Hopper-v5": 5000}
_MUJOCO = "gymnasium[mujoco]==1.4.0"
_TORCH = "torch==2.13.0"
_OUR_BUDGET = 120.0
_SLACK = 1.1  # a peer is stopped once it has used this much more than would meet our target


class Peer(NamedTuple):
    """A library's SAC, its venv's packages, and the lead over it that is aimed for."""

    label: str
    requirements: list[str]
    target: float


PEERS = {
    "sb3": Peer("SB3", [_TORCH, "stable-baselines3==2.9.2", _MUJOCO], 50),
    "sbx": Peer("SBX", [_TORCH, "sbx-rl", _MUJOCO], 4),
    "rltools": Peer("RLtools", ["rltools[mkl]==2.2.1", _MUJOCO], 4),
}


class Result(NamedTuple):
    """A run. If it is unsolved, its figures are lower bounds."""

    unsolved: bool
    seconds: float
    steps: int

    def __str__(self) -> str:
        bound = ">" * self.unsolved
        return f"{bound}{self.seconds:.3g} s, {bound}{self.steps:,} steps"


def median(learner: str, task: str, budget: float) -> Result:
    """The median of three seeds. The third is not run if two are unsolved."""
    venv = ("suites", SUITES) if learner == "pbrl" else (learner, PEERS[learner].requirements)
    settings = dict(zoo.CONTINUOUS.get(("SAC", task), {}))
    settings.pop("n_timesteps", None)
    job = {"learner": learner, "task": task, "every": SCORING_STEPS[task], "settings": settings}
    results: list[Result] = []
    while len(results) < 3 and sum(each.unsolved for each in results) < 2:
        job |= {"seed": FIRST_SEED + len(results), "budget": budget}
        found = peer(*venv, "time_to_score.py", json.dumps(job))
        results.append(Result(not found["solved"], found["seconds"], found["steps"]))
        print(learner, task, results[-1], file=sys.stderr, flush=True)
    unsolved = [each for each in results if each.unsolved]
    return min(unsolved) if len(unsolved) > 1 else sorted(results)[1]


def run(tasks: Iterable[str] = SCORING_STEPS) -> Iterator[Row]:
    """The rows of this benchmark."""
    for task in tasks:
        ours = median("pbrl", task, _OUR_BUDGET)
        for name, (label, _, target) in PEERS.items():
            theirs = median(name, task, max(30.0, math.ceil(_SLACK * target * ours.seconds)))
            times = 0.0 if ours.unsolved else theirs.seconds / ours.seconds
            yield lead(f"{task}: CPU time", str(ours), f"{label} {theirs}", times, target)


if __name__ == "__main__":
    print(f"\n{output.table(HEADER, [row.cells() for row in run(sys.argv[1:] or SCORING_STEPS)])}")
