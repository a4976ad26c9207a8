"""The CV-QNN: how well it learns, and its speed against Strawberry Fields and Piquasso."""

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

from benchmarks.harness import Row, at_least, at_most, lead, peer, seconds
from pbrl_gym import CVQNN
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.studies.cvqnn import ENV, SIGMAS

SEED, PULLS, LATE = 2000, 50_000, 10_000


def learning() -> Iterator[Row]:
    """The default rule on the thesis's bandit, on contexts and on many arms."""
    rounds = partial(run_rounds, CVQNN, episodes=PULLS, seed=SEED)
    late = f"share of the last {LATE:,} pulls on the best arm"
    for sigma in SIGMAS:
        result = rounds(ENV, env_kwargs={"sigma": sigma}, rounds=32)
        share = result.best_share[-LATE:].mean()
        yield at_least(f"{result.label}, {late}, σ {sigma:g}", f"{share:.3f}", share, 0.9)
    regret, error = result.estimate(result.by_trace["regrets"].sum(axis=1))
    job = f"{result.label}, total regret, σ {sigma:g}"
    yield at_most(job, f"{regret:,.0f} ± {error:,.0f}", regret, 2200)

    random = np.random.default_rng(SEED)
    table = [0.2 * random.permutation(4) for _ in range(8)]
    for name, kind, means, count, target in (
        ("8 contexts of 4 arms, gaps 0.2", "Contextual", table, 16, 0.85),
        ("64 arms, gaps 1/16", "Gaussian", random.permutation(64) / 16, 2, None),
    ):
        result = rounds(f"pbrl_gym/{kind}Bandit-v0", env_kwargs={"means": means}, rounds=count)
        share = result.best_share[-LATE:].mean()
        yield at_least(f"{result.label}, {late}, {name}, σ 0.3", f"{share:.3f}", share, target)


def step_seconds(pulls: int, **settings: Any) -> float:
    """The time to choose, pull and learn once under the published rule."""
    model = CVQNN(gym.make(ENV, sigma=0.3), rule="paper", seed=SEED, **settings)
    model.check_training = lambda: (
        None
    )  # or its check of the cutoff would add to the library's time
    return seconds(partial(model.learn, pulls)) / pulls


def speeds() -> Iterator[Row]:
    """A step on four modes. Ours includes the choice of an arm, and Piquasso's does not."""
    ours, theirs = step_seconds(PULLS), step_seconds(25, backend="strawberryfields", cutoff=10)
    library = f"Strawberry Fields tf, cutoff 10: {theirs * 1e3:.3g} ms"
    yield lead("rule=paper step, two photons", f"{ours * 1e6:.3g} µs", library, theirs / ours, 2000)

    found = peer("piquasso", ["piquasso[jax]==8.1.0"], "piquasso_step.py")
    untrained = CVQNN(ENV, rule="paper", readout="mean_photon")
    untrained.parameters["amplitude"][:] = 0.5
    np.testing.assert_allclose(found["weights"], untrained.weights(), atol=1e-3)  # the same circuit
    ours, theirs = step_seconds(PULLS, readout="mean_photon"), found["seconds"]
    library = f"Piquasso with JAX, cutoff 10: {theirs * 1e3:.3g} ms"
    yield lead("rule=paper step, mean photons", f"{ours * 1e6:.3g} µs", library, theirs / ours, 500)


def on_the_library() -> Iterator[Row]:
    """The default rule and cutoff on Strawberry Fields, against the closed form."""
    began = time.perf_counter()
    model = CVQNN("pbrl_gym/GaussianBandit-v0", backend="strawberryfields", seed=SEED).learn(2000)
    taken = time.perf_counter() - began
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        exact = CVQNN.load(Path(folder, "model"), backend="exact").weights()
    weights, best = model.weights(), model.env.unwrapped.means.argmax()
    job = "2,000 pulls on Strawberry Fields"
    margin = weights[best] - np.delete(weights, best).max()
    yield at_most(f"{job}: time", f"{taken:.0f} s", taken)
    yield at_least(f"{job}: the best arm's margin in weight", f"{margin:.3f}", margin, 0)
    gap = abs(weights - exact).max()
    yield at_most(f"{job}: furthest weight from the exact one", f"{gap:.1e}", gap, 0.01)


def study() -> Row:
    """The whole command, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            Path(sys.executable).with_name("pbrl-gym"),
            "reproduce",
            "cvqnn",
            "--out",
            folder,
        ]
        taken = seconds(partial(subprocess.run, command, check=True, capture_output=True), 1)
    return at_most("reproduce cvqnn, warm", f"{taken:.1f} s", taken, 60)


def run() -> Iterator[Row]:
    """Every row."""
    # On tensors this small, TensorFlow's threads only slow it down.
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    yield from learning()
    yield from speeds()
    yield from on_the_library()
    yield study()
