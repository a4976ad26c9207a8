"""The bandit agents' regret against discounted Thompson sampling, and speed against MABWiser."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.harness import Row, at_least, lead, peer, rate, seconds
from pbrl_gym import PBRL, UCB, Agent, Thompson, TugOfWar
from pbrl_gym.envs import SwitchingBandit
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.rounds.result import RoundsResult

ENV, SEED = "pbrl_gym/SwitchingBandit-v0", 1000
SIGMAS, PULLS, LATE = (0.0, 0.3, 0.6, 0.9), 50_000, 10_000
DISCOUNT = 0.9997
LEAST_SIGMA = 0.1
"""What the peer assumes without noise: its best of 0.001, 0.01, 0.05, 0.1 and 0.2."""

PHASES = (0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)
GLR_KLUCB = 71
"""Its regret over 1,000 pulls of each of `PHASES`, in SMPyBandits' published log."""

# Other kinds of problem, with no target. Defaults were tuned on other instances of them.
_DRIFT = [(100 * k, (0.3 + k / 1000, 0.55, 0.8 - k / 1000)) for k in range(500)]
OTHERS: dict[str, dict[str, Any]] = {
    "8 fixed arms": {"schedule": [(0, np.arange(8) / 10)], "sigma": 0.5},
    "rare wins": {"schedule": [(0, (0.004, 0.008, 0.016, 0.008))], "bernoulli": True},
    "a neglected arm improves": {
        "schedule": [(0, (0.6, 0.4, 0.1)), (15_000, (0.6, 0.4, 1.0))],
        "sigma": 0.4,
    },
    "slow drift": {"schedule": _DRIFT, "sigma": 0.2},
    "64 arms, reversed": {
        "schedule": [(0, np.arange(64) * 27 % 64 / 64), (25_000, 1 - np.arange(64) * 27 % 64 / 64)],
        "sigma": 0.2,
    },
}


def discounted_thompson(env: SwitchingBandit, rounds: int = 40) -> float:
    """Mean regret of Thompson sampling on discounted sums, with a N(0, 1) prior and σ known."""
    random, each = np.random.default_rng(SEED), np.arange(rounds)
    pulls, sums = np.zeros((2, rounds, env.table.shape[2]))
    sigma = np.sqrt((env.table * (1 - env.table)).max()) if env.bernoulli else env.sigma
    variance, regret = max(sigma, LEAST_SIGMA) ** 2, 0.0
    for pull in range(PULLS):
        means = env.table[bisect_right(env.switches, pull), 0]
        weight = pulls + variance
        drawn = (sums + np.sqrt(variance * weight) * random.standard_normal(pulls.shape)) / weight
        arms = drawn.argmax(axis=1)
        paid = means[arms]
        regret += means.max() - paid.sum() / rounds
        pulls *= DISCOUNT
        sums *= DISCOUNT
        pulls[each, arms] += 1
        sums[each, arms] += (
            random.random(rounds) < paid if env.bernoulli else random.normal(paid, env.sigma)
        )
    return regret


def study(agent: type[Agent], problem: dict[str, Any], rounds: int, pulls: int) -> RoundsResult:
    """Rounds of an agent with its default settings."""
    return run_rounds(agent, ENV, env_kwargs=problem, rounds=rounds, episodes=pulls, seed=SEED)


def regret(
    agent: type[Agent], problem: dict[str, Any], rounds: int = 64, pulls: int = PULLS
) -> tuple[float, str]:
    """Mean total regret, and the same with its standard error as text."""
    result = study(agent, problem, rounds, pulls)
    mean, error = result.estimate(result.by_trace["regrets"].sum(axis=1))
    return mean, f"{mean:,.0f} ± {error:,.1f}"


def against_discounting(name: str, problem: dict[str, Any], target: float | None) -> Row:
    """Thompson's regret as a share of the peer's, with the other two agents' beside it."""
    theirs = discounted_thompson(SwitchingBandit(**problem))
    ours, text = regret(Thompson, problem)
    others = (f"{agent.__name__} {regret(agent, problem)[0]:,.0f}" for agent in (UCB, TugOfWar))
    return lead(
        f"Thompson's regret, {name}",
        f"{text} ({', '.join(others)})",
        f"discounted Thompson, σ told: {theirs:,.0f}",
        theirs / ours,
        target,
    )


def speeds() -> Iterator[Row]:
    """Online pulls per second on four Bernoulli arms, the environment's time included."""
    probs, pulls = [0.2, 0.7, 0.5, 0.4], 1_000_000
    theirs = peer("mabwiser", ["mabwiser==2.7.4"], "mabwiser_pulls.py", json.dumps(probs))
    for agent in UCB, Thompson:
        name, make = agent.__name__, partial(gym.make, "pbrl_gym/BernoulliBandit-v0", probs=probs)
        for engine, count, target in ("compiled", pulls, 200), ("python", pulls // 10, None):
            model = agent(make(), seed=SEED, engine=engine)
            ours = count / seconds(partial(model.learn, count))
            job = f"{name}, pulls per second, {engine} engine"
            yield lead(
                job, rate(ours), f"MABWiser {rate(theirs[name])}", ours / theirs[name], target
            )


def run() -> Iterator[Row]:
    """Every row."""
    for sigma in SIGMAS:
        yield against_discounting(f"thesis's bandit, σ {sigma:g}", {"sigma": sigma}, 3)
    schedule = {"schedule": [(1000 * k, row) for k, row in enumerate(PHASES)], "bernoulli": True}
    for agent, target in (Thompson, 1), (UCB, 1), (TugOfWar, None):
        ours, text = regret(agent, schedule, 512, 1000 * len(PHASES))
        job = f"{agent.__name__}'s regret, five Bernoulli phases"
        yield lead(job, text, f"GLR-klUCB, as published: {GLR_KLUCB}", GLR_KLUCB / ours, target)
    for name, problem in OTHERS.items():
        yield against_discounting(name, problem, None)
    for sigma in SIGMAS:
        result = study(PBRL, {"sigma": sigma}, 32, PULLS)
        share = result.best_share[-LATE:].mean()
        job = f"{result.label}, share of the last {LATE:,} pulls on the best arm, σ {sigma:g}"
        yield at_least(job, f"{share:.3f}", share, 0.9)
    yield from speeds()
