"""`qdgan score`, and the options and input that `qdgan compare` shares with it."""

import csv
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qdgan.data.spreadsheets import as_text
from qdgan.errors import InputError

if TYPE_CHECKING:
    from qdgan.metrics import Estimate, References, Score


def _names(ctx: click.Context, option: click.Parameter, given: str | None) -> list[str] | None:
    return None if given is None else [name.strip() for name in given.split(",")]


def _models(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [choice.partition("=")[::2] for choice in given]
    if not all(model for _, model in pairs):
        raise click.BadParameter("name the metric too, as in --model fbd=google-bert/bert-base-cased")
    return dict(pairs)


metrics_option = click.option(
    "--metrics",
    metavar="A,B",
    callback=_names,
    help="From bleu-N, self-bleu-N, ms-jaccard-N, distinct-N, unique, novelty, length; with a download: fbd, "
    "mauve, lm-score, verdict-agreement; for pairs: corpus-bleu, rouge-N, rouge-l, rouge-lsum, wmd, "
    "verdict-accuracy, verdict-f1.",
)
models_option = click.option(
    "--model",
    "models",
    metavar="METRIC=NAME",
    multiple=True,
    callback=_models,
    help="The hub name or folder of the model for fbd, mauve, lm-score or wmd; for wmd also a GloVe or "
    "word2vec file. Repeat it for several metrics.",
)
OPTIONS = [
    click.option("--references", metavar="FILE", help="Real texts to score against."),
    click.option("--paired", is_flag=True, help="Row i answers reference i. Empty texts keep their place."),
    metrics_option,
    click.option("--text-column", metavar="C", help="The column of the texts, in a table."),
    click.option("--reference-column", metavar="C", help="The column of the references, in a table."),
    click.option("--verdict-column", metavar="C", help="The references' column of NTA, YTA, NAH or ESH."),
    click.option(
        "--tokenizer",
        type=click.Choice(["words", "whitespace", "characters"]),
        default="words",
        show_default=True,
        help="words splits raw text in any script; whitespace keeps the tokens that the files have.",
    ),
    models_option,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table."),
]


def scoring_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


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
    """
    from qdgan.metrics import measure

    if per_text:
        _check_output(per_text, [generated, options["references"]])
    (texts,), arguments = read_inputs([generated], **options)
    estimates = measure(texts, **arguments)
    scores = {name: estimate.score for name, estimate in estimates.items()}
    if as_json:
        click.echo(json.dumps({name: asdict(score) for name, score in scores.items()}, indent=2))
    else:
        rows = [[name, f"{s.value:.4f}", interval(s), s.signature] for name, s in scores.items()]
        print_table(["metric", "value", "95% interval", "signature"], rows)
    if per_text:
        _write_per_text(per_text, texts, estimates)


def read_inputs(
    paths: list[str],
    references: str | None,
    paired: bool,
    metrics: list[str] | None,
    text_column: str | None,
    reference_column: str | None,
    verdict_column: str | None,
    tokenizer: str,
    models: dict[str, str],
) -> tuple[list[list[str]], dict[str, Any]]:
    """The texts of each file, and the other arguments of the library's call."""
    from qdgan.data.contents import file_name
    from qdgan.data.files import read_texts
    from qdgan.metrics import check_metrics, needs_pairs

    check_metrics(metrics or [], models)
    if [*paths, references].count("-") > 1:
        raise InputError("Standard input can be read only once. Give the other texts as a file.")
    if references is None and (verdict_column or reference_column or (paired and len(paths) == 1)):
        raise InputError("--paired, --reference-column and --verdict-column need --references FILE.")
    paired = paired or verdict_column is not None or needs_pairs(metrics or [])
    sets = [read_texts(path, text_column, keep_empty=paired) for path in paths]
    sizes = {file_name(path): len(texts) for path, texts in zip(paths, sets, strict=True)}
    prepared = None
    if references is not None:
        if metrics and {*metrics} <= {"verdict-accuracy", "verdict-f1"}:
            reference_column = reference_column or verdict_column  # only the labels are needed
        prepared = _read_references(references, reference_column, verdict_column, paired)
        sizes[file_name(references)] = len(prepared)
    if paired and len(set(sizes.values())) > 1:
        counts = " and ".join(f"{name} has {size:,}" for name, size in sizes.items())
        raise InputError(
            f"Paired files need the same number of texts, but {counts}. Leave an empty line where an output "
            "is missing, and keep texts with line breaks in a CSV or JSON Lines file."
        )
    return sets, {
        "references": prepared,
        "metrics": metrics,
        "paired": paired,
        "tokenizer": tokenizer,
        "models": models,
    }


def _read_references(path: str, column: str | None, verdict_column: str | None, paired: bool) -> References:
    from qdgan.data.files import read_columns, read_texts
    from qdgan.metrics import References

    try:
        if verdict_column is None:
            return References(read_texts(path, column, keep_empty=paired))
        return References(*read_columns(path, [column or "text", verdict_column]))
    except InputError as error:
        # The reader's remedies are worded for the scored texts.
        message = str(error).replace("--text-column", "--reference-column")
        if column is None and "no column 'text'" in message:
            message += " Name the column of the references with --reference-column."
        raise InputError(message) from error


def interval(score: Score) -> str:
    return "" if score.low is None else f"{score.low:.4f} to {score.high:.4f}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Figures to the right; the first and last columns are words."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for name, *figures, last in [header, *rows]:
        aligned = map(str.rjust, figures, widths[1:-1], strict=True)
        click.echo("  ".join([name.ljust(widths[0]), *aligned, last]).rstrip())


def _check_output(path: Path, inputs: list[str | None]) -> None:
    if path.suffix not in (".csv", ".tsv", ".jsonl"):
        raise InputError(f"{path} has no known ending. End the name in .csv, .tsv or .jsonl.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    if any(given and Path(given).resolve() == path.resolve() for given in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")


def _write_per_text(path: Path, texts: Sequence[str], estimates: dict[str, Estimate]) -> None:
    columns = {
        name: [None if math.isnan(value) else value for value in estimate.per_text.tolist()]
        for name, estimate in estimates.items()
        if estimate.per_text is not None
    }
    header = ["text", *columns]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        if path.suffix == ".jsonl":
            for row in zip(texts, *columns.values(), strict=True):
                print(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False), file=file)
        else:
            writer = csv.writer(file, "excel-tab" if path.suffix == ".tsv" else "excel")
            writer.writerow(header)
            writer.writerows(zip(map(as_text, texts), *columns.values(), strict=True))
