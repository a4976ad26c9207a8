"""The PBRL study's report and files."""

from pathlib import Path

from pbrl_gym.envs import paper
from pbrl_gym.experiments import output
from pbrl_gym.experiments.studies.pbrl import (
    FULL,
    NORMAL,
    STRIDES,
    Study,
    early_steps,
    early_variety,
)
from pbrl_gym.experiments.studies.pbrl_claims import SAMPLES_TO_JUDGE, control, judge
from pbrl_gym.experiments.studies.pbrl_figures import FIGURES, save_figures
from pbrl_gym.experiments.studies.verdicts import FAILS, HOLDS, OPEN, RISK, shown
from pbrl_gym.files import PathLike, write_text

_TITLE = "Parallel bandit architecture based on laser chaos for reinforcement learning"


def _signal_note(study: Study) -> str:
    if not study.is_recorded:
        return (
            "**The laser is simulated**, by the Lang-Kobayashi equations: the authors' recording "
            "is not public. Its parameters were chosen to put the autocorrelation's minimum at "
            "50 ps, so figure 2(a) is an input here, and no finding."
        )
    passes = max(run.signal_passes for run in study.sweep("chaos"))
    note = (
        f"**A recording stands in for the laser**: `{study.signal!r}`. A condition reads it up to "
        f"{passes:,.0f} times over, so the verdicts are about these samples, and another recording "
        "of the same device may differ."
    )
    if study.signal.length < SAMPLES_TO_JUDGE:
        note += f" Claims about the signal need {SAMPLES_TO_JUDGE:,} samples to be judged."
    if study.trough == STRIDES[-1]:
        note += (
            " Its autocorrelation is lowest at the last of the ten intervals: to sweep further, "
            "choose a longer first one with --interval-ps."
        )
    return note


def _control_note(study: Study) -> str:
    found, rho = control(study), study.autocorrelation[study.trough]
    rows = [
        ("The signal, over its surrogate", shown(found.signal)),
        (f"`Correlated({rho:.2f})`: its correlation of successive samples", shown(found.one_lag)),
        ("Noise with its autocorrelation at every lag (random phases)", shown(found.all_lags)),
        ("Left over: the first row minus the third", shown(found.rest)),
    ]
    reading = "No gain of the signal is resolved, so there is none to explain."
    if found.signal.low > 0 and study.signal.length >= SAMPLES_TO_JUDGE:
        one, every = (each.value / found.signal.value for each in (found.one_lag, found.all_lags))
        reading = (
            f"The correlation of successive samples gives about {one:.0%} of the signal's gain, "
            f"and the whole autocorrelation about {every:.0%}. "
            + ("Some gain is left over." if found.rest.low > 0 else "No further gain is resolved.")
        )
    return (
        f"Gains at {study.at(study.trough)}, in episodes 11 to 20, with intervals that hold "
        "together at 95%. The two kinds of noise are normal, and are set against independent "
        f"normal noise.\n\n{output.table(('Source', 'Gain in steps'), rows)}\n\n{reading}"
    )


def report(study: Study) -> str:
    """Each claim beside what was measured, the control, and what the paper leaves unsaid."""
    claims, normal = judge(study), study.runs[NORMAL]
    rounds, episodes, seed = (normal.settings[name] for name in ("rounds", "episodes", "seed"))
    verdicts = [claim.verdict for claim in claims]
    counts = ", ".join(f"{name}: {verdicts.count(name)}" for name in (HOLDS, FAILS, OPEN))
    scale = ""
    if rounds < FULL["rounds"] or episodes < FULL["episodes"]:
        scale = " This is below the paper's scale, so fewer claims can be resolved."
    rows = [(claim.figure, claim.text, claim.measured, claim.verdict) for claim in claims]
    position, velocity, angle, spin = (high for _, high in paper.BOUNDS)
    return f"""# Reproduction of the PBRL paper

Urushibara et al., "{_TITLE}".
Both agents run `rule="paper"` with the settings of its table 1, for {rounds:,} rounds of \
{episodes:,} episodes in each of 23 conditions: {study.total_steps:,} steps in all, from seed \
{seed}.{scale}

{_signal_note(study)}

## Claims

{output.table(("Figure", "Claim", "Measured", "Verdict"), rows)}

Of {len(claims)} claims, {counts}.

Steps are the mean of episodes 11 to 20. Intervals are over {len(normal.trace_rounds)} groups \
of rounds, and hold all together with {1 - RISK:.0%} confidence (Bonferroni). A claim holds if its \
intervals lie wholly on its side, and does not hold if they lie wholly against it. The ranges and \
margins in brackets are ours, as the paper gives no errors.

## How much is autocorrelation alone

{_control_note(study)}

## What the paper does not give

- The grid's ranges. We use position ±{position}, velocity ±{velocity}, angle ±{angle} and angular \
velocity ±{spin}, picked because they reproduce the paper.
- The signals' widths. We use standard deviations of {study.signal.std:g} levels for the laser and \
{normal.settings["source"].std:g} for normal noise, as table 1's scale factors imply.
- How the signal is read. We read one stream, one sample a step, and thresholds start at 0.
- Q-learning's start. Its table starts at 0, and ties go to the first action.
- The number of rounds, which is 9,000 in the text and 8,000 in figure 3's caption.
"""


def save(study: Study, folder: PathLike) -> str:
    """Write the figures, their data, the claims, the settings and the report, and return that."""
    folder, text = Path(folder), report(study)
    claims = judge(study)
    output.save_csv(folder / "claims.csv", claims[0]._fields, claims)
    rows, settings = [], []
    for (kind, value), run in study.runs.items():
        swept = kind in ("chaos", "surrogate", "matched")
        rho = getattr(run.settings.get("source"), "rho", None)
        early = (*run.estimate(early_steps(run)), *run.estimate(early_variety(run)))
        fom = run.fom if run.fom < run.settings["episodes"] else None  # not reached
        rows.append((kind, study.interval(value) if swept else None, rho, fom, *early))
        settings.append({"condition": kind} | run.settings)
    header = "condition", f"interval_{study.unit}", "rho", "fom", "steps", "se_steps", "variety"
    output.save_csv(folder / "conditions.csv", (*header, "se_variety"), output.plain(rows))
    content = {"versions": output.versions("scipy"), "total_steps": study.total_steps}
    output.save_json(folder / "settings.json", content | {"conditions": settings})
    save_figures(study, folder)
    pictures = "\n".join(f"![Figure {name}](figure_{name}.png)" for name in FIGURES)
    write_text(folder / "report.md", f"{text}\n## Figures\n\n{pictures}\n")
    return text
