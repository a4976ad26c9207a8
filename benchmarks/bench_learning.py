"""What the default rules have learned after a fixed number of steps, with no settings given.

Steps to the threshold are in `bench_compare`. Here: the final greedy score, and other tasks, some
with their declared bounds hidden.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformObservation

from benchmarks.harness import Row, at_least
from pbrl_gym import PBRL, QLearning
from pbrl_gym.experiments import Evaluation, evaluate
from pbrl_gym.experiments.comparing.protocol import THRESHOLDS
from pbrl_gym.sources import LaserChaos, Surrogate

SEEDS = range(820_000, 820_010)  # no rule was tuned on these
Q_STEPS = {"FrozenLake-v1": 200_000, "Taxi-v4": 200_000, "CliffWalking-v1": 100_000}


def scores(
    kind: Any, env: Any, steps: int, seeds: range = SEEDS, **settings: Any
) -> list[Evaluation]:
    """Each seed's greedy policy after `steps`, on 100 episodes, or 1,000 if states are discrete."""
    make = partial(gym.make, env) if isinstance(env, str) else env
    episodes = 100 if isinstance(make().observation_space, gym.spaces.Box) else 1000
    models = (kind(make(), seed=seed, **settings).learn(steps) for seed in seeds)
    return [evaluate(model, env, episodes=episodes, seed=model.seed) for model in models]


def _median(job: str, steps: int, found: list[Evaluation], target: float | None) -> Row:
    means = [each.mean for each in found]
    median = float(np.median(means))
    shown = f"{median:.4g} ({min(means):.4g} to {max(means):.4g}, {len(means)} seeds)"
    return at_least(f"{job}: median score at {steps:,} steps", shown, median, target)


def _unbounded(task: str) -> gym.Env[Any, Any]:
    env = gym.make(task)
    space = gym.spaces.Box(-np.inf, np.inf, env.observation_space.shape)
    return TransformObservation(env, lambda observation: observation, space)


def run() -> Iterator[Row]:
    """The rows of this benchmark."""
    for task, threshold in THRESHOLDS.items():
        if task in gym.registry and task not in ("LunarLander-v3", "Pendulum-v1", "Taxi-v3"):
            yield _median(f"PBRL on {task}", 100_000, scores(PBRL, task, 100_000), threshold)
    for masked in False, True:
        found = scores(PBRL, "Taxi-v4", 4000, masked=masked)
        yield _median(f"PBRL on Taxi-v4, masked={masked}", 4000, found, None)
    for task, steps in Q_STEPS.items():
        yield _median(
            f"QLearning on {task}", steps, scores(QLearning, task, steps), THRESHOLDS[task]
        )
    for name, source in ("laser", LaserChaos()), ("surrogate", Surrogate(LaserChaos())):
        found = scores(PBRL, "CartPole-v1", 2500, range(SEEDS[0], SEEDS[0] + 50), source=source)
        yield _median(f"PBRL on CartPole-v1, {name}", 2500, found, None)

    others: list[tuple[str, str | Callable[[], Any], int, float | None]] = [
        ("Blackjack-v1", "Blackjack-v1", 50_000, None),
        ("FrozenLake8x8-v1", "FrozenLake8x8-v1", 100_000, None),
    ]
    for task in list(THRESHOLDS)[:3]:
        others.append(
            (f"{task}, bounds hidden", partial(_unbounded, task), 15_000, THRESHOLDS[task])
        )
    for name, env, steps, target in others:
        yield _median(f"PBRL on {name}", steps, scores(PBRL, env, steps, SEEDS[:5]), target)
