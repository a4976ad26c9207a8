"""What the words around a table say: names, units, decimal marks and notes."""

import re
from unicodedata import normalize

import numpy as np

from pbrl_gym.sources.reading import clocks, preamble, units, vocabulary
from pbrl_gym.sources.reading.cells import (
    Dialect,
    Places,
    Rows,
    cell_at,
    is_number,
    is_reading,
    to_number,
)
from pbrl_gym.sources.reading.columns import Column
from pbrl_gym.sources.reading.preamble import Note

_UNIT = re.compile(
    r"[(\[].*[)\]]|.?[vw]|[mun]a|volts?|amperes?|watts?|dbm?|a\.?u\.?|counts|sequence", re.I
)
_CLOCK = re.compile(r"\d:\d\d")  # "Time,12:30:01" is no header
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def columns(rows: Rows, start: int, places: Places, dialect: Dialect) -> list[Column]:
    """The columns of numbers at `places`, in the table that begins at row `start`."""
    names, unit_row = _header(rows, start, places, dialect)
    filled = [(row, cells) for row, cells in enumerate(rows[:start]) if cells]
    per_channel = [(row, cells) for row, cells in filled if _is_per_channel(cells, places)]
    found = []
    for place, name, unit in zip(places, names, unit_row, strict=True):
        cells = {row: cell_at(rows[row], place) for row in range(start, len(rows))}
        numbers = {row: cell for row, cell in cells.items() if is_number(cell)}
        own_notes = [
            Note(row + 1, f"{above[0]}\t{above[place]}")
            for row, above in per_channel
            if cell_at(above, place)
        ]
        column = Column(
            place,
            name,
            unit,
            first_values=np.array([to_number(cell) for cell in numbers.values()]),
            decimal=dialect.decimal or _decimal_mark(numbers),
            source=_source(rows[start:], place),
            aliases=tuple(cell_at(above, place) for _, above in filled),
            notes=tuple(own_notes),
        )
        found.append(column)
    return found


def _is_per_channel(cells: list[str], places: Places) -> bool:
    """Whether a row is a key and a number above each channel, as LabVIEW's `Delta_X` is."""
    filled = [place for place, cell in enumerate(cells) if place and cell]
    is_aligned = len(filled) > 1 and set(filled) <= set(places)
    return is_aligned and all(
        is_number(cells[place]) and to_number(cells[place]) > 0 for place in filled
    )


def _source(samples: Rows, place: int) -> str:
    """The name in Tektronix's block of keys, which stands four cells before its channel."""
    if place < 4:
        return ""
    keyed = (cells for cells in samples if cell_at(cells, place - 4) == "Source")
    return cell_at(next(keyed, []), place - 3)


def clock_columns(rows: Rows, start: int) -> list[Column]:
    """The columns of dates or clock times, in the table that begins at row `start`."""
    samples = [cells for cells in rows[start:] if any(cells)]
    header = next((cells for cells in reversed(rows[:start]) if any(cells)), [])
    found = []
    for places in _clock_places(samples[:20]):
        name = cell_at(header, places[-1]) if len(header) >= len(samples[0]) else ""
        column = Column(places[0], name, first_values=np.empty(0), clock_places=places)
        stopwatch = clocks.Stopwatch()
        seconds = [stopwatch.seconds(column.cell_in(cells)) for cells in samples]
        column.first_values = np.array([each for each in seconds if each is not None])
        column.aliases = tuple(cell_at(header, place) for place in places)
        found.append(column)
    return found


def _clock_places(samples: Rows) -> list[Places]:
    """The cells of each clock: a date takes in a time that follows, and a time its AM or PM."""
    found: list[Places] = []
    for place in range(max(map(len, samples))):
        cells = [cell_at(each, place) for each in samples]
        if found and found[-1][-1] == place - 1:
            joined = [" ".join(cell_at(each, p) for p in (*found[-1], place)) for each in samples]
            if _are_clocks(joined) and all(not is_number(cell) for cell in cells) and any(cells):
                found[-1] += (place,)
                continue
        if _are_clocks(cells):
            found.append((place,))
    return found


def _are_clocks(cells: list[str]) -> bool:
    return sum(map(clocks.is_clock, cells)) > len(cells) / 2


def _header(
    rows: Rows, start: int, places: Places, dialect: Dialect
) -> tuple[list[str], list[str]]:
    """The names and the units, from the rows just above the table."""
    worded = [cells for cells in rows[:start] if cells and re.search(r"[^\s=_*-]", "".join(cells))]
    above = [_labels(cells, places, rows[start], dialect) for cells in worded[-5:]]
    blank = [""] * len(places)
    # Remarks may stand between the samples and the row that gives time its unit.
    timed = [row for row, found in enumerate(above) if all(found) and _gives_unit(found[0])]
    if timed and len(places) > 1:
        following = above[timed[-1] + 1 :][:1]
        above = above[: timed[-1] + 1] + [found for found in following if _are_units(found)]
    first, last = [blank, blank, *above][-2:]
    # Under a name of time and beside a known unit, an unknown word is a unit too.
    if _are_units(last) or (vocabulary.names_time(first[0]) and _are_units(last[1:])):
        return (first if any(first) else last), last
    return last, blank


def _gives_unit(label: str) -> bool:
    return units.seconds_in(units.unit_of(label)) is not None and "/div" not in label


def _are_units(found: list[str]) -> bool:
    if len(found) > 1 and units.seconds_in(found[0]):
        return True
    return any(found) and all(not c or _UNIT.fullmatch(c) or units.seconds_in(c) for c in found)


def _labels(cells: list[str], places: Places, sample: list[str], dialect: Dialect) -> list[str]:
    width = len(sample)
    if cells[0][:1] in ("#", "%") and (len(cells[0]) > 1 or len(cells) > width):
        cells = [cells[0][1:].strip(), *cells[1:]] if cells[0][1:] else cells[1:]
    # Where spaces part the cells, they also part a name from its unit.
    if len(cells) > width and dialect.delimiter == " ":
        joined: list[str] = []
        for cell in cells:
            if joined and (cell[:1] in ("(", "[") or cell == "in" or _are_units([cell])):
                joined[-1] += f" {cell}"
            else:
                joined.append(cell)
        cells = joined
    # They also part a date from its time, which have one name between them.
    if len(cells) == width - 1 and clocks.is_date(sample[0]) and clocks.is_clock(sample[1]):
        cells = ["", *cells]
    found = [normalize("NFKC", cell_at(cells, place)) for place in places]
    numbers = [cell for cell in found if is_reading(cell)]
    is_title = len(found) > 1 and not any(found[1:]) and not vocabulary.names_time(found[0])
    is_title = is_title or bool(_CLOCK.search("".join(found)))
    is_title = is_title or bool(preamble.axis_unit([Note(0, "\t".join(cells))]))
    # "HUnit,s,s" gives each channel's unit of time, and does not make time of the channels.
    is_title = is_title or (len(found) > 1 and all(map(units.seconds_in, found)))
    return (
        [""] * len(places) if is_title or (numbers and not are_channel_numbers(numbers)) else found
    )


def are_channel_numbers(cells: list[str]) -> bool:
    """Whether the cells could be channels' names: distinct single digits."""
    return len(set(cells)) == len(cells) > 0 and all(re.fullmatch(r"\d", cell) for cell in cells)


def heads_time(cells: list[str], place: int) -> bool:
    """Whether a row is a header with time at `place`."""
    return vocabulary.names_time(cell_at(cells, place)) and not _CLOCK.search("".join(cells))


def is_numbered_header(
    rows: Rows, start: int, places: Places, axis: Column | None, dialect: Dialect
) -> bool:
    """Whether the first row of numbers is `0,1,2` or `1,2,3`, as data frames name columns."""
    first = [cell_at(rows[start], place) for place in places]
    counted = [[str(n) for n in range(origin, origin + len(places))] for origin in (0, 1)]
    later = [cell for cells in rows[start + 1 :] for cell in cells if cell]
    if len(places) < 2 or first not in counted:
        return False
    if axis is not None:
        steps = np.diff(axis.first_values)
        in_step = np.isclose(steps[0], np.median(steps), rtol=0.5, atol=0)
        return not (in_step or axis.says_time or axis.is_index)
    if any(_header(rows, start, places, dialect)[0]) or any(cell.isdecimal() for cell in later):
        return False
    raise ValueError(
        f"line {start + 1} is ambiguous: {', '.join(first)} may be channel names or samples; "
        f"pass skip_rows={start + 1} for names, or skip_rows={start} for samples"
    )


def _decimal_mark(cells: dict[int, str]) -> str:
    """The mark that most of a column's numbers have. The reader reports any with the other."""
    marked = {mark: [row for row, cell in cells.items() if mark in cell] for mark in ".,"}
    mark = max(marked, key=lambda each: len(marked[each]))
    rows = marked[mark]
    unmarked = [cell for cell in cells.values() if mark not in cell]
    # 987 beside 1,024: only counts in the hundreds make thousands as likely as decimals.
    if (
        rows
        and all(_GROUPED.fullmatch(cells[row]) for row in rows)
        and any(abs(to_number(cell)) >= 100 for cell in unmarked)
    ):
        raise ValueError(
            f"line {rows[0] + 1} is ambiguous: {cells[rows[0]]!r} may have a decimal mark or a "
            "thousands separator; pass decimal='.' or decimal=','"
        )
    return mark


def notes(lines: list[str], rows: Rows, start: int, places: Places) -> list[Note]:
    """Everything that may state the interval: the preamble, and keys beside the samples."""
    found = []
    for row, cells in enumerate(rows):
        if not cells:
            continue
        if row < start:
            found.append(Note(row + 1, lines[row][:1000]))
        elif places and row < start + 100:
            beside = [cell for place, cell in enumerate(cells) if place not in places]
            found.append(Note(row + 1, "\t".join(beside)))
        if row < start and any(cells) and not any(map(is_number, cells)):
            # A key may also stand above its value, in a column that the samples leave empty.
            under = next((each for each in range(row + 1, start) if any(rows[each])), start)
            found += [
                Note(under + 1, f"{key}\t{value}")
                for place, (key, value) in enumerate(zip(cells, rows[under], strict=False))
                if is_number(value) and (under < start or place not in places)
            ]
    return found
