"""`qdgan serve`, and the options that `qdgan rate` shares with it."""

from collections.abc import Callable
from typing import Any

import click

import qdgan


def listening(port: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    ports = click.IntRange(0, 65_535)
    first = click.option("--port", type=ports, default=port, show_default=True, help="0 takes a free one.")
    second = click.option(
        "--host",
        default="127.0.0.1",
        show_default=True,
        help="The address to listen on. 0.0.0.0 lets in other machines, with a token.",
    )
    third = click.option(
        "--allow-host",
        "allow_hosts",
        metavar="NAME",
        multiple=True,
        help="A further name for this server, such as a proxy's. It turns on the token.",
    )
    return lambda command: first(second(third(command)))


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@listening(8000)
def serve(runs: tuple[str, ...], **options: Any) -> None:
    """Try runs side by side in the browser, or through a JSON interface.

    \b
    Example:
      qdgan serve runs/mle runs/sharp
    """
    qdgan.serve(runs, **options)
