"""Options that several subcommands share."""

import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from pbrl_gym.aliases import Keywords

if TYPE_CHECKING:
    from pbrl_gym.sources import Recording, Source

Command = TypeVar("Command", bound=Callable[..., object])

SOURCES = "laser, laser:INTERVAL_PS, surrogate, normal, uniform, correlated:RHO or a file"
_FILE_KEYWORDS = "pbrl_gym.file_keywords"
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def _pairs(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, object]:
    found: dict[str, object] = {}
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


def keywords(flag: str, name: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, name, multiple=True, metavar="NAME=VALUE", callback=_pairs, help=help)


seed = click.option("--seed", type=click.IntRange(0), default=0, help="The random seed.")
jobs = click.option("--jobs", type=int, default=-1, help="Worker processes; -1 is every core.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
source = click.option("--source", help=f"The signal: {SOURCES}.")
interval = click.option("--interval-ps", type=float, help="Sample a file at this interval.")
agent = click.option(
    "--agent", default="pbrl", help="pbrl, q, cvqnn, tow, ucb, thompson or module:Class."
)
rule = click.option("--rule", help="The agent's rule; 'paper' is the published one.")
settings = keywords("--set", "settings", "A setting of the agent. May be repeated.")
env_kwargs = keywords("--env-arg", "env_kwargs", "A keyword of the environment. May be repeated.")


def out(default: str) -> Callable[[Command], Command]:
    """The folder for a command's files."""
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("--out", type=folder, default=default, help="The folder for the results.")


def _keep_for_reader(context: click.Context, option: click.Parameter, value: object) -> None:
    """Leave a keyword of `Recording.from_file` where `make_source` finds it."""
    if value is None:
        return
    if option.name == "time" and str(value).lower() == "none":
        value = None
    if option.name == "delimiter":
        value = _DELIMITERS.get(str(value), value)
    context.meta.setdefault(_FILE_KEYWORDS, {})[option.name] = value


def _reader_option(
    flag: str, keyword: str, kind: type, metavar: str, help: str
) -> Callable[[Command], Command]:
    return click.option(
        flag,
        keyword,
        type=kind,
        metavar=metavar,
        expose_value=False,
        callback=_keep_for_reader,
        help=help,
    )


def _file_keywords() -> Keywords:
    context = click.get_current_context(silent=True)
    return {} if context is None else context.meta.get(_FILE_KEYWORDS, {})


# The flag, the keyword of `Recording.from_file`, its type, its placeholder and its help.
_READER_OPTIONS = (
    ("--file-interval", "interval", float, "SECONDS", "The interval between a file's samples."),
    ("--time", "time", str, "COLUMN", "A file's time column, by name or number, or 'none'."),
    ("--delimiter", "delimiter", str, "CHAR", "What parts a file's cells; also 'tab' or 'space'."),
    ("--decimal", "decimal", str, "MARK", "A file's decimal mark: '.' or ','."),
    ("--skip-rows", "skip_rows", int, "N", "The lines at a file's top that hold no samples."),
    ("--encoding", "encoding", str, "NAME", "A file's encoding, such as cp1252 or gbk."),
)


def channel(command: Command) -> Command:
    """--channel, and the options for reading a file, which go straight to `make_source`."""
    for declared in reversed(_READER_OPTIONS):
        command = _reader_option(*declared)(command)
    return click.option("--channel", help="A file's channel, by name or number.")(command)


def signal(command: Command) -> Command:
    """--source, --channel, the options for reading a file, and --interval-ps."""
    return source(channel(interval(command)))


def _in_flags(message: str) -> str:
    """A message of the reader's, with each keyword that it advises written as an option."""
    message = message.replace("time=None", "--time none")
    for flag, keyword, *_ in (("--channel", "channel"), *_READER_OPTIONS):
        message = re.sub(rf"(?<= ){keyword}=(?=['\d])", f"{flag} ", message)
        message = re.sub(rf"(?<= ){keyword}=(?=[ ,]|$)", flag, message)
    return message


def _read_file(name: str, channel: str | None, interval_ps: float | None) -> "Recording":
    from pbrl_gym.sources import Recording

    if not Path(name).exists():
        raise FileNotFoundError(f"there is no file {name!r}: a source is {SOURCES}")
    try:
        recording = Recording.from_file(name, channel, **_file_keywords())
    except ValueError as error:
        raise ValueError(_in_flags(str(error))) from error
    if interval_ps is None:
        return recording
    if recording.interval is None:
        raise ValueError(f"{name} states no interval: --interval-ps needs --file-interval SECONDS")
    return recording.at(interval_ps)


def _number(name: str) -> float:
    try:
        return float(name.partition(":")[2])
    except ValueError:
        raise ValueError(f"the source {name!r} needs a number after its colon") from None


def make_source(
    name: str, channel: str | None = None, interval_ps: float | None = None
) -> "Source":
    """The source that --source names."""
    from pbrl_gym import sources

    kind, colon, _ = name.partition(":")
    if kind not in ("laser", "surrogate", "normal", "uniform", "correlated"):
        return _read_file(name, channel, interval_ps)
    if channel is not None:
        raise ValueError(f"--channel is for files, not {name!r}")
    for flag, keyword, *_ in _READER_OPTIONS:
        if keyword in _file_keywords():
            raise ValueError(f"{flag} is for files, not {name!r}")
    if kind in ("laser", "surrogate"):
        if colon and interval_ps is not None:
            raise ValueError(f"{name} already has an interval: remove --interval-ps")
        given = _number(name) if colon else interval_ps
        laser = sources.LaserChaos() if given is None else sources.LaserChaos(given)
        return laser if kind == "laser" else sources.Surrogate(laser)
    if interval_ps is not None or bool(colon) != (kind == "correlated"):
        raise ValueError(f"a source is {SOURCES}, and noise has no interval; got {name!r}")
    if kind == "correlated":
        return sources.Correlated(_number(name))
    return sources.Normal() if kind == "normal" else sources.Uniform()


def agent_keywords(
    settings: Keywords,
    rule: str | None,
    source: str | None,
    channel: str | None,
    interval_ps: float | None,
) -> Keywords:
    """An agent's keywords from --set, --rule and the `signal` options."""
    for name in settings.keys() & {"seed", "engine", "source"}:
        raise ValueError(f"{name} is not for --set: use --{name}")
    given = settings | ({"rule": rule} if rule else {})
    if (source, channel, interval_ps) != (None, None, None) or _file_keywords():
        given["source"] = make_source(source or "laser", channel, interval_ps)
    return given
