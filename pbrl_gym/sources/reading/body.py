"""Reading a table's samples: pandas parses each block, and what it cannot is looked at by line."""

import io
from array import array
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from pbrl_gym.sources.reading.cells import (
    cell_at,
    is_broken_number,
    is_number,
    is_reading,
    split,
    to_number,
)
from pbrl_gym.sources.reading.columns import Column
from pbrl_gym.sources.reading.head import Table

_BLOCK_CHARACTERS = 2**21
_OUT_OF_RANGE = 9.9e37, 9.91e37  # SCPI instruments' infinity and NaN


def read_samples(
    file: TextIO, table: Table, axis: Column | None, signal: Column
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times (the values again if there is no axis), the values, and the line of each."""
    wanted = [signal] if axis is None else [axis, signal]
    # These grow in place, where joining blocks at the end would hold every sample twice.
    found, found_lines = [array("d") for _ in wanted], array("i")
    first, footer = table.start + 1, None
    for block in _blocks(file):
        values = _parse(block, table, wanted)
        kept = np.isfinite(values).all(axis=0)
        lines = [] if kept.all() else block.split("\n")
        for row in np.flatnonzero(~kept).tolist():
            cells = split(lines[row], table.delimiter) if lines[row] else []
            if not any(cells):
                continue
            if _is_words(cells, table, after_words=footer is not None):
                footer = footer or (first + row, lines[row])
            else:
                values[:, row] = _numbers(cells, table, wanted, first + row)
                kept[row] = True
        numbers = (first + np.flatnonzero(kept)).astype(np.int32)
        if footer and len(numbers) and numbers[-1] > footer[0]:
            raise ValueError(
                f"line {footer[0]} is not a sample, {footer[1].strip()!r:.60}, and there are "
                "numbers above and below it: mend it, or keep only one stretch of samples"
            )
        for column, part in zip(found, values, strict=True):
            column.frombytes(part[kept].tobytes())
        found_lines.frombytes(numbers.tobytes())
        first += len(kept)
    times, values, numbers = map(np.asarray, (found[0], found[-1], found_lines))
    skipped = _check(values, numbers, has_axis=axis is not None)
    return times[skipped:], values[skipped:], numbers[skipped:]


def read_sideways(file: TextIO, table: Table) -> np.ndarray:
    """(channels, samples) from a table in which each channel runs along a line."""
    channels: list[np.ndarray] = []
    for line, text in enumerate(file, table.start + 1):
        cells = split(text.rstrip(f"{table.delimiter} \n"), table.delimiter)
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


def _blocks(file: TextIO) -> Iterator[str]:
    while block := file.read(_BLOCK_CHARACTERS):
        yield (block + file.readline(_BLOCK_CHARACTERS)).removesuffix("\n") + "\n"


def _parse(block: str, table: Table, wanted: list[Column]) -> np.ndarray:
    """(columns, lines) of numbers, with NaN on every line that needs a closer look."""
    import pandas as pd

    # One more column than the table has shows up the lines with a cell too many.
    header = table.delimiter.join(map(str, range(table.width + 1)))
    places = [column.place for column in wanted]
    doubtful = np.full((len(wanted), block.count("\n")), np.nan)
    marks = {c.decimal for c in wanted if np.any(c.first_values % 1 > 0)} or {wanted[-1].decimal}
    if "\0" in block or len(marks) > 1:
        return doubtful
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{header}\n{block}".encode()),
            sep=r"\s+" if table.delimiter == " " else table.delimiter,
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
    found = [cell_at(cells, column.place) for column in table.columns]
    if table.is_indented and cells[0]:
        return True
    if after_words:
        return not all(map(is_reading, found))
    if not found[0]:
        return bool(cells[0]) or not any(map(is_reading, found))
    return not (is_reading(found[0]) or is_broken_number(found[0]))


def _numbers(cells: list[str], table: Table, wanted: list[Column], line: int) -> list[float]:
    if is_number(cell_at(cells, table.width)):
        raise ValueError(f"line {line} has more numbers than the other lines: mend or split it")
    numbers = []
    for column in wanted:
        cell = cell_at(cells, column.place)
        numbers.append(to_number(cell))
        if not cell:
            raise ValueError(f"there is a gap at line {line}: {column} has no value")
        if not np.isfinite(numbers[-1]):
            raise ValueError(f"line {line} has {cell!r:.40} in {column}, not a finite number")
        if ("," if column.decimal == "." else ".") in cell:
            raise ValueError(
                f"line {line} has {cell!r:.40} in {column}, whose decimal mark is otherwise "
                f"{column.decimal!r}: use one mark, and no thousands separator"
            )
    return numbers


def _check(values: np.ndarray, lines: np.ndarray, *, has_axis: bool) -> int:
    """Raise for faults that only the whole column shows; return how many values are preamble."""
    if len(values) < 2:
        raise ValueError("it has fewer than two samples")
    skipped = 0
    if not has_axis:
        # Some instruments write the number of samples, and a few more facts, as bare numbers.
        facts = len(values) - values[0]
        if facts in range(1, 9) and values[0] > max(32, 2 * np.abs(values[8:]).max(initial=0)):
            skipped = int(facts)
        # With no time to show otherwise, an empty line is a lost sample, unless all are spaced so.
        spacing = np.diff(lines[skipped:])
        if spacing.max() > 1 and not (len(spacing) > 2 and np.all(spacing == 2)):
            line = lines[skipped + np.argmax(spacing > 1)] + 1
            raise ValueError(f"there is a gap at line {line}: it is empty, between samples")
    row = max(values.argmin(), values.argmax(), key=lambda each: abs(values[each]))
    if np.isclose(abs(values[row]), _OUT_OF_RANGE, rtol=1e-6).any():
        raise ValueError(
            f"line {lines[row]} has {values[row]:g}, an instrument's mark for NaN or out of range"
        )
    return skipped
