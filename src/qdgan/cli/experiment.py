"""`qdgan experiment`."""

import tomllib
from typing import Any

import click

import qdgan
from qdgan.cli.options import models_option


def _overrides(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    overrides = {}
    for key, _, value in (pair.partition("=") for pair in given):
        if not (key and value):
            raise click.BadParameter("write KEY=VALUE, as in --set device=cpu")
        try:
            overrides[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:  # a word or a path, whose quotes the shell would have eaten
            overrides[key] = value
    return overrides


@click.command()
@click.argument("source", metavar="PRESET|FILE.toml", required=False)
@click.option("--out", required=True, metavar="DIR", help="The folder for the runs, results and report.")
@click.option(
    "--data",
    metavar="DIR",
    help="Where the data's paths start.  [default: the file's folder; for a preset, $QDGAN_DATA]",
)
@click.option(
    "--split",
    type=click.Choice(["valid", "test"]),
    default="test",
    show_default=True,
    help="The texts to score against. Tune on valid.",
)
@click.option("--only", metavar="A,B", help="Run only these systems, and those that they start from.")
@click.option(
    "--set",
    "overrides",
    metavar="[SYSTEM.]KEY=VALUE",
    multiple=True,
    callback=_overrides,
    help="Override a setting of `train`, or seeds. Repeat it for several.",
)
@models_option
@click.option("--no-costly", is_flag=True, help="Leave the metrics of [costly] for later.")
@click.option("--jobs", type=int, metavar="N", help="Cells at once.  [default: 1; on Ray, one a GPU or core]")
@click.option(
    "--ray",
    is_flag=False,
    flag_value="local",
    metavar="[ADDRESS]",
    help="Run the cells on Ray: on this machine, or on the cluster at ADDRESS.",
)
@click.option("--dry-run", is_flag=True, help="List the cells and estimate their cost.")
@click.option("--report-only", is_flag=True, help="Write the report from DIR/results; the file is optional.")
def experiment(
    source: str | None, out: str, only: str | None, no_costly: bool, ray: str | None, **options: Any
) -> None:
    """Compare methods and settings over several seeds.

    It trains and measures up to 1,000 cells, skips what is done, and writes one report. The exit status is 1
    if a cell failed. The presets are oracle-20, oracle-40, coco, news and adraggan, at the papers' budgets,
    and each of them with -small, for two cores.

    \b
    Examples:
      qdgan experiment oracle-20-small --out oracle
      qdgan experiment mine.toml --out mine --split valid --jobs 4 --set device=cpu
    \b
    mine.toml:
      data = "captions.txt"
      seeds = [0, 1, 2]
      [systems.mle]
      [systems.pi]
      pi = [0.1, 0.5]
    """
    names = None if only is None else [name.strip() for name in only.split(",")]
    outcome = qdgan.experiment(source, out, only=names, costly=not no_costly, ray=ray or False, **options)
    if outcome.text:
        click.echo(outcome)
    if outcome.failed:
        raise SystemExit(1)
