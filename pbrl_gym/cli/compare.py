"""`pbrl-gym compare`."""

import inspect
import sys
from pathlib import Path
from typing import Any

import click

from pbrl_gym.aliases import Keywords
from pbrl_gym.cli import options


def _names(agents: str | None, env: str, env_kwargs: dict[str, object]) -> list[str]:
    from pbrl_gym.experiments.comparing.agent_specs import default_names
    from pbrl_gym.tasks.access import make_env

    if agents is None:
        with make_env(env, **env_kwargs) as made:
            actions = made.action_space
        return default_names(actions)
    names = [name.strip() for name in agents.split(",") if name.strip()]
    return [name if ":" in name else name.lower() for name in names]


def _with_settings(names: list[str], settings: Keywords) -> list[tuple[str, Keywords]]:
    """Each agent with its share of the AGENT.NAME=VALUE settings."""
    keywords: dict[str, Keywords] = {name: {} for name in names}
    for key, value in settings.items():
        agent, _, setting = key.rpartition(".")
        if not agent and len(keywords) == 1:
            agent = names[0]
        if agent not in keywords:
            raise ValueError(
                f"--set {key}: write AGENT.{setting}=VALUE, with AGENT among {', '.join(names)}"
            )
        keywords[agent][setting] = value
    return [(name, keywords[name]) for name in names]


def _check_names(configured: list[tuple[str, Keywords]]) -> None:
    """Refuse a misspelt setting of our agents now, and not after the others have trained."""
    from pbrl_gym.agents import NAMES, Agent, agent_class

    shared = inspect.signature(Agent).parameters
    for name, keywords in configured:
        if name in NAMES:
            own = {key: value for key, value in keywords.items() if key not in shared}
            agent_class(name).Settings.from_keywords(NAMES[name], own)


@click.command("compare")
@click.argument("env")
@click.option(
    "--agents",
    show_default="those of pbrl,q,ppo,dqn,a2c,sac,td3 that can act in ENV",
    help="A list of pbrl, q, cvqnn, tow, ucb, thompson, ppo, dqn, a2c, sac, td3 or module:Class.",
)
@click.option("--steps", type=int, show_default="50,000", help="Each run's budget of steps.")
@click.option(
    "--zoo-budget/--no-zoo-budget",
    default=None,
    show_default="on unless --steps is given",
    help="Let an algorithm with the Zoo's settings train on past --steps, until it solves the task "
    "or has had the Zoo's budget.",
)
@click.option("--seeds", type=int, default=5, help="Runs of each agent, with seeds from --seed.")
@options.seed
@click.option("--threshold", type=float, help="The mean return that solves the task.")
@click.option("--eval-every", type=int, show_default="steps / 50", help="Steps between scorings.")
@click.option(
    "--episodes", type=int, show_default="100; 1000 on toy-text", help="Episodes in a scoring."
)
@click.option(
    "--max-steps",
    type=int,
    show_default="1000 if there is no time limit",
    help="Cut scored episodes here.",
)
@click.option("--stop-when-solved", is_flag=True, help="End each run once it has solved the task.")
@options.settings
@options.env_kwargs
@options.signal
@options.jobs
@options.scheduler
@options.out("results/compare")
def command(
    env: str,
    agents: str | None,
    settings: Keywords,
    source: str | None,
    channel: str | None,
    interval_ps: float | None,
    jobs: int,
    scheduler: str | None,
    out: Path,
    **terms: Any,
) -> None:
    """Compare agents on ENV, a Gymnasium id or module:Id.

    Name the agent in a setting: --set pbrl.rule=paper. SB3's algorithms take RL Baselines3 Zoo's
    tuned settings where it has them, unless told --set ppo.zoo=false.
    """
    from pbrl_gym.experiments import workers
    from pbrl_gym.experiments.comparing.comparison import compare
    from pbrl_gym.experiments.resuming.journal import Checkpoint

    configured = _with_settings(_names(agents, env, terms["env_kwargs"]), settings)
    _check_names(configured)
    terms |= options.agent_keywords({}, None, source, channel, interval_ps)
    terms |= {"n_jobs": jobs, "progress_bar": sys.stderr.isatty()}
    with Checkpoint(out) as checkpoint:
        with workers.cluster(scheduler):
            result = compare(env, configured, checkpoint=checkpoint, **terms)
        if not any(run.scorings for run in result.runs):
            causes = (f"{agent} failed with {error}" for agent, error in result.failures.items())
            raise click.ClickException("; ".join(causes))
        result.save(out)
    click.echo(result)
    click.echo(f"\nThe table, curves and raw data are in {out}")
    if result.failures:
        raise click.ClickException(
            f"{', '.join(result.failures)} failed: the cause is listed above"
        )
