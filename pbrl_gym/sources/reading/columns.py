"""A column of a table, and what its labels and first values say that it is."""

from dataclasses import dataclass, field

import numpy as np

from pbrl_gym.sources.reading import vocabulary
from pbrl_gym.sources.reading.cells import cell_at
from pbrl_gym.sources.reading.preamble import Note

_FEW = 8  # fewer values than this can lie on a line by chance


@dataclass(eq=False)
class Column:
    """A column of numbers or of clock times. `place` counts from 0."""

    place: int
    name: str = ""
    unit: str = ""
    """From a row of units."""
    first_values: np.ndarray = field(kw_only=True)
    decimal: str = "."
    source: str = ""
    """The name that keys beside the samples give it."""
    aliases: tuple[str, ...] = ()
    """Whatever stands above it."""
    notes: tuple[Note, ...] = ()
    """Its own part of the preamble's lines that have a value for each channel."""
    clock_places: tuple[int, ...] = ()
    """For clock times, the cells that make up one: a date, a time and AM or PM may be apart."""

    @property
    def label(self) -> str:
        """What to call it. As `channel=`, this finds it again."""
        return self.name or self.source or f"column {self.place + 1}"

    @property
    def says_time(self) -> bool:
        """Whether it holds clock times, or its labels call it time."""
        if self.clock_places or any(map(vocabulary.names_time, (self.name, self.unit))):
            return True
        # With no unit, "t" counts steps as often as seconds.
        return self.may_be_time and bool(vocabulary.axis_unit(self.name))

    @property
    def may_be_time(self) -> bool:
        """Whether its name mentions time, and its values bear that out."""
        return vocabulary.mentions_time(self.name) and _mostly_rises(self.first_values)

    @property
    def says_index(self) -> bool:
        """Whether its labels call it an index."""
        return vocabulary.names_index(self.name) or vocabulary.names_index(self.unit)

    @property
    def is_index(self) -> bool:
        """Whether, as an axis, it counts samples and tells nothing of seconds."""
        return self.says_index or not (self.says_time or np.any(self.first_values % 1 > 0))

    @property
    def varies(self) -> bool:
        """Whether its first values differ."""
        return len(set(self.first_values)) > 1

    def cell_in(self, cells: list[str]) -> str:
        """Its part of a row."""
        return " ".join(
            cell_at(cells, place) for place in self.clock_places or [self.place]
        ).strip()

    def __str__(self) -> str:
        return f"column {self.place + 1}" + (f" ({self.name!r:.40})" if self.name else "")


def rises(values: np.ndarray) -> bool:
    """Whether values advance as a clock does, even a coarse or faulty one."""
    steps = np.diff(values[np.isfinite(values)])
    forward, back = np.sum(steps > 0), np.sum(steps < 0)
    return is_ramp(values) or bool(forward > 0.05 * len(steps) and back <= 0.15 * forward)


def _mostly_rises(values: np.ndarray) -> bool:
    """As `rises`, but a temperature that creeps up by a digit now and then does not pass."""
    return rises(values) and bool(np.mean(np.diff(values) > 0) > 0.8)


def is_ramp(values: np.ndarray) -> bool:
    """Whether most steps are the same, which no measured signal's are."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 2:
        return False
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) < 0.02 * abs(usual)) >= 0.7)


def labelled_axes(columns: list[Column]) -> list[Column]:
    """The columns whose labels say that they hold time or an index."""
    if len(columns) == 1 and not rises(columns[0].first_values):
        return []  # what stands over a lone column may be a title
    axes = [each for each in columns if each.says_time or each.says_index or each.may_be_time]
    # Beside a time that rises, an "I_s" that goes up and down is a signal.
    if any(each.says_time and rises(each.first_values) for each in axes):
        return [each for each in axes if not _only_sounds_like_time(each)]
    return axes


def _only_sounds_like_time(column: Column) -> bool:
    is_worded = vocabulary.mentions_time(column.name) or vocabulary.names_date(column.name)
    is_certain = is_worded or column.clock_places or column.says_index
    return not is_certain and column.varies and not rises(column.first_values)


def find_axes(columns: list[Column]) -> list[Column]:
    """The columns that hold time or an index, by their labels or else by their values."""
    labelled = labelled_axes(columns)
    axes: list[Column] = []
    for column in columns:
        if column in labelled or _repeats(column, axes) or _looks_like_axis(column, columns, axes):
            axes.append(column)
    return axes


def _repeats(column: Column, axes: list[Column]) -> bool:
    """Whether it is an earlier axis over again, as where each channel has its own."""
    return rises(column.first_values) and any(
        (column.name and column.name == axis.name)
        or np.array_equal(column.first_values, axis.first_values)
        for axis in axes
    )


def _looks_like_axis(column: Column, columns: list[Column], earlier: list[Column]) -> bool:
    position, values = columns.index(column), column.first_values
    is_last = column is columns[-1]
    is_named = vocabulary.names_signal(column.name) or vocabulary.names_signal(column.unit)
    leads = not is_last and len(earlier) == position and all(axis.is_index for axis in earlier)
    if leads and not is_named:
        return rises(values)  # a faulty clock must not pass for a signal
    # What stands over a first column may be a title, so "Laser data" proves nothing.
    may_be_title = position == 0 and not is_last and not column.name.startswith("CH")
    has_enough = len(values) >= _FEW or not is_last
    return (may_be_title or not is_named) and has_enough and is_ramp(values)
