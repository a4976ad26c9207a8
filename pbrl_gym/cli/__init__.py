"""The `pbrl-gym` command. Each subcommand imports what it needs when it runs, so help is quick."""

import sys
from typing import Any

import click

from pbrl_gym.cli import compare, evaluate, reproduce_cvqnn, reproduce_pbrl, signal, train, tune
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


for _module in (train, evaluate, compare, tune, signal):
    main.add_command(_module.command)
for _module in (reproduce_pbrl, reproduce_cvqnn):
    reproduce.add_command(_module.command)
