"""`qdgan generate`."""

import json
from typing import Any

import click

import qdgan
from qdgan.errors import InputError


@click.command()
@click.argument("run")
@click.option("-n", type=int, help="How many texts.  [default: 10]")
@click.option("--temperature", default=1.0, show_default=True, help="Lower is safer; higher is more varied.")
@click.option("--top-k", type=int, metavar="K", help="Draw each token from only the K likeliest.")
@click.option("--top-p", default=1.0, metavar="P", help="Draw from the likeliest tokens that add up to P.")
@click.option(
    "--beams", default=1, metavar="N", help="Sample N ways on from each of N beams; keep the likeliest."
)
@click.option("--accept", default=1.0, metavar="SHARE", help="Reject all but the likeliest SHARE of samples.")
@click.option("--seed", type=int, help="The same seed gives the same texts.")
@click.option("--prompt", help="The start of each text.")
@click.option("--input", "prompts", metavar="FILE", help="Prompts: line i of the output continues row i.")
@click.option("--text-column", metavar="C", help="The column of --input that holds the prompts.")
@click.option("--novel", is_flag=True, help="Leave out repeats and copies of training texts.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, which keep a text's line breaks.")
def generate(run: str, prompts: str | None, text_column: str | None, as_json: bool, **options: Any) -> None:
    """Print new texts from a trained run, one a line.

    \b
    Examples:
      qdgan generate runs/sharp -n 20 --temperature 0.9 --novel
      qdgan generate runs/sharp --top-p 0.9 --accept 0.5
    """
    if prompts is not None:
        from qdgan.data.files import read_texts

        if options["prompt"] is not None:
            raise InputError("Give --prompt or --input, not both.")
        options["prompt"] = read_texts(prompts, text_column, keep_empty=True)
    for texts in qdgan.load(run).stream(**options):
        if as_json:
            lines = [json.dumps({"text": text}) for text in texts]
        else:
            lines = [" ".join(text.splitlines()) for text in texts]
        click.echo("\n".join(lines), color=True)  # or else it would strip what looks like a colour code
