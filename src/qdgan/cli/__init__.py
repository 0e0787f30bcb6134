"""The command line: arguments in, library calls, output."""

import io
import os
import sys
from importlib import import_module

import click

from qdgan.errors import InputError, ToldElsewhere

# Each command is the function of that name in the module of that name, imported only when needed.
COMMANDS = ("demo", "train", "generate", "score", "compare", "sweep", "serve", "rate", "export", "data")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"qdgan.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # the locale's encoding may lack a text's letters
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has enough, as with `| head`. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except ToldElsewhere:
            ctx.exit(2)
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="qdgan")
def main() -> None:
    """Train text generators with a dial between quality and diversity, and measure that balance."""
