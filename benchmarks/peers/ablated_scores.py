"""PBRL's mean greedy scores with some of its constants replaced. Prints them as JSON.

The argument is a JSON object: `approximator`, `seeds`, the `steps` for each task, and the `changes`
as {"module.CONSTANT": value} under `pbrl_gym.agents.pbrl`. Constants are read when a loop compiles.
"""

import importlib
import json
import sys
from functools import partial

import gymnasium as gym
import numpy as np
from suite_tasks import TASKS, score

from pbrl_gym import PBRL

_EPISODES, _CAP = 20, 1000


def mean_score(task: str, steps: int, seeds: list[int], approximator: str) -> float:
    """Over the seeds, on the Python engine, so that one loop serves all tasks."""
    make = TASKS[task].make if task in TASKS else partial(gym.make, task)
    env, scores = gym.wrappers.TimeLimit(make(), _CAP), []
    episodes = min(_EPISODES, TASKS[task].episodes) if task in TASKS else _EPISODES
    for seed in seeds:
        model = PBRL(make(), approximator=approximator, engine="python", seed=seed).learn(steps)
        greedy = partial(model.predict, deterministic=True)
        scores.append(score(lambda seen, greedy=greedy: greedy(seen)[0], env, episodes, seed + 1))
    return float(np.mean(scores))


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    for name, value in job["changes"].items():
        path, constant = name.rsplit(".", 1)
        module = importlib.import_module(f"pbrl_gym.agents.pbrl.{path}")
        setattr(module, constant, type(getattr(module, constant))(value))
    given = job["seeds"], job["approximator"]
    print(json.dumps([mean_score(task, steps, *given) for task, steps in job["steps"].items()]))
