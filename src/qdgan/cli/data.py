"""`qdgan data`."""

from collections.abc import Callable
from typing import Any

import click

import qdgan


@click.group()
def data() -> None:
    """Make data sets."""


@data.command()
@click.option("--out", required=True, metavar="DIR", help="The folder to write.")
@click.option("--length", default=20, show_default=True, help="Tokens in each text.")
@click.option("--vocabulary", type=int, help="Tokens that a new oracle knows.  [default: 5000]")
@click.option("--weights", metavar="FILE", help="An existing oracle, as safetensors.")
@click.option("--texts", default=10_000, show_default=True, help="For training; half as many each held out.")
@click.option("--seed", default=0, show_default=True, help="Decides a new oracle, and the texts.")
def oracle(**options: Any) -> None:
    """Write the samples of a random LSTM, so that a generator's true quality can be measured.

    \b
    Example:
      qdgan data oracle --out data/oracle
    """
    qdgan.write_oracle(**options)


@data.group()
def prepare() -> None:
    """Clean and split a known corpus."""


def _corpus_options(command: Callable[..., None]) -> Callable[..., None]:
    for add in (
        click.option(
            "--min-count",
            type=int,
            metavar="N",
            help="A word with fewer uses is rare.  [default: the paper's; less for a smaller source]",
        ),
        click.option("--seed", default=0, show_default=True, help="Decides which texts are in which part."),
        click.option("--out", required=True, metavar="DIR", help="The folder to write."),
        click.argument("source", nargs=-1, required=True),
    ):
        command = add(command)
    return command


@prepare.command()
@_corpus_options
def coco(**options: Any) -> None:
    """Prepare COCO's image captions, as the π paper does.

    SOURCE is captions_train2014.json, several such files, or the annotations folder.

    \b
    Example:
      qdgan data prepare coco annotations/captions_train2014.json --out data/coco
    """
    click.echo(qdgan.prepare_coco(**options))


@prepare.command()
@_corpus_options
def news(**options: Any) -> None:
    """Prepare the sentences of WMT News, as the π paper does.

    SOURCE is one or more files with an English sentence on each line.

    \b
    Example:
      qdgan data prepare news news.en.gz --out data/news
    """
    click.echo(qdgan.prepare_news(**options))


@prepare.command()
@click.argument("source")
@click.option("--out", required=True, metavar="DIR", help="The folder to write.")
@click.option("--valid", metavar="FILE", help="The paper's validation file, in place of held-out posts.")
@click.option("--test", metavar="FILE", help="The paper's test file, likewise.")
def aita(**options: Any) -> None:
    """Prepare posts and top comments of r/AmITheAsshole, as ADRAGGAN does.

    SOURCE is a table with the columns id, title, body, comment and verdict, as `qdgan data reddit` writes.

    \b
    Example:
      qdgan data prepare aita posts.csv --out data/aita
    """
    click.echo(qdgan.prepare_aita(**options))


@data.command()
@click.option("--out", required=True, metavar="FILE", help="A .csv or .jsonl file. Give it again to resume.")
@click.option("--ids", metavar="FILE", help="Posts' ids or links, one a line or in a column named id.")
@click.option(
    "--listing",
    "listings",
    multiple=True,
    default=["top"],
    metavar="NAME",
    help="Without --ids: top (the default), hot, new or controversial. May be repeated.",
)
@click.option("--limit", default=1000, show_default=True, help="Posts of each listing.")
def reddit(**options: Any) -> None:
    """Collect posts of r/AmITheAsshole with their verdicts and top comments.

    It needs the extra "reddit", and REDDIT_CLIENT_ID and REDDIT_CLIENT_SECRET in the environment.

    \b
    Example:
      qdgan data reddit --ids ids.txt --out posts.csv
    """
    qdgan.collect_reddit(**options)
