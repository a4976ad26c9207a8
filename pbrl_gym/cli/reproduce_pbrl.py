"""`pbrl-gym reproduce pbrl`: the study of Urushibara et al."""

import sys
from pathlib import Path
from typing import cast

import click

from pbrl_gym.cli import options


@click.command("pbrl")
@click.option("--quick", is_flag=True, help="Fewer rounds and episodes, for a first look.")
@click.option("--rounds", type=int, help="Rounds in each condition, in place of 9,000.")
@click.option("--episodes", type=int, help="Episodes in each round, in place of 1,000.")
@options.signal
@options.out("results/pbrl")
@options.seed
@options.jobs
@options.scheduler
def command(
    quick: bool,
    rounds: int | None,
    episodes: int | None,
    source: str | None,
    channel: str | None,
    interval_ps: float | None,
    out: Path,
    seed: int,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Repeat the PBRL paper: figures 2, 3, 4 and S1, their data, and a verdict on each claim.

    The laser is simulated, unless --source names a file with your own recording. --interval-ps
    is the shortest of the ten sampling intervals, 10 ps by default.
    """
    from pbrl_gym.experiments.resuming.journal import Checkpoint
    from pbrl_gym.experiments.studies import pbrl, pbrl_report
    from pbrl_gym.experiments.workers import cluster
    from pbrl_gym.sources import LaserChaos, Recording

    signal = options.make_source(source or "laser", channel)
    if isinstance(signal, LaserChaos):
        interval_ps = signal.interval_ps if ":" in (source or "") else interval_ps
    # The study itself refuses any other source that is no recording.
    recording = None if isinstance(signal, LaserChaos) else cast(Recording, signal)
    scale = pbrl.QUICK if quick else pbrl.FULL
    with Checkpoint(out) as checkpoint, cluster(scheduler):
        study = pbrl.run_study(
            recording,
            interval_ps=interval_ps,
            rounds=scale["rounds"] if rounds is None else rounds,
            episodes=scale["episodes"] if episodes is None else episodes,
            seed=seed,
            n_jobs=jobs,
            progress_bar=sys.stderr.isatty(),
            checkpoint=checkpoint,
        )
        report = pbrl_report.save(study, out)
    click.echo(f"{report}\nThe figures, data and report are in {out}")
