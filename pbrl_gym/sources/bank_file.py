"""Traces that are computed once, kept in a file, and checked as they are read."""

import io
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from pbrl_gym.files import atomic

BLOCK_SAMPLES = 2**14
"""Samples under one checksum. Checking whole traces would double the time of a short run."""
_SAMPLE, _CHECKSUM = np.dtype("<i2"), np.dtype("<u4")
_BLOCK_BYTES = BLOCK_SAMPLES * _SAMPLE.itemsize


class BankFile:
    """int16 traces from `path`, or from `compute` if the file is missing or damaged.

    The file is a `.npy` array followed by a checksum for each block. A block is copied into
    memory when first needed. A mapped file could change after its check, and would crash the
    process if it were cut.
    """

    def __init__(
        self, path: Path, shape: tuple[int, int], compute: Callable[[], np.ndarray]
    ) -> None:
        self._path, self._compute = path, compute
        count, samples = shape
        self._blocks_per_trace = samples // BLOCK_SAMPLES
        self._traces = [np.empty(samples, np.int16) for _ in range(count)]
        self._loaded = [bytearray(self._blocks_per_trace) for _ in range(count)]
        header = io.BytesIO()
        fields = {"descr": _SAMPLE.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header, fields)
        self._header = header.getvalue()
        self._checksums_at = len(self._header) + count * samples * _SAMPLE.itemsize

    def read(self, trace: int, samples: range) -> np.ndarray:
        """Those samples of a trace, as a view that must not be written to."""
        if not samples:
            return np.empty(0, np.int16)
        lowest, highest = sorted((samples[0], samples[-1]))
        blocks = range(lowest // BLOCK_SAMPLES, highest // BLOCK_SAMPLES + 1)
        missing = [block for block in blocks if not self._loaded[trace][block]]
        if missing and not self._load(trace, missing):
            self._rebuild()
        return self._traces[trace][lowest : highest + 1][:: samples.step]

    def _checksum(self, number: int, block: bytes) -> bytes:
        # With the name and place in it, a whole block of another bank or trace is refused.
        start = zlib.crc32(f"{self._path.name} {number}".encode())
        return zlib.crc32(block, start).to_bytes(_CHECKSUM.itemsize, "little")

    def _load(self, trace: int, blocks: list[int]) -> bool:
        """Copy blocks from the file, and say whether all were whole."""
        try:
            with self._path.open("rb", buffering=0) as file:
                if file.read(len(self._header)) != self._header:
                    return False
                for block in blocks:
                    number = trace * self._blocks_per_trace + block
                    file.seek(len(self._header) + number * _BLOCK_BYTES)
                    content = file.read(_BLOCK_BYTES)
                    file.seek(self._checksums_at + number * _CHECKSUM.itemsize)
                    if file.read(_CHECKSUM.itemsize) != self._checksum(number, content):
                        return False
                    rows = self._traces[trace].reshape(-1, BLOCK_SAMPLES)
                    rows[block] = np.frombuffer(content, _SAMPLE)
                    self._loaded[trace][block] = True
        except OSError:
            return False
        return True

    def _rebuild(self) -> None:
        """Compute the traces, keep them in memory, and save them if that is possible."""
        with suppress(OSError):  # a damaged file takes up room, and would pass on its mode
            self._path.unlink()
        traces = self._compute()
        self._traces = list(traces)
        self._loaded = [bytearray([True]) * self._blocks_per_trace for _ in traces]
        with suppress(OSError), atomic(self._path) as file:
            file.write(self._header)
            checksums = []
            for number, block in enumerate(traces.reshape(-1, BLOCK_SAMPLES)):
                content = block.astype(_SAMPLE).tobytes()
                file.write(content)
                checksums.append(self._checksum(number, content))
            file.write(b"".join(checksums))
