"""The command line: arguments in, library calls, output."""

import io
import sys
from importlib import import_module

import click

from qdgan.errors import InputError, ToldElsewhere

# Each command is the function of that name in the module of that name, imported only when needed.
COMMANDS = (
    "demo",
    "train",
    "generate",
    "score",
    "compare",
    "sweep",
    "experiment",
    "serve",
    "rate",
    "export",
    "data",
)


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
        except BrokenPipeError:  # the reader has enough, as with `| head`
            _output_fault()
        except ToldElsewhere:
            ctx.exit(2)
        except (InputError, OSError, MemoryError) as error:
            from qdgan.progress import say

            say(f"Error: {_output_fault() or _explained(error)}")
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)


def _output_fault() -> str | None:
    """If standard output cannot take what is waiting for it, drop that and say why."""
    from qdgan.progress import discard

    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError as error:
        discard(sys.stdout)
        return f"The output is not complete: {error.strerror}. Mend that, or send it elsewhere."
    return None


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is too little memory. Close other programs, or give fewer texts."
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Mend that, and run the command again."
    return str(error)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="qdgan")
def main() -> None:
    """Train text generators with a dial between quality and diversity, and measure that balance."""
