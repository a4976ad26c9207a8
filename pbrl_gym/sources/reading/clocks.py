"""Dates and clock times, such as 12:30:01.250 or 2024-03-01T12:30:01Z, as seconds."""

import re
from datetime import date

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DAY = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun),? )?"
    r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d)?\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ](?:\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}|\d+ days?(?=,? \d))",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    rf"\[?(?:{_DAY.pattern}(?:T|[,_]|,? +))?(?P<first>\d+):(?:(?P<second>\d\d):)?"
    r"(?P<last>\d\d(?:[.,]\d+|:\d{3,})?) ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|[A-Z]{2,3}T)?(?P<zone>[-+]\d\d(?::?\d\d)?)?\]?",
    re.IGNORECASE,
)
_PICOSECONDS = 10**12
_HOUR, _WHOLE_DAY = 3600, 86_400


def is_date(cell: str) -> bool:
    """Whether the cell is a date alone."""
    return bool(_DAY.fullmatch(cell))


def is_clock(cell: str) -> bool:
    """Whether the cell is a date, a time of day, or both."""
    return bool(_CLOCK.fullmatch(cell) or _DAY.fullmatch(cell))


class Stopwatch:
    """Turns a column's successive cells into seconds since the first of them."""

    def __init__(self) -> None:
        self._date: str | None = None
        self._midnight = 0
        self._first: int | None = None
        self._previous = 0

    def seconds(self, cell: str) -> float | None:
        """The next cell's time, or None if it is not one."""
        match = _CLOCK.fullmatch(cell) or _CLOCK.fullmatch(f"{cell} 00:00")
        if match is None:
            return None
        # Whole picoseconds keep the printed digits, by which the time base is judged.
        time, period = _time_of_day(match)
        if match["date"] is None:
            if self._previous - time > 0.9 * period * _PICOSECONDS:
                self._midnight += period
        elif match["date"] != self._date:
            days = _days_between(self._date or match["date"], match["date"])
            if days is None:
                return None
            self._midnight += days * _WHOLE_DAY
            self._date = match["date"]
        self._previous = time
        time += self._midnight * _PICOSECONDS
        if self._first is None:
            self._first = time
        return (time - self._first) / _PICOSECONDS


def _time_of_day(match: re.Match[str]) -> tuple[int, int]:
    """Picoseconds since midnight, and the seconds after which such a clock starts again."""
    first, second, last, half, zone = match.group("first", "second", "last", "half", "zone")
    if second is not None:
        hours, minutes, seconds, period = int(first), int(second), last, _WHOLE_DAY
    elif last.isdecimal():
        hours, minutes, seconds, period = int(first), int(last), "0", _WHOLE_DAY
    else:  # 30:01.2, as a spreadsheet shortens a time with a fraction
        hours, minutes, seconds, period = 0, int(first), last, _HOUR
    if half:
        hours = hours % 12 + 12 * (half.upper() == "PM")
    if zone:
        offset = 60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0)
        minutes -= offset if zone[0] == "+" else -offset
    whole = (60 * hours + minutes) * 60 * _PICOSECONDS
    rest = float(seconds.replace(",", ".").replace(":", "."))
    return whole + round(rest * _PICOSECONDS), period


def _days_between(earlier: str, later: str) -> int | None:
    """The days from one date to the next, in the order of day and month that makes them fewest."""
    found = []
    for day_first in (True, False):
        try:
            found.append((_to_date(later, day_first) - _to_date(earlier, day_first)).days)
        except (ValueError, OverflowError):  # there is no such month or day in this order
            continue
    return min(found, key=abs, default=None)


def _to_date(text: str, day_first: bool) -> date:
    parts = re.split("[-/., ]+", text.lower())
    if len(parts) == 2:  # "3 days", as pandas writes a duration
        return date.fromordinal(1 + int(parts[0]))
    first, middle, last = parts
    if first.isalpha():
        first, middle = middle, first
    if len(first) == 4:
        return date(int(first), int(middle), int(last))
    year = int(last) + 2000 * (len(last) == 2)
    if middle.isalpha():
        return date(year, _MONTHS.index(middle[:3]) + 1, int(first))
    day, month = (first, middle) if day_first else (middle, first)
    return date(year, int(month), int(day))
