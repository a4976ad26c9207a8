"""Default PBRL and Q-learning against tuned PPO, A2C and DQN, on Gymnasium's small tasks.

SB3's runs take about an hour of CPU, so each is kept under out/compare and reused while the
protocol, its settings, the libraries and the processor stay the same. Ours are always measured
anew. `python -m benchmarks.bench_compare --help` shows how to run a part.
"""

import dataclasses
import hashlib
import json
import platform
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import gymnasium as gym

from benchmarks.harness import ROOT, Row
from pbrl_gym.experiments import output
from pbrl_gym.experiments.comparing import zoo
from pbrl_gym.experiments.comparing.comparison import compare
from pbrl_gym.experiments.comparing.protocol import Protocol, make_protocol
from pbrl_gym.experiments.comparing.runs import Run
from pbrl_gym.experiments.comparing.standings import Standing, number, show, standing

OUT = ROOT / "out" / "compare"
LANDER = "LunarLander-v3"
TARGETS = {
    "CartPole-v1": 2_500,
    "CliffWalking-v1": 2_500,
    "FrozenLake-v1": 3_000,
    "MountainCar-v0": 5_000,
    "Acrobot-v1": 6_000,
    "Taxi-v4": 15_000,
    LANDER: 100_000,
}
"""Default PBRL's median steps to the threshold."""
BASELINES = "dqn", "a2c", "ppo"
SEEDS = range(710_000, 710_020)  # no rule was tuned on these
BASELINE_SEEDS = SEEDS[:5]


def terms(task: str, agent: str) -> dict[str, Any]:
    """The budget and the scoring interval."""
    times = 10
    if task == LANDER:
        # DQN takes three minutes for each 100,000 steps, and most of its seeds finish sooner.
        times = 2 if agent in ("dqn", "q") else 5
    target = TARGETS[task]
    return {"steps": times * target, "eval_every": target // 10, "stop_when_solved": True}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


def baseline(task: str, agent: str) -> tuple[Protocol, list[Run], int]:
    """An SB3 algorithm's runs, and how many of them were read from an earlier measurement."""
    protocol = make_protocol(gym.make(task), **terms(task, agent))
    versions = output.versions("stable-baselines3", "torch")
    conditions = {
        "protocol": dataclasses.asdict(protocol),
        "zoo": repr(zoo.DISCRETE.get((agent.upper(), task))),
        "versions": {k: v for k, v in versions.items() if k not in ("pbrl-gym", "numba")},
        "processor": _processor(),
    }
    key = hashlib.sha256(json.dumps(conditions, sort_keys=True).encode()).hexdigest()[:12]
    runs, reused = [], 0
    for seed in BASELINE_SEEDS:
        path = OUT / "baselines" / f"{task}-{agent}-{seed}-{key}.json"
        if path.exists():
            reused += 1
        else:
            (made,) = _checked(compare(task, agent, seeds=[seed], **terms(task, agent)).runs)
            output.save_json(path, conditions | {"run": dataclasses.asdict(made)})
            last, verdict = made.scorings[-1], "solved" if made.solved else "unsolved"
            print(
                f"{task}, {made.agent}, seed {seed}: {verdict} at {last.steps:,} steps, "
                f"{last.cpu_seconds:.1f} CPU s, score {last.score:.4g}",
                file=sys.stderr,
                flush=True,
            )
        runs.append(Run.from_json(json.loads(path.read_text())["run"]))
    return protocol, runs, reused


def _checked(runs: list[Run]) -> list[Run]:
    for each in runs:
        if each.error:
            raise RuntimeError(f"{each.agent} failed on seed {each.seed}: {each.error}")
    return runs


def still_solved(task: str) -> tuple[int, int]:
    """Long after it was solved: the steps, and how many seeds are within two standard errors."""
    steps = 300_000 if task == LANDER else 100_000
    result = compare(task, "pbrl", seeds=SEEDS, steps=steps, eval_every=steps, n_jobs=_jobs(task))
    ends = [each.scorings[-1] for each in _checked(result.runs)]
    needed: Any = result.protocol.threshold
    return steps, sum(end.score + 2 * end.standard_error >= needed for end in ends)


def _jobs(task: str) -> int:
    return -1 if task == LANDER else 1


def measure(task: str) -> tuple[list[Standing], list[Standing]]:
    """The standings of PBRL and Q-learning, and those of SB3's algorithms."""
    ours, theirs = [], []
    for agent in ("pbrl", "q"):
        result = compare(task, agent, seeds=SEEDS, n_jobs=_jobs(task), **terms(task, agent))
        result.save(OUT / task / agent)
        ours.append(standing(_checked(result.runs), result.protocol))
    for agent in BASELINES:
        protocol, runs, reused = baseline(task, agent)
        theirs.append(standing(runs, protocol))
        if reused:
            print(f"{task}, {runs[0].agent}: reused {reused} earlier runs from out/compare")
    return ours, theirs


def _versus(task: str, what: str, ours: Standing, theirs: list[Standing], target: float) -> Row:
    """PBRL's cost over the least of those that solved the task or, if none did, the least bound."""
    best = min(theirs, key=lambda each: (getattr(each, what).is_bound, getattr(each, what).value))
    own, peer = getattr(ours, what), getattr(best, what)
    job = f"{task}: {'steps' if what == 'steps' else 'CPU s'} over the best of SB3"
    job += " (an upper bound)" if peer.is_bound else ""
    ratio = own.median.value / peer.value
    return Row(job, show(own, 1), f"{best.agent} {show(peer, 1)}", ratio, target, False)


def run(tasks: Iterable[str] = TARGETS) -> Iterator[Row]:
    """Print the whole table, and give PBRL's figures against their targets."""
    lines = []
    for task in tasks:
        ours, theirs = measure(task)
        for each in ours + theirs:
            costs = (show(cost, each.seeds) for cost in (each.steps, each.cpu_seconds))
            last = show(each.final_score, each.seeds)
            lines.append((task, each.agent, f"{each.solved}/{each.seeds}", *costs, last))
        pbrl = ours[0]
        median = pbrl.steps.median.value
        yield Row(f"{task}: median steps", show(pbrl.steps, 1), "", median, TARGETS[task], False)
        yield _versus(task, "steps", pbrl, theirs, 0.5)
        yield _versus(task, "cpu_seconds", pbrl, theirs, 0.05 if task == LANDER else 0.01)
        steps, held = still_solved(task)
        job = f"{task}: share still solved at {number(steps)} steps"
        yield Row(job, f"{held}/{len(SEEDS)}", "", held / len(SEEDS), 0.9)
    header = "Task", "Agent", "Solved", "Steps to solve", "CPU s to solve", "Score at the stop"
    print(f"\n{output.table(header, lines)}\n")
    print(
        "Medians (scores: interquartile means) with 95% bootstrap intervals. > marks a lower "
        f"bound: runs stop at ten times PBRL's target. On {LANDER}, they stop at five times, "
        "and DQN and Q-learning at twice the target."
    )


@click.command()
@click.argument("tasks", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--baselines-only", is_flag=True, help="Only measure the SB3 runs not yet kept.")
def main(tasks: tuple[str, ...], baselines_only: bool) -> None:
    """Run the benchmark on TASKS, or on all of them."""
    if baselines_only:
        for task in tasks or TARGETS:
            for agent in BASELINES:
                baseline(task, agent)
        return
    rows = [
        (*row[:3], number(row.figure), row.target, row.verdict) for row in run(tasks or TARGETS)
    ]
    print("\n" + output.table(("Job", "pbrl-gym", "Peer", "Figure", "Target", ""), rows))


if __name__ == "__main__":
    main()
