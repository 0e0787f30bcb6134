"""An experiment's TOML file, or a preset's, checked table by table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from qdgan.config import Checked, flag
from qdgan.data.columns import plain
from qdgan.data.files import decode
from qdgan.data.toml import parse_toml
from qdgan.errors import InputError, suggest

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


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in (files(__package__) / "presets").iterdir())


def read_spec(source: str | PathLike[str]) -> Source:
    path, name = Path(source), str(source)
    if path.is_file():
        text, folder = decode(path), path.parent
    elif name in preset_names():
        text, folder = (files(__package__) / "presets" / f"{name}.toml").read_text(encoding="utf-8"), None
    else:
        raise InputError(f"{name} is neither a file nor a preset. {suggest(name, preset_names())}")
    return Source(name, folder, Spec.check(parse_toml(text, Spec.model_fields, name), f"{name}: "))


def respelt(table: Mapping[str, Any], keys: Iterable[str]) -> Table:
    """The table under the names in `keys`, which a file may spell as it may a column's."""
    known, settings = {plain(key): key for key in keys}, Table()
    for typed, value in table.items():
        if (key := known.get(plain(typed))) is None:
            raise InputError(
                f"{typed} is not a setting. {suggest(flag(typed.lower()), map(flag, known.values()))}"
            )
        if key in settings:
            raise InputError(f"{flag(key)} is set twice. Remove one.")
        settings[key] = value
    return settings


@contextmanager
def told(where: str) -> Iterator[None]:
    """Bad input inside this block says where it came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
