"""One library's CPU time until its greedy policy solves a Python environment. Prints JSON.

The argument is a JSON object: `learner`, `task`, `seed`, the steps between scorings (`every`), a
`budget` of CPU seconds, and for SAC the Zoo's `settings`. Scoring and compiling are not timed.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from suite_tasks import TASKS, Env, score

Learner = tuple[Callable[[int], object], Callable[[Any], Any], Callable[[], Env]]
"""Takes that many more steps; gives the greedy action; makes the environment as it is used."""
_MOST_STEPS = 1_000_000


def _with_learn_and_predict(build: Callable[[], Any], task: str, warm_up: int) -> Learner:
    build().learn(warm_up)
    model = build()
    return (
        lambda steps: model.learn(steps, reset_num_timesteps=False),
        lambda observation: model.predict(observation, deterministic=True)[0],
        TASKS[task].make,
    )


def _pbrl(task: str, seed: int, settings: dict[str, Any]) -> Learner:
    from pbrl_gym import PBRL

    return _with_learn_and_predict(lambda: PBRL(task, seed=seed, engine="python"), task, 1)


def _sac(kind: type, task: str, seed: int, settings: dict[str, Any]) -> Learner:
    warm_up = settings.get("learning_starts", 100) + 10
    return _with_learn_and_predict(
        lambda: kind("MlpPolicy", task, seed=seed, **settings), task, warm_up
    )


def _sb3(task: str, seed: int, settings: dict[str, Any]) -> Learner:
    from stable_baselines3 import SAC

    return _sac(SAC, task, seed, settings)


def _sbx(task: str, seed: int, settings: dict[str, Any]) -> Learner:
    from sbx import SAC

    return _sac(SAC, task, seed, settings)


def _rltools(task: str, seed: int, settings: dict[str, Any]) -> Learner:
    """Its own defaults, which are tuned for speed."""
    from rltools import SAC

    def make() -> Env:
        env = gym.wrappers.RescaleAction(gym.make(task), -1.0, 1.0)
        env = gym.wrappers.DtypeObservation(env, "float32")
        env.reset(seed=seed)
        return env

    name = task.replace("-", "_")
    module = SAC(make, STEP_LIMIT=_MOST_STEPS, enable_evaluation=False, interface_name=name)
    state = module.State(seed)
    return lambda steps: [state.step() for _ in range(steps)], state.action, make


def time_to_score(
    learner: str, task: str, seed: int, every: int, budget: float, settings: dict[str, Any]
) -> dict[str, object]:
    """Train until two sets of episodes in a row reach the task's score, or the budget is spent."""
    builders = {"pbrl": _pbrl, "sb3": _sb3, "sbx": _sbx, "rltools": _rltools}
    train, act, make = builders[learner](task, seed, settings)
    env, target, episodes = make(), TASKS[task].score, min(30, TASKS[task].episodes)
    seconds, steps, solved = 0.0, 0, False
    while not solved and seconds < budget and steps < _MOST_STEPS:
        began = time.process_time()
        train(every)
        seconds, steps = seconds + time.process_time() - began, steps + every
        solved = all(score(act, env, episodes, steps + again) >= target for again in (0, 1))
    return {"seconds": seconds, "steps": steps, "solved": solved}


if __name__ == "__main__":
    print(json.dumps(time_to_score(**json.loads(sys.argv[1]))))
