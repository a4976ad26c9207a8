"""`learn` on CartPole-v1 against stepping the bare environment; start-up; memory; file size."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.harness import Row, rate, seconds
from pbrl_gym import PBRL, QLearning

TASK = "CartPole-v1"
_TRAIN = f"from pbrl_gym import PBRL; PBRL('{TASK}', seed=0).learn"
_PPO = f"from stable_baselines3 import PPO; PPO('MlpPolicy', '{TASK}', seed=0).learn(18_000)"
_PEAK = "; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)"


def stepping(env: gym.Env[Any, Any], steps: int = 30_000) -> float:
    """Steps per second of an environment alone, under actions drawn beforehand."""
    actions = np.random.default_rng(0).integers(2, size=steps).tolist()

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / seconds(play)


def learning(kind: Any, env: Any, steps: int, callback: Any = None, **settings: Any) -> float:
    """Steps per second of a new model's `learn`, building it included."""
    return steps / seconds(lambda: kind(env, seed=0, **settings).learn(steps, callback))


def _process(code: str, **variables: str) -> bytes:
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)


def run() -> Iterator[Row]:
    """The rows of this benchmark."""
    bare = stepping(gym.make(TASK))
    for kind, rule, compiled, looped, steps in [
        (PBRL, "paper", 75, 0.7, 2_000_000),
        (QLearning, "paper", 75, 0.7, 2_000_000),
        (PBRL, "td", 5, 0.5, 100_000),
        (QLearning, "standard", None, None, 2_000_000),
    ]:
        for engine, target, count in [("compiled", compiled, steps), ("python", looped, 100_000)]:
            ours = learning(kind, TASK, count, rule=rule, engine=engine)
            job = f"{kind.__name__} (rule={rule}), {engine} engine"
            yield Row(job, rate(ours), f"bare steps {rate(bare)}", ours / bare, target)

    base = seconds(partial(_process, "import gymnasium, numba"))
    ours = seconds(partial(_process, "import gymnasium, numba; from pbrl_gym import PBRL"))
    yield Row("Import, seconds added", f"{ours:.2f} s", f"{base:.2f} s", ours - base, 0.3, False)

    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        _process(_TRAIN + "()", NUMBA_CACHE_DIR=folder, XDG_CACHE_HOME=folder)
        first = time.perf_counter() - began
        yield Row("First ever run, laser bank included", f"{first:.1f} s", "", first, 10, False)
        PBRL(TASK, seed=0).learn(1_000_000).save(path := Path(folder) / "model.zip")
        size = path.stat().st_size / 1e6
        yield Row("Model file after 1M steps, MB", f"{size:.1f} MB", "", size, 5, False)

    ours, ppo = seconds(partial(_process, _TRAIN + "(10_000)")), seconds(partial(_process, _PPO), 1)
    job = "A later process, 10,000 steps, against PPO's 18,000"
    yield Row(job, f"{ours:.2f} s", f"{ppo:.1f} s", ours / ppo, 0.25, False)

    short, long = (float(_process(f"{_TRAIN}({steps}){_PEAK}")) for steps in ("3e5", "3e6"))
    job = "Peak memory, 3M steps against 300,000"
    yield Row(job, f"{long:.0f} MB", f"{short:.0f} MB", long / short, 1.05, False)
