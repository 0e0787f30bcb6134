"""`qdgan demo`."""

from pathlib import Path

import click


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="qdgan-demo",
    show_default=True,
    help="The folder for the data, runs and reports.",
)
def demo(out: Path) -> None:
    """Train and compare small generators, with no download.

    \b
    Example:
      qdgan demo --out my-demo
    """
    from qdgan.demo import demonstrate

    for line in demonstrate(out):
        click.echo(line)
