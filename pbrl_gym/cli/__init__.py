"""The `pbrl-gym` command. Each subcommand imports what it needs when it runs, so help is quick."""

import importlib
import importlib.util
import sys
from typing import Any

import click

from pbrl_gym.version import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # As with `python -m`, `module:Id` finds a module in the current folder.
        sys.path.append("")
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from error  # without the usage lines
        except BrokenPipeError:
            raise
        except (ValueError, TypeError, OSError, ImportError) as error:
            raise click.ClickException(" ".join(str(error).split())) from error


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Agents from photonic reinforcement learning."""


@main.group()
def reproduce() -> None:
    """Repeat a published study, with its figures, data and a report."""


for _name in (
    "train",
    "evaluate",
    "compare",
    "tune",
    "signal",
    "reproduce_pbrl",
    "reproduce_cvqnn",
):
    if importlib.util.find_spec(f"pbrl_gym.cli.{_name}"):
        _module = importlib.import_module(f"pbrl_gym.cli.{_name}")
        (reproduce if "_" in _name else main).add_command(_module.command)
