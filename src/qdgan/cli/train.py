"""`qdgan train`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

import click

import qdgan
from qdgan.cli.startup import load_torch

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

METAVARS: dict[Any, str] = {int: "N", float: "X", bool: "yes|no", int | None: "N"}


def _options(fields: Mapping[str, FieldInfo]) -> list[click.Parameter]:
    """An option for each field. The settings do the checking."""
    from qdgan.config import flag

    options: list[click.Parameter] = []
    for name, field in fields.items():
        choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
        default = (
            "from the data" if field.annotation in (int, float) and field.default is None else field.default
        )
        default = ("no", "yes")[default] if isinstance(default, bool) else default
        metavar = "|".join(choices) or METAVARS.get(field.annotation, "TEXT")
        if isinstance(default, list):
            default, metavar = ",".join(map(str, default)), "N,N"
        text = (field.description or "") + f"  [default: {default}]" * (default is not None)
        options.append(click.Option([f"--{flag(name)}"], metavar=metavar, help=text))
    return options


class Train(click.Command):
    """A method's own settings are options too. Finding them loads torch, so plain `--help` does not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not {*args} <= {*ctx.help_option_names}:
            load_torch()
            from qdgan.objectives import OBJECTIVES

            named = [OBJECTIVES[word] for arg in args for word in arg.split("=") if word in OBJECTIVES]
            methods = named if named and {*args} & {*ctx.help_option_names} else OBJECTIVES.values()
            ctx.obj = {k: v for method in methods for k, v in method.settings_class.model_fields.items()}
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from qdgan.config import Settings  # pydantic would double the time of `qdgan --help`

        *own, help_option = super().get_params(ctx)
        fields = (ctx.obj or {}) | Settings.model_fields
        fields = {name: fields[name] for name in (*Settings.model_fields, *fields) if name != "pi"}
        return [*own, *_options(fields), help_option]


@click.command(cls=Train)
@click.argument("data")
@click.option("--out", required=True, metavar="RUN", help="The folder for the run.")
@click.option("--pi", metavar="X", help="From 0 (varied, as MLE) to just below 1 (careful).  [default: 0.5]")
@click.option("--config", metavar="FILE.toml|PRESET", help="Settings, which the options override.")
@click.option("--resume", is_flag=True, help="Continue the interrupted run in --out.")
def train(data: str, out: str, **options: Any) -> None:
    """Train a generator on your texts.

    DATA is a text file with one text a line, a table (CSV, TSV, JSON Lines, Parquet), or a folder with
    train, valid and test files. `--method NAME --help` also lists that method's own options.

    \b
    Examples:
      qdgan train captions.txt --pi 0.9 --out runs/sharp
      qdgan train answers.csv --prompt-column question --reply-column answer --out runs/answers
    """
    qdgan.train(data, out, **options)
