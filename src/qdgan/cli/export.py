"""`qdgan export`."""

import click

import qdgan
from qdgan.cli.startup import load_torch


@click.command()
@click.argument("run")
@click.option("--out", metavar="DIR", help="The folder to write.  [default: RUN/export]")
def export(run: str, out: str | None) -> None:
    """Write a fine-tuned model as a folder that transformers loads, and print its path.

    \b
    Example:
      qdgan export runs/bart --out models/bart
    """
    load_torch()
    click.echo(qdgan.load(run, "cpu").export(out))
