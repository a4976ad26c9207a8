"""`pbrl-gym signal`: does my signal help, and at which sampling interval?"""

import sys
from pathlib import Path

import click

from pbrl_gym.cli import options
from pbrl_gym.files import require_writable


@click.command("signal")
@click.argument("source")
@options.channel
@click.option("--rounds", type=click.IntRange(1), default=8192, help="Rounds at each interval.")
@options.out("results/signal")
@options.seed
@options.jobs
@options.scheduler
def command(
    source: str,
    channel: str | None,
    rounds: int,
    out: Path,
    seed: int,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Find whether a signal helps learning, and its best sampling interval.

    SOURCE is an oscilloscope's text or .npy file, or one of laser, surrogate, normal, uniform
    and correlated:RHO.
    """
    from pbrl_gym.experiments.studies.signal_study import study_signal
    from pbrl_gym.experiments.workers import cluster

    signal = options.make_source(source, channel)
    require_writable(out)
    watched = sys.stderr.isatty()
    with cluster(scheduler):
        result = study_signal(signal, rounds=rounds, seed=seed, n_jobs=jobs, progress_bar=watched)
    result.save(out)
    click.echo(f"Plots and tables are in {out}\n\n{result.report()}")
