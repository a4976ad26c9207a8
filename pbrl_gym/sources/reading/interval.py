"""The seconds between samples, from the time column's step and unit or from the preamble."""

import math
import re
from collections.abc import Callable

import numpy as np

from pbrl_gym.sources.reading import preamble, units, vocabulary
from pbrl_gym.sources.reading.columns import Column
from pbrl_gym.sources.reading.keywords import Keywords
from pbrl_gym.sources.reading.preamble import Note
from pbrl_gym.sources.reading.time_base import JITTER, even_step

_LATEST_SECOND = 1e11  # Unix time in milliseconds is past this, and in seconds far short of it
_SPREADSHEET_DAYS = 36_526, 73_051  # the years 2000 and 2100


def find_interval(
    axis: Column | None,
    times: np.ndarray,
    where: Callable[[int], str],
    notes: list[Note],
    keywords: Keywords,
) -> float | None:
    """The interval. `times` are checked even if it was given, and `where` locates their rows."""
    if axis is None:
        return keywords.interval or preamble.stated_interval(notes)
    if not axis.clock_places and times.min() == times.max():
        # LabVIEW prints six decimals, which in a fast recording are all zeros.
        known = keywords.interval or preamble.stated_interval(notes)
        if known and known * len(times) < 1e-6:
            return known
    step = even_step(times, where)
    if keywords.interval is not None:
        return keywords.interval
    if axis.clock_places:
        return _from_clock(times, step, notes)
    label = _unit_in_labels(axis)
    is_index = axis.is_index if keywords.time is ... else axis.says_index
    if units.is_count(label or preamble.axis_unit(notes)) or axis.says_index:
        return _from_index(step, notes)
    if is_index and not units.seconds_in(label):
        # Whole numbers that do not count in ones may be in the unit that the preamble gives.
        counted = _from_index(step, notes)
        if counted or step == 1 or not preamble.axis_unit(notes):
            return counted
    if label:
        return _in_seconds(step, label, axis)
    if unit := preamble.unit_of_step(notes, step):
        return _unless_contradicted(_in_seconds(step, unit, axis), unit, notes)
    return _without_unit(axis, step, notes)


def _unit_in_labels(axis: Column) -> str:
    # A row of units may hold a dash, or "Time" again, in place of one.
    is_unit = axis.unit != axis.name and any(map(str.isalpha, axis.unit))
    is_unit = is_unit and not (vocabulary.names_time(axis.unit) or axis.says_index)
    below = vocabulary.axis_unit(axis.unit) or (axis.unit if is_unit else "")
    return below or vocabulary.axis_unit(axis.name)


def _in_seconds(step: float, unit: str, axis: Column) -> float:
    if scale := units.seconds_in(unit):
        return units.tidy(step * scale)
    advice = "pass the file's encoding=, or" if "\ufffd" in unit else "pass"
    raise ValueError(
        f"{axis} is in {unit!r}, not a unit of time that is understood (s, ms, us, ns, ps): "
        f"{advice} interval= in seconds"
    )


def _from_index(step: float, notes: list[Note]) -> float | None:
    stated = preamble.stated_interval(notes)
    return None if stated is None else units.tidy(stated * step)


def _unless_contradicted(seconds: float, unit: str, notes: list[Note]) -> float:
    stated = preamble.stated_interval(notes)
    if stated and _thousands_apart(seconds, stated):
        raise ValueError(
            f"times in {unit!r}, as the preamble has them, are {seconds:g} s apart, but it also "
            f"gives an interval of {stated:g} s: pass the right one as interval="
        )
    return seconds


def _without_unit(axis: Column, step: float, notes: list[Note]) -> float:
    """Seconds, unless the preamble shows the times to be in ns, say, or in samples."""
    stated = preamble.stated_interval(notes)
    if stated and (step == 1 or _thousands_apart(step, stated) is not None):
        return stated
    first = axis.first_values[0]
    earliest, latest = _SPREADSHEET_DAYS
    is_days = earliest < first < latest and re.search("dat[eu]|stamp", axis.name.lower())
    if is_days or first > _LATEST_SECOND:
        likely = "a spreadsheet's count of days" if is_days else "Unix time in ms or less"
        raise ValueError(
            f"{axis} has no unit, and {first:g} looks like {likely}: pass interval= in seconds"
        )
    return step


def _thousands_apart(first: float, second: float) -> int | None:
    """The power of 1,000 that is their ratio, if one is."""
    power = math.log(first / second, 1000)
    return round(power) if abs(power - round(power)) < 1e-4 else None


def _from_clock(times: np.ndarray, step: float, notes: list[Note]) -> float | None:
    stated = preamble.stated_interval(notes)
    ticks = np.flatnonzero(np.diff(times)) + 1
    if len(ticks) < len(times) - 1:
        # Several samples share a time, so only those at which it changes tell the step.
        if len(ticks) < 2:
            return stated
        step = units.tidy((times[ticks[-1]] - times[ticks[0]]) / (ticks[-1] - ticks[0]))
    # The instrument's own figure is finer than a clock's, if they are of the same samples.
    return stated if stated and math.isclose(stated, step, rel_tol=JITTER) else step
