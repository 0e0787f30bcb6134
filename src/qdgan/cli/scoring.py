"""The options and the input that the commands which score texts share."""

from collections.abc import Callable
from typing import Any

import click

from qdgan.errors import InputError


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
    from qdgan.data.columns import Column
    from qdgan.data.contents import file_name
    from qdgan.data.files import read_columns, read_texts
    from qdgan.data.pairing import line_up
    from qdgan.metrics import References, check_metrics, needs_pairs

    check_metrics(metrics or [], models)
    if [*paths, references].count("-") > 1:
        raise InputError("Standard input can be read only once. Give the other texts as a file.")
    if references is None and (verdict_column or reference_column or (paired and len(paths) == 1)):
        raise InputError("--paired, --reference-column and --verdict-column need --references FILE.")
    paired = paired or verdict_column is not None or needs_pairs(metrics or [])
    files = [(path, read_texts(path, text_column, keep_empty=paired)) for path in paths]
    if references is not None:
        if metrics and {*metrics} <= {"verdict-accuracy", "verdict-f1"}:
            reference_column = reference_column or verdict_column  # only the labels are needed
        column = Column(reference_column, option="--reference-column")
        if verdict_column is None:
            files.append((references, read_texts(references, column, keep_empty=paired)))
        else:
            files += [(references, cells) for cells in read_columns(references, [column, verdict_column])]
    sets = line_up([(file_name(path), texts) for path, texts in files]) if paired else [t for _, t in files]
    return sets[: len(paths)], {
        "references": None if references is None else References(*sets[len(paths) :]),
        "metrics": metrics,
        "paired": paired,
        "tokenizer": tokenizer,
        "models": models,
    }
