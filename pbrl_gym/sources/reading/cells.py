"""Splitting a line into cells, and telling numbers from words."""

import csv
import math
import re
from typing import NamedTuple

DELIMITERS = (";", "\t", ",", "|", " ")
"""In order of preference: a comma may be a decimal mark, and a space part of a label."""
DIGITS = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"[-+−]?{DIGITS}(?<!,)", re.ASCII)
_BROKEN = re.compile(r"(?=.*\d)[-+(\d.,eE)．－]+")
# One stray character in a number. These are not: "C1", "#1", "12:30", "3/4" and "5V".
_STRAY = re.compile(
    r"(?=.*\d)(?!.*[VAWs%]$)(?:[-+]?[.,]?\d[\d.,eE+-]*[^:/]|[^\w\s#%\[])[\d.,eE+-]*(?<![.,])"
)
_GARBLED = re.compile("[\0-\x1f\ufffd]")
_DATE = re.compile(r"\d+[-.]\d+[-.]\d+")
# What instruments and spreadsheets write in place of a sample.
_MISSING = re.compile(
    r"[-+]?(nan|inf|infinity|∞|1\.#\w+|ovl|ovr|over(load|flow|range)?)|n/?a|null|none|err(or)?"
    r"|missing|clip(ped)?|#[a-z/0]+[!?]|#n/a|#nv",
    re.IGNORECASE,
)
_THOUSANDS = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
OTHER_MARK = {".": ",", ",": "."}
Rows = list[list[str]]
Places = tuple[int, ...]


class Dialect(NamedTuple):
    """How cells are parted, and the decimal mark if the caller gave it."""

    delimiter: str
    decimal: str | None

    def split(self, line: str) -> list[str]:
        """The cells of one line, without their quotes and padding."""
        if self.delimiter == " ":
            line = line.replace("\t", " ").strip()
        try:
            cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error:  # a cell too long to be a number or a label
            return ["…"]
        cells = [cell.strip() for cell in cells]
        if self.decimal is None:
            return cells
        # Only once the decimal mark is known can the other be taken to part thousands.
        grouped, separator = _THOUSANDS[self.decimal], OTHER_MARK[self.decimal]
        return [cell.replace(separator, "") if grouped.fullmatch(cell) else cell for cell in cells]


def cell_at(cells: list[str], place: int) -> str:
    """A cell, which is empty past the end of its row."""
    return cells[place] if place < len(cells) else ""


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_reading(cell: str) -> bool:
    """Whether the cell is a number or stands for one, as NaN does."""
    return bool(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def is_broken_number(cell: str) -> bool:
    """Whether the cell is what is left of a number, such as "1.2e-" or "0.1x4"."""
    cell = _GARBLED.sub("", cell)[:100]
    return bool(_BROKEN.fullmatch(cell) or _STRAY.fullmatch(cell)) and not _DATE.fullmatch(cell)


def to_number(cell: str) -> float:
    """The cell's value, or NaN."""
    return float(cell.replace(",", ".").replace("−", "-")) if is_number(cell) else math.nan
