"""Writing results: figures, CSV, JSON and tables. Every file is written atomically."""

import csv
import io
import json
import math
import platform
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pbrl_gym.files import PathLike, atomic, write_text
from pbrl_gym.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#999999")


def figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.2)
) -> tuple["Figure", Any]:
    """A figure and its axes, each `size` inches. It needs no screen and leaves pyplot alone."""
    from matplotlib.figure import Figure

    made = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    axes = made.subplots(rows, columns)
    for each in made.axes:
        each.set_prop_cycle(color=COLOURS)
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return made, axes


def literal(text: str) -> str:
    """Users' text for a plot, where matplotlib would read dollar signs as mathematics."""
    return text.replace("$", r"\$")


def band(
    axes: "Axes", x: ArrayLike, mean: np.ndarray, error: np.ndarray, label: str | None, **style: Any
) -> None:
    """A curve with a band of `error` on either side."""
    (line,) = axes.plot(x, mean, label=label and literal(label), **style)
    axes.fill_between(x, mean - error, mean + error, color=line.get_color(), alpha=0.2, linewidth=0)


def save_figure(made: "Figure", path: PathLike) -> None:
    """Save in the format that the suffix names, or as PNG if there is none."""
    with atomic(path) as file:
        made.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=130)


def _escape_formula(cell: object) -> object:
    """Text that a spreadsheet would run as a formula, with an apostrophe to keep it text."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def save_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Save a table. None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, row) for row in rows)
    write_text(path, text.getvalue())


def plain(value: object) -> Any:
    """`value` as strict JSON data: NaN and infinity become None, and other objects their repr."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else repr(value)


def save_json(path: PathLike, content: object) -> None:
    """Save `plain(content)`."""
    write_text(path, json.dumps(plain(content), indent=1) + "\n")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, which also reads well in a terminal."""
    from tabulate import tabulate

    escapes = str.maketrans({"|": r"\|", "<": r"\<", "[": r"\[", "\n": " "})
    cells = [[str(cell).translate(escapes) for cell in row] for row in rows]
    return tabulate(cells, header, "github", disable_numparse=True)


def versions(*others: str) -> dict[str, str]:
    """The versions of everything that a result depends on."""
    found = {name: metadata.version(name) for name in ("gymnasium", "numba", "numpy", *others)}
    return {"pbrl-gym": __version__, "python": platform.python_version(), **found}
