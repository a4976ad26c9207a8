"""The PBRL paper's figures, each with the table of what it draws."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pbrl_gym.engine.tally import WINDOW
from pbrl_gym.experiments import output
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.studies.pbrl import (
    NORMAL,
    Q_LEARNING,
    RHOS,
    SPECTRUM,
    STRIDES,
    UNIFORM,
    Study,
    early_steps,
    early_variety,
)
from pbrl_gym.experiments.studies.pbrl_claims import Measure, gains
from pbrl_gym.sources import Normal, Uniform
from pbrl_gym.sources.base import LEVELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ERRORS = 2
"""Bands reach this many standard errors either side."""
_SHOWN_STRIDES, _SHOWN_EPISODES = (1, 3, 5, 7, 9), 62  # as in the paper
_STEPS, _VARIETY = "Successful steps", "Distinct states in ten episodes"
_GAIN = "Gain in steps, episodes 11 to 20"


class _Panel:
    """Axes that keep the numbers drawn on them."""

    def __init__(self, axes: "Axes", name: str, title: str, x: str, y: str) -> None:
        self.axes, self.name, self.header = axes, name, ("series", x, y, "standard error")
        self.rows: list[tuple[object, ...]] = []
        axes.set(xlabel=x, ylabel=y)
        letter = f"({name[-1]}) " if name[-1] in "abcd" else ""
        axes.set_title(letter + title, loc="left", fontsize="medium")

    def add(
        self,
        label: str,
        x: ArrayLike,
        mean: ArrayLike,
        error: ArrayLike | None = None,
        **style: Any,
    ) -> None:
        x, mean, spread = np.broadcast_arrays(x, mean, np.nan if error is None else error)
        output.band(self.axes, x, mean, ERRORS * np.nan_to_num(spread), label, **style)
        self.rows += [(label, *row) for row in zip(*output.plain([x, mean, spread]), strict=True)]

    def add_curve(self, label: str, result: RoundsResult, measure: str) -> None:
        mean, error = result.estimate(result.by_trace[measure])
        every = WINDOW if measure == "variety" else 1
        self.add(label, np.arange(1, len(mean) + 1) * every, mean, error)

    def add_groups(
        self, label: str, x: ArrayLike, study: Study, groups: ArrayLike, **style: Any
    ) -> None:
        self.add(label, x, *study.runs[NORMAL].estimate(np.transpose(groups)), **style)


def _signal(study: Study) -> str:
    return next(iter(study.overview()))


def _overview(panel: _Panel, study: Study, measure: str) -> _Panel:
    for name, result in study.overview().items():
        panel.add_curve(name, result, measure)
    return panel


def _by_interval(panel: _Panel, study: Study, kind: str, measure: str) -> _Panel:
    for stride in _SHOWN_STRIDES:
        panel.add_curve(study.at(stride), study.runs[kind, stride], measure)
    return panel


def _sweep(axes: "Axes", name: str, title: str, y: str, study: Study, measure: Measure) -> _Panel:
    panel = _Panel(axes, name, title, f"Sampling interval ({study.unit})", y)
    x = study.interval(np.array(STRIDES))
    for label, kind in ((_signal(study), "chaos"), ("Surrogate", "surrogate")):
        panel.add_groups(label, x, study, list(map(measure, study.sweep(kind))), marker="o")
    for label, key in (("Normal", NORMAL), ("Uniform", UNIFORM)):
        panel.add_groups(label, x, study, [measure(study.runs[key])], linestyle="--")
    return panel


def _figure_2(study: Study, axes: np.ndarray) -> Iterator[_Panel]:
    panel = _Panel(axes[0], "2a", "Autocorrelation", f"Lag ({study.unit})", "Autocorrelation")
    lags = study.interval(np.arange(len(study.autocorrelation)))
    panel.add(_signal(study), lags, study.autocorrelation, marker=".")
    yield panel
    panel = _Panel(axes[1], "2b", "Signal levels", "Level", "Probability")
    panel.add(_signal(study), LEVELS, study.signal.distribution())
    panel.add("Normal", LEVELS, Normal().distribution(), color=output.COLOURS[2])
    panel.add("Uniform", LEVELS, Uniform().distribution(), color=output.COLOURS[3])
    yield panel


def _figure_3(study: Study, axes: np.ndarray) -> Iterator[_Panel]:
    panel = _Panel(axes[0], "3a", "PBRL on four sources, and Q-learning", "Episode", _STEPS)
    yield _overview(panel, study, "successes")
    panel = _Panel(axes[1], "3b", f"{_signal(study)}, by interval", "Episode", _STEPS)
    yield _by_interval(panel, study, "chaos", "successes")
    for each in axes[:2]:
        each.set_xlim(0, _SHOWN_EPISODES)
    yield _sweep(axes[2], "3c", "Episodes 11 to 20", _STEPS, study, early_steps)


def _figure_4(study: Study, axes: np.ndarray) -> Iterator[_Panel]:
    axes[1].sharey(axes[0])
    panel = _Panel(axes[0], "4a", f"{_signal(study)}, by interval", "Episode", _VARIETY)
    yield _by_interval(panel, study, "chaos", "variety")
    panel = _Panel(axes[1], "4b", "Surrogate, by interval", "Episode", _VARIETY)
    yield _by_interval(panel, study, "surrogate", "variety")
    yield _sweep(axes[2], "4c", "Episodes 1 to 20", _VARIETY, study, early_variety)
    panel = _Panel(axes[3], "4d", "PBRL on four sources, and Q-learning", "Episode", _VARIETY)
    yield _overview(panel, study, "variety")
    for each in axes[[0, 1, 3]]:
        each.set_xscale("log")  # most of the change is in the first hundred episodes
        each.xaxis.set_major_formatter("{x:g}")
        each.tick_params(which="minor", labelbottom=False)


def _figure_s1(study: Study, axes: np.ndarray) -> Iterator[_Panel]:
    panel = _Panel(axes[0], "S1", "The last episode below 145 steps", "Episode", _STEPS)
    runs = {"PBRL, normal": study.runs[NORMAL], "Q-learning": study.runs[Q_LEARNING]}
    for colour, (label, result) in zip(output.COLOURS, runs.items(), strict=False):
        panel.add_curve(label, result, "successes")
        axes[0].axvline(result.fom, color=colour, linestyle=":")
        finished = result.fom < len(result.mean_successes)
        words = f" FOM {result.fom}" if finished else "not reached "
        axes[0].text(result.fom, 102, words, color=colour, ha="left" if finished else "right")
    axes[0].axhline(result.target, color="black", linewidth=0.8)
    axes[0].set(xlim=(0, min(400, len(result.mean_successes))), ylim=(100, 151))
    yield panel


def _control(study: Study, axes: np.ndarray) -> Iterator[_Panel]:
    signal, noise = np.transpose([gains(study, stride) for stride in STRIDES], (1, 0, 2))
    ours, theirs = f"{_signal(study)} over its surrogate", "Correlated over normal noise"
    x = "Correlation of successive samples, ρ"
    panel = _Panel(axes[0], "control_a", "By correlation", x, _GAIN)
    rho = study.autocorrelation[list(STRIDES)]
    panel.add_groups(ours, rho, study, signal, marker="o", linewidth=0.6)
    white = early_steps(study.runs[NORMAL])
    swept = [early_steps(study.runs["correlated", each]) - white for each in RHOS]
    panel.add_groups(theirs, RHOS, study, swept, marker=".")
    yield panel
    x = f"Sampling interval ({study.unit})"
    panel = _Panel(axes[1], "control_b", "With ρ matched at each interval", x, _GAIN)
    for label, groups in ((ours, signal), (theirs, noise)):
        panel.add_groups(label, study.interval(np.array(STRIDES)), study, groups, marker="o")
    whole = [early_steps(study.runs[SPECTRUM]) - white]
    label, trough = "Noise with the same spectrum", [study.interval(study.trough)]
    panel.add_groups(label, trough, study, whole, marker="x", markersize=11, linestyle="")
    yield panel


FIGURES = {
    "2": (_figure_2, 1, 2),
    "3": (_figure_3, 1, 3),
    "4": (_figure_4, 2, 2),
    "S1": (_figure_s1, 1, 1),
    "control": (_control, 1, 2),
}
"""Each figure's name, what draws it, and its rows and columns."""


def save_figures(study: Study, folder: Path) -> None:
    """Write `figure_<name>.png` for each figure, and `figure_<panel>.csv` for each panel."""
    rounds = study.runs[NORMAL].settings["rounds"]
    for name, (draw, rows, columns) in FIGURES.items():
        made, axes = output.figure(rows, columns, (4.6, 3.6) if columns > 1 else (6.0, 3.8))
        for panel in draw(study, np.ravel(axes)):
            panel.axes.legend(fontsize="small")
            output.save_csv(folder / f"figure_{panel.name}.csv", panel.header, panel.rows)
        if name != "2":
            caption = f'rule="paper", {rounds:,} rounds a condition, ± {ERRORS} standard errors'
            made.supxlabel(caption, fontsize="small", color="dimgrey")
        output.save_figure(made, folder / f"figure_{name}.png")
