"""Settings from a TOML file, as people type them."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any

from qdgan.config import flag
from qdgan.data.columns import plain
from qdgan.errors import InputError, suggest


def parse_toml(text: str, keys: Iterable[str], file: object) -> dict[str, Any]:
    """The settings under their names in `keys`, which the file may spell as it may a column's."""
    lines = text.split("\n")
    try:
        given = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not TOML at line {error.lineno}, {lines[error.lineno - 1]!r:.80}: {error.msg}. Write "
            "lines such as model = 'lstm', with straight quotes, and start any other line with #."
        ) from None
    known, settings = {plain(key): key for key in keys}, {}
    for typed, value in given.items():
        starts = (
            n for n, line in enumerate(lines, 1) if re.match(rf"[\s\"'\[]*{re.escape(typed)}(?![\w-])", line)
        )
        where = f"{file}, line {line}" if (line := next(starts, None)) else file
        if (key := known.get(plain(typed))) is None:
            nearest = suggest(flag(typed.lower()), map(flag, known.values()))
            raise InputError(f"{where}: {typed} is not a setting. {nearest}")
        if key in settings:
            raise InputError(f"{where}: {flag(key)} is set twice. Remove one.")
        settings[key] = value
    return settings
