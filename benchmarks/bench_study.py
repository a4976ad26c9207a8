"""`pbrl-gym reproduce pbrl` from start to finish on two cores, and the laser bank apart."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, at_most, seconds
from pbrl_gym.sources.laser import integrate_bank


def _reproduce(*flags: str) -> tuple[float, int]:
    """The command's wall time, start-up and figures included, and the steps it took."""
    command = [sys.executable, "-c", "from pbrl_gym.cli import main; main()", "reproduce", "pbrl"]
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        subprocess.run(
            [*command, "--jobs", "2", "--out", out, *flags], check=True, stdout=subprocess.DEVNULL
        )
        taken = time.perf_counter() - began
        return taken, json.loads(Path(out, "settings.json").read_text())["total_steps"]


def run() -> Iterator[Row]:
    """The bank, then the quick study and the full one, both warm."""
    bank = seconds(integrate_bank, repeats=1)
    yield at_most("Integrate the laser bank, once for each user", f"{bank:.1f} s", bank)
    _reproduce("--rounds", "32", "--episodes", "40")  # fills the compile cache and saves the bank
    for name, flags, target in (("--quick", ["--quick"], 20), ("at full scale", [], 300)):
        taken, steps = _reproduce(*flags)
        ours = f"{taken:.1f} s ({steps / 1e9:.3g} billion steps)"
        yield at_most(f"reproduce pbrl {name}, two cores", ours, taken, target)
