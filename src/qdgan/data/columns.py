"""How a table's columns are found by name, whatever its format."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from qdgan.errors import InputError, suggest

DEFAULT_COLUMN = "text"


class NoSuchColumn(InputError):
    pass


@dataclass(frozen=True)
class Column:
    """One that is wanted. Without a name it is the one called `usual`, else the only one, else `text`."""

    name: str | None = None
    usual: str | None = None
    option: str = "--text-column"  # by which a user can name it
    optional: bool = False  # if so, a file without it gives no cells


def plain(column: str) -> str:
    """A column's name without the differences that people do not mean: case, spaces, _ and -."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", column)).casefold()


def required(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if not column.optional]


def positions(header: Sequence[str], columns: Sequence[Column], file: str) -> dict[Column, int]:
    """Where each column is. An optional one that the header lacks is left out."""
    titles = [title for title in header if title]
    present = set(map(plain, titles))
    found = {}
    for column in columns:
        name = column.name
        if name is None:
            choices = [column.usual, *(titles if len(titles) == len(required(columns)) == 1 else [])]
            name = next((c for c in (*choices, DEFAULT_COLUMN) if c and plain(c) in present), None)
        if name is None:
            listing = ", ".join(repr(title[:40]) for title in titles[:30]) + ", ..." * (len(titles) > 30)
            raise InputError(
                f"{file} has the columns {listing}. Choose one with {column.option}. If these are not names "
                "of columns, add a first row that names them, or give one text a line in a .txt file."
            )
        alike = [i for i, title in enumerate(header) if plain(title) == plain(name)]
        matches = [i for i in alike if header[i] == name] or alike
        if len(matches) > 1:
            raise InputError(f"{file} has {len(matches)} columns named {name!r}. Rename all but one.")
        if matches:
            found[column] = matches[0]
        elif not column.optional:
            raise NoSuchColumn(f"{file} has no column {name!r}. {suggest(name, [t[:40] for t in titles])}")
    return found
