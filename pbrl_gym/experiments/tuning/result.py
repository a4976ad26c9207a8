"""What `tune` gives."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pbrl_gym.aliases import Keywords
from pbrl_gym.experiments import output
from pbrl_gym.files import PathLike


class Trial(NamedTuple):
    """One setting that was tried. The best of these scores flatters: it was picked for its luck."""

    stage: str
    settings: Keywords
    score: float


def _with_error(value: float, error: float) -> str:
    """Both to the error's second digit; a whole-numbered measure stays whole."""
    if not error > 0:
        return f"{value:g} ± {error:g}"
    places = 0 if isinstance(value, int) else max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{places}f} ± {error if places else math.ceil(error):.{places}f}"


@dataclass(frozen=True, eq=False)
class TuningResult:
    """The settings found, scored beside the defaults on rounds that the search never saw.

    Attributes:
        label: The agent and its rule.
        measure: "mean return", to be high, or "figure of merit", to be low.
        best: The value found for each setting that was searched.
        defaults: The same settings before tuning.
        agent_kwargs: Keywords for the tuned agent: `best`, with those that `tune` was given.
        score: The measure under `best`.
        score_error: Its standard error.
        default_score: The measure under `defaults`, from the same seed.
        default_error: Its standard error.
        trials: Everything that was tried, in order.
        settings: The run's, with the seed of each stage.
        versions: Of the packages that the result depends on.
    """

    label: str
    measure: str
    best: Keywords
    defaults: Keywords
    agent_kwargs: Keywords
    score: float
    score_error: float
    default_score: float
    default_error: float
    trials: list[Trial] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    versions: dict[str, str] = field(repr=False)

    def __str__(self) -> str:
        rows = [(name, self.defaults[name], value) for name, value in self.best.items()]
        before = _with_error(self.default_score, self.default_error)
        rows.append((self.measure, before, _with_error(self.score, self.score_error)))
        run = self.settings
        lines = [
            f"{self.label} on {run['env']}, after {len(self.trials):,} trials\n",
            output.table(("", "Default", "Tuned"), rows),
            f"\nScores are from {run['scored_rounds']:,} fresh rounds of {run['episodes']:,} "
            "episodes, ± 1 standard error.",
        ]
        if run.get("episode_cap"):
            lines.append(
                f"The environment has no time limit, so we set {run['episode_cap']:,} steps."
            )
        if self.best == self.defaults:
            lines.append("Nothing tried was clearly better than the defaults, so they stand.")
        return "\n".join(lines)

    def to_json(self, path: PathLike) -> None:
        """Save all of it."""
        output.save_json(path, vars(self) | {"trials": [each._asdict() for each in self.trials]})

    def to_csv(self, path: PathLike) -> None:
        """Save a row for each trial."""
        rows = [
            (trial.stage, *(trial.settings.get(name) for name in self.best), trial.score)
            for trial in self.trials
        ]
        output.save_csv(path, ("stage", *self.best, self.measure), output.plain(rows))

    def save(self, folder: PathLike) -> None:
        """Write `tuning.json` and `trials.csv` in a folder."""
        self.to_json(Path(folder) / "tuning.json")
        self.to_csv(Path(folder) / "trials.csv")
