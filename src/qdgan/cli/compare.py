"""`qdgan compare`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from qdgan.cli.options import scoring_options
from qdgan.cli.scoring import read_inputs
from qdgan.cli.tables import interval, print_table

if TYPE_CHECKING:
    from qdgan.metrics import Comparison


@click.command()
@click.argument("a")
@click.argument("b")
@scoring_options
def compare(a: str, b: str, as_json: bool, **options: Any) -> None:
    """Score two sets of texts, and give B less A with its interval.

    Add --paired where row i of both files answers the same prompt: the intervals are then narrower.

    \b
    Example:
      qdgan compare a.txt b.txt --references captions.txt
    """
    from qdgan import metrics
    from qdgan.progress import say

    (first, second), arguments = read_inputs([a, b], **options)
    results = metrics.compare(first, second, **arguments)
    if len(first) != len(second):
        say(
            f"A has {len(first):,} texts and B has {len(second):,}. Self-BLEU, MS-Jaccard, distinct-N, "
            "unique, FBD and MAUVE change with the number of texts: cut both to one size to compare those."
        )
    if as_json:
        click.echo(json.dumps({name: asdict(result) for name, result in results.items()}, indent=2))
    else:
        rows = [_row(name, result) for name, result in results.items()]
        print_table(["metric", "A", "B", "B - A", "95% interval", "higher"], rows)


def _row(name: str, result: Comparison) -> list[str]:
    gap = result.difference
    higher = "B" if (gap.low or 0) > 0 else "A" if (gap.high or 0) < 0 else "unclear"
    return [
        name,
        f"{result.a.value:.4f}",
        f"{result.b.value:.4f}",
        f"{gap.value:+.4f}",
        interval(gap.low, gap.high),
        higher,
    ]
