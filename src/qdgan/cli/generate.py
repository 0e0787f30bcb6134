"""`qdgan generate`."""

import json
from itertools import cycle
from typing import TYPE_CHECKING, Any

import click

import qdgan
from qdgan.cli.startup import load_torch
from qdgan.errors import InputError

if TYPE_CHECKING:
    from qdgan.runs import Run


@click.command()
@click.argument("run")
@click.option("-n", type=int, help="How many texts.  [default: 10; one reply to a prompt]")
@click.option(
    "--temperature",
    type=float,
    help="Lower is safer; higher is more varied.  [default: 1; for replies, beam search]",
)
@click.option("--top-k", type=int, metavar="K", help="Draw each token from only the K likeliest.")
@click.option("--top-p", type=float, metavar="P", help="Draw from the likeliest tokens that add up to P.")
@click.option("--beams", type=int, metavar="N", help="Keep N beams. For replies, 1 is greedy.")
@click.option("--accept", type=float, metavar="SHARE", help="Reject all but the likeliest SHARE of samples.")
@click.option(
    "--repetition-penalty", type=float, metavar="X", help="Above 1, tokens are repeated less readily."
)
@click.option("--no-repeat-ngram", type=int, metavar="N", help="Never repeat N tokens in a row; 0 allows it.")
@click.option("--min-length", type=int, metavar="N", help="Write at least N tokens.")
@click.option("--max-length", type=int, metavar="N", help="Write at most N tokens.")
@click.option("--length-penalty", type=float, metavar="X", help="Above 1, beam search favours long replies.")
@click.option("--prompt-bonus", type=float, metavar="X", help="Above 0, replies take up the prompt's words.")
@click.option("--seed", type=int, help="The same seed gives the same texts.")
@click.option("--prompt", help="The start of each text, or the prompt to reply to.")
@click.option("--input", "prompts", metavar="FILE", help="Prompts: line i of the output is for row i.")
@click.option(
    "--prompt-column", "--text-column", "column", metavar="C", help="The column of --input to read."
)
@click.option("--verdict", metavar="LABEL", help="Write reasons for this verdict, not the predicted one.")
@click.option("--novel", is_flag=True, help="Leave out repeats and copies of training texts.")
@click.option("--precision", default="auto", metavar="auto|float32|bfloat16", help="Of a pretrained model.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, which keep a text's line breaks.")
def generate(
    run: str, prompts: str | None, column: str | None, precision: str, as_json: bool, **options: Any
) -> None:
    """Print new texts from a trained run, one a line.

    \b
    Examples:
      qdgan generate runs/sharp -n 20 --temperature 0.9 --novel
      qdgan generate runs/sharp --top-p 0.9 --accept 0.5
      qdgan generate runs/orange --prompt "I ate my flatmate's cake." --verdict YTA
    """
    if prompts is not None and options["prompt"] is not None:
        raise InputError("Give --prompt or --input, not both.")
    load_torch()
    loaded = qdgan.load(run, precision=precision)
    if prompts is not None:
        options["prompt"] = _read_prompts(prompts, column, loaded.prompting.settings.prompt_column)
    chunks = loaded.stream(**options)
    extras = cycle(_verdicts(loaded, options["prompt"]) if as_json else [{}])
    for texts in chunks:
        if as_json:
            lines = [json.dumps({"text": text} | next(extras)) for text in texts]
        else:
            lines = [" ".join(filter(None, text.splitlines())) for text in texts]
        click.echo("\n".join(lines), color=True)  # or else it would strip what looks like a colour code


def _read_prompts(path: str, column: str | None, usual: str | None) -> list[str]:
    from qdgan.data.columns import Column
    from qdgan.data.files import is_table, read_texts
    from qdgan.data.pairing import line_up

    prompts = read_texts(path, Column(column, usual, "--prompt-column"), keep_empty=True)
    return prompts if is_table(path) else line_up([(path, prompts)])[0]  # without blank lines at the end


def _verdicts(run: Run, prompt: str | list[str]) -> list[dict[str, Any]]:
    if run.predictor is None:
        return [{}]
    predicted = run.verdicts([prompt] if isinstance(prompt, str) else prompt)
    return [{"predicted": label, "probabilities": probabilities} for label, probabilities in predicted]
