"""Texts from the files that people have: one text a line, or a column of a table."""

import re
from collections.abc import Sequence
from pathlib import Path

from qdgan.data.columns import DEFAULT_COLUMN, Column, plain, required
from qdgan.data.contents import file_name, read_bytes, to_text
from qdgan.data.delimited import delimited_columns
from qdgan.data.tables import json_columns, parquet_columns
from qdgan.errors import InputError
from qdgan.progress import say

DELIMITED = (".csv", ".tsv", ".tab")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
ENDINGS = (".txt", "", *DELIMITED, *JSON, *PARQUET)
SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(("valid", "val", "validation", "dev"), "valid")

# How a table starts, for standard input and other files whose name does not tell.
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
HEADER_START = re.compile(r'(?=.*[,;\t])(([\w"-]+( [\w"-]+)*)?[,;\t\n])+?(?<=\n)')


def read_texts(
    path: str | Path, column: str | Column | None = None, *, keep_empty: bool = False
) -> list[str]:
    """The lines of a text file, or a table's column: by default its only one, or the one named `text`.

    "-" is standard input. Empty texts are skipped and counted, unless they must keep their place.
    """
    (texts,) = read_columns(path, [column or Column()])
    if keep_empty:
        return texts
    kept = list(filter(None, texts))
    if not kept:
        raise _empty(path)
    if skipped := len(texts) - len(kept):
        say(f"{file_name(path)}: skipped {skipped:,} empty {'text' if skipped == 1 else 'texts'}.")
    return kept


def read_columns(path: str | Path, columns: Sequence[str | Column]) -> list[list[str]]:
    """A list for each of these columns of a table. They are aligned, so empty cells stay, as ""."""
    wanted = [Column(column) if isinstance(column, str) else column for column in columns]
    table = _read(path, wanted)
    if not any(table.values()):
        raise _empty(path)
    return [table.get(column, []) for column in wanted]


def decode(path: str | Path) -> str:
    """A file's text, whatever its encoding and line ends."""
    return to_text(read_bytes(path), file_name(path))


def find_splits(folder: str | Path) -> dict[str, Path]:
    """A folder's `train` file, and its `valid` and `test` files if it has them."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    splits: dict[str, Path] = {}
    for path in sorted(Path(folder).iterdir()):
        unpacked = _unpacked(path)
        split = SPLITS.get(unpacked.stem)
        if split and unpacked.suffix in ENDINGS and path.is_file():
            if split in splits:
                raise InputError(
                    f"{folder} has two {split} files, {splits[split].name} and {path.name}. "
                    "Move or rename one of them."
                )
            splits[split] = path
    if "train" not in splits:
        raise InputError(
            f"{folder} has no train file. Name the training texts train.txt (or .csv, .tsv, .jsonl, "
            ".parquet), or give their file instead of the folder."
        )
    return splits


def is_table(path: str | Path) -> bool:
    """By its name."""
    return _unpacked(path).suffix in (*DELIMITED, *JSON, *PARQUET)


def _unpacked(path: str | Path) -> Path:
    return Path(Path(path).name.lower().removesuffix(".gz"))


def _empty(path: str | Path) -> InputError:
    return InputError(f"{file_name(path)} holds no texts. Give one text a line, or a table with one a row.")


def _read(path: str | Path, columns: list[Column]) -> dict[Column, list[str]]:
    name, ending = file_name(path), _unpacked(path).suffix
    data = read_bytes(path)
    if ending in SPREADSHEETS:
        raise InputError(f'{name} is a spreadsheet. Save the sheet as "CSV UTF-8" and give that file.')
    if not data:
        return {}
    if ending in PARQUET or data[:4] == data[-4:] == b"PAR1":
        return parquet_columns(data, columns, name)
    text = to_text(data, name)
    del data  # a large file would be in memory three times
    named = any(column.name for column in required(columns))
    if ending in JSON or (ending not in DELIMITED and JSON_START.match(text) and (named or ending != ".txt")):
        return json_columns(text, columns, name)
    first = required(columns)[0]
    if ending in DELIMITED or named or _opens_with_header(text, first):
        return delimited_columns(text, columns, name)
    # Not splitlines(), which also cuts a text at Unicode separators and form feeds.
    return {first: list(map(str.strip, text.removesuffix("\n").split("\n")))}


def _opens_with_header(text: str, column: Column) -> bool:
    header = HEADER_START.match(text[:1000].lstrip("\n"))
    titles = re.split(r'[,;\t"]', header[0]) if header else []
    return not {DEFAULT_COLUMN, plain(column.usual or DEFAULT_COLUMN)}.isdisjoint(map(plain, titles))
