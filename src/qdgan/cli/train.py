"""`qdgan train`."""

from collections.abc import Callable
from typing import Any, get_args

import click

import qdgan
from qdgan.config import Settings, flag

METAVARS: dict[Any, str] = {int: "N", float: "X"}


def shared_settings(command: Callable[..., None]) -> Callable[..., None]:
    """An option for each field of `Settings`, which does the checking."""
    for name, field in reversed(Settings.model_fields.items()):
        choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
        default = "from the data" if field.annotation in METAVARS and field.default is None else field.default
        command = click.option(
            f"--{flag(name)}",
            metavar="|".join(choices) or METAVARS.get(field.annotation, "TEXT"),
            help=f"{field.description}" + f"  [default: {default}]" * (default is not None),
        )(command)
    return command


@click.command()
@click.argument("data")
@click.option("--out", required=True, metavar="RUN", help="The folder for the run.")
@click.option("--pi", metavar="X", help="From 0 (varied, as MLE) to just below 1 (careful).  [default: 0.5]")
@click.option("--estimator", metavar="batch|literal", help="How π weighs a text.  [default: batch]")
@shared_settings
@click.option("--config", metavar="FILE.toml|PRESET", help="Settings, which these options override.")
@click.option("--resume", is_flag=True, help="Continue the interrupted run in --out.")
def train(data: str, out: str, **options: Any) -> None:
    """Train a generator on your texts.

    DATA is a text file with one text a line, a table (CSV, TSV, JSON Lines, Parquet), or a folder with
    train, valid and test files.

    \b
    Example:
      qdgan train captions.txt --pi 0.9 --out runs/sharp
    """
    qdgan.train(data, out, **options)
