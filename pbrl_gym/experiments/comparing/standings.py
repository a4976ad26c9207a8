"""The result of a comparison: its table, curves and raw data."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pbrl_gym.experiments import output
from pbrl_gym.experiments.comparing.protocol import Protocol
from pbrl_gym.experiments.comparing.runs import Run, Scoring
from pbrl_gym.experiments.estimates import Cost, Estimate, bootstrap, cost, interquartile_mean
from pbrl_gym.files import PathLike, write_text
from pbrl_gym.interop import sb3, zoo

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ORIGINS = {"user": "as given", "table": "pbrl-gym's table", "spec": "the environment's spec"}


class Standing(NamedTuple):
    """One agent over all its seeds. A failed seed counts as unsolved, and as the worst score."""

    agent: str
    seeds: int
    solved: int
    failed: int
    steps: Cost
    cpu_seconds: Cost
    """Until the task was solved."""
    final_score: Estimate
    regret: Estimate | None
    total_cpu_seconds: float
    """Up to the final score: the interquartile mean."""
    startup_seconds: float
    """The longest of any run, which is that of the first in its process."""


def _spent(run: Run, protocol: Protocol) -> tuple[int, float]:
    """The steps and seconds until the run solved the task or, if it did not, until it ended."""
    if run.solved is not None:
        return run.solved.steps, run.solved.cpu_seconds
    if not run.scorings:
        return protocol.steps, 0.0
    last = run.scorings[-1]
    steps = protocol.steps if run.error else min(last.steps, protocol.budget(run))
    return steps, last.cpu_seconds


def standing(runs: list[Run], protocol: Protocol) -> Standing:
    """The statistics of one agent's runs."""
    solved = [run.solved is not None for run in runs]
    steps, to_solve = zip(*(_spent(run, protocol) for run in runs), strict=True)
    seconds = [protocol.final_scoring(run).cpu_seconds if run.scorings else 0.0 for run in runs]

    def final(field: str, worst: float) -> Estimate:
        values = [
            worst if run.error else getattr(protocol.final_scoring(run), field) for run in runs
        ]
        return bootstrap(values, interquartile_mean)

    return Standing(
        agent=runs[0].agent,
        seeds=len(runs),
        solved=sum(solved),
        failed=sum(run.error is not None for run in runs),
        steps=cost(steps, solved),
        cpu_seconds=cost(to_solve, solved),
        final_score=final("score", -math.inf),
        regret=final("regret", math.inf) if protocol.bandit else None,
        total_cpu_seconds=bootstrap(seconds, interquartile_mean).value,
        startup_seconds=max(run.startup_seconds for run in runs),
    )


def number(value: float) -> str:
    """Three significant digits, or all of a whole part that is longer."""
    if not math.isfinite(value):
        return "failed"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(estimate: Estimate | Cost, seeds: int) -> str:
    """A statistic and its interval, with > before each lower bound."""
    if isinstance(estimate, Cost):
        if estimate.is_bound:
            return f">{number(estimate.value)}"
        texts = [number(value) for value in estimate.median]
        if not math.isfinite(estimate.median.high):
            texts[2] = f">{number(max(estimate.spent.high, estimate.value))}"
    else:
        texts = [number(value) for value in estimate]
    if seeds == 1 or len(set(texts)) == 1:
        return texts[0]
    return "{} ({} to {})".format(*texts)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Every run of a comparison. Print it for the table."""

    protocol: Protocol
    runs: list[Run]

    @cached_property
    def by_agent(self) -> dict[str, list[Run]]:
        """Each agent's runs, by its label, in the order given."""
        grouped: dict[str, list[Run]] = {}
        for run in self.runs:
            grouped.setdefault(run.agent, []).append(run)
        return grouped

    @cached_property
    def standings(self) -> list[Standing]:
        """Best first: by regret on a bandit, and else by steps, seeds solved and final score."""

        def rank(each: Standing) -> tuple[float, ...]:
            if each.regret is not None:
                return (each.regret.value,)
            return each.steps.median.value, -each.solved, -each.final_score.value

        return sorted((standing(runs, self.protocol) for runs in self.by_agent.values()), key=rank)

    @property
    def failures(self) -> dict[str, str]:
        """The first error of each agent that had one."""
        return {run.agent: run.error for run in reversed(self.runs) if run.error is not None}

    def table(self) -> str:
        """The standings as a Markdown table."""
        columns: dict[str, Callable[[Standing], Any]] = {}
        if self.protocol.bandit:
            columns["Regret"] = lambda each: each.regret
        if self.protocol.threshold is not None:
            columns["Solved"] = lambda each: f"{each.solved}/{each.seeds}"
            columns["Steps to solve"] = lambda each: each.steps
            columns["CPU s to solve"] = lambda each: each.cpu_seconds
        columns["Final score"] = lambda each: each.final_score
        columns["CPU s in all"] = lambda each: number(each.total_cpu_seconds)
        columns["Start-up s"] = lambda each: f"{each.startup_seconds:.1f}"
        rows = []
        for each in self.standings:
            cells = [column(each) for column in columns.values()]
            cells = [cell if isinstance(cell, str) else show(cell, each.seeds) for cell in cells]
            if each.failed == each.seeds and not each.solved:
                cells = ["failed", *[""] * (len(cells) - 1)]
            rows.append([each.agent, *cells])
        return output.table(["Agent", *columns], rows)

    def notes(self) -> list[str]:
        """What a reader needs beside the table."""
        p = self.protocol
        notes = [
            f"Up to {p.steps:,} steps a run; the greedy policy is scored every {p.eval_every:,} "
            f"steps on {p.episodes:,} episodes."
        ]
        if p.threshold is not None:
            notes.append(
                f"Solved is a mean return of {p.threshold:g} ({_ORIGINS[str(p.threshold_from)]}), "
                "confirmed on a second set. Costs to solve are medians; > marks a lower bound from "
                "unsolved seeds."
            )
        elif not p.bandit:
            notes.append("This task has no threshold: give one to see the cost of solving it.")
        if p.bandit:
            notes.append("Agents are ranked by their regret in training, an interquartile mean.")
        end = "where each run stopped" if p.stop_when_solved else f"at {p.steps:,} steps"
        notes.append(
            f"Final scores are interquartile means, {end}. Parentheses hold 95% bootstrap "
            "intervals. CPU time leaves out scoring and start-up."
        )
        if any(run.clock == "wall" for run in self.runs):
            notes.append(
                "This system's CPU clock is too coarse, so times are elapsed ones: they hold only "
                "if each run had a core to itself."
            )
        if p.cap is not None:
            cut = sum(scoring.capped for run in self.runs for scoring in run.scorings)
            notes.append(f"Scored episodes are capped at {p.cap:,} steps, which cut {cut:,}.")
        if any("(Zoo" in agent for agent in self.by_agent):
            notes.append(f"Zoo: the tuned settings of RL Baselines3 Zoo {zoo.VERSION}.")
        for agent, runs in self.by_agent.items():
            if failed := [run for run in runs if run.error]:
                notes.append(
                    f"{agent} FAILED on {len(failed)} of {len(runs)} seeds; "
                    f"on seed {failed[0].seed}: {failed[0].error}"
                )
            elif (ended := max(run.scorings[-1].steps for run in runs)) < p.steps and not (
                p.stop_when_solved and all(run.solved for run in runs)
            ):
                notes.append(f"{agent} ended its own training after {ended:,} steps.")
            notes += _budget_notes(runs, p)
        return notes

    def __str__(self) -> str:
        return self._report(str)

    def _report(self, escape: Callable[[str], str]) -> str:
        notes = "\n".join(f"- {escape(note)}" for note in self.notes())
        return f"{escape(self.protocol.env)}\n\n{self.table()}\n\n{notes}"

    __repr__ = __str__

    def plot(self) -> "Figure":
        """Learning curves against steps and against CPU time; on a bandit, regret as well."""
        from pbrl_gym.experiments.comparing.curves import learning_curves

        return learning_curves(self.protocol, self.by_agent)

    def save(self, folder: PathLike) -> None:
        """Write table.md, curves.png, runs.csv, scorings.csv and settings.json into `folder`."""
        folder = Path(folder)
        output.save_csv(
            folder / "scorings.csv",
            ("agent", "seed", *Scoring._fields),
            ((run.agent, run.seed, *each) for run in self.runs for each in run.scorings),
        )
        rows = [_run_row(run, self.protocol) for run in self.runs]
        output.save_csv(folder / "runs.csv", list(rows[0]), [list(row.values()) for row in rows])
        has_sb3 = any("policy" in run.settings for run in self.runs)
        settings = {
            "protocol": dataclasses.asdict(self.protocol),
            "agents": {agent: runs[0].settings for agent, runs in self.by_agent.items()},
            "versions": output.versions(*(sb3.packages() if has_sb3 else ())),
        }
        output.save_json(folder / "settings.json", settings)
        write_text(folder / "table.md", f"# {self._report(_text)}\n")
        output.save_figure(self.plot(), folder / "curves.png")


def _budget_notes(runs: list[Run], protocol: Protocol) -> Iterator[str]:
    """Where an SB3 algorithm's budget was too short to judge it by, or longer than the others'."""
    first = runs[0]
    if first.rollout and first.rollout > protocol.budget(first):
        yield (f"{first.agent} is untrained: its first update comes after {first.rollout:,} steps.")
    if protocol.threshold is None or not first.zoo_steps or first.zoo_steps <= protocol.steps:
        return
    unsolved = sum(run.solved is None and run.error is None for run in runs)
    if any(run.scorings and run.scorings[-1] != protocol.final_scoring(run) for run in runs):
        yield f"{first.agent} trained on while unsolved, up to the Zoo's {first.zoo_steps:,} steps."
    elif unsolved:
        yield (
            f"{first.agent} is not shown to fail: {unsolved} of {len(runs)} seeds were stopped "
            f"short of the Zoo's {first.zoo_steps:,} steps. --zoo-budget (zoo_budget=True) lets "
            "them go on."
        )


def _text(text: str) -> str:
    """Users' text for a Markdown page, where it must not become markup."""
    return text.replace("<", r"\<").replace("[", r"\[")


def _run_row(run: Run, protocol: Protocol) -> dict[str, object]:
    last = protocol.final_scoring(run) if run.scorings else None
    return {
        "agent": run.agent,
        "seed": run.seed,
        "solved": run.solved is not None,
        "steps_to_solve": run.solved and run.solved.steps,
        "cpu_seconds_to_solve": run.solved and run.solved.cpu_seconds,
        "steps": last and last.steps,
        "cpu_seconds": last and last.cpu_seconds,
        "final_score": last and last.score,
        "regret": last and last.regret,
        "startup_seconds": run.startup_seconds,
        "engine": run.engine,
        "error": run.error,
    }
