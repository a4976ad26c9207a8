"""Finding the table in the head of a text file: its delimiter, first line, columns and labels."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pbrl_gym.sources.reading import labels, text
from pbrl_gym.sources.reading.cells import (
    DELIMITERS,
    Dialect,
    Places,
    Rows,
    cell_at,
    is_broken_number,
    is_reading,
    to_number,
)
from pbrl_gym.sources.reading.clocks import is_clock
from pbrl_gym.sources.reading.columns import Column, find_axes, is_ramp, rises
from pbrl_gym.sources.reading.keywords import Keywords
from pbrl_gym.sources.reading.limits import HEAD_CHARACTERS, HEAD_LINES, MAX_COLUMNS, USUAL_LINES
from pbrl_gym.sources.reading.preamble import Note
from pbrl_gym.sources.reading.vocabulary import names_signal

_SHORT = 8  # the most lines of bare numbers that pass for a preamble with no time to judge by
_WITH_UNIT = re.compile(r"[-+\d.,eE]+ ?\w?[sVAW]")
_QUOTED = re.compile(r'(?<![^,;\t|\n])"[^"]{0,200}"(?![^,;\t|\n])')
_UNREADABLE = re.compile(r"[\0-\x08]|\ufffd{16}")


class _Layout(NamedTuple):
    """Lines as one dialect parts them: most have numbers at `places`, and `weight` is how many."""

    dialect: Dialect
    rows: Rows
    places: Places
    weight: float


@dataclass
class Table:
    """Where the samples are: `start` lines come before them, and they fill `width` cells."""

    dialect: Dialect
    start: int
    width: int
    columns: list[Column]
    notes: list[Note]
    is_indented: bool = False
    """Whether the samples leave just the first cell empty, where other lines have their key."""
    is_sideways: bool = False
    """Whether each channel runs along a line."""
    is_start_given: bool = False
    """Whether the caller said where the preamble ends."""


def find_table(blocks: Iterator[str], keywords: Keywords) -> Table:
    """The table in the first of a file's `blocks` of lines."""
    skipped, lines = _head(blocks, int(keywords.skip_rows or 0))
    for count in (USUAL_LINES, HEAD_LINES):
        dialect, rows, places, weight = _best_layout(lines[:count], keywords)
        if weight > 0.4 * count or len(lines) <= count:
            break
    if not places:
        raise ValueError(_no_table(lines, keywords))
    rows = _preamble_rows(skipped, dialect, places) + rows
    lines = skipped + lines
    samples = [row for row in range(len(skipped), len(rows)) if _is_sample(rows[row], places)]
    indented = [row for row in samples if places[0] == 1 and not rows[row][0]]
    is_indented = len(indented) > 1
    if is_indented:
        samples = indented
    keys = {rows[row][0] for row in samples if re.fullmatch(r"\D+", rows[row][0])}
    if not samples or (places == (1,) and len(keys) > len(samples) / 2):
        raise ValueError("there is no table of numbers, only lines such as a key and its value")
    if len(places) > max(len(samples), _SHORT) and (len(samples) <= 4 or len(places) > MAX_COLUMNS):
        notes = labels.notes(lines, rows, samples[0], ())
        return Table(dialect, samples[0], 0, [], notes, is_sideways=True)
    is_start_given = keywords.skip_rows is not None
    if is_start_given:
        start = _first_sample_after(len(skipped), rows, places, samples, dialect)
    else:
        start = _first_sample(rows, places, samples, dialect)
    if with_unit := next(filter(_WITH_UNIT.fullmatch, _others(rows, samples, places)), None):
        raise ValueError(
            f"from line {start + 1} a column has units in its cells, such as {with_unit!r}: "
            "move the unit to the header"
        )
    columns = labels.columns(rows, start, places, dialect)
    columns += labels.clock_columns(rows, start)
    columns.sort(key=lambda column: column.place)
    width = max(places[-1] + 1, _usual_width(rows[start:]))
    notes = labels.notes(lines, rows, start, places)
    return Table(dialect, start, width, columns, notes, is_indented, is_start_given=is_start_given)


def _head(blocks: Iterator[str], skip: int) -> tuple[list[str], list[str]]:
    """The first `skip` lines, and those after them that are searched for the table."""
    skipped: list[str] = []
    head = ""
    for block in blocks:
        if not (skipped or head):
            text.require_text(block)
        *passed, rest = block.split("\n", skip - len(skipped))
        # A header is within reach of the top; further down, only the count of lines matters.
        skipped += passed if len(skipped) < HEAD_LINES else [""] * len(passed)
        head += rest[:HEAD_CHARACTERS]
        if len(head) >= HEAD_CHARACTERS:
            break
    lines = head.split("\n", HEAD_LINES)
    is_cut = len(head) >= HEAD_CHARACTERS and len(lines) > 2
    if is_cut or len(lines) > HEAD_LINES:
        lines.pop()
    return skipped, _unwrapped(lines)


def _preamble_rows(skipped: list[str], dialect: Dialect, places: Places) -> Rows:
    """Skipped lines still give names and units. Samples among them must not hide the header."""
    rows = [dialect.split(line) if line else [] for line in skipped]
    return [[] if not cells or _is_sample(cells, places) else cells for cells in rows]


def _no_table(lines: list[str], keywords: Keywords) -> str:
    if any(map(_UNREADABLE.search, lines)):
        return text.BINARY
    if not any(map(str.strip, lines)):
        after = f" after skip_rows={keywords.skip_rows}" if keywords.skip_rows else ""
        return f"the file is empty{after}"
    return (
        f"there is no table of numbers in {len(lines):,} lines: if there is one, "
        "pass its delimiter=, decimal= or skip_rows="
    )


def _unwrapped(lines: list[str]) -> list[str]:
    """The lines with each quoted label on one of them. Empty ones keep the numbering."""

    def mark(cell: re.Match[str]) -> str:
        return cell[0].replace("\n", "\r") if re.search(r"[^\W\deE]", cell[0]) else cell[0]

    found = []
    for line in _QUOTED.sub(mark, "\n".join(lines)).split("\n"):
        found += [line.replace("\r", " "), *[""] * line.count("\r")]
    return found


def _others(rows: Rows, samples: list[int], places: Places) -> list[str]:
    """A cell from each column that begins with a digit on every row, and yet is no number."""
    table = zip(*(rows[row] for row in samples), strict=False)
    return [
        cells[0]
        for place, cells in enumerate(table)
        if place not in places and all(re.match(r"[-+]?\d", cell) for cell in cells)
    ]


def _best_layout(lines: list[str], keywords: Keywords) -> _Layout:
    if keywords.delimiter is not None:
        return _layout(lines, Dialect(keywords.delimiter, keywords.decimal))
    found = {
        delimiter: _layout(lines, Dialect(delimiter, keywords.decimal))
        for delimiter in DELIMITERS
        if delimiter == DELIMITERS[0] or any(delimiter in line for line in lines)
    }
    best = max(found.values(), key=lambda layout: layout.weight)
    pairs = found.get(",", best)
    if best.places != (0,) or pairs.places != (0, 1) or pairs.weight <= best.weight / 2:
        return best
    if keywords.decimal is None:
        return best if _has_decimal_commas(pairs.rows) else pairs
    # With a decimal point, "1,024" beside "987" is still one number.
    is_grouped = not any("," in cell for cells in best.rows for cell in cells if is_reading(cell))
    is_ragged = pairs.weight < best.weight
    return best if keywords.decimal == "," or (is_grouped and is_ragged) else pairs


def _layout(lines: list[str], dialect: Dialect) -> _Layout:
    rows = [dialect.split(line) for line in lines]
    return _Layout(dialect, rows, *_usual_places(rows))


def _usual_places(rows: Rows) -> tuple[Places, float]:
    """The places that most rows have numbers in, and how many rows do.

    A row that also has words is most likely a key and its value, so it counts for little, and
    for nothing if a row of numbers follows.
    """
    bare: Counter[Places] = Counter()
    worded: Counter[Places] = Counter()
    for cells in rows:
        places = tuple(place for place, cell in enumerate(cells) if is_reading(cell))
        others = [cell for cell in cells if cell and not is_reading(cell)]
        if places and all(map(is_clock, others)):
            bare[places] += 1
            worded.clear()
        elif places and not re.search("[;\t]", "".join(cells)):
            beside_key = len(places) > 2 and places[0] == 1 and places[1] > 2
            worded[places[beside_key:]] += 1
    # Not their sum, or the footer "40 points" would make space the delimiter, and 40 a sample.
    weights = {places: max(bare[places], 0.1 * worded[places]) for places in (*worded, *bare)}
    # Of equally common layouts the later is the table, and the earlier its preamble.
    return max(reversed(weights.items()), key=lambda each: each[1], default=((), 0.0))


def _has_decimal_commas(rows: Rows) -> bool:
    """Whether lines such as `1,25` are one number each, rather than two."""
    pairs = [row for row, cells in enumerate(rows) if any(cells[1:]) and is_reading(cells[0])]
    whole = np.array([to_number(rows[row][0]) for row in pairs])
    if rises(whole) and np.median(np.diff(whole)) > 0:
        return False
    if any(rows[row][0] == "-0" or re.match(r"0\d", rows[row][1]) for row in pairs):
        return True
    header = next((cells for cells in reversed(rows[: pairs[0]]) if any(cells)), [])
    if len(header) == 2 and not is_reading(header[1]):
        return False
    if len(header) == 1 and names_signal(header[0]):
        return True
    raise ValueError(
        f"line {pairs[0] + 1} is ambiguous: {','.join(rows[pairs[0]])!r} is two columns, or one "
        "number with a decimal comma; pass delimiter=',' or decimal=','"
    )


def _usual_width(rows: Rows) -> int:
    ends = [max(p for p, cell in enumerate(cells, 1) if cell) for cells in rows if any(cells)]
    return Counter(ends).most_common(1)[0][0]


def _is_sample(cells: list[str], places: Places) -> bool:
    filled = all(is_reading(cell_at(cells, place)) for place in places)
    return filled and not is_reading(cell_at(cells, places[-1] + 1))


def _first_sample_after(
    skip: int, rows: Rows, places: Places, samples: list[int], dialect: Dialect
) -> int:
    """The row where the data begins, if only a header may lie between it and the first `skip`."""
    start = samples[0]
    axis = _rising_axis(labels.columns(rows, start, places, dialect))
    while start > skip and _is_damaged_sample(rows, start, places, axis):
        start -= 1
    return start


def _rising_axis(columns: list[Column]) -> Column | None:
    return next((each for each in find_axes(columns) if rises(each.first_values)), None)


def _first_sample(rows: Rows, places: Places, samples: list[int], dialect: Dialect) -> int:
    """The row where the data begins. Whatever could be a sample is kept, to be read or reported."""
    spacing = 2 if len(samples) > 2 and not np.any(np.diff(samples) == 1) else 1
    runs = groupby(enumerate(samples), lambda each: each[1] - spacing * each[0])
    stretches = [[row for _, row in members] for _, members in runs]
    headed = [each for each in stretches if each[0] and labels.heads_time(rows[each[0] - 1], 0)]
    run = headed[0] if headed and len(headed[0]) > _SHORT else max(stretches[::-1], key=len)
    columns = labels.columns(rows[: run[-1] + 1], run[0], places, dialect)
    axis = _rising_axis(columns) if len(run) > 2 else None
    earlier = [row for row in samples if row < run[0]]
    start = run[0]
    if earlier and not _is_preamble(rows, earlier, run[0], columns, axis):
        start = earlier[0]
    while start and _is_damaged_sample(rows, start, places, axis):
        start -= 1
    return start + labels.is_numbered_header(rows, start, places, axis, dialect)


def _is_preamble(
    rows: Rows, earlier: list[int], start: int, columns: list[Column], axis: Column | None
) -> bool:
    """Whether rows laid out like samples, but cut off from the longest run of them, are not."""
    names = [column.name for column in columns]
    if any(names) and any(
        [cell_at(cells, column.place) for column in columns] == names
        for cells in rows[: earlier[-1]]
    ):
        return False  # the header is repeated: there are two tables
    if axis is None:
        above = cell_at(rows[earlier[0] - 1], columns[0].place) if earlier[0] else ""
        headed = all(names) if len(names) > 1 else names_signal(names[0] or columns[0].unit)
        return len(earlier) <= _SHORT and headed and not names_signal(above)
    times = np.array([to_number(rows[row][axis.place]) for row in earlier])
    if len(times) > _SHORT and is_ramp(times):
        return False
    if all(names) and axis.says_time:
        return not _leads_up_to(times[-1], axis, start - earlier[-1])
    parted_by_words = not any(
        is_reading(cell_at(cells, column.place))
        for cells in rows[earlier[-1] + 1 : start]
        for column in columns
    )
    return parted_by_words and not _leads_up_to(times[-1], axis, 1000)


def _leads_up_to(time: float, axis: Column, steps: int) -> bool:
    """Whether `time` is at most `steps` before the first of `axis`."""
    step = np.nanmedian(np.diff(axis.first_values))
    return bool(0.5 * step < axis.first_values[0] - time < (steps + 0.5) * step)


def _is_damaged_sample(rows: Rows, start: int, places: Places, axis: Column | None) -> bool:
    """Whether the row above `start` is a sample with a cell missing or spoilt."""
    cells = [cell_at(rows[start - 1], place) for place in places]
    is_as_wide = len(rows[start - 1]) == len(rows[start]) > 1
    if is_as_wide and all(is_clock(rows[row][0]) for row in (start - 1, start)):
        return True
    if len(places) == 1 and len(rows[start - 1]) == 1:
        return is_broken_number(cells[0])
    if not any(map(is_reading, cells)) or labels.are_channel_numbers(cells[1:]):
        return axis is not None and _leads_up_to(to_number(cells[0]), axis, 1)
    if axis is not None and is_reading(time := cell_at(rows[start - 1], axis.place)):
        return _leads_up_to(to_number(time), axis, USUAL_LINES)
    if axis is None and len(rows[start - 1]) == len(rows[start]):
        return places[0] == 0 and (is_reading(cells[0]) or not cells[0])
    return axis is not None and start > 1 and labels.heads_time(rows[start - 2], axis.place)
