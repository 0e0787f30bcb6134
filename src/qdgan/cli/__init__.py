"""The command line: arguments in, library calls, output."""

import atexit
import io
import os
import re
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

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
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """As the process's own program. A caller that has more to do passes arguments."""
        if args or kwargs:
            return self.main(*args, **kwargs)
        status: list[int] = []
        atexit.register(_leave, status)  # the first registered runs last
        # Ending in order removes half-written files, and Numba's lock, whose leak Python would warn of.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            self.main()
        except SystemExit as end:
            status += [end.code] if isinstance(end.code, int) else []
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"qdgan.cli.{cmd_name}"), cmd_name)
        _examples(command)
        return command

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


def _leave(status: list[int]) -> None:
    """Python would go on to free torch's objects one by one, which takes a third of a short command."""
    with suppress(OSError, AttributeError):  # a stream that is full or closed gets the usual ending
        sys.stdout.flush()
        sys.stderr.flush()
        if status:
            os._exit(*status)


def _examples(command: click.Command) -> list[str]:
    """A command's first example. A group's help gets one of each of its commands."""
    if not isinstance(command, click.Group):
        return re.findall(r"^ +(qdgan .*)", command.help or "", re.MULTILINE)[:1]
    lines = [line for own in command.commands.values() for line in _examples(own)]
    command.epilog = "\n  ".join(["\b\nExamples:", *lines])
    return lines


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
    """Train text generators with a dial between quality and diversity, and measure that balance.

    \b
    Examples:
      qdgan train captions.txt --out runs/mine
      qdgan generate runs/mine -n 20 --novel
      qdgan score outputs.txt --references captions.txt
    """
