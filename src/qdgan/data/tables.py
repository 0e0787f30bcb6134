"""Columns of JSON and Parquet tables, and how any table's columns are found by name."""

import json
import re
from collections.abc import Sequence
from typing import Any

from qdgan.data.contents import check_size, plain_line_ends
from qdgan.errors import InputError, suggest

DEFAULT_COLUMN = "text"
SPACE = re.compile(r"\s*")
SURROGATE = re.compile("[\ud800-\udfff]")


class NoSuchColumn(InputError):
    pass


def plain(column: str) -> str:
    """A column's name without the differences that people do not mean: case, spaces, _ and -."""
    return re.sub(r"[\s_-]+", "", column).casefold()


def positions(header: Sequence[str], columns: Sequence[str] | None, name: str) -> list[int]:
    """Where the columns are. With None: where the only column is, or the one named `text`."""
    named = [title for title in header if title]
    listing = ", ".join(repr(title[:40]) for title in named[:30]) + (", ..." if len(named) > 30 else "")
    if columns is None:
        if len(named) == 1:
            return [header.index(named[0])]
        if DEFAULT_COLUMN not in map(plain, named):
            raise InputError(
                f"{name} has the columns {listing}. Choose one with --text-column, or to train on replies "
                "give --prompt-column and --reply-column. If these are not names of columns, add a first row "
                "that names them, or give one text a line in a .txt file."
            )
        columns = [DEFAULT_COLUMN]
    found = []
    for column in columns:
        alike = [i for i, title in enumerate(header) if plain(title) == plain(column)]
        matches = [i for i in alike if header[i] == column] or alike
        if not matches:
            raise NoSuchColumn(f"{name} has no column {column!r}. {suggest(column, [t[:40] for t in named])}")
        if len(matches) > 1:
            raise InputError(f"{name} has {len(matches)} columns named {column!r}. Rename all but one.")
        found.append(matches[0])
    return found


def json_columns(text: str, columns: Sequence[str] | None, name: str) -> list[list[str]]:
    """Columns of JSON Lines, or of one JSON list. A record that is a bare string is its own `text`."""
    records = [
        record if isinstance(record, dict) else {DEFAULT_COLUMN: record} for record in _records(text, name)
    ]
    if not any(records):
        return [[]]
    header = list(dict.fromkeys(key for record in records for key in record))
    return [
        _cells([record.get(header[i]) for record in records], header[i], name)
        for i in positions(header, columns, name)
    ]


def _records(text: str, name: str) -> list[Any]:
    # Numbers keep their spelling. NaN is how Python writes a missing value.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    records = []
    end = 0
    try:
        while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            record, end = decoder.raw_decode(text, start)
            records.append(record)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: not valid JSON ({error.msg.removesuffix(' at')}). "
            'Write one record a line, such as {"text": "a dog runs"}.'
        ) from None
    except RecursionError:
        raise InputError(
            f"{name} is nested too deeply to be a table. Write one flat record a line."
        ) from None
    return records[0] if len(records) == 1 and isinstance(records[0], list) else records


def parquet_columns(data: bytes, columns: Sequence[str] | None, name: str) -> list[list[str]]:
    import pyarrow  # slow to load, and most files do not need it
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        header = file.schema_arrow.names
        chosen = [header[i] for i in positions(header, columns, name)]
        cells: list[list[str]] = [[] for _ in chosen]
        size = 0
        # Only decoding shows the size: a dictionary stores each repeated text once.
        for batch in file.iter_batches(batch_size=4096, columns=list(dict.fromkeys(chosen))):
            size += batch.nbytes
            check_size(size, name)
            for column, done in zip(chosen, cells, strict=True):
                done += _cells(batch[column].to_pylist(), column, name, first_row=len(done) + 1)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(
            f"{name} is not a readable Parquet file ({error}). Copy or write it again."
        ) from None
    return cells


def _cells(values: list[Any], column: str, name: str, first_row: int = 1) -> list[str]:
    """Typed values as texts."""
    cells = []
    for row, value in enumerate(values, first_row):
        if isinstance(value, list | dict | bytes):
            raise InputError(
                f"{name}, record {row}: {column!r} holds a {type(value).__name__}, not a text. "
                "Choose another column, or write one text in each record."
            )
        cell = "" if value is None else str(value).strip()
        if not cell.isascii():
            # JSON can hold half of an emoji, cut off by a length limit, which no file or tokenizer takes.
            cell = SURROGATE.sub("\ufffd", cell)
        cells.append(plain_line_ends(cell))
    return cells
