"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Option = Callable[[Callable[..., None]], Callable[..., None]]


def together(*options: Option) -> Option:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def list_option(name: str, kind: click.ParamType[Any], description: str) -> Option:
    def split(ctx: click.Context, option: click.Parameter, given: str | None) -> list[Any] | None:
        return None if given is None else [kind(part.strip(), option, ctx) for part in given.split(",")]

    return click.option(name, metavar="A,B", callback=split, help=description)


def _models(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [choice.partition("=")[::2] for choice in given]
    if not all(model for _, model in pairs):
        raise click.BadParameter("name the metric too, as in --model fbd=google-bert/bert-base-cased")
    return dict(pairs)


metrics_option = list_option(
    "--metrics",
    click.STRING,
    "From bleu-N, self-bleu-N, ms-jaccard-N, distinct-N, unique, novelty, length; with a download: fbd, "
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
scoring_options = together(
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
)


def listening(port: int) -> Option:
    ports = click.IntRange(0, 65_535)
    return together(
        click.option("--port", type=ports, default=port, show_default=True, help="0 takes a free one."),
        click.option(
            "--host",
            default="127.0.0.1",
            show_default=True,
            help="The address to listen on. 0.0.0.0 lets in other machines, with a token.",
        ),
        click.option(
            "--allow-host",
            "allow_hosts",
            metavar="NAME",
            multiple=True,
            help="A further name for this server, such as a proxy's. It turns on the token.",
        ),
    )
