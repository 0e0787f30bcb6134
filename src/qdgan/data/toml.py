"""Settings from a TOML file or a preset, as people type them."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable
from os import PathLike
from pathlib import Path
from typing import Any

from qdgan.config import flag
from qdgan.data.columns import plain
from qdgan.data.files import decode
from qdgan.errors import InputError, suggest


def parse_toml(text: str, keys: Iterable[str], file: object) -> dict[str, Any]:
    """The settings under their names in `keys`."""
    lines = text.split("\n")
    try:
        given = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not TOML at line {error.lineno}, {lines[error.lineno - 1]!r:.80}: {error.msg}. Write "
            "lines such as model = 'lstm', with straight quotes, and start any other line with #."
        ) from None

    def where(typed: str) -> str:
        setting = re.compile(rf"[\s\"'\[]*{re.escape(typed)}(?![\w-])")
        found = (f"{file}, line {number}: " for number, line in enumerate(lines, 1) if setting.match(line))
        return next(found, f"{file}: ")

    return respelt(given, keys, where)


def respelt(
    table: Mapping[str, Any], keys: Iterable[str], where: Callable[[str], str] = lambda typed: ""
) -> dict[str, Any]:
    """The table under the names in `keys`, which a file may spell as it may a column's."""
    known, settings = {plain(key): key for key in keys}, {}
    for typed, value in table.items():
        if (key := known.get(plain(typed))) is None:
            nearest = suggest(flag(typed.lower()), map(flag, known.values()))
            raise InputError(f"{where(typed)}{typed} is not a setting. {nearest}")
        if key in settings:
            raise InputError(f"{where(typed)}{flag(key)} is set twice. Remove one.")
        settings[key] = value
    return settings


def presets(package: str) -> dict[str, Traversable]:
    return {file.name.removesuffix(".toml"): file for file in (files(package) / "presets").iterdir()}


def file_or_preset(source: str | PathLike[str], package: str) -> str:
    """The text of that file, or else of the package's preset of that name."""
    if Path(source).is_file():
        return decode(Path(source))
    if str(source) not in (own := presets(package)):
        raise InputError(f"{source} is neither a file nor a preset. {suggest(str(source), sorted(own))}")
    return own[str(source)].read_text(encoding="utf-8")
