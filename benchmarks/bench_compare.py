"""Default PBRL and Q-learning against PPO, A2C and DQN, on Gymnasium's small tasks.

`python -m benchmarks.bench_compare TASK...` runs some of the tasks.
"""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks import sb3_baselines
from benchmarks.harness import HEADER, ROOT, Row, at_least, at_most, lead, process_seconds
from benchmarks.sb3_baselines import LANDER, TARGETS, checked, terms
from pbrl_gym.experiments import compare, output
from pbrl_gym.experiments.comparing.standings import number, show
from pbrl_gym.experiments.estimates import Cost

OUT = ROOT / "out" / "compare"
SEEDS = range(710_000, 710_020)  # no rule was tuned on these
TWIN_LEAD = 100
"""The target for PBRL on a twin, against SB3 on the Python environment."""


class Entry(NamedTuple):
    """An agent on a task. Its seconds are a lower bound if its steps are."""

    label: str
    solved: str
    steps: Cost
    seconds: float

    def shown(self, what: str) -> str:
        """Its median "steps" or "seconds"."""
        value = self.steps.value if what == "steps" else self.seconds
        return ">" * self.steps.is_bound + number(value) + " s" * (what == "seconds")


def ours(task: str, agent: str, engine: str) -> Entry:
    """One of our agents, in one process."""
    result = compare(task, (agent, {"engine": engine}), seeds=SEEDS, **terms(task))
    checked(result.runs)
    result.save(OUT / task / f"{agent}-{engine}")
    (found,) = result.standings
    label = found.agent.replace(f", engine={engine!r}", "")
    return Entry(label, f"{found.solved}/{found.seeds}", found.steps, found.cpu_seconds.value)


def theirs(task: str, algorithm: str) -> Entry:
    """One of SB3's algorithms: its kept steps, and their time as measured now."""
    found = sb3_baselines.baseline(task, algorithm)
    solved = f"{found.solved}/{len(sb3_baselines.SEEDS)}"
    return Entry(found.label, solved, found.steps, sb3_baselines.seconds(task, algorithm, found))


def versus(job: str, what: str, own: Entry, peers: list[Entry], target: float) -> Row:
    """PBRL's lead over the best of those that solved the task or, if none did, the least bound."""

    def cost(entry: Entry) -> float:
        return entry.steps.value if what == "steps" else entry.seconds

    best = min(peers, key=lambda each: (each.steps.is_bound, cost(each)))
    times = 0.0 if own.steps.is_bound else cost(best) / cost(own)
    return lead(job, own.shown(what), f"{best.label} {best.shown(what)}", times, target)


def still_solved(task: str) -> Row:
    """Long after it was solved, the seeds that are within two standard errors of the threshold."""
    steps = 50_000 if task == LANDER else 100_000
    n_jobs = -1 if task == LANDER else 1
    result = compare(task, "pbrl", seeds=SEEDS, steps=steps, eval_every=steps, n_jobs=n_jobs)
    ends = [each.scorings[-1] for each in checked(result.runs)]
    held = sum(end.score + 2 * end.standard_error >= result.protocol.threshold for end in ends)
    return at_least(
        f"{task}: seeds still solved at {steps:,} steps", f"{held}/{len(ends)}", held, 18
    )


def start_up() -> Iterator[Row]:
    """Whole processes that take ten steps, which is what the other times leave out."""
    own = "from pbrl_gym import PBRL; PBRL('CartPole-v1').learn(10)"
    # Where TensorFlow is installed, SB3's logger imports it. SB3 does not need it.
    sb3 = process_seconds(
        "import sys; sys.modules['tensorflow'] = None\n"
        "from stable_baselines3 import A2C; A2C('MlpPolicy', 'CartPole-v1').learn(10)"
    )
    with tempfile.TemporaryDirectory() as folder:
        for job in ("Start-up, first ever run", "Start-up, later runs"):
            taken = process_seconds(own, NUMBA_CACHE_DIR=folder, XDG_CACHE_HOME=folder)
            yield lead(job, f"{taken:.2f} s", f"A2C {sb3:.2f} s", sb3 / taken)


def run(tasks: Iterable[str] = TARGETS) -> Iterator[Row]:
    """Print every agent's figures, and give PBRL's against its targets."""
    lines = []
    for task in tasks:
        pbrl, q = ours(task, "pbrl", "python"), ours(task, "q", "python")
        peers = [theirs(task, algorithm) for algorithm in sb3_baselines.ALGORITHMS]
        lines += [
            (task, each.label, each.solved, show(each.steps, 2), each.shown("seconds"))
            for each in (pbrl, q, *peers)
        ]
        median = pbrl.steps.median.value
        yield at_most(f"{task}: median steps", pbrl.shown("steps"), median, TARGETS[task])
        yield versus(f"{task}: steps", "steps", pbrl, peers, 2)
        yield versus(f"{task}: CPU time, same environment", "seconds", pbrl, peers, 2)
        if task != LANDER:
            twin = ours(task, "pbrl", "compiled")
            yield versus(f"{task}: CPU time, ours on its twin", "seconds", twin, peers, TWIN_LEAD)
        yield still_solved(task)
    yield from start_up()
    header = "Task", "Agent", "Seeds solved", "Median steps", "CPU time of those steps"
    print(f"\n{output.table(header, lines)}", flush=True)


if __name__ == "__main__":
    print(f"\n{output.table(HEADER, [row.cells() for row in run(sys.argv[1:] or TARGETS)])}")
