"""`qdgan rate`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import qdgan
from qdgan.cli.options import listening
from qdgan.cli.tables import interval, print_table
from qdgan.errors import InputError

if TYPE_CHECKING:
    from qdgan.study.results import Mean, Results


@click.command()
@click.argument("sources", metavar="[RUN|FILE]...", nargs=-1)
@click.option("--study", required=True, metavar="DIR", help="The folder for the texts and their ratings.")
@click.option("--results", is_flag=True, help="Print the results so far, and write them as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("-n", type=int, help="How many pages, each with one text of every system.  [default: 30]")
@click.option("--input", metavar="FILE", help="The prompts.  [default: the runs' test prompts]")
@click.option("--references", metavar="FILE", help="The real texts.  [default: the runs' or --input's]")
@click.option("--prompt-column", metavar="C", help="The column of the prompts.")
@click.option("--reply-column", metavar="C", help="The column of the real texts.")
@click.option("--text-column", metavar="C", help="The column of the texts in files of outputs.")
@click.option("--temperature", type=float, help="Of the runs.  [default: 1; for replies, beam search]")
@click.option("--seed", type=int, help="Decides the prompts and the samples.  [default: 0]")
@click.option("--question", help="What raters are asked.")
@listening(8001)
def rate(sources: tuple[str, ...], study: str, results: bool, as_json: bool, **options: Any) -> None:
    """Have people rate runs, and files of other systems' outputs, blind.

    \b
    Examples:
      qdgan rate runs/bart runs/orange --study study
      qdgan rate runs/orange theirs.txt --input posts.csv --study study
      qdgan rate --study study --results
    """
    if as_json and not results:
        raise InputError("--json is for --results. Give both.")
    if not results:
        qdgan.rate(sources, study=study, **options)
        return
    found = qdgan.study_results(study)
    if as_json:
        click.echo(json.dumps(asdict(found), indent=2))
    else:
        _print(found)
    click.echo(f"Wrote results.csv and ratings.csv in {study}.", err=True)


def _print(found: Results) -> None:
    print_table(["system", "mean", "95% interval", "from"], list(map(_row, found.means)))
    if found.differences:
        click.echo()
        print_table(["difference", "mean", "95% interval", "from"], list(map(_row, found.differences)))
    click.echo()
    if found.alpha is not None:
        click.echo(f"Krippendorff's alpha is {found.alpha:.3f}, where 1 is full agreement and 0 is chance.")
    else:
        click.echo("Krippendorff's alpha needs texts with two ratings, and ratings that vary.")
    if any(mean.raters == 1 for mean in (*found.means, *found.differences)):
        click.echo("An interval from one rater holds for that rater alone.")


def _row(mean: Mean) -> list[str]:
    name = mean.system if mean.minus is None else f"{mean.system} - {mean.minus}"
    counts = {"rating": mean.ratings, "rater": mean.raters, "page": mean.pages}
    source = ", ".join(f"{count:,} {word}{'s' * (count != 1)}" for word, count in counts.items())
    return [name, f"{mean.value:.2f}", interval(mean.low, mean.high, 2), source]
