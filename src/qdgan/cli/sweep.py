"""`qdgan sweep`."""

from typing import Any

import click

import qdgan
from qdgan.cli.score import metrics_option, models_option


def _numbers(ctx: click.Context, option: click.Parameter, given: str | None) -> list[float] | None:
    return None if given is None else [click.FLOAT(part, option, ctx) for part in given.split(",")]


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="The folder for report.html and points.csv.")
@click.option("--temperatures", metavar="A,B", callback=_numbers, help="[default: 0.5 to 1.3, by 0.05]")
@metrics_option
@click.option(
    "-n", type=int, help="Samples at each point.  [default: as many as validation texts, up to 5000]"
)
@click.option("--seed", default=0, show_default=True, help="Decides the samples.")
@models_option
def sweep(runs: tuple[str, ...], out: str, **options: Any) -> None:
    """Compare runs over temperature, and say which to use.

    Besides the metrics below there are nll-test and entropy, and for runs on an oracle's data nll-oracle,
    forward-kl and reverse-kl.

    \b
    Example:
      qdgan sweep runs/mle runs/sharp --out report
    """
    from qdgan.evaluation.frontier import recommend

    click.echo(recommend(qdgan.sweep(runs, out, **options)))
