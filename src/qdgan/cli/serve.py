"""`qdgan serve`."""

from typing import Any

import click

import qdgan
from qdgan.cli.options import listening
from qdgan.cli.startup import load_torch


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@listening(8000)
def serve(runs: tuple[str, ...], **options: Any) -> None:
    """Try runs side by side in the browser, or through a JSON interface.

    \b
    Example:
      qdgan serve runs/mle runs/sharp
    """
    load_torch()
    qdgan.serve(runs, **options)
