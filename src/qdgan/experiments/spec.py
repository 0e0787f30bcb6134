"""An experiment's TOML file, or a preset's, checked table by table."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from qdgan.config import Checked
from qdgan.data.toml import file_or_preset, parse_toml
from qdgan.errors import InputError

MOST_CELLS = 1000

Table = dict[str, Any]


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


class Spec(Checked):
    """The top level. Each table is checked by the module that uses it."""

    title: str | None = None
    seeds: Any = 0
    baseline: str | None = None
    compare_at: Annotated[list[float], BeforeValidator(listed)] | None = Field(None, min_length=1)
    data: Annotated[
        Table, BeforeValidator(lambda given: {"path": given} if isinstance(given, str) else given)
    ]
    train: Table = Field({})
    systems: dict[str, Table] = Field(min_length=1)
    sweep: Table | None = None
    costly: Table | None = None
    replies: Annotated[list[Table], BeforeValidator(listed)] | None = None


class Source(NamedTuple):
    name: str  # as messages call it
    folder: Path | None  # None for a preset
    spec: Spec


def read_spec(source: str | PathLike[str]) -> Source:
    path, name = Path(source), str(source)
    table = parse_toml(file_or_preset(source, "qdgan.experiments"), Spec.model_fields, name)
    return Source(name, path.parent if path.is_file() else None, Spec.check(table, f"{name}: "))


@contextmanager
def told(where: str) -> Iterator[None]:
    """Bad input inside this block says where it came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
