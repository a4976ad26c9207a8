"""Reading a channel from an array: a `.npy` file's, or a table whose channels run along lines."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pbrl_gym import checks
from pbrl_gym.sources.reading.choice import pick
from pbrl_gym.sources.reading.columns import Column
from pbrl_gym.sources.reading.interval import find_interval
from pbrl_gym.sources.reading.keywords import Keywords
from pbrl_gym.sources.reading.limits import MAX_COLUMNS, MAX_SAMPLES, USUAL_LINES
from pbrl_gym.sources.reading.preamble import Note


class Channel(NamedTuple):
    """What was read: the samples, the seconds between them if known, and the column's label."""

    values: np.ndarray
    interval: float | None
    label: str


def read_array(array: np.ndarray, notes: list[Note], keywords: Keywords) -> Channel:
    """A channel of a vector, of a few columns or rows, or of named fields."""
    names, series = _series(array)
    if any(each.dtype.kind not in "iufb" or each.ndim != 1 for each in series):
        raise ValueError(f"it holds {array.dtype}, not real numbers")
    checks.count("the number of samples", len(series[0]), 2, MAX_SAMPLES)
    columns = [
        Column(place, name, first_values=each[:USUAL_LINES].astype(float))
        for place, (name, each) in enumerate(zip(names, series, strict=True))
    ]
    if len(columns) == 1 and keywords.time is ...:
        keywords = replace(keywords, time=None)  # whoever saves a bare vector means the signal
    axis, signal = pick(columns, keywords)
    times = series[(axis or signal).place]
    interval = find_interval(axis, times, "index {}".format, notes, keywords)
    return Channel(series[signal.place], interval, signal.label)


def _series(array: np.ndarray) -> tuple[tuple[str, ...], list[np.ndarray]]:
    if array.dtype.names and array.ndim == 1:
        return array.dtype.names, [array[name] for name in array.dtype.names]
    matrix = np.atleast_2d(array.squeeze())
    if matrix.ndim != 2 or not 0 < min(matrix.shape) <= MAX_COLUMNS:
        raise ValueError(f"an array of shape {array.shape} is not a few channels of samples")
    series = list(matrix.T if matrix.shape[0] >= matrix.shape[1] else matrix)
    return ("",) * len(series), series
