"""What the benchmarks share: a timer, a row of results, and environments for peers."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
HEADER = "Job", "pbrl-gym", "Set against", "Lead", "Target"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Row(NamedTuple):
    """One measurement: `figure` is held against `target`, if there is one."""

    job: str
    ours: str
    against: str
    figure: float
    target: float | None = None
    higher_is_better: bool = True
    is_lead: bool = False

    @property
    def verdict(self) -> str:
        """Whether the figure meets its target."""
        if self.target is None:
            return ""
        met = self.figure >= self.target if self.higher_is_better else self.figure <= self.target
        return "met" if met else "MISSED"

    def cells(self) -> tuple[str, ...]:
        """The row under `HEADER`. A target bounds the lead if there is one, and else our figure."""
        digits = f"{self.figure:,.0f}" if self.figure >= 100 else f"{self.figure:.3g}"
        target = ""
        if self.target is not None:
            bound = f"{'≥' if self.higher_is_better else '≤'} {self.target:,g}"
            target = f"{bound}{'x' * self.is_lead} {self.verdict}"
        return self.job, self.ours, self.against, f"{digits}x" * self.is_lead, target


def lead(job: str, ours: str, against: str, times: float, target: float | None = None) -> Row:
    """A row in which pbrl-gym is `times` better than what it is set against; below 1, worse."""
    return Row(job, ours, against, times, target, is_lead=True)


def at_most(job: str, ours: str, figure: float, target: float | None = None) -> Row:
    """A row with no peer, in which less is better."""
    return Row(job, ours, "", figure, target, higher_is_better=False)


def at_least(job: str, ours: str, figure: float, target: float | None = None) -> Row:
    """A row with no peer, in which more is better."""
    return Row(job, ours, "", figure, target)


def process_seconds(code: str, **variables: str) -> float:
    """The wall time of a new Python process that runs `code`."""
    began = time.perf_counter()
    command = [sys.executable, "-c", code]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - began


def seconds(job: Callable[[], Any], repeats: int = 3) -> float:
    """The shortest wall time of `repeats` calls, after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times[1:])


def rate(per_second: float) -> str:
    """A rate with a metric prefix."""
    if per_second >= 1e9:
        return f"{per_second / 1e9:.3g}G/s"
    return f"{per_second / 1e6:.3g}M/s" if per_second >= 1e6 else f"{per_second / 1e3:.3g}k/s"


def install(name: str, requirements: list[str]) -> Path:
    """The Python of a venv of that name, which has the requirements."""
    home = ROOT / f".venv-{name}"
    python, stamp = home / "bin" / "python", home / "requirements.json"
    if not stamp.exists() or json.loads(stamp.read_text("utf-8")) != requirements:
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        stamp.write_text(json.dumps(requirements), "utf-8")
    return python


def peer(
    name: str, requirements: list[str], script: str, *arguments: str, pinned: bool = True
) -> Any:
    """The JSON that `benchmarks/peers/<script>` prints last, run on one core in its own venv."""
    done = subprocess.run(
        [install(name, requirements), ROOT / "benchmarks" / "peers" / script, *arguments],
        env=os.environ | ONE_THREAD,
        preexec_fn=_keep_to_one_core if pinned and hasattr(os, "sched_setaffinity") else None,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def _keep_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
