"""The learning curve of one model."""

from typing import TYPE_CHECKING

import numpy as np

from pbrl_gym.agents import Agent
from pbrl_gym.experiments import output
from pbrl_gym.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 4000


def plot_history(model: Agent, path: PathLike | None = None, *, title: str = "") -> "Figure":
    """Each training episode's return against steps, with a running mean. Gives the figure."""
    returns, steps = model.history.returns, model.history.lengths.cumsum()
    window = max(5, len(returns) // 50)
    sums, ends = np.append(0, returns.cumsum()), np.arange(1, len(returns) + 1)
    starts = np.maximum(0, ends - window)
    running = (sums[ends] - sums[starts]) / (ends - starts)
    shown = slice(None, None, len(returns) // _MOST_POINTS + 1)
    figure, axes = output.figure()
    axes.plot(steps[shown], returns[shown], ".", color=output.COLOURS[5], ms=3, label="Episodes")
    axes.plot(steps[shown], running[shown], label=f"{model.label}, mean of {window:,}")
    axes.set(xlabel="Steps", ylabel="Return in training", title=output.literal(title))
    axes.legend(loc="lower right")
    if path is not None:
        output.save_figure(figure, path)
    return figure
