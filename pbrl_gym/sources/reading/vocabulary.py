"""The words that labels use for time, an index, a signal and a channel's number."""

import re

from pbrl_gym.sources.reading import units

_TIME_WORD = (
    r"(?:time|zeit|temps|tiempo|tempo|tijd|tid|aika|czas|čas|idő|timp|zaman|waktu|χρόνος|время|час"
    r"|时间|時間|时刻|時刻|시간)"
)
_TIME = re.compile(
    rf"(?:\w+[ _]|date|uhr|mess|rel(?:ative)?|abs(?:olute)?|elapsed)?{_TIME_WORD}"
    r"(?:[ _]?(?:stamps?|stempel|axis|values?))?(?:[ _.]?\d+)?"
    r"|x[-_ ]?(?:axis|values?)(?:[ _.]?\d+)?"
)
_DATE = ("date", "datum", "year", "month", "day")
# "T" and "t (°C)" are temperatures.
_MENTION = re.compile(rf"(?i:(?<![a-z]){_TIME_WORD}(?![a-z]))|^t(?![a-z]|.*°)")
_INDEX = re.compile(r"#|index|idx|seq(uence)?|(sample|point|row)[ _]?(index|number|no\.?|#)", re.I)
_SIGNAL = re.compile(
    r"(?<![a-z])(ch(an(nel)?)?|c(?=\d)|math|volt(age|s)?|ampl(itude)?|sig(nal)?|values?|data"
    r"|intensity|power|current|trace|wave(form)?|level|laser|adc|[mu]?v|y)(?![a-z])",
    re.IGNORECASE,
)
_CHANNEL = r"(?:channel|chan|ch|c|kanal|canal|voie|通道)"
_NUMBERED = re.compile(rf"(?:{_CHANNEL}[ _.#-]?)?(\d+)(?: ?v| .*)?", re.IGNORECASE)
_NUMBER_FIRST = re.compile(rf"{_CHANNEL}[ _.#-]?(\d+)(?:[_/:].*|m?v)", re.IGNORECASE)
_SUFFIX = re.compile(
    rf"(?:{_TIME_WORD}|t|x(?=/))(?:(?P<marked>\s+in\s+|\s*[/,]\s*)|[\s_]+)(?P<word>[^\s_]+)",
    re.IGNORECASE,
)
# After a mere space or underscore, a word is a unit if it is a plural, a symbol or a long time.
_LIKE_A_UNIT = re.compile(r"\D*s|[a-z]{2}|d|day|week|fortnight|month|year|tick|cycle|frame")
_NOT_UNITS = ("series", "tags", "stamps", "axis", "values", "abs", "points", "steps")


def names_time(label: str) -> bool:
    """Whether a label is a name or a unit of time."""
    unit = units.unit_of(label)
    is_timed = units.seconds_in(unit) is not None and unit != "h"
    return is_timed or names_date(label) or bool(_TIME.fullmatch(units.without_unit(label).lower()))


def names_date(label: str) -> bool:
    """Whether a label is that of a date or a part of one."""
    return label.lower() in _DATE


def mentions_time(label: str) -> bool:
    """Whether a label may be time's, as "t" and "Time - Plot 0" may."""
    return bool(_MENTION.search(label))


def names_index(label: str) -> bool:
    """Whether a label is one that a count of samples goes by."""
    return bool(_INDEX.fullmatch(label))


def names_signal(label: str) -> bool:
    """Whether a label is one that signals go by."""
    return bool(_SIGNAL.search(label)) and not names_time(label)


def axis_unit(label: str) -> str:
    """The unit in a time column's label, whether or not it is understood."""
    if unit := units.unit_of(label):
        return "" if unit.lower() in ("utc", "local") else unit
    if suffix := _SUFFIX.fullmatch(label):
        word = suffix["word"].lower()
        if suffix["marked"] or (_LIKE_A_UNIT.fullmatch(word) and word not in _NOT_UNITS):
            return suffix["word"]
    if mentions_time(label):  # "time_ns_ch1", "Time in ms since the trigger"
        return next(filter(units.seconds_in, re.split(r"[\s_/,]+", label)), "")
    # Where a label ends in letters that could not be decoded and an s, the last may be a µ.
    return label if label.endswith("\ufffds") else ""


def channel_number(label: str, *, loosely: bool = False) -> int | None:
    """The 2 in "2", "CH2" or "Channel 2 (V)", and `loosely` also in "CH2_filtered"."""
    name = units.without_unit(label)
    match = _NUMBERED.fullmatch(name) or (_NUMBER_FIRST.fullmatch(name) if loosely else None)
    return int(match[1]) if match else None


def plain(label: str) -> str:
    """A label without its case, spaces and unit, and with one spelling of "channel"."""
    name = units.without_unit(label).casefold().replace(" ", "")
    return re.sub(r"^chan(?:nel)?", "ch", name)
