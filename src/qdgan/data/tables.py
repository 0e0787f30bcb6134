"""Columns of JSON and Parquet tables."""

import json
import re
from collections.abc import Sequence
from typing import Any

from qdgan.data.columns import DEFAULT_COLUMN, Column, positions
from qdgan.data.contents import check_size, plain_line_ends
from qdgan.errors import InputError

SPACE = re.compile(r"\s*")
SURROGATE = re.compile("[\ud800-\udfff]")


def json_columns(text: str, columns: Sequence[Column], name: str) -> dict[Column, list[str]]:
    """Columns of JSON Lines, or of one JSON list. A record that is a bare string is its own `text`."""
    records = [
        record if isinstance(record, dict) else {DEFAULT_COLUMN: record} for record in _records(text, name)
    ]
    if not any(records):
        return {}
    header = list(dict.fromkeys(key for record in records for key in record))
    return {
        column: _cells([record.get(header[i]) for record in records], header[i], name)
        for column, i in positions(header, columns, name).items()
    }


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


def parquet_columns(data: bytes, columns: Sequence[Column], name: str) -> dict[Column, list[str]]:
    import pyarrow  # slow to load, and most files do not need it
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        header = file.schema_arrow.names
        chosen = {column: header[i] for column, i in positions(header, columns, name).items()}
        cells: dict[str, list[str]] = {title: [] for title in chosen.values()}
        size = 0
        # Only decoding shows the size: a dictionary stores each repeated text once.
        for batch in file.iter_batches(batch_size=4096, columns=list(cells)):
            size += batch.nbytes
            check_size(size, name)
            for title, done in cells.items():
                done += _cells(batch[title].to_pylist(), title, name, first_row=len(done) + 1)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(
            f"{name} is not a readable Parquet file ({error}). Copy or write it again."
        ) from None
    return {column: cells[title] for column, title in chosen.items()}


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
