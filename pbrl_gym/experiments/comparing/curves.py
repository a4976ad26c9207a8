"""A comparison's learning curves, against steps and against CPU time."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from pbrl_gym.experiments import output
from pbrl_gym.experiments.comparing.protocol import Protocol
from pbrl_gym.experiments.comparing.runs import Run
from pbrl_gym.experiments.estimates import bootstrap, interquartile_mean

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_POINTS = 200
_DASHES = "-", "--", "-."


def curve(runs: list[Run], x: str, y: str) -> np.ndarray:
    """Rows of `x`, the interquartile mean of `y` over the runs, and the ends of its interval.

    There is a point for each scoring. A run that has stopped keeps its last `y`, and `x` is the
    interquartile mean of those that go on.
    """
    last, points = max(len(run.scorings) for run in runs) - 1, []
    for index in np.unique(np.linspace(0, last, _POINTS).round().astype(int)):
        xs = [getattr(run.scorings[index], x) for run in runs if index < len(run.scorings)]
        ys = [getattr(run.scorings[min(index, len(run.scorings) - 1)], y) for run in runs]
        points.append((float(interquartile_mean(np.array(xs))), *bootstrap(ys, interquartile_mean)))
    rows = np.transpose(points)
    rows[0] = np.maximum.accumulate(rows[0])
    return rows


def _whole_decades(panel: "Axes") -> None:
    """Over a narrower range, matplotlib's labels on a log axis run into each other."""
    low, high = np.log10(panel.get_xlim())
    panel.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    panel.tick_params("x", which="minor", labelbottom=False)


def learning_curves(protocol: Protocol, by_agent: dict[str, list[Run]]) -> "Figure":
    """A panel for each curve, and one legend."""
    score = "Greedy policy's mean return"
    panels = [
        ("steps", "score", "Environment steps", score),
        ("cpu_seconds", "score", "CPU time of training (s)", score),
    ]
    if protocol.bandit:
        panels.insert(0, ("steps", "regret", "Pulls", "Regret in training"))
    made, axes = output.figure(1, len(panels), (5.4, 4.6))
    legend: dict[str, Artist] = {}
    for panel, (x, y, x_label, y_label) in zip(axes, panels, strict=True):
        panel.set(xlabel=x_label, ylabel=y_label, xscale="linear" if x == "steps" else "log")
        for index, (agent, runs) in enumerate(by_agent.items()):
            if not (whole := [run for run in runs if run.error is None]):
                continue
            marks, middle, low, high = curve(whole, x, y)
            turn, colour = divmod(index, len(output.COLOURS))
            style = {"color": output.COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)]}
            (line,) = panel.plot(marks, middle, marker="o", markevery=[-1], markersize=4, **style)
            panel.fill_between(marks, low, high, color=style["color"], alpha=0.18, linewidth=0)
            left_out = f", {len(runs) - len(whole)} failed seeds left out" * (whole != runs)
            legend[textwrap.fill(agent + left_out, 45)] = line
        if y == "score" and protocol.threshold is not None:
            line = panel.axhline(protocol.threshold, color="0.3", linestyle=":", linewidth=1)
            legend[f"Threshold, {protocol.threshold:g}"] = line
    _whole_decades(axes[-1])
    if legend:
        labels = [output.literal(label) for label in legend]
        made.legend(
            list(legend.values()), labels, loc="outside lower center", ncols=3, frameon=False
        )
    seeds = max(map(len, by_agent.values()))
    title = f"{protocol.env}: interquartile means of {seeds} seeds, with 95% intervals"
    made.suptitle(output.literal(title if seeds > 1 else f"{protocol.env}: one seed"))
    return made
