"""Reading a table's samples: pandas parses each block, and what it cannot is looked at by line."""

import io
import re
from array import array
from collections.abc import Iterable

import numpy as np

from pbrl_gym.sources.reading.cells import (
    OTHER_MARK,
    cell_at,
    is_broken_number,
    is_number,
    is_reading,
    to_number,
)
from pbrl_gym.sources.reading.clocks import Stopwatch, is_clock
from pbrl_gym.sources.reading.columns import Column
from pbrl_gym.sources.reading.head import Table
from pbrl_gym.sources.reading.limits import MAX_SAMPLES

_OUT_OF_RANGE = 9.9e37, 9.91e37  # SCPI instruments' infinity and NaN


def read_samples(
    blocks: Iterable[str], table: Table, axis: Column | None, signal: Column
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times (the values again if there is no axis), the values, and the line of each."""
    wanted = [signal] if axis is None else [axis, signal]
    # These grow in place, where joining blocks at the end would hold every sample twice.
    found, found_lines = [array("d") for _ in wanted], array("i")
    first, footer = table.start + 1, None
    stopwatch = Stopwatch()
    for block in blocks:
        values = _parse(block, table, wanted, stopwatch)
        kept = np.isfinite(values).all(axis=0)
        lines = [] if kept.all() else block.split("\n")
        for row in np.flatnonzero(~kept).tolist():
            cells = table.dialect.split(lines[row]) if lines[row] else []
            if not any(cells):
                continue
            if _is_words(cells, table, after_words=footer is not None):
                footer = footer or (first + row, lines[row])
            else:
                values[:, row] = _numbers(cells, table, wanted, values[0, row], first + row)
                kept[row] = True
        numbers = (first + np.flatnonzero(kept)).astype(np.int32)
        if footer and len(numbers) and numbers[-1] > footer[0]:
            raise ValueError(
                f"line {footer[0]} is not a sample, {footer[1].strip()!r:.60}, and there are "
                "numbers above and below it: mend it, or pass skip_rows= to read "
                "only what is below"
            )
        for column, part in zip(found, values, strict=True):
            column.frombytes(part[kept].tobytes())
        found_lines.frombytes(numbers.tobytes())
        first += len(kept)
        if len(found_lines) > MAX_SAMPLES:
            raise ValueError(f"it has more samples than the limit of {MAX_SAMPLES:,}")
    times, values, numbers = map(np.asarray, (found[0], found[-1], found_lines))
    if len(values) < 2:
        raise ValueError("it has fewer than two samples")
    skipped = 0 if axis or table.is_start_given else _bare_facts(values)
    if axis is None:
        _check_spacing(numbers[skipped:])
    _check_range(values, numbers)
    return times[skipped:], values[skipped:], numbers[skipped:]


def read_sideways(blocks: Iterable[str], table: Table) -> np.ndarray:
    """(channels, samples) from a table in which each channel runs along a line."""
    channels: list[np.ndarray] = []
    lines = (text for block in blocks for text in block.split("\n")[:-1])
    for line, text in enumerate(lines, table.start + 1):
        cells = table.dialect.split(text.rstrip(f"{table.dialect.delimiter} "))
        values = np.array([to_number(cell) for cell in cells])
        if np.isnan(values).all():
            continue
        if np.isnan(values).any():
            place = np.isnan(values).argmax()
            raise ValueError(f"cell {place + 1} of line {line}, {cells[place]!r:.40}, is no number")
        if channels and len(values) != len(channels[0]):
            raise ValueError(f"line {line} has {len(values)} samples, not {len(channels[0])}")
        channels.append(values)
    return np.array(channels)


def _parse(block: str, table: Table, wanted: list[Column], stopwatch: Stopwatch) -> np.ndarray:
    """(columns, lines) of numbers, with NaN on every line that needs a closer look."""
    if not wanted[0].clock_places:
        return _parse_numbers(block, table, wanted)
    times = []
    for line in block.split("\n")[:-1]:
        cells = table.dialect.split(line)
        times.append(stopwatch.seconds(wanted[0].cell_in(cells)))
    return np.vstack([np.array(times, float), _parse_numbers(block, table, wanted[1:])])


def _parse_numbers(block: str, table: Table, wanted: list[Column]) -> np.ndarray:
    import pandas as pd

    delimiter = table.dialect.delimiter
    # One more column than the table has shows up the lines with a cell too many.
    header = delimiter.join(map(str, range(table.width + 1)))
    places = [column.place for column in wanted]
    doubtful = np.full((len(wanted), block.count("\n")), np.nan)
    marks = {c.decimal for c in wanted if np.any(c.first_values % 1 > 0)} or {wanted[-1].decimal}
    if "\0" in block or len(marks) > 1:
        return doubtful
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{header}\n{block}".encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=marks.pop(),
            usecols=[*places, table.width],
            dtype=float,
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except ValueError:
        return doubtful
    if len(frame) != doubtful.shape[1]:  # a stray quote joined some lines
        return doubtful
    values = np.array([frame[str(place)].to_numpy() for place in places])
    values[:, frame[str(table.width)].notna().to_numpy()] = np.nan
    return values


def _is_words(cells: list[str], table: Table, *, after_words: bool) -> bool:
    """Whether a line could belong to a footer, rather than be a sample, whole or spoilt."""
    found = [column.cell_in(cells) for column in table.columns if not column.clock_places]
    if table.is_indented and cells[0]:
        return True
    clocks = [column.cell_in(cells) for column in table.columns if column.clock_places]
    if not after_words and len(cells) > 1 and any(map(is_clock, clocks)):
        return False
    if table.columns[0].clock_places and re.fullmatch(r"\D+", clocks[0]):
        return True  # "Total" or "Mean"
    if after_words:
        return not all(map(is_reading, found))
    if not found[0]:
        return bool(cells[0]) or not any(map(is_reading, found))
    return not (is_reading(found[0]) or is_broken_number(found[0]))


def _numbers(
    cells: list[str], table: Table, wanted: list[Column], clock: float, line: int
) -> list[float]:
    """One line's time and value. `clock` is its time already, if that is a clock time."""
    if is_number(cell_at(cells, table.width)):
        raise ValueError(f"line {line} has more numbers than the other lines: mend or split it")
    numbers = []
    for column in wanted:
        cell = column.cell_in(cells)
        numbers.append(clock if column.clock_places else to_number(cell))
        if not cell:
            raise ValueError(f"there is a gap at line {line}: {column} has no value")
        if not np.isfinite(numbers[-1]):
            kind = "date or time" if column.clock_places else "finite number"
            raise ValueError(f"line {line} has {cell!r:.40} in {column}, not a {kind}")
        if not column.clock_places and OTHER_MARK[column.decimal] in cell:
            raise ValueError(
                f"line {line} has {cell!r:.40} in {column}, whose decimal mark is otherwise "
                f"{column.decimal!r}: use one mark, or pass decimal= if the other parts thousands"
            )
    return numbers


def _bare_facts(values: np.ndarray) -> int:
    """How many values are preamble: some instruments begin with the count and a few more facts."""
    facts = len(values) - values[0]
    stands_out = values[0] > max(32, 2 * np.abs(values[8:]).max(initial=0))
    return int(facts) if facts in range(1, 9) and stands_out else 0


def _check_spacing(lines: np.ndarray) -> None:
    """With no time to show otherwise, an empty line is a lost sample, unless all are spaced so."""
    spacing = np.diff(lines)
    if spacing.max() > 1 and not (len(spacing) > 2 and np.all(spacing == 2)):
        line = lines[np.argmax(spacing > 1)] + 1
        raise ValueError(f"there is a gap at line {line}: it is empty, between samples")


def _check_range(values: np.ndarray, lines: np.ndarray) -> None:
    row = max(values.argmin(), values.argmax(), key=lambda each: abs(values[each]))
    if np.isclose(abs(values[row]), _OUT_OF_RANGE, rtol=1e-6).any():
        raise ValueError(
            f"line {lines[row]} has {values[row]:g}, an instrument's mark for NaN or out of range"
        )
