"""Options that several subcommands share."""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

SOURCES = "laser, laser:INTERVAL_PS, surrogate, normal, uniform, correlated:RHO or a file"


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    found = {}
    for pair in given:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE")
        try:
            # As a string, "false" would be true.
            found[name] = ast.literal_eval(text.title() if text in ("true", "false") else text)
        except (ValueError, SyntaxError):
            found[name] = text
    return found


def keywords(flag: str, name: str, help: str) -> Any:
    return click.option(flag, name, multiple=True, metavar="NAME=VALUE", callback=_pairs, help=help)


seed = click.option("--seed", type=click.IntRange(0), default=0, help="The random seed.")
jobs = click.option("--jobs", type=int, default=-1, help="Worker processes; -1 is every core.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
source = click.option("--source", help=f"The signal: {SOURCES}.")
channel = click.option("--channel", help="A file's channel, by name or number.")
interval = click.option("--interval-ps", type=float, help="Sample a file at this interval.")
agent = click.option(
    "--agent", default="pbrl", help="pbrl, q, cvqnn, tow, ucb, thompson or module:Class."
)
rule = click.option("--rule", help="The agent's rule; 'paper' is the published one.")
settings = keywords("--set", "settings", "A setting of the agent. May be repeated.")
env_kwargs = keywords("--env-arg", "env_kwargs", "A keyword of the environment. May be repeated.")


def out(default: str) -> Any:
    """The folder for a command's files."""
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("--out", type=folder, default=default, help="The folder for the results.")


def signal(command: Callable[..., Any]) -> Any:
    """--source, --channel and --interval-ps."""
    return source(channel(interval(command)))


def _number(name: str) -> float:
    try:
        return float(name.partition(":")[2])
    except ValueError:
        raise ValueError(f"the source {name!r} needs a number after its colon") from None


def make_source(name: str, channel: str | None = None, interval_ps: float | None = None) -> Any:
    """The source that --source names."""
    from pbrl_gym import sources

    kind, colon, _ = name.partition(":")
    if kind not in ("laser", "surrogate", "normal", "uniform", "correlated"):
        if not Path(name).exists():
            raise FileNotFoundError(f"there is no file {name!r}: a source is {SOURCES}")
        recording = sources.Recording.from_file(name, channel)
        return recording if interval_ps is None else recording.at(interval_ps)
    if channel is not None:
        raise ValueError(f"--channel is for files, not {name!r}")
    if kind in ("laser", "surrogate"):
        if colon and interval_ps is not None:
            raise ValueError(f"{name} already has an interval: remove --interval-ps")
        given: Any = _number(name) if colon else interval_ps
        laser = sources.LaserChaos() if given is None else sources.LaserChaos(given)
        return laser if kind == "laser" else sources.Surrogate(laser)
    if interval_ps is not None or bool(colon) != (kind == "correlated"):
        raise ValueError(f"a source is {SOURCES}, and noise has no interval; got {name!r}")
    if kind == "correlated":
        return sources.Correlated(_number(name))
    return sources.Normal() if kind == "normal" else sources.Uniform()


def agent_keywords(
    settings: dict[str, Any],
    rule: str | None,
    source: str | None,
    channel: str | None,
    interval_ps: float | None,
) -> dict[str, Any]:
    """An agent's keywords from --set, --rule and the `signal` options."""
    for name in settings.keys() & {"seed", "engine", "source"}:
        raise ValueError(f"{name} is not for --set: use --{name}")
    given = settings | ({"rule": rule} if rule else {})
    if (source, channel, interval_ps) != (None, None, None):
        given["source"] = make_source(source or "laser", channel, interval_ps)
    return given
