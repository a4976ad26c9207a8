"""Units of time in labels, and the interval that a preamble states."""

import math
import re
from typing import TYPE_CHECKING, NamedTuple

from pbrl_gym.sources.reading.cells import DIGITS, to_number

if TYPE_CHECKING:
    from pbrl_gym.sources.reading.columns import Column

_PREFIXES = {"": 0, "milli": -3, "micro": -6, "nano": -9, "pico": -12, "femto": -15}
_PREFIXES |= {"m": -3, "u": -6, "n": -9, "p": -12, "f": -15}
# Micro is the only prefix outside ASCII, so it is known however its bytes were garbled.
_SECONDS = rf"({'|'.join(_PREFIXES)}|[^\x00-\x7f]{{1,3}})(?:s|secs?|seconds?)"
_OTHER_UNITS = {"min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0}
_NO_UNIT = re.compile(r"samples?|points?|pts|index|steps?|ticks?|a\.? ?u\.?|arb.*", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[{<]\s*([^)\]}>]*?)\s*[)\]}>]")
_TIME = re.compile(r"(\w+[ _])?(time|zeit|temps|tiempo)([ _]?(stamps?|axis|values?|\d))?|x-axis")
_TRAILING_UNIT = re.compile(rf"(.+?)(?:\s+in\s+|[\s_/,.:-]+|(?<=time))({_SECONDS})", re.I)
# Only after a name of time: "V_min" is a voltage.
_TRAILING_OTHER = re.compile(rf"(time|t)(?:\s+in\s+|[\s_/]+)({'|'.join(_OTHER_UNITS)})", re.I)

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
    rf"""{_KEY_START}{_SAMPLING}units?[\s"':=,;|]+([^\s\d,;|"']+)""", re.IGNORECASE
)


class Note(NamedTuple):
    """Text outside the table, and its line."""

    line: int
    text: str


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None if it is not one."""
    if match := re.fullmatch(_SECONDS, unit, re.IGNORECASE):
        return float(f"1e{_PREFIXES.get(match[1].lower(), -6)}")
    return _OTHER_UNITS.get(unit.lower())


def without_unit(label: str) -> str:
    """A label without what it has in brackets."""
    return _BRACKETS.sub("", label).strip()


def unit_of(label: str) -> str:
    """The unit in "Time (ns)", "t/ns", "time_ns" or "ns"; otherwise nothing."""
    if inside := _BRACKETS.findall(label):
        return inside[-1]
    if match := _TRAILING_UNIT.fullmatch(label) or _TRAILING_OTHER.fullmatch(label):
        return match[2]
    return label if seconds_in(label) else ""


def names_time(label: str) -> bool:
    """Whether a label is a name or a unit of time."""
    unit = unit_of(label)
    return bool(_TIME.fullmatch(without_unit(label).lower()) or (seconds_in(unit) and unit != "h"))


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
                f"of {seconds:g} s: delete the wrong one"
            )
    return found[0][0] if found else None


def _stated(match: re.Match[str], note: Note, notes: list[Note]) -> float | None:
    number = _number(match, note)
    if not 0 < number < math.inf:
        return None
    unit = match["after"] or match["before"] or match["suffix"] or ""
    beside = match["next"] or ""
    if match["rate"]:
        if rate := _RATE.fullmatch(unit or (beside if _RATE.fullmatch(beside) else "")):
            return _tidy(1 / (number * 1000 ** " kmgt".index((rate[1] or " ").lower())))
    else:
        unit = unit or (beside if seconds_in(beside) else _axis_unit(notes, number))
        if scale := seconds_in(unit or "s"):
            return _tidy(number * scale)
    raise ValueError(
        f"line {note.line} gives the sampling in an unknown unit, {note.text.strip()!r:.60}: "
        "write it in s, ms, us, ns or ps, or as a rate in Hz"
    )


def _number(match: re.Match[str], note: Note) -> float:
    digits = match["number"]
    if match["gap"].rstrip().endswith(","):  # then a comma ends the number too
        digits = digits.partition(",")[0]
    if match["grouped"] and re.fullmatch(r"\d+,\d+", digits):
        if ";" not in note.text:  # semicolons part the cells where commas are decimal marks
            raise ValueError(
                f"line {note.line} is ambiguous: {digits!r} may have a decimal mark or a "
                "thousands separator; write it with a decimal point and no separator"
            )
    elif match["grouped"]:
        digits = re.sub(r"\D" if digits.count(".") > 1 else r"[^\d.]", "", digits)
    return to_number(digits.rstrip(","))


def _axis_unit(notes: list[Note], step: float) -> str:
    """The unit that the preamble gives for time."""
    unit = next((match[1] for note in notes if (match := _AXIS_UNIT.search(note.text))), "")
    # Some instruments name the screen's unit and write seconds: no step is 2e-9 µs.
    return "s" if seconds_in(unit) and step < 1e-6 else unit


def interval(axis: "Column | None", step: float | None, notes: list[Note]) -> float | None:
    """The seconds between samples, given the step of the time column in its own unit."""
    if axis is None or step is None:
        return stated_interval(notes)
    label = unit_of(axis.unit) or unit_of(axis.name)
    if axis.is_index or _NO_UNIT.fullmatch(label):
        stated = stated_interval(notes)
        return stated and _tidy(stated * step)
    if unit := label or _axis_unit(notes, step):
        if scale := seconds_in(unit):
            return _tidy(step * scale)
        raise ValueError(f"{axis} is in {unit!r}, not a unit of time: use s, ms, us, ns or ps")
    # Without a unit it is in seconds, unless the preamble shows it to be in ns, say, or samples.
    if stated := stated_interval(notes):
        thousands = math.log(step / stated, 1000)
        if step == 1 or abs(thousands - round(thousands)) < 1e-4:
            return stated
    return step


def _tidy(seconds: float) -> float:
    """50 * 1e-12 as 5e-11, without the product's rounding error."""
    return float(f"{seconds:.14e}")
