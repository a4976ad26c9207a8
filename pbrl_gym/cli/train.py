"""`pbrl-gym train`."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import click

from pbrl_gym.aliases import Keywords
from pbrl_gym.cli import options, stopping
from pbrl_gym.files import require_writable

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("train")
@click.argument("env")
@options.agent
@options.rule
@click.option("--steps", type=float, default=100_000, help="Steps to train for.")
@options.seed
@options.signal
@options.settings
@options.env_kwargs
@click.option("--engine", default="auto", help="auto, python or compiled.")
@click.option("--episodes", type=click.IntRange(0), default=100, help="Greedy episodes to score.")
@click.option("--save", type=_FILE, help="Write the model here.")
@click.option("--plot", type=_FILE, help="Write the learning curve here.")
def command(
    env: str,
    agent: str,
    steps: float,
    seed: int,
    env_kwargs: Keywords,
    engine: Literal["auto", "python", "compiled"],
    episodes: int,
    save: Path | None,
    plot: Path | None,
    **chosen: Any,
) -> None:
    """Train an agent on ENV (an id, or module:Id) and score it."""
    from pbrl_gym.agents import agent_class
    from pbrl_gym.experiments.learning_curve import plot_history
    from pbrl_gym.experiments.scoring.evaluation import evaluate
    from pbrl_gym.storage import model_file
    from pbrl_gym.tasks.access import make_env

    keywords = options.agent_keywords(**chosen)
    model = agent_class(agent)(make_env(env, **env_kwargs), seed=seed, engine=engine, **keywords)
    for path in filter(None, (save, plot)):
        require_writable(path.parent)
    click.echo(repr(model))
    began = time.perf_counter()
    try:
        model.learn(steps, progress_bar=sys.stderr.isatty())
    finally:
        # An interrupt or a faulty environment must not cost what was learned.
        if save is not None and (model.num_timesteps or not steps):
            with stopping.saving():
                model.save(save)
                with suppress(OSError):  # a closed terminal must not cost the plot as well
                    click.echo(f"Saved the model to {model_file.with_suffix(save)}")
    seconds = time.perf_counter() - began
    if plot is not None:
        plot_history(model, plot, title=env)
    click.echo(
        f"Trained on {env} for {model.num_timesteps:,} steps and {len(model.history):,} episodes "
        f"in {seconds:.2f} s, start-up included ({model.engine} engine)"
    )
    if model.signal_passes > 1:
        click.echo(f"The signal was reused: read {model.signal_passes:,.1f} times over")
    if plot is not None:
        click.echo(f"Saved the learning curve to {plot}")
    if episodes:
        score = evaluate(model, env, episodes=episodes, seed=seed, env_kwargs=env_kwargs)
        click.echo(f"{model.label}, greedy: {score}")
