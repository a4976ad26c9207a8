"""`pbrl-gym reproduce cvqnn`: the study of Bunch's thesis."""

from pathlib import Path

import click

from pbrl_gym.cli import options


@click.command("cvqnn")
@click.option("--quick", is_flag=True, help="Fewer runs and pulls, for a first look.")
@options.out("results/cvqnn")
@options.seed
@options.jobs
@options.scheduler
def command(quick: bool, out: Path, seed: int, jobs: int, scheduler: str | None) -> None:
    """Repeat the CV-QNN thesis: figures 3 to 6, regrets, the data, and a verdict on each claim.

    The circuit is computed exactly, with none of the original's Fock truncation.
    """
    import sys
    import tempfile

    from pbrl_gym.experiments import study_cvqnn, study_cvqnn_report
    from pbrl_gym.experiments.workers import cluster

    scale = study_cvqnn.QUICK if quick else study_cvqnn.FULL
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()  # a read-only folder fails now, not after the runs
    with cluster(scheduler):
        study = study_cvqnn.run_study(
            runs=scale["runs"],
            pulls=scale["pulls"],
            seed=seed,
            n_jobs=jobs,
            progress_bar=sys.stderr.isatty(),
        )
    click.echo(f"{study_cvqnn_report.save(study, out)}\nThe figures, data and report are in {out}")
