"""Columns of CSV and TSV files, as spreadsheets and people write them.

`csv.Sniffer` cannot tell prose from a table: it splits a column of sentences at their commas. So the
delimiter and the header row are found by looking for the columns that are wanted.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from qdgan.data.columns import DEFAULT_COLUMN, Column, plain, positions, required
from qdgan.data.contents import MAX_BYTES
from qdgan.errors import InputError
from qdgan.progress import say

DELIMITERS = "\t,;|"
HEADER_ROWS = 20  # the header is among the first so many rows
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 1_000_000
ARROW_CHARACTERS = 5_000_000  # a smaller table is read before Arrow would have loaded
EXCEL_HINT = re.compile(r'\A"?sep=."?[,;]*(?=\n)', re.IGNORECASE)
# In a table of one column nothing separates cells: a row is one quoted cell, or else a whole line.
LONE_CELL = re.compile(r'"((?:[^"]++|"")*+)" *(?:\n|\Z)|(.*)\n|(.+)')
NAME_LIKE = re.compile(r"(?=.{1,40}$)[\w.()/-]+( [\w.()/-]+){0,2}(?<!\.)")

csv.field_size_limit(MAX_BYTES)


@dataclass(frozen=True)
class Row:
    first_line: int
    last_line: int
    cells: list[str]  # without the empty ones that spreadsheets pad a row with
    width: int  # with them

    @property
    def names(self) -> list[str]:
        return [cell.strip().strip('"') for cell in self.cells]

    @property
    def is_names(self) -> bool:
        return all(map(NAME_LIKE.fullmatch, self.cells))


def delimited_columns(text: str, columns: Sequence[Column], name: str) -> dict[Column, list[str]]:
    text = EXCEL_HINT.sub("", text)
    samples = {delimiter: _sample(text, delimiter) for delimiter in DELIMITERS}
    layout = (
        _header_naming([c.name or c.usual or DEFAULT_COLUMN for c in required(columns)], samples)
        or _header_naming([c.name or DEFAULT_COLUMN for c in required(columns)], samples)
        or _header_by_shape(samples)
    )
    if layout is None:
        return _unnamed_column(text, columns, name)

    delimiter, header = layout
    chosen = positions(header.names, columns, name)
    if header is not samples[delimiter][0]:
        say(f"{name}: the header is on line {header.first_line}; skipped what is above it.")
    body = "".join(text.split("\n", header.last_line)[header.last_line :])
    if header.width == 1:
        return dict.fromkeys(chosen, _lone_cells(body))
    if len(body) > ARROW_CHARACTERS and (regular := _regular_columns(body, delimiter, header, chosen)):
        return regular
    try:
        return _columns(body, delimiter, header, chosen, name, quoted=True)
    except InputError:
        if delimiter != "\t":
            raise
        # Many programs write TSV without quoting, so that a quotation mark is part of the text.
        return _columns(body, delimiter, header, chosen, name, quoted=False)


def _lines(text: str) -> Iterator[str]:
    return (line + "\n" for line in text.split("\n"))


def _sample(text: str, delimiter: str) -> list[Row]:
    """The first rows that are not empty, if this is the delimiter."""
    reader = csv.reader(_lines(text[:SAMPLE_CHARACTERS]), delimiter=delimiter)
    rows = []
    done = 0
    for cells in islice(reader, SAMPLE_ROWS):
        width = len(cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            rows.append(Row(done + 1, reader.line_num, cells, width))
        done = reader.line_num
    return rows


def _header_naming(columns: Sequence[str], samples: dict[str, list[Row]]) -> tuple[str, Row] | None:
    """The delimiter and the row that name all these columns, and that the rows below fit best."""
    wanted = {plain(column) for column in columns}
    candidates = []
    for delimiter, rows in samples.items():
        for index, row in enumerate(rows[:HEADER_ROWS]):
            # Below a full row of names, a cell that reads "text" is a value, as in a column of types.
            is_value = index > 0 and 1 < len(row.cells) <= len(rows[0].cells) and rows[0].is_names
            if wanted <= set(map(plain, row.names)) and not is_value:
                fit = sum(below.width >= row.width for below in rows[index:]) / len(rows[index:])
                if fit > 0.5 or index == 0:
                    candidates.append(((fit > 0.5, row.width > 1, -index), delimiter, row))
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else None


def _header_by_shape(samples: dict[str, list[Row]]) -> tuple[str, Row] | None:
    """The delimiter and the first full row of a table with several columns. None for one column."""
    for delimiter, rows in samples.items():
        # In prose a space follows a comma, and the number of commas varies.
        split = sum(
            any(not cell.startswith(" ") for cell in row.cells[1:]) or row.width > len(row.cells)
            for row in rows
        )
        if split > len(rows) / 2 or (rows and all(row.width >= rows[0].width > 1 for row in rows)):
            usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
            return delimiter, next(row for row in rows if len(row.cells) >= min(usual, 2))
    return None


def _unnamed_column(text: str, columns: Sequence[Column], name: str) -> dict[Column, list[str]]:
    """A single column, whose first row may be its name or a text. Either reading is announced."""
    cells = _lone_cells(text)
    first = next((i for i, cell in enumerate(cells) if cell and not cell.startswith("# ")), None)
    if first is None:
        return {}
    match cells[first : first + 4]:
        case [title, "", header, below] if " " in title and NAME_LIKE.fullmatch(header) and below:
            first += 2
    if not any(column.name for column in required(columns)):
        wanted = required(columns)[0]
        if not NAME_LIKE.fullmatch(cells[first]):
            say(f"{name}: found no header, so every row is a text. If it has one, give {wanted.option}.")
            return {wanted: cells}
        say(
            f"{name}: took {cells[first]!r} as the column's name, and the rows below it as the texts. "
            "If it is a text, add a first row that reads: text"
        )
    return dict.fromkeys(positions([cells[first]], columns, name), cells[first + 1 :])


def _lone_cells(text: str) -> list[str]:
    return [
        (quoted.replace('""', '"') or line or last).strip() for quoted, line, last in LONE_CELL.findall(text)
    ]


def _regular_columns(
    body: str, delimiter: str, header: Row, chosen: dict[Column, int]
) -> dict[Column, list[str]] | None:
    """By Arrow, if every row is well-formed and has a wanted cell. It would let stray quotes pass."""
    import pyarrow.compute
    import pyarrow.csv

    cell, whole = f'(?:[^"\\{delimiter}\n]*|"(?:[^"]|"")*")', pyarrow.scalar(body, pyarrow.large_string())
    row = rf"{cell}(?:\{delimiter}{cell})+"
    if not pyarrow.compute.match_substring_regex(whole, rf"\A\n*(?:{row}(?:\n+|\z))*\z").as_py():
        return None
    names = [str(position) for position in range(len(header.cells))]
    try:
        table = pyarrow.csv.read_csv(
            whole.as_buffer(),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:  # a row of another width, or an enormous one
        return None
    columns = {column: list(map(str.strip, table[at].to_pylist())) for column, at in chosen.items()}
    return columns if any(map(all, columns.values())) else None


def _columns(
    body: str, delimiter: str, header: Row, chosen: dict[Column, int], name: str, quoted: bool
) -> dict[Column, list[str]]:
    reader = csv.reader(
        _lines(body),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    width = len(header.cells)
    columns: dict[Column, list[str]] = {column: [] for column in chosen}
    pairs = list(zip(chosen.values(), columns.values(), strict=True))
    short = []
    line = header.last_line + 1  # where the row being read starts
    try:
        for row in reader:
            if "".join(row).strip():
                if len(row) < width:
                    short.append(line)
                    row += [""] * (width - len(row))
                elif len(row) > width and "".join(row[width:]).strip():
                    raise InputError(
                        f"{name}, line {line}: {len(row)} cells under a header of {width}. "
                        f"Put double quotes around each text that contains {delimiter!r}."
                    )
                for position, column in pairs:
                    column.append(row[position].strip())
            line = header.last_line + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}, line {line}: a cell opens with a double quote and does not end with one. "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None
    if short:
        say(f"{name}, line {short[0]}: the last cells are missing; read as empty ({len(short):,} in all).")
    return columns
