"""Simulated laser chaos, read from a bank of traces that is integrated once."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import platformdirs
import scipy

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords
from pbrl_gym.jit import DISABLED, digest, machine
from pbrl_gym.sources.bank_file import BankFile
from pbrl_gym.sources.base import TRACES, Source, check_std, quantise
from pbrl_gym.sources.lang_kobayashi import SAMPLE_PS, detect, intensity, random_history

TRACE_SAMPLES = 2**20
_WARM_UP_SAMPLES = 50_000  # 0.5 µs
_UNIT = 2048  # the bank's integers to a standard deviation


class LaserChaos(Source):
    """The intensity of a simulated chaotic laser (Lang-Kobayashi equations).

    Args:
        interval_ps: Picoseconds between samples, a multiple of 10. Successive samples are most
            anticorrelated at 50.
        std: The standard deviation in levels.
    """

    family = "chaos"

    def __init__(self, interval_ps: float = 50, *, std: float = 27.0) -> None:
        self.interval_ps = checks.count("interval_ps", interval_ps, SAMPLE_PS, 10_000)
        self._stride, rest = divmod(self.interval_ps, SAMPLE_PS)
        if rest:
            raise ValueError(f"interval_ps must be a multiple of {SAMPLE_PS}, not {interval_ps}")
        self.std = check_std(std)
        self.length = TRACE_SAMPLES // self._stride

    def trace(self, index: int) -> np.ndarray:
        return self._convert(index)(slice(None))

    def reader(self, index: int) -> Callable[[slice], np.ndarray]:
        overridden = type(self).trace is not LaserChaos.trace
        return super().reader(index) if overridden else self._convert(index)

    def _convert(self, index: int) -> Callable[[slice], np.ndarray]:
        passes, number = divmod(index, TRACES)
        samples = range(passes % self._stride, TRACE_SAMPLES, self._stride)[: self.length]

        def read(part: slice) -> np.ndarray:
            raw = _bank_file().read(number, samples[part])
            return _levels(self.std).take(raw.view(np.uint16))

        return read

    @property
    def period(self) -> int:
        return self.bank_length

    def arguments(self) -> Keywords:
        return {"interval_ps": self.interval_ps, "std": self.std}


def integrate_bank() -> np.ndarray:
    """Independent traces at 10 ps, (32, 2**20), as int16 in 2048ths of a standard deviation."""
    raw = intensity(random_history(TRACES, 0), _WARM_UP_SAMPLES + TRACE_SAMPLES)
    traces = np.empty((TRACES, TRACE_SAMPLES), np.int16)
    for trace, laser in zip(traces, raw.T, strict=True):
        signal = detect(laser)[_WARM_UP_SAMPLES:]
        trace[:] = np.floor(signal * (_UNIT / signal.std()))
    return traces


def bank() -> np.ndarray:
    """A copy of the whole bank, as `integrate_bank` gives it."""
    return np.array([_bank_file().read(trace, range(TRACE_SAMPLES)) for trace in range(TRACES)])


@cache
def _bank_file() -> BankFile:
    compute = _integrate_in_a_process if DISABLED else integrate_bank
    return BankFile(_bank_path(), (TRACES, TRACE_SAMPLES), compute)


def _integrate_in_a_process() -> np.ndarray:
    """The bank from a process that compiles. In plain Python it would take an hour."""
    code = f"import sys, {__name__} as m; sys.stdout.buffer.write(m.integrate_bank().tobytes())"
    variables = {"NUMBA_DISABLE_JIT": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    written = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    return np.frombuffer(written, np.int16).reshape(TRACES, TRACE_SAMPLES)


def _bank_path() -> Path:
    name = digest(integrate_bank, machine(), scipy.__version__)
    return platformdirs.user_cache_path("pbrl-gym") / f"laser-{name}.npy"


@lru_cache(8)
def _levels(std: float) -> np.ndarray:
    """The level for each of the bank's integers, indexed by its bits."""
    return quantise((np.arange(2**16, dtype=np.uint16).view(np.int16) + 0.5) / _UNIT, std)
