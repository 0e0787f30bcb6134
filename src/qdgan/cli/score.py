"""`qdgan score`."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qdgan.cli.options import scoring_options
from qdgan.cli.scoring import read_inputs
from qdgan.cli.tables import interval, print_table
from qdgan.errors import InputError

if TYPE_CHECKING:
    from qdgan.metrics import Estimate


@click.command()
@click.argument("generated")
@scoring_options
@click.option(
    "--per-text",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write each text's scores to this .csv, .tsv or .jsonl file.",
)
def score(generated: str, as_json: bool, per_text: Path | None, **options: Any) -> None:
    """Measure the quality and diversity of texts.

    GENERATED has one text a line, or is a CSV, TSV, JSON Lines or Parquet table; - is standard input.

    \b
    Examples:
      qdgan score outputs.txt --references captions.txt
      qdgan score answers.txt --references gold.txt --paired --json
    """
    from qdgan.metrics import measure

    if per_text:
        _check_output(per_text, [generated, options["references"]])
    (texts,), arguments = read_inputs([generated], **options)
    estimates = measure(texts, **arguments)
    try:
        _print_scores(estimates, as_json)
    finally:  # also when the reader of the scores has gone
        if per_text:
            _write_per_text(per_text, texts, estimates)


def _print_scores(estimates: dict[str, Estimate], as_json: bool) -> None:
    scores = {name: estimate.score for name, estimate in estimates.items()}
    if as_json:
        click.echo(json.dumps({name: asdict(score) for name, score in scores.items()}, indent=2))
    else:
        rows = [[name, f"{s.value:.4f}", interval(s.low, s.high), s.signature] for name, s in scores.items()]
        print_table(["metric", "value", "95% interval", "signature"], rows)


def _check_output(path: Path, inputs: list[str | None]) -> None:
    if path.suffix.lower() not in (".csv", ".tsv", ".jsonl"):
        raise InputError(f"{path} has no known ending. End the name in .csv, .tsv or .jsonl.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    if any(given and Path(given).resolve() == path.resolve() for given in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")


def _write_per_text(path: Path, texts: Sequence[str], estimates: dict[str, Estimate]) -> None:
    from qdgan.data.spreadsheets import write_table

    columns = {
        name: [None if math.isnan(value) else value for value in estimate.per_text.tolist()]
        for name, estimate in estimates.items()
        if estimate.per_text is not None
    }
    write_table(path, ["text", *columns], zip(texts, *columns.values(), strict=True))
