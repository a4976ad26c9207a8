"""What `run_rounds` gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pbrl_gym import checks
from pbrl_gym.engine.tally import WINDOW
from pbrl_gym.experiments import output
from pbrl_gym.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_AXES = {
    "returns": "Mean return",
    "lengths": "Mean episode length",
    "successes": "Mean successful steps",
    "regrets": "Mean regret",
    "best": "Share of rounds on the best arm",
    "variety": "Distinct states in ten episodes",
}


def figure_of_merit(mean_successes: np.ndarray, target: float) -> int:
    """The last episode, counted from 1, whose mean is below `target`; 0 if there is none."""
    return int(np.flatnonzero(mean_successes < target).max(initial=-1)) + 1


def _mean(measure: str, doc: str) -> property:
    return property(lambda result: result.mean(measure), doc=doc)


def _error(measure: str) -> property:
    return property(lambda result: result.error(measure), doc="Its standard error.")


@dataclass(frozen=True, eq=False)
class RoundsResult:
    """Means over rounds, episode by episode, each with a standard error.

    Rounds fall in up to 32 groups, one for each independent trace of the signal. Errors are taken
    over the groups, so they allow for rounds that shared a trace. With one round they are NaN.

    Attributes:
        label: The agent and its rule.
        by_trace: For each measure, each group's mean: (groups, episodes).
        trace_rounds: The rounds in each group.
        round_returns: Each round's mean return.
        arm_rewards: On our bandits of up to 16 arms, the mean reward that each arm brought at each
            pull: (episodes, arms).
        total_steps: The steps of all rounds.
        signal_passes: How many times over the rounds read the source's 32 traces, in all.
        target: What `fom` counts as learned.
        settings: The agent's settings and the run's.
        versions: Of the packages that the result depends on.
    """

    label: str
    by_trace: dict[str, np.ndarray] = field(repr=False)
    trace_rounds: np.ndarray = field(repr=False)
    round_returns: np.ndarray = field(repr=False)
    arm_rewards: np.ndarray | None = field(repr=False)
    total_steps: int
    signal_passes: float
    target: float | None
    settings: dict[str, Any]
    versions: dict[str, str] = field(repr=False)

    mean_returns = _mean("returns", "The mean return of each episode.")
    se_returns = _error("returns")
    mean_lengths = _mean("lengths", "The mean steps of each episode.")
    se_lengths = _error("lengths")
    mean_successes = _mean("successes", "The paper's curve: mean steps before a terminating one.")
    se_successes = _error("successes")
    mean_regrets = _mean("regrets", "On our bandits, the mean expected regret of each pull.")
    se_regrets = _error("regrets")
    best_share = _mean("best", "On our bandits, the share of rounds on a best arm at each pull.")
    variety = _mean("variety", "Mean distinct states in each ten episodes; None without a grid.")
    se_variety = _error("variety")

    def estimate(self, by_trace: np.ndarray) -> tuple[Any, Any]:
        """The mean and standard error of any figure that is given for each group."""
        weights, groups = self.trace_rounds / self.trace_rounds.sum(), len(self.trace_rounds)
        mean = np.average(by_trace, axis=0, weights=self.trace_rounds)
        squares = np.einsum("g,g...->...", weights**2, (by_trace - mean) ** 2)
        return mean, np.sqrt(squares * (groups / (groups - 1) if groups > 1 else np.nan))

    def mean(self, measure: str) -> np.ndarray | None:
        """The mean of a measure in `by_trace`, or None if this run has no such measure."""
        return self.estimate(self.by_trace[measure])[0] if measure in self.by_trace else None

    def error(self, measure: str) -> np.ndarray | None:
        """The standard error of `mean(measure)`."""
        return self.estimate(self.by_trace[measure])[1] if measure in self.by_trace else None

    @property
    def fom(self) -> int:
        """The paper's figure of merit: the last episode whose mean successes are below `target`."""
        if self.target is None:
            raise ValueError("fom needs a target outside the paper's task: run_rounds(target=...)")
        return figure_of_merit(self.mean_successes, self.target)

    def plot(
        self, path: PathLike | None = None, *, measure: str | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw a measure with its standard error, on `ax` or a new figure, and return the figure.

        The default measure is the paper's successes where there is a target, and else returns.
        """
        measure = measure or ("returns" if self.target is None else "successes")
        mean, error = self.estimate(self.by_trace[checks.choice("measure", measure, self.by_trace)])
        ax = output.figure()[1] if ax is None else ax
        episodes = np.arange(1, len(mean) + 1) * (WINDOW if measure == "variety" else 1)
        source = self.settings.get("source")
        name = self.label if source is None else f"{self.label}, {source!r:.60}"
        output.band(ax, episodes, mean, error, name)
        title = f"{self.settings['env']}: {self.settings['rounds']:,} rounds, ± 1 standard error"
        ax.set(xlabel="Episode", ylabel=_AXES[measure], title=output.literal(title))
        ax.legend(loc="lower right", fontsize="small")
        figure = cast("Figure", ax.figure)
        if path is not None:
            output.save_figure(figure, path)
        return figure

    def _curves(self) -> dict[str, np.ndarray]:
        curves = {}
        for measure, groups in self.by_trace.items():
            name = measure if measure == "variety" else f"mean_{measure}"
            curves[name], curves[f"se_{measure}"] = self.estimate(groups)
        return curves

    def to_csv(self, path: PathLike) -> None:
        """Save a row for each episode. Variety stands at the last episode of its ten."""
        episodes = self.settings["episodes"]
        columns: dict[str, list[object]] = {
            "agent": [self.label] * episodes,
            "episode": list(range(1, episodes + 1)),
        }
        for name, curve in self._curves().items():
            columns[name] = [None] * episodes
            every = WINDOW if name.endswith("variety") else 1
            columns[name][every - 1 :: every] = output.plain(curve)
        output.save_csv(path, list(columns), zip(*columns.values(), strict=True))

    def to_json(self, path: PathLike) -> None:
        """Save the curves with the settings and versions."""
        names = "label", "settings", "versions", "total_steps", "signal_passes", "target"
        content = {name: getattr(self, name) for name in names}
        content["fom"] = None if self.target is None else self.fom
        output.save_json(path, content | self._curves() | {"round_returns": self.round_returns})
