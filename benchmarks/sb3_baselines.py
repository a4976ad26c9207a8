"""The steps that SB3's algorithms need on each task, kept between runs, and their time, never kept.

Finding the steps takes about two hours of CPU, so `peers/sb3_steps.json` holds them with the
conditions that they were found under. A run whose conditions have changed is made again.
`python -m benchmarks.sb3_baselines TASK...` makes the missing ones and does nothing else.
"""

import dataclasses
import json
import math
import sys
from typing import Any, NamedTuple

import gymnasium as gym

from benchmarks.harness import ROOT
from pbrl_gym.experiments import compare, output
from pbrl_gym.experiments.comparing.protocol import make_protocol
from pbrl_gym.experiments.comparing.runs import Run
from pbrl_gym.experiments.estimates import Cost, cost
from pbrl_gym.files import write_text
from pbrl_gym.interop import zoo

KEPT = ROOT / "benchmarks" / "peers" / "sb3_steps.json"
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
ALGORITHMS = "ppo", "a2c", "dqn"
SEEDS = range(710_000, 710_005)
UNTUNED_STEPS = 100_000
"""The least budget where the Zoo has none."""
HALF_STRETCH = 8_192
"""The least steps in each half of a timed stretch."""


class Baseline(NamedTuple):
    """An algorithm on a task, over its seeds."""

    label: str
    solved: int
    steps: Cost
    rollout: int


def terms(task: str) -> dict[str, Any]:
    """Every agent's budget and scoring interval. Where the Zoo's budget is longer, SB3 has that."""
    target = TARGETS[task]
    steps = (2 if task == LANDER else 10) * target
    if ("PPO", task) not in zoo.DISCRETE:
        steps = max(steps, UNTUNED_STEPS)
    return {
        "steps": steps,
        "eval_every": target // 10,
        "stop_when_solved": True,
        "zoo_budget": True,
    }


def checked(runs: list[Run]) -> list[Run]:
    """The runs, unless one failed."""
    for each in runs:
        if each.error:
            raise RuntimeError(f"{each.agent} failed on seed {each.seed}: {each.error}")
    return runs


def _conditions(task: str, algorithm: str) -> str:
    protocol = dataclasses.astuple(make_protocol(gym.make(task), **terms(task)))
    versions = output.versions("stable-baselines3")
    libraries = [f"{name} {versions[name]}" for name in ("gymnasium", "stable-baselines3")]
    return f"{', '.join(libraries)}; {protocol}; {zoo.DISCRETE.get((algorithm.upper(), task))}"


def baseline(task: str, algorithm: str) -> Baseline:
    """The algorithm's steps to the threshold, from kept runs where there are any."""
    kept = json.loads(KEPT.read_text("utf-8")) if KEPT.exists() else {}
    name, conditions = f"{task} {algorithm}", _conditions(task, algorithm)
    if kept.get(name, {}).get("conditions") != conditions:
        kept[name] = {"conditions": conditions, "runs": {}}
    entry = kept[name]
    for seed in SEEDS:
        if str(seed) not in entry["runs"]:
            (run,) = checked(compare(task, algorithm, seeds=[seed], **terms(task)).runs)
            last = run.scorings[-1]
            entry.update(label=run.agent, rollout=run.rollout or 1)
            entry["runs"][str(seed)] = {"steps": last.steps, "solved": run.solved is not None}
            write_text(KEPT, json.dumps(kept, indent=1) + "\n")
            print(f"{name}, seed {seed}: {last}", file=sys.stderr, flush=True)
    runs = [entry["runs"][str(seed)] for seed in SEEDS]
    solved = [run["solved"] for run in runs]
    steps = cost([run["steps"] for run in runs], solved)
    return Baseline(entry["label"], sum(solved), steps, entry["rollout"])


def seconds(task: str, algorithm: str, found: Baseline) -> float:
    """The CPU time of the algorithm's median steps, from a stretch of training that is run now.

    The stretch has two halves of whole rollouts. The first is counted as it is, with the building
    of the model and any warm-up, and the steps beyond it at the rate of the second.
    """
    needed = int(found.steps.value)
    half = found.rollout * math.ceil(HALF_STRETCH / found.rollout)
    steps = min(needed, 2 * half)
    result = compare(task, algorithm, seeds=SEEDS[:1], steps=steps, eval_every=half, episodes=1)
    (run,) = checked(result.runs)
    first, last = run.scorings[0], run.scorings[-1]
    if last.steps >= needed:
        return last.cpu_seconds
    rate = (last.cpu_seconds - first.cpu_seconds) / (last.steps - first.steps)
    return last.cpu_seconds + rate * (needed - last.steps)


if __name__ == "__main__":
    for each_task in sys.argv[1:] or TARGETS:
        for each_algorithm in ALGORITHMS:
            baseline(each_task, each_algorithm)
