"""`run_rounds` against gymnax and against `learn`, and how it scales."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.bench_learn import learning
from benchmarks.harness import Row, at_most, lead, peer, rate, seconds
from pbrl_gym import CVQNN, PBRL, UCB, QLearning, Thompson, TugOfWar
from pbrl_gym.experiments import run_rounds
from pbrl_gym.sources import Recording

TASK, BANDIT = "pbrl_gym/PaperCartPole-v0", "pbrl_gym/SwitchingBandit-v0"


def _paper(kind: Any, rounds: int, n_jobs: int = 1) -> Any:
    return run_rounds(kind, TASK, agent_kwargs={"rule": "paper"}, rounds=rounds, n_jobs=n_jobs)


def _speed(job: Any) -> float:
    return job().total_steps / seconds(job, 2)


def _peak(rounds: int) -> float:
    tracemalloc.start()
    _paper(QLearning, rounds)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return peak


def _on_a_recording(samples: int) -> float:
    settings = {"source": Recording(np.random.default_rng(0).normal(size=samples))}
    return seconds(lambda: run_rounds(TugOfWar, BANDIT, agent_kwargs=settings, rounds=1000))


def _growth(job: str, before: float, after: float, unit: str, target: float) -> Row:
    shown = f"{after / before:.2f} times ({before:.3g} to {after:.3g} {unit})"
    return at_most(job, shown, after / before, target)


def run() -> Iterator[Row]:
    """The rows of this benchmark."""
    gymnax = peer("gymnax", ["gymnax"], "gymnax_q_learning.py")
    for kind in (PBRL, QLearning):
        ours = _speed(lambda kind=kind: _paper(kind, 2048))
        job = f"{kind.__name__} (rule=paper), one core"
        yield lead(job, rate(ours), f"gymnax {rate(gymnax)}", ours / gymnax, 10)

    small, large = seconds(lambda: _paper(PBRL, 900)), seconds(lambda: _paper(PBRL, 9000), 1)
    yield _growth("Ten times the rounds: time", small, large, "s", 10.5)
    yield _growth("Ten times the rounds: memory", _peak(900), _peak(9000), "MB", 1.5)
    short, long = _on_a_recording(100_000), _on_a_recording(10_000_000)
    yield _growth("TugOfWar on a recording 100 times as long: time", short, long, "s", 1.5)
    two = seconds(lambda: _paper(PBRL, 9000, 2), 2)
    yield lead("Two workers", f"{two:.1f} s", f"one worker {large:.1f} s", large / two, 1.8)

    for kind, task, rounds, episodes in [
        (PBRL, "CartPole-v1", 16, 100),
        (PBRL, "MountainCar-v0", 16, 200),
        (PBRL, "Acrobot-v1", 16, 200),
        (PBRL, "FrozenLake-v1", 16, 1000),
        (PBRL, "Taxi-v4", 16, 1000),
        (QLearning, "CartPole-v1", 128, 1000),
        (QLearning, "Acrobot-v1", 32, 200),
        (QLearning, "Taxi-v4", 256, 1000),
        *(
            (kind, BANDIT, 128, 10_000)
            for kind in (PBRL, QLearning, CVQNN, TugOfWar, UCB, Thompson)
        ),
    ]:

        def job(
            kind: Any = kind, task: str = task, rounds: int = rounds, episodes: int = episodes
        ) -> Any:
            return run_rounds(kind, task, rounds=rounds, episodes=episodes)

        ours, alone = _speed(job), learning(kind, task, job().total_steps // rounds)
        yield lead(
            f"Default {kind.__name__}, {task}", rate(ours), f"learn {rate(alone)}", ours / alone
        )
