"""Reading one channel and its interval from a NumPy file, or from any table of text.

`head` finds the table under its preamble, `columns` tells time from signal, `body` reads the
samples, `time_base` checks their spacing and `units` reads what the file says about it.
"""

import codecs
from pathlib import Path

import numpy as np

from pbrl_gym import checks
from pbrl_gym.sources.reading import body, head, units
from pbrl_gym.sources.reading.columns import Channel, Column, pick
from pbrl_gym.sources.reading.time_base import even_step

MAX_SAMPLES = 100_000_000
MAX_BYTES = 4_000_000_000
_BINARY = (
    "this is neither text nor a .npy file: "
    "export the waveform as CSV, or save the spreadsheet as 'CSV UTF-8'"
)


@np.errstate(all="ignore")  # a wild value is reported by its line
def read(path: Path, channel: Channel) -> tuple[np.ndarray, float | None]:
    """The channel's values, and the seconds between them if the file says."""
    size = checks.count("the file's size in bytes", path.stat().st_size, 0, MAX_BYTES)
    if not path.is_file():
        raise OSError(f"{path} is not a regular file")
    with path.open("rb") as raw:
        if (opening := raw.read(6)) == np.lib.format.MAGIC_PREFIX:
            return _from_array(np.load(path, mmap_mode="r", allow_pickle=False), channel)
        if size > MAX_SAMPLES:
            lines = 0
            while lines <= MAX_SAMPLES + head.MAX_LINES and (block := raw.read(2**20)):
                lines += block.count(b"\n")
            if block:
                raise ValueError(f"it has more lines than the limit of {MAX_SAMPLES:,} samples")
    is_wide = opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return _from_text(path, "utf-16" if is_wide else "utf-8-sig", channel)


def _from_text(path: Path, encoding: str, channel: Channel) -> tuple[np.ndarray, float | None]:
    # Bytes that are not UTF-8 can only spoil a label: in a number they are reported.
    with path.open(encoding=encoding, errors="replace") as file:
        text = file.read(head.MAX_CHARACTERS)
        if "\0" in text and text.count("\0") + text.count("\ufffd") > len(text) / 10:
            raise ValueError(_BINARY)
        table = head.find_table(text)
        file.seek(0)
        for _ in range(table.start):
            file.readline()
        if table.is_sideways:
            values, step = _from_array(body.read_sideways(file, table), channel)
            return values, step or units.stated_interval(table.notes)
        axis, signal = pick(table.columns, channel)
        times, values, lines = body.read_samples(file, table, axis, signal)
    if values.min() == values.max():
        raise ValueError(
            f"{signal} is constant: every sample from line {lines[0]} to line {lines[-1]} "
            f"is {values[0]:g}"
        )
    step = None if axis is None else even_step(times, lambda row: f"line {lines[row]}")
    return values, units.interval(axis, step, table.notes)


def _from_array(array: np.ndarray, channel: Channel) -> tuple[np.ndarray, float | None]:
    if array.dtype.names and array.ndim == 1:
        names, series = array.dtype.names, [array[name] for name in array.dtype.names]
    else:
        matrix = np.atleast_2d(array.squeeze())
        if matrix.ndim != 2 or not 0 < min(matrix.shape) <= head.MAX_COLUMNS:
            raise ValueError(f"an array of shape {array.shape} is not a few channels of samples")
        series = list(matrix.T if matrix.shape[0] >= matrix.shape[1] else matrix)
        names = ("",) * len(series)
    if any(each.dtype.kind not in "iufb" or each.ndim != 1 for each in series):
        raise ValueError(f"it holds {array.dtype}, not real numbers")
    checks.count("the number of samples", len(series[0]), 2, MAX_SAMPLES)
    columns = [
        Column(place, name, first_values=each[: head.USUAL_LINES].astype(float))
        for place, (name, each) in enumerate(zip(names, series, strict=True))
    ]
    if len(columns) == 1:  # whoever saves a bare vector means it as the signal
        columns = [Column(0, "signal", first_values=columns[0].first_values)]
    axis, signal = pick(columns, channel)
    step = None if axis is None else even_step(series[axis.place], "index {}".format)
    return series[signal.place], units.interval(axis, step, [])
