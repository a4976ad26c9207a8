"""Which columns are time or an index, which are channels, and which channel was asked for."""

import re
from dataclasses import dataclass, field

import numpy as np

from pbrl_gym import checks
from pbrl_gym.sources.reading import units

Channel = str | int | None

_INDEX = re.compile(r"#|index|idx|seq(uence)?|(sample|point|row)[ _]?(index|number|no\.?|#)", re.I)
_SIGNAL = re.compile(
    r"(?<![a-z])(ch(an(nel)?)?|c(?=\d)|math|volt(age|s)?|ampl(itude)?|sig(nal)?|values?|data"
    r"|intensity|power|current|trace|wave(form)?|level|laser|adc|[mu]?v|y)(?![a-z])",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?:c|ch|chan|channel)?[ _]?(\d+)(?: ?v| .*)?", re.IGNORECASE)
_FEW = 8  # fewer values than this can lie on a line by chance


@dataclass(eq=False)
class Column:
    """A column of numbers: `place` counts from 0, and `unit` is from a row of units."""

    place: int
    name: str = ""
    unit: str = ""
    decimal: str = "."
    aliases: tuple[str, ...] = ()
    first_values: np.ndarray = field(kw_only=True)

    @property
    def says_time(self) -> bool:
        """Whether its labels call it time."""
        return units.names_time(self.name) or units.names_time(self.unit)

    @property
    def is_index(self) -> bool:
        """Whether, as an axis, it counts samples and tells nothing of seconds."""
        if _INDEX.fullmatch(self.unit) or _INDEX.fullmatch(self.name):
            return True
        return not self.says_time and not np.any(self.first_values % 1 > 0)

    def __str__(self) -> str:
        return f"column {self.place + 1}" + (f" ({self.name!r:.40})" if self.name else "")


def names_signal(label: str) -> bool:
    """Whether a label is one that signals go by."""
    return bool(_SIGNAL.search(label)) and not units.names_time(label)


def rises(values: np.ndarray) -> bool:
    """Whether values advance as a clock does, even a coarse or faulty one."""
    steps = np.diff(values[np.isfinite(values)])
    forward, back = np.sum(steps > 0), np.sum(steps < 0)
    return is_ramp(values) or bool(forward > 0.05 * len(steps) and back <= 0.15 * forward)


def is_ramp(values: np.ndarray) -> bool:
    """Whether most steps are the same, which no measured signal's are."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 2:
        return False
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) < 0.02 * abs(usual)) >= 0.7)


def find_axes(columns: list[Column]) -> list[Column]:
    """The columns that hold time or an index, by their labels or else by their values."""
    axes: list[Column] = []
    for count, column in enumerate(columns):
        values = column.first_values
        if len(columns) > 1 and (column.says_time or _INDEX.fullmatch(column.name)):
            axes.append(column)
            continue
        named = names_signal(column.name) or names_signal(column.unit)
        is_first = len(axes) == count < len(columns) - 1 and all(axis.is_index for axis in axes)
        if is_first and not named:
            is_axis = rises(values)  # a faulty clock must not pass for a signal
        else:
            # What stands over a first column may be a title, so "Laser data" proves nothing.
            doubtful = not named or (count == 0 and is_first and not column.name.startswith("CH"))
            enough = len(values) >= _FEW or count < len(columns) - 1
            is_axis = doubtful and enough and is_ramp(values)
        if is_axis:
            axes.append(column)
    return axes


def pick(columns: list[Column], channel: Channel) -> tuple[Column | None, Column]:
    """The channel's time or index column, if there is one, and the channel."""
    axes = find_axes(columns)
    channels = [column for column in columns if column not in axes]
    if not channels:
        raise ValueError(
            f"there is no signal, only time or an index in {', '.join(map(str, axes))}: "
            "if one of them is the signal, name it 'signal' in a header line"
        )
    first_axis = axes[0].place if axes else 0
    # A constant before the time column is a run's or a segment's number.
    likely = [c for c in channels if c.place >= first_axis or len(set(c.first_values)) > 1]
    signal = (likely or channels)[0] if channel is None else _find(channels, channel)
    axes = [axis for axis in axes if not axis.is_index] or axes
    axes = [axis for axis in axes if len(set(axis.first_values)) > 1] or axes  # "Trigger time"
    before = [axis for axis in axes if axis.place < signal.place]
    return (before[-1] if before else axes[0] if axes else None), signal


def _find(channels: list[Column], channel: str | int) -> Column:
    wanted = channel.strip() if isinstance(channel, str) else str(checks.count("channel", channel))
    if wanted.isdecimal():
        labels = [_NUMBERED.fullmatch(units.without_unit(each.name)) for each in channels]
        numbers = [int(label[1]) if label else None for label in labels]
        if None in numbers and int(wanted) not in numbers:
            numbers = [None if label else place for place, label in enumerate(labels, 1)]
        found = [each for each, n in zip(channels, numbers, strict=True) if n == int(wanted)]
    else:
        found = (
            [each for each in channels if each.name == wanted]
            or [each for each in channels if _plain(each.name) == _plain(wanted)]
            or [each for each in channels if _plain(wanted) in map(_plain, each.aliases)]
        )
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(each.name or place) for place, each in enumerate(channels, 1))
    problem = "more than one" if found else "no"
    raise ValueError(f"there is {problem} channel {channel!r}: the channels are {listed:.300}")


def _plain(label: str) -> str:
    return units.without_unit(label).casefold().replace(" ", "")
