"""`learn` on CartPole-v1 against stepping the bare environment; start-up; memory; file size."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.harness import Row, at_most, lead, process_seconds, rate, seconds
from pbrl_gym import PBRL, QLearning

TASK = "CartPole-v1"
_TRAIN = f"from pbrl_gym import PBRL; PBRL('{TASK}', seed=0).learn"
_LATER = f"from pbrl_gym import PBRL; PBRL('{TASK}', seed=0, engine='python').learn(10_000)"
_PPO = (
    "import sys; sys.modules['tensorflow'] = None; from stable_baselines3 import PPO; "
    f"PPO('MlpPolicy', '{TASK}', seed=0).learn(10_000)"
)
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


def _process(code: str) -> bytes:
    return subprocess.check_output([sys.executable, "-c", code])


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
            yield lead(job, rate(ours), f"bare steps {rate(bare)}", ours / bare, target)

    base = seconds(partial(_process, "import gymnasium, numba"))
    ours = seconds(partial(_process, "import gymnasium, numba; from pbrl_gym import PBRL"))
    yield at_most("Import, beyond Gymnasium and numba", f"{ours - base:.2f} s", ours - base, 0.3)

    with tempfile.TemporaryDirectory() as folder:
        first = process_seconds(_TRAIN + "()", NUMBA_CACHE_DIR=folder, XDG_CACHE_HOME=folder)
        yield at_most("First ever run, laser bank included", f"{first:.1f} s", first, 10)
        PBRL(TASK, seed=0).learn(1_000_000).save(path := Path(folder) / "model.zip")
        size = path.stat().st_size / 1e6
        yield at_most("Model file after 1M steps", f"{size:.1f} MB", size, 5)

    ours, ppo = seconds(partial(_process, _LATER)), seconds(partial(_process, _PPO), 1)
    job = "A later process, 10,000 steps on the Python environment"
    yield lead(job, f"{ours:.2f} s", f"PPO {ppo:.1f} s", ppo / ours, 4)

    short, long = (float(_process(f"{_TRAIN}({steps}){_PEAK}")) for steps in ("3e5", "3e6"))
    job = "Peak memory at 3M steps, over that at 300,000"
    yield at_most(job, f"{long / short:.2f} ({long:.0f} MB)", long / short, 1.05)
