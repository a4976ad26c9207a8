"""The interval and the unit of time that the text around a table states."""

import math
import re
from typing import NamedTuple

from pbrl_gym.sources.reading.cells import DIGITS, to_number
from pbrl_gym.sources.reading.units import seconds_in, tidy

_SHORTEST_INTERVAL = 1e-13  # seconds; ten samples a picosecond is past any real-time oscilloscope
_SAMPLING = r"(?:sampl(?:e|ing)|horiz(?:ontal)?|time|[xht])[ _-]?"
_INTERVAL_KEY = (
    rf"(?:{_SAMPLING})?(?:interval|increment)|{_SAMPLING}(?:period|step|spacing|incr?|delta)"
    r"|(?:time|signal|h)[ _]?resolution|sampl(?:e|ing)[ _]?time|dt|delta[ _]?[tx]"
)
_RATE_KEY = r"sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|(?:fs|rate)(?=.*(?:hz|/s))"
_RATE = re.compile(r"([kmgt]?)(?:hz|sps|(?:s|sa|samples?|pts)/s(?:ec)?)|1/s|", re.IGNORECASE)
_KEY_START = r"""(?:(?:^|[,;\t|#%:{])[\s"']*|\b(?=sampl))"""
_GROUPED = (  # 1,000,000 or 1.000.000 or 1 000 000, and not "500 500" for two channels
    r"[1-9]\d{0,2}(?:(?:[,']\d{3})+(?:\.\d+)?|(?:\.\d{3}){2,}"
    r"|(?:[ \xa0\u202f]\d{3})+(?:(?<=000)|(?=[ ]?[a-z])))(?!e[-+\d])"
)
_STATEMENT = re.compile(
    rf"""{_KEY_START}(?:{_INTERVAL_KEY}|(?P<rate>{_RATE_KEY}))
    (?:[ _]*[(\[](?P<before>[^)\]]*)[)\]]|(?:\ in\ |[ _/])(?P<suffix>[^\s\d,;:="]+))?
    (?P<gap>[\s"':=,;|]+)(?:(?:ch\d|analog):)?\+?(?P<number>(?P<grouped>{_GROUPED})|{DIGITS})
    (?![\d:./-])
    \ *[(\[]?(?P<after>[^\s\d,;|"')\]}}]*)(?:["\s]*[,;\t|]["\s]*(?P<next>[^\s,;|"]+))?""",
    re.IGNORECASE | re.VERBOSE,
)
_AXIS_UNIT = re.compile(
    rf"""{_KEY_START}(?:(?:{_SAMPLING}|(?:x|time)[ _-]?(?:axis|base)[ _]?)units?(?:[ _]label)?
    |units?\ of\ time|zeiteinheit)[\s"':=,;|(\[]+((?:\d[^\s,;|]*\ ?)?[^\s\d.,;|"')\]-]+)
    (?![\d+-])""",
    re.IGNORECASE | re.VERBOSE,
)


class Note(NamedTuple):
    """Text outside the table, and its line."""

    line: int
    text: str


def axis_unit(notes: list[Note]) -> str:
    """The unit under a key such as "Horizontal Units", if there is one."""
    return next((match[1] for note in notes if (match := _AXIS_UNIT.search(note.text))), "")


def unit_of_step(notes: list[Note], step: float) -> str:
    """The preamble's unit of time, unless it cannot be that of `step`."""
    unit = axis_unit(notes)
    scale = seconds_in(unit)
    # Some instruments name the screen's unit and write seconds: no step is 2e-9 µs.
    is_impossible = scale is not None and step < 1e-6 and step * scale < _SHORTEST_INTERVAL
    return "s" if is_impossible else unit


def stated_interval(notes: list[Note]) -> float | None:
    """The seconds between samples, from a key such as "Sample Interval" or "Sample Rate"."""
    stated: dict[bool, list[tuple[float, int]]] = {False: [], True: []}
    for note in notes:
        for match in _STATEMENT.finditer(note.text):
            if seconds := _stated(match, note, notes):
                stated[bool(match["rate"])].append((seconds, note.line))
    # The rate is the digitiser's, and an export may keep only some of its samples.
    found = stated[False] or stated[True]
    for seconds, line in found:
        if not math.isclose(seconds, found[0][0], rel_tol=1e-3):
            raise ValueError(
                f"line {found[0][1]} gives an interval of {found[0][0]:g} s and line {line} "
                f"of {seconds:g} s: pass the right one as interval="
            )
    return found[0][0] if found else None


def _stated(match: re.Match[str], note: Note, notes: list[Note]) -> float | None:
    number = _number(match, note)
    if not 0 < number < math.inf:
        return None
    unit = match["after"] or match["before"] or match["suffix"] or _unit_beside(match)
    if match["rate"]:
        if rate := _RATE.fullmatch(unit):
            power = -1 if unit == "mHz" else " kmgt".index((rate[1] or " ").lower())
            return tidy(1 / (number * 1000**power))
    elif scale := seconds_in(unit or unit_of_step(notes, number) or "s"):
        return tidy(number * scale)
    raise ValueError(
        f"line {note.line} gives the sampling in an unknown unit, {note.text.strip()!r:.60}: "
        "pass interval= in seconds"
    )


def _unit_beside(match: re.Match[str]) -> str:
    """The next cell, if it is a unit or ends the line. Any other is the next key."""
    cell = (match["next"] or "").strip("()[]")
    ends_line = not match.string[match.end() :].strip(' \t,;|"')
    is_known = _RATE.fullmatch(cell) if match["rate"] else seconds_in(cell)
    return cell if is_known or (ends_line and cell.isalpha()) else ""


def _number(match: re.Match[str], note: Note) -> float:
    digits = match["number"]
    if match["gap"].rstrip().endswith(","):  # then a comma ends the number too
        digits = digits.partition(",")[0]
    if match["grouped"] and re.fullmatch(r"\d+,\d+", digits):
        if ";" not in note.text:  # semicolons part the cells where commas are decimal marks
            raise ValueError(
                f"line {note.line} is ambiguous: {digits!r} may have a decimal mark or a "
                "thousands separator; pass interval= in seconds"
            )
    elif match["grouped"]:
        digits = re.sub(r"\D" if digits.count(".") > 1 else r"[^\d.]", "", digits)
    return to_number(digits.rstrip(","))
