"""`pbrl-gym tune`: search an agent's settings."""

import ast
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from pbrl_gym.aliases import Keywords
from pbrl_gym.cli import options


def _with_bare_words(axis: object) -> object:
    """`0.9,0.999,logit` or `[paper,standard]`, as if the shell had left the words their quotes."""

    def literal(word: re.Match[str]) -> str:
        return word[0].title() if word[0].lower() in ("true", "false", "none") else repr(word[0])

    if isinstance(axis, str):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(re.sub(r"(?<![\w.'\"])[A-Za-z]\w*", literal, axis))
    return axis


@click.command("tune")
@click.argument("env", default="pbrl_gym/PaperCartPole-v0")
@options.agent
@options.rule
@click.option(
    "--method",
    type=click.Choice(["search", "paper"]),
    default="search",
    help="'search' maximises mean return; 'paper' is the PBRL paper's procedure.",
)
@options.keywords("--space", "space", "Search NAME=LOW,HIGH or NAME=[A,B,C]. May be repeated.")
@options.settings
@options.env_kwargs
@options.signal
@click.option("--rounds", type=int, help="Rounds in each trial.")
@click.option("--episodes", type=int, help="Episodes in each round.")
@click.option("--trials", type=int, help="The most settings to try.")
@click.option("--target", type=float, help="Under 'paper', the mean steps that count as learned.")
@options.out("results/tune")
@options.seed
@options.jobs
@options.scheduler
def command(
    env: str,
    agent: str,
    rule: str | None,
    space: dict[str, object],
    settings: Keywords,
    source: str | None,
    channel: str | None,
    interval_ps: float | None,
    out: Path,
    jobs: int,
    scheduler: str | None,
    **keywords: Any,
) -> None:
    """Find good settings on ENV, and score them beside the defaults on fresh seeds.

    ENV is a Gymnasium id, by default the PBRL paper's cart-pole. --agent also takes
    module:Class, for a subclass of Agent.
    """
    from pbrl_gym.agents import agent_class
    from pbrl_gym.experiments.resuming.journal import Checkpoint
    from pbrl_gym.experiments.tuning.tuner import tune
    from pbrl_gym.experiments.workers import cluster

    kind = agent_class(agent)
    agent_kwargs = options.agent_keywords(settings, rule, source, channel, interval_ps)
    with Checkpoint(out) as checkpoint, cluster(scheduler):
        result = tune(
            kind,
            env,
            space={name: _with_bare_words(axis) for name, axis in space.items()} or None,
            agent_kwargs=agent_kwargs,
            n_jobs=jobs,
            progress_bar=sys.stderr.isatty(),
            checkpoint=checkpoint,
            **keywords,
        )
        result.save(out)
    click.echo(result)
    if result.best != result.defaults:
        chosen = {k: v for k, v in result.agent_kwargs.items() if k != "source"}
        flags = (f"--set {shlex.quote(f'{name}={value}')}" for name, value in chosen.items())
        click.echo(f"\nTo use them: {' '.join(flags)}")
    click.echo(f"The trials are in {out}")
