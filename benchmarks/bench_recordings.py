"""Reading ten million samples, against numpy.loadtxt, and `pbrl-gym signal` on a million."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, at_most, seconds
from pbrl_gym.experiments.studies.signal_study import study_signal
from pbrl_gym.sources import LaserChaos, Recording

SAMPLES, STUDIED = 10_000_000, 1_000_000
_HISTOGRAMS = (
    ("normal", ()),
    ("random", ()),
    ("exponential", ()),
    ("integers", (0, 2)),
    ("standard_t", (3,)),
)
_OURS = "from pbrl_gym.sources import Recording; Recording.from_file(path)"
_NUMPY = "import numpy; numpy.loadtxt(path, delimiter=',', skiprows=2)"
# Linux's own figure: getrusage's would include this process, from before the child's exec.
_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def _write(path: Path, volts: np.ndarray) -> None:
    with path.open("w") as file:
        file.write("Model,Benchmark\nTime (s),CH1 (V)\n")
        for first in range(0, len(volts), 100_000):
            block = enumerate(volts[first : first + 100_000].tolist(), first)
            file.writelines(f"{row * 1e-11:.8e},{value:.5e}\n" for row, value in block)


def _python(code: str, *arguments: str | Path) -> str:
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _peak_megabytes(code: str, path: Path) -> float:
    return int(_python(f"import sys; path = sys.argv[1]; {code}; {_PEAK}", path)) * 1024 / 1e6


def false_positives(samples: int, rounds: int, repeats: int) -> int:
    """How many of 5 * `repeats` white-noise recordings, of five histograms, are called helpful."""
    called = 0
    for repeat in range(repeats):
        for kind, (name, shape) in enumerate(_HISTOGRAMS):
            random = np.random.default_rng([samples, rounds, kind, repeat])
            noise = Recording(getattr(random, name)(*shape, size=samples))
            called += bool(study_signal(noise, rounds=rounds, seed=5 * repeat + kind).helps)
    return called


def run() -> Iterator[Row]:
    """Times and peak memory, on files of time and signal."""
    volts = LaserChaos(10).sample(SAMPLES, seed=1) * 1.7e-3
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.csv"), Path(folder, "short.csv")
        _write(long, volts)
        ours = seconds(lambda: Recording.from_file(long), 2)
        peer = seconds(lambda: np.loadtxt(long, delimiter=",", skiprows=2), 2)
        job = "Read ten million samples from CSV"
        yield Row(job, f"{ours:.2f} s", f"numpy.loadtxt {peer:.2f} s", ours, 5, False)
        if sys.platform == "linux":
            ours, peer = _peak_megabytes(_OURS, long), _peak_megabytes(_NUMPY, long)
            shown = f"{ours:.0f} MB", f"numpy.loadtxt {peer:.0f} MB"
            yield Row(f"{job}, peak memory of the process", *shown, ours, 1000, False)

        _write(short, volts[:STUDIED])
        began = time.perf_counter()
        main = "from pbrl_gym.cli import main; main()"
        _python(main, "signal", short, "--jobs", "1", "--out", folder)
        taken = time.perf_counter() - began
        job = "pbrl-gym signal on a million samples, one core"
        yield at_most(job, f"{taken:.1f} s", taken, 30)

    called = false_positives(16_000, 1024, 20)
    yield at_most("White-noise recordings called helpful", f"{called} of 100", called, 5)
