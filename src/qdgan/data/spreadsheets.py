"""Writing tables, which a spreadsheet may open."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from qdgan.data.files import JSON
from qdgan.outputs import replacing


def as_text(cell: str) -> str:
    """An apostrophe marks as text what would otherwise run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As JSON Lines, TSV or else CSV, by the name's ending. The file appears whole or not at all."""
    ending = path.suffix.lower()
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        if ending in JSON:
            for row in rows:
                print(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False), file=file)
        else:
            writer = csv.writer(file, "excel-tab" if ending == ".tsv" else "excel")
            writer.writerow(header)
            writer.writerows([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
