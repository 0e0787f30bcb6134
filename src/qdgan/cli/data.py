"""`qdgan data`."""

from typing import Any

import click

import qdgan


@click.group()
def data() -> None:
    """Make data sets."""


@data.command()
@click.option("--out", required=True, metavar="DIR", help="The folder to write.")
@click.option("--length", default=20, show_default=True, help="Tokens in each text.")
@click.option("--vocabulary", type=int, help="Tokens that a new oracle knows.  [default: 5000]")
@click.option("--weights", metavar="FILE", help="An existing oracle, as safetensors.")
@click.option("--texts", default=10_000, show_default=True, help="For training; half as many each held out.")
@click.option("--seed", default=0, show_default=True, help="Decides a new oracle, and the texts.")
def oracle(**options: Any) -> None:
    """Write the samples of a random LSTM, so that a generator's true quality can be measured.

    \b
    Example:
      qdgan data oracle --out data/oracle
    """
    qdgan.write_oracle(**options)
