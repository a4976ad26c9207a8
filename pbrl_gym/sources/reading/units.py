"""Units of time, and where a label keeps its unit."""

import re

_PREFIXES = {
    0: [""],
    -3: ["m", "milli", "mili", "м", "毫", "ミリ"],
    # No other prefix of "s" is outside ASCII, so this one is known even if it was not UTF-8.
    -6: [
        "u",
        "µ",
        "μ",
        "âµ",
        "âμ",
        "\ufffd",
        "\ufffd\ufffd",
        "micro",
        "mikro",
        "мк",
        "微",
        "マイクロ",
    ],
    -9: ["n", "nano", "н", "纳", "納", "奈", "ナノ"],
    -12: ["p", "pico", "piko", "п", "皮", "ピコ"],
    -15: ["f", "femto"],
}
_SECOND = ["s", "sec", "secs", "second", "seconds", "sek", "sekunde", "sekunden", "seconde"]
_SECOND += ["secondes", "secondi", "seg", "segundo", "segundos", "с", "сек", "秒", "초"]
_SECONDS_IN = {
    prefix + second: float(f"1e{power}")
    for power, prefixes in _PREFIXES.items()
    for prefix in prefixes
    for second in _SECOND
}
_LONG_UNITS = dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0)
_LONG_UNITS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0)
_COUNT = re.compile(r"samples?|points?|pts|index|steps?|ticks?|a\.? ?u\.?|arb.*", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[{<]\s*([^)\]}>]*?)\s*[)\]}>]")
_LAST_WORD = re.compile(r".+[\s_/,.:-]([^\s_/,.:-]+)")
_JOINED = re.compile(r"(?:.*time(?:stamp)?|时间|時間|时刻|時刻|시간)(.+)", re.IGNORECASE)
_UNSPACED = re.compile(r".*(?:[^\x00-\x7f]|.(?=[µμ]))([mµμunpf]s)")
_AFTER_TIME = re.compile(r"(?:time|t)(?:\s+in\s+|[\s_/]+)(\w+)", re.IGNORECASE)


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None if it is not one."""
    name = unit.lower().removesuffix(".")
    return _SECONDS_IN.get(name) or _LONG_UNITS.get(name)


def is_count(unit: str) -> bool:
    """Whether a unit, such as "samples", says that it measures no time."""
    return bool(_COUNT.fullmatch(unit))


def without_unit(label: str) -> str:
    """A label without what it has in brackets."""
    return _BRACKETS.sub("", label).strip()


def unit_of(label: str) -> str:
    """What a label has in brackets, or the unit of time in "t/ns", "time_ns", "时间ns" or "ns"."""
    if inside := _BRACKETS.findall(label):
        return next(filter(seconds_in, inside), inside[-1])
    for form in (_LAST_WORD, _JOINED, _UNSPACED):
        if (match := form.fullmatch(label)) and match[1].lower() in _SECONDS_IN:
            return match[1]
    # Minutes and hours follow only a name of time: "V_min" is a voltage.
    if (match := _AFTER_TIME.fullmatch(label)) and seconds_in(match[1]):
        return match[1]
    return label if seconds_in(label) else ""


def tidy(seconds: float) -> float:
    """50 * 1e-12 as 5e-11, without the product's rounding error."""
    return float(f"{seconds:.14e}")
