"""`pbrl-gym reproduce cvqnn`: the study of Bunch's thesis."""

import sys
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
    from pbrl_gym.experiments.resuming.journal import Checkpoint
    from pbrl_gym.experiments.studies import cvqnn, cvqnn_report
    from pbrl_gym.experiments.workers import cluster

    scale = cvqnn.QUICK if quick else cvqnn.FULL
    with Checkpoint(out) as checkpoint, cluster(scheduler):
        study = cvqnn.run_study(
            runs=scale["runs"],
            pulls=scale["pulls"],
            seed=seed,
            n_jobs=jobs,
            progress_bar=sys.stderr.isatty(),
            checkpoint=checkpoint,
        )
        report = cvqnn_report.save(study, out)
    click.echo(f"{report}\nThe figures, data and report are in {out}")
