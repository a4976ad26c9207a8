"""The CV-QNN study's figures, data and report."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pbrl_gym.envs.bandits import THESIS_SCHEDULE
from pbrl_gym.experiments import output
from pbrl_gym.experiments.studies.cvqnn import FULL, SIGMAS, SWITCH, Study
from pbrl_gym.experiments.studies.cvqnn_claims import judge
from pbrl_gym.files import PathLike, write_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_JUDGED = "published", "default"
_FIRST_FIGURE = 3
_BEFORE, _AFTER = (means for _, means in THESIS_SCHEDULE)

_NOTES = """\
- **No truncation.** These runs use the exact backend, which has none of the original's \
truncation. The original simulated ten Fock states per mode with inputs of up to nine photons on \
average, and that changes the weights. So a claim that fails here fails for the circuit that \
the thesis describes, and may yet describe its simulation.
- **The thesis is followed where its code differs.** The author's public code adds a second \
noise term, of standard deviation 1, to every reward.
- **The default rule is ours**, not the thesis's. Its verdicts are no evidence for the thesis.
- **No entanglement.** The thesis says that the beamsplitters entangle the modes. They act on \
coherent states, which stay a product, and every later gate acts on one mode.
- **Arm 1 over arm 2 is no mistake.** The thesis reads it as one, but after the switch arm 1 pays \
more than arm 2.
- Verdicts rest on 95% t intervals over the runs, shown in brackets and widened by Bonferroni's \
rule where a claim has several. "Not resolved" means that an interval holds both answers."""


def _mean_and_error(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return runs.mean(axis=0), runs.std(axis=0, ddof=1) / math.sqrt(len(runs))


def _finish(axes: "Axes", title: str, ylabel: str) -> None:
    axes.axvline(SWITCH, color="grey", linestyle=":", linewidth=1)
    axes.set(title=title, xlabel="Pull", ylabel=ylabel)


def arm_figure(study: Study, level: int) -> "Figure":
    """The thesis's figure for the `level`th σ: accumulated reward by arm, under both rules."""
    made, panels = output.figure(1, 2, (4.2, 3.4))
    for axes, agent in zip(panels, _JUDGED, strict=True):
        curves = study.curves[agent]
        mean, error = _mean_and_error(curves.rewards[level])
        for arm, (before, after) in enumerate(zip(_BEFORE, _AFTER, strict=True)):
            name = f"Arm {arm + 1}: {before:g}, then {after:g}"
            output.band(axes, study.axis, mean[:, arm], error[:, arm], name)
        _finish(axes, curves.label, "Accumulated reward")
    panels[1].legend(loc="upper left", fontsize="small")
    made.suptitle(f"σ = {SIGMAS[level]:g}: mean of {study.runs} runs, ± 1 standard error")
    return made


def regret_figure(study: Study) -> "Figure":
    """Every agent's accumulated regret, with a panel for each σ."""
    made, panels = output.figure(2, 2, (4.2, 3.4))
    for level, axes in enumerate(panels.flat):
        for name, curves in study.curves.items():
            mean, error = _mean_and_error(curves.regret[level])
            style = "--" if name in ("q", "thompson") else "-"  # these would hide other curves
            output.band(axes, study.axis, mean, error, curves.label, linestyle=style)
        highest = max(curves.regret.max() for curves in study.curves.values())
        axes.set(yscale="log", ylim=(1, 1.5 * highest))
        _finish(axes, f"σ = {SIGMAS[level]:g}", "Accumulated regret")
    handles = panels[0, 0].get_legend_handles_labels()
    made.legend(*handles, loc="outside lower center", ncols=4, fontsize="small")
    made.suptitle(f"Mean of {study.runs} runs, ± 1 standard error")
    return made


def _curve_rows(study: Study) -> Iterator[list[object]]:
    for curves in study.curves.values():
        for sigma, rewards, regret in zip(SIGMAS, curves.rewards, curves.regret, strict=True):
            paired = np.stack(_mean_and_error(np.dstack([regret, rewards])), axis=2)
            rows = paired.reshape(len(paired), -1).round(4).tolist()
            for pull, row in zip(study.axis.tolist(), rows, strict=True):
                yield [curves.label, sigma, pull, *row]


def _run_rows(study: Study) -> Iterator[list[object]]:
    for curves in study.curves.values():
        ends = curves.regret[:, :, -1], study.late_rate(curves.best), curves.rewards[:, :, -1]
        figures = np.dstack(ends).round(4)
        for level, run in np.ndindex(figures.shape[:2]):
            yield [curves.label, SIGMAS[level], run + 1, *figures[level, run].tolist()]


def _standings(study: Study) -> str:
    rows = []
    for curves in study.curves.values():
        regrets, errors = _mean_and_error(curves.regret[:, :, -1].T)
        cells = zip(regrets, errors, study.late_rate(curves.best).mean(axis=1), strict=True)
        rows.append([curves.label, *(f"{r:,.0f} ± {e:,.0f} ({s:.2f})" for r, e, s in cells)])
    return (
        f"Total regret ± 1 standard error, and the share of the last {study.late:,} pulls on the "
        f"best arm.\n\n{output.table(['Agent', *(f'σ {sigma:g}' for sigma in SIGMAS)], rows)}"
    )


def save(study: Study, folder: PathLike) -> str:
    """Write the figures, the data and `report.md` to `folder`, and return a summary."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    figures = {f"figure{_FIRST_FIGURE + k}": arm_figure(study, k) for k in range(len(SIGMAS))}
    figures["regret"] = regret_figure(study)
    for name, made in figures.items():
        output.save_figure(made, folder / f"{name}.png")

    arms = [f"reward_arm{arm + 1}" for arm in range(len(_AFTER))]
    paired = [f"{kind}_{name}" for name in ("regret", *arms) for kind in ("mean", "se")]
    output.save_csv(folder / "curves.csv", ["agent", "sigma", "pull", *paired], _curve_rows(study))
    header = ["agent", "sigma", "run", "regret", "late_best_share", *arms]
    output.save_csv(folder / "runs.csv", header, _run_rows(study))
    agents = {curves.label: curves.settings for curves in study.curves.values()}
    scale = {"runs": study.runs, "pulls": study.pulls, "seed": study.seed, "sigmas": SIGMAS}
    output.save_json(
        folder / "settings.json", scale | {"agents": agents, "versions": output.versions("scipy")}
    )

    judged = {study.curves[agent].label: judge(study, agent) for agent in _JUDGED}
    claims = list(zip(*judged.values(), strict=True))
    verdicts = output.table(
        ["Claim", "Figure", *judged],
        [(each[0].name, each[0].figure, *(claim.verdict for claim in each)) for each in claims],
    )
    reduced = study.runs < FULL["runs"] or study.pulls < FULL["pulls"]
    size = f"{study.runs} runs of {study.pulls:,} pulls at each σ, with seed {study.seed}"
    size += ". This is smaller than the thesis's study." if reduced else "."
    parts = [
        "# The CV-QNN thesis, repeated",
        'Bunch (2019), "Solving the Stochastic Multi-Armed Bandit Problem on a Photonic Quantum '
        f'Computer". Arms 1 to 4 pay {_BEFORE} for {SWITCH:,} pulls and then {_AFTER}, plus normal '
        f"noise of standard deviation σ. {size}",
        f"## Claims\n\n{verdicts}\n\n{_NOTES}",
    ]
    for each in claims:
        lines = [
            f"- {label}: **{claim.verdict}**. {claim.measured}."
            for label, claim in zip(judged, each, strict=True)
        ]
        parts.append(f"### {each[0].name}\n\n{each[0].text}\n\n" + "\n".join(lines))
    parts += [f"## All agents\n\n{_standings(study)}", "## Figures"]
    parts += [f"![{name}]({name}.png)" for name in figures]
    write_text(folder / "report.md", "\n\n".join(parts) + "\n")
    return f"{size}\n\n{verdicts}\n\n{_standings(study)}\n"
