"""The `pbrl-gym` command. Each subcommand imports what it needs when it runs, so help is quick."""

import sys
from functools import partial
from typing import Any

import click

from pbrl_gym.cli import compare, evaluate, reproduce_cvqnn, reproduce_pbrl, signal, train, tune
from pbrl_gym.cli.encoding import spell_out_missing_characters
from pbrl_gym.cli.stopping import run_stoppably
from pbrl_gym.version import __version__


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        spell_out_missing_characters()  # here, as --help prints before any command is invoked
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> object:
        return run_stoppably(partial(self._with_short_errors, ctx))

    def _with_short_errors(self, ctx: click.Context) -> object:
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
