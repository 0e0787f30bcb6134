"""`qdgan sweep`."""

from typing import Any

import click

import qdgan
from qdgan.cli.options import list_option, metrics_option, models_option
from qdgan.cli.startup import load_torch


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="The folder for report.html and points.csv.")
@list_option("--temperatures", click.FLOAT, "[default: 0.5 to 1.3, by 0.05]")
@list_option("--curves", click.STRING, "Further curves for each run: top-k, top-p, beams, accept, or all.")
@list_option("--top-k", click.INT, "Add the top-k curve, through these values.")
@list_option("--top-p", click.FLOAT, "Add the nucleus curve, through these values.")
@list_option("--beams", click.INT, "Add the curve of beam search with sampling, through these widths.")
@list_option("--accept", click.FLOAT, "Add the curve of rejection sampling, through these shares.")
@metrics_option
@click.option(
    "-n",
    type=int,
    help="Samples at each point.  [default: as many as validation texts, up to 5000; pretrained, 200]",
)
@click.option("--seed", default=0, show_default=True, help="Decides the samples.")
@models_option
def sweep(runs: tuple[str, ...], out: str, **options: Any) -> None:
    """Compare runs over temperature, and say which to use.

    Besides the metrics below there are nll-test and entropy, and for runs on an oracle's data nll-oracle,
    forward-kl and reverse-kl.

    \b
    Examples:
      qdgan sweep runs/mle runs/sharp --out report
      qdgan sweep runs/mle --out report --curves top-p,beams --top-k 5,50
    """
    load_torch()
    from qdgan.evaluation.advice import recommend

    click.echo(recommend(qdgan.sweep(runs, out, **options)))
