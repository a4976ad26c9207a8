"""What `study_signal` gives: the gains, their uncertainty, the verdict and the plots."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pbrl_gym.experiments import output
from pbrl_gym.files import PathLike, write_text
from pbrl_gym.sources.base import LEVELS, LOWEST

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIDENCE = 0.95
FEWEST_SEGMENTS = 8
FEWEST_SAMPLES = FEWEST_SEGMENTS * 2_000  # a round takes about 1,700 steps
_UNITS = ((1e-12, "ps"), (1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s"))


def margins(differences: np.ndarray) -> np.ndarray:
    """Half-widths that hold for the means of all columns at once: Student's t, with Bonferroni."""
    from scipy.special import stdtrit

    rows, columns = differences.shape
    if rows < 2:
        return np.full(columns, np.nan)
    critical = stdtrit(rows - 1, 1 - (1 - CONFIDENCE) / 2 / columns)
    return critical * differences.std(axis=0, ddof=1) / np.sqrt(rows)


@dataclass(frozen=True, eq=False)
class SignalResult:
    """A sweep of the sampling interval. A score is the mean successful steps in episodes 11-20.

    Attributes:
        segments: The levels that were used: (segments, samples).
        interval: Seconds between those samples, or None if that is not known.
        autocorrelation: At each lag in samples, from 0.
        strides: The intervals tried, in samples.
        scores: (segments, strides).
        surrogate_scores: Of each segment's shuffles: (segments, surrogates).
        signal_passes: At each stride, how many times over the rounds read the samples.
        settings: Of the study.
        versions: Of the packages that the result depends on.
        channel: The column that was read, if the signal came from a file.
    """

    segments: np.ndarray = field(repr=False)
    interval: float | None
    autocorrelation: np.ndarray = field(repr=False)
    strides: np.ndarray
    scores: np.ndarray = field(repr=False)
    surrogate_scores: np.ndarray = field(repr=False)
    signal_passes: np.ndarray = field(repr=False)
    settings: dict[str, Any]
    versions: dict[str, str] = field(repr=False)
    channel: str | None = None

    @property
    def _segment_gains(self) -> np.ndarray:
        return self.scores - self.surrogate_scores.mean(axis=1, keepdims=True)

    @property
    def gains(self) -> np.ndarray:
        """At each stride, the score less the surrogates', in steps."""
        return self._segment_gains.mean(axis=0)

    @property
    def margins(self) -> np.ndarray:
        """`gains` ± these hold at all strides at once, 95% of the time. NaN if too short."""
        return margins(self._segment_gains)

    @property
    def _best(self) -> int:
        """The highest gain among those that are sure, or among all if none is."""
        sure = self.gains > self.margins
        return int(np.where(sure | ~sure.any(), self.gains, -np.inf).argmax())

    @property
    def helps(self) -> bool | None:
        """Whether some interval surely beats the surrogates; None if too short to say."""
        if len(self.segments) < FEWEST_SEGMENTS:
            return None
        return bool(np.any(self.gains > self.margins))

    @property
    def best_stride(self) -> int | None:
        """The best interval in samples, if the signal helps."""
        return int(self.strides[self._best]) if self.helps else None

    @property
    def best_interval(self) -> float | None:
        """The best interval in seconds, if the signal helps and has an interval."""
        return self.best_stride and self.interval and self.best_stride * self.interval

    @property
    def verdict(self) -> str:
        """The conclusion, in words."""
        if self.helps is None:
            return (
                f"No verdict: at {self.segments.size:,} samples the recording is too short for "
                f"{FEWEST_SEGMENTS} disjoint segments. Record at least {FEWEST_SAMPLES:,}."
            )
        longest = self.strides[-1]
        beyond = self.autocorrelation[longest:].min()
        if beyond > 0.3 or beyond < min(-0.1, self.autocorrelation[: longest + 1].min()):
            return (
                f"{self._finding} The sweep ends at {self._named(longest)}, and the "
                "autocorrelation points to longer intervals, which need a longer recording."
            )
        return self._finding

    @property
    def _finding(self) -> str:
        best, tried = self._best, len(self.strides)
        gain = (
            f"{self._named(self.strides[best])}, with a gain of {self.gains[best]:+.1f} ± "
            f"{self.margins[best]:.1f} steps on the surrogates' {self.surrogate_scores.mean():.1f} "
            f"({CONFIDENCE:.0%} confidence over the {tried} interval{'s' * (tried > 1)} tried)."
        )
        if not self.helps:
            return f"Verdict: no evidence that the signal helps. The highest score is at {gain}"
        behind = self.scores[:, [best]] - self.scores
        close = (behind.mean(axis=0) <= margins(behind)) & (np.arange(tried) != best)
        ties = ", ".join(map(self._named, self.strides[close]))
        verdict = f"Verdict: the signal helps. The best interval is {gain}"
        return f"{verdict} Not measurably worse: {ties}." if ties else verdict

    @property
    def _scale(self) -> tuple[float, str]:
        """One sample's length, in a unit that suits it."""
        if self.interval is None:
            return 1, "samples"
        size, unit = max((u for u in _UNITS if u[0] <= self.interval * 1.001), default=_UNITS[0])
        return self.interval / size, unit

    def _named(self, stride: int) -> str:
        size, unit = self._scale
        return f"{stride * size:g} {unit}".replace("samples", "sample" + "s" * int(stride > 1))

    @property
    def _sampling(self) -> str:
        """The column and the interval, so that a misread file shows."""
        interval = "not known, so the sweep is in samples"
        if self.interval is not None:
            interval = self._named(1)
        channel = "" if self.channel is None else f"Channel: {self.channel}. "
        return f"{channel}Interval between samples: {interval}."

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            "stride": self.strides,
            "interval_s": self.strides * (self.interval or np.nan),
            "autocorrelation": self.autocorrelation[self.strides],
            "score": self.scores.mean(axis=0),
            "surrogate_score": np.full(len(self.strides), self.surrogate_scores.mean()),
            "gain": self.gains,
            "margin": self.margins,
            "signal_passes": self.signal_passes,
        }

    def report(self) -> str:
        """The sweep as a table, then the verdict."""
        count, length = self.segments.shape
        passes = self.signal_passes.mean()
        rows = [
            (self._named(stride), f"{rho:+.2f}", f"{score:.1f}", f"{gain:+.1f}{margin}")
            for stride, rho, score, gain, margin in zip(
                self.strides,
                self.autocorrelation[self.strides],
                self.scores.mean(axis=0),
                self.gains,
                [f" ± {each:.1f}" if count > 1 else "" for each in self.margins],
                strict=True,
            )
        ]
        return "\n\n".join(
            [
                f"{self.settings['source']}\n"
                f"{self._sampling}\n"
                f"{self.settings['agent']} on {self.settings['env']}: successful steps in episodes "
                f"11-20, over {self.settings['rounds']:,} rounds at each interval.\n"
                f"{count} segment{'s' * (count > 1)} of {length:,} samples, "
                f"{self.surrogate_scores.shape[1]} shuffled surrogates of each. "
                f"The samples were {'reused' if passes > 1 else 'read'} {passes:,.1f} times "
                "at each interval.",
                output.table(("Interval", "Autocorrelation", "Steps", "Gain on surrogates"), rows),
                self.verdict,
            ]
        )

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw the trace, histogram, autocorrelation and sweep, and return the figure."""
        made, ((trace, histogram), (lags, sweep)) = output.figure(2, 2, (5.6, 3.6))
        size, unit = self._scale
        lowest = int(self.autocorrelation.argmin())
        dips = self.autocorrelation[lowest] < -0.1
        start = self.segments[0, : max(300, 20 * lowest * dips)]
        trace.plot(np.arange(len(start)) * size, start, linewidth=0.8)
        trace.set(title="Start of the trace", xlabel=f"Time ({unit})", ylabel="Level")

        counts = sum(np.bincount(each - LOWEST, minlength=len(LEVELS)) for each in self.segments)
        histogram.bar(LEVELS, counts / self.segments.size, width=1, linewidth=0)
        histogram.set(title="Histogram", xlabel="Level", ylabel="Share of samples")

        shown = self.autocorrelation[: max(50, 4 * lowest * dips) + 1]
        lags.plot(np.arange(len(shown)) * size, shown, marker=".", markersize=4)
        lags.axhline(0, color="black", linewidth=0.6)
        lags.set(title="Autocorrelation", xlabel=f"Lag ({unit})", ylabel="Correlation")

        label = "Signal" if self.helps is None else "Signal, 95% band over all intervals"
        scores = self.scores.mean(axis=0)
        output.band(sweep, self.strides * size, scores, self.margins, label, marker="o")
        level = self.surrogate_scores.mean()
        sweep.axhline(level, color=output.COLOURS[1], linestyle="--", label="Shuffled surrogates")
        found = {None: "too short for a verdict", False: "no evidence that it helps"}
        title = found.get(self.helps, f"best at {self._named(self.strides[self._best])}")
        sweep.set(
            title=f"{self.settings['agent']}: {title}",
            xlabel=f"Sampling interval ({unit})",
            ylabel="Successful steps, episodes 11-20",
            xscale="log",
        )
        sweep.xaxis.set_major_formatter("{x:g}")
        sweep.legend(fontsize="small")
        if path is not None:
            output.save_figure(made, path)
        return made

    def save(self, folder: PathLike) -> None:
        """Write signal.png, sweep.csv, signal.json and report.md."""
        folder, columns = Path(folder), output.plain(self._columns())
        output.save_csv(folder / "sweep.csv", list(columns), zip(*columns.values(), strict=True))
        names = "verdict", "helps", "best_stride", "best_interval", "channel", "interval"
        content = {name: getattr(self, name) for name in (*names, "settings", "versions")}
        by_segment = {"scores": self.scores, "surrogate_scores": self.surrogate_scores}
        output.save_json(folder / "signal.json", content | {"sweep": columns} | by_segment)
        write_text(folder / "report.md", self.report().replace("<", r"\<") + "\n")
        self.plot(folder / "signal.png")
