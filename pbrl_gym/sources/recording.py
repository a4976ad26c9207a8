"""A user's own measured signal."""

import hashlib
from functools import cached_property
from pathlib import Path
from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords
from pbrl_gym.files import PathLike
from pbrl_gym.sources import reading
from pbrl_gym.sources.base import Source, check_std, quantise


class Recording(Source):
    """A measured signal, centred and scaled to `std` levels, and reused when it runs out.

    Args:
        values: The samples, in any unit.
        interval: Seconds between samples, if known.
        std: The standard deviation in levels.
        channel: The name of the file's column that the samples are from. It is only a label:
            recordings that differ in it are equal, and a model file does not keep it.
    """

    family = "chaos"

    def __init__(
        self,
        values: ArrayLike,
        interval: float | None = None,
        *,
        std: float = 27.0,
        channel: str | None = None,
    ) -> None:
        if not isinstance(channel, str | None):
            raise TypeError(f"channel must be a name, not {channel!r}")
        self.channel = channel
        self.values = _checked(values)
        self.interval = (
            None if interval is None else checks.number("interval", interval, 0, strict=True)
        )
        self.std = check_std(std)
        self.length = len(self.values)

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        channel: str | int | None = None,
        *,
        interval: float | None = None,
        time: str | int | EllipsisType | None = ...,
        delimiter: str | None = None,
        decimal: str | None = None,
        skip_rows: int | None = None,
        encoding: str | None = None,
        std: float = 27.0,
    ) -> "Recording":
        """Read a `.npy` file, or the text that an oscilloscope or a spreadsheet wrote.

        A keyword that is given is obeyed, and the rest are worked out from the file.

        Args:
            path: A file of at most 4 GB and 100 million samples.
            channel: A name or a number; by default the first channel. 2 and "2" both mean the
                channel called 2 or CH2, or the second where names carry no number.
            interval: Seconds between samples. A time column is still checked for gaps.
            time: The time column's name, or its number among all columns from 1. None says that
                there is none, so that no times are read or checked.
            delimiter: The character between cells; " " is any run of spaces and tabs.
            decimal: "." or ",". The other may then part thousands.
            skip_rows: The lines at the top that hold no samples. A header may be among them
                or follow them.
            encoding: Python's name for it. By default UTF-8, or what a byte-order mark says.
            std: The standard deviation in levels.

        Raises:
            ValueError: For a gap, a NaN, a constant signal, an uneven time base, an unknown unit
                or an ambiguous layout, naming the line and any keyword that settles it.
        """
        keywords = reading.Keywords(
            channel=channel,
            interval=interval,
            time=time,
            delimiter=delimiter,
            decimal=decimal,
            skip_rows=skip_rows,
            encoding=encoding,
        )
        try:
            found = reading.read(Path(path), keywords)
            return cls(found.values, found.interval, std=std, channel=found.label)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    def at(self, interval_ps: float) -> "Recording":
        """This recording sampled every `interval_ps`, a whole multiple of its own interval."""
        wanted = checks.number("interval_ps", interval_ps, 0, strict=True)
        if self.interval is None:
            raise ValueError(
                "this recording has no interval: give it one with "
                "Recording.from_file(path, interval=seconds) or Recording(values, seconds)"
            )
        own = self.interval * 1e12
        stride = max(1, round(wanted / own))
        if abs(stride * own - wanted) > 1e-3 * own:
            raise ValueError(
                f"interval_ps={wanted:g} is not a multiple of the recording's {own:g} ps: "
                f"the nearest is {stride * own:g}"
            )
        values = self.values[::stride]
        return Recording(values, self.interval * stride, std=self.std, channel=self.channel)

    @cached_property
    def _levels(self) -> np.ndarray:
        scores = self.values / np.abs(self.values).max()  # no unit can overflow the variance
        scores -= scores.mean()
        return quantise(scores, self.std / scores.std())

    @cached_property
    def _checksum(self) -> str:
        return hashlib.sha256(self.values.data).hexdigest()[:12]

    def trace(self, index: int) -> np.ndarray:
        return self._levels

    @property
    def bank_length(self) -> int:
        return self.length

    @property
    def period(self) -> int:
        return self.length

    def arguments(self) -> Keywords:
        return {"values": self.values, "interval": self.interval, "std": self.std}

    def __repr__(self) -> str:
        return (
            f"Recording(<{self.length} samples, sha256 {self._checksum}>, "
            f"interval={self.interval!r}, std={self.std!r})"
        )


def _checked(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "iufb":
        raise TypeError(
            f"a recording must be an array of real numbers, not {array.dtype}; "
            "to read a file, use Recording.from_file(path)"
        )
    if array.size < 2 or max(array.shape) != array.size:
        raise ValueError(
            f"a recording must be one channel of two or more samples, not shape {array.shape}"
        )
    checks.count("the recording's number of samples", array.size, 2, reading.MAX_SAMPLES)
    array = np.array(array, float).ravel()
    finite = np.isfinite(array)
    if not finite.all():
        place = int(finite.argmin())
        shown = "NaN" if np.isnan(array[place]) else "infinite"
        raise ValueError(f"the recording is {shown} at index {place}")
    if array.min() == array.max():
        raise ValueError(f"the recording is constant: every sample is {array[0]:g}")
    array.flags.writeable = False
    return array
