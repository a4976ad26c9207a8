"""`act` and `observe` in a user's loop, and `observe` on a log, on CartPole-v1."""

from collections.abc import Iterator
from functools import partial

import gymnasium as gym
import numpy as np

from benchmarks.bench_learn import TASK, learning
from benchmarks.harness import Row, at_most, lead, rate, seconds
from pbrl_gym import PBRL, Agent, QLearning

LOOP_STEPS, LOG_STEPS = 100_000, 1_000_000
AGENTS = [(PBRL, "td"), (QLearning, "standard")]


def _untrained(kind: type[Agent], rule: str) -> Agent:
    env = gym.make(TASK)
    return kind.from_spaces(env.observation_space, env.action_space, seed=0, rule=rule)


def _play(kind: type[Agent], rule: str, steps: int, log: list[tuple] | None = None) -> None:
    env, model = gym.make(TASK), _untrained(kind, rule)
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        action = model.act(observation)
        following, reward, terminated, truncated, _ = env.step(action)
        model.observe(observation, action, reward, following, terminated, truncated)
        if log is not None:
            log.append((observation, action, reward, following, terminated, truncated))
        observation = env.reset()[0] if terminated or truncated else following


def _replay(actions: list[np.int64]) -> None:
    """The very same steps, with no agent."""
    env = gym.make(TASK)
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def _observe(kind: type[Agent], rule: str, columns: list[np.ndarray]) -> None:
    _untrained(kind, rule).observe(*columns)


def run() -> Iterator[Row]:
    """The rows of this benchmark."""
    for kind, rule in AGENTS:
        name, log = f"{kind.__name__} (rule={rule})", []
        _play(kind, rule, LOG_STEPS, log)
        columns = [np.array(column) for column in zip(*log, strict=True)]
        del log
        bare = seconds(partial(_replay, list(columns[1][:LOOP_STEPS])))
        added = (seconds(partial(_play, kind, rule, LOOP_STEPS)) - bare) / LOOP_STEPS * 1e6
        yield at_most(f"{name}: act and observe, added to a step", f"{added:.1f} µs", added, 5)
        ours = LOG_STEPS / seconds(partial(_observe, kind, rule, columns))
        compiled = learning(kind, TASK, LOG_STEPS, rule=rule)
        job = f"{name}: observe on a log of a million steps"
        yield lead(job, rate(ours), f"compiled learn {rate(compiled)}", ours / compiled, 0.5)
