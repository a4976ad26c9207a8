"""From format version 2 to 3: PBRL names its approximator, and rules keep a range of rewards.

Values and odds stay as they were. New counts are estimated from the old ones.
"""

import math

import numpy as np

from pbrl_gym.storage.model_file import Content

_FIRST_FIT = 64  # the step at which tiles began to count their errors
_MARGINS = 1.5  # the table's optimism in version 3, in usual shortfalls


def _record(**fields: float) -> Content:
    return {name: np.array([value]) for name, value in fields.items()}


def _rewards(count: int, lowest: float, highest: float) -> Content:
    return _record(count=count, lowest=lowest, low=lowest, high=highest, highest=highest)


def _search(over: bool, ends: int, best: float, ties: int, shortfall: float) -> Content:
    return _record(
        over=int(over),
        ties=ties,
        first_length=0,
        ends=ends,
        shortfalls=int(shortfall > 0),
        best=best,
        log_shortfall=math.log(shortfall) if shortfall > 0 else 0.0,
    )


def _tiles(memory: Content) -> None:
    totals, steps = memory["totals"], memory.pop("steps")
    count, unit = totals.pop("steps").item(), totals["unit"].item()
    lowest, highest = (unit * totals.pop(name).item() for name in ("lowest", "highest"))
    totals["errors"] = np.array([max(0, count - _FIRST_FIT + 1)])
    steps["reward"] = steps["reward"] * unit
    steps["onward"] = np.zeros_like(steps["back"])  # tiles only look back
    ends, ties = int(steps["terminated"].sum()), int((steps["reward"] == highest).sum())
    oldest = count - len(steps["reward"])
    memory["replay"] = {
        "span": _record(steps=count, oldest=oldest, last_end=totals.pop("last_end").item()),
        "rewards": _rewards(count, lowest, highest),
        "search": _search(count > 0, ends, highest, ties, highest - lowest),
        "watch": _record(steps=0, own=0, ends=0, windows=0, poor=0)
        | _record(total=0.0, lowest=0.0, usual=0.0, deviation=0.0),
        "origin": memory["ranges"][0],
        "steps": steps,
        **{name: memory.pop(name) for name in ("points", "actions", "masks")},
    }
    memory["ranges"] = memory["ranges"][1:]


def _table(memory: Content) -> None:
    totals = memory["totals"]
    lowest, highest, ends = (totals.pop(name).item() for name in ("lowest", "highest", "ends"))
    margin = highest - lowest or abs(highest)
    memory["rewards"] = _rewards(totals["steps"].item(), lowest, highest)
    memory["search"] = _search(ends > 0, ends, highest, 0, margin / _MARGINS)
    memory["extremes"] = {name: np.zeros((1, 2), np.int64) for name in ("state", "action")}
    memory["extremes"] |= {name: np.zeros((1, 2)) for name in ("reward", "counted", "share")}


def migrate(saved: Content) -> None:
    """Change `saved` to what version 3 would have written."""
    saved["rewards"] = _rewards(0, 0.0, 0.0)
    # A subclass is saved under its own name, so rules are known by their fields.
    memory = saved["memory"]
    if {"totals", "lattice", "points"} <= memory.keys():
        saved["settings"]["approximator"] = "tiles"
        _tiles(memory)
    elif {"totals", "pairs", "links"} <= memory.keys():
        saved["settings"]["approximator"] = "table"
        _table(memory)
