"""A file's bytes, unpacked, and their text."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from qdgan.errors import InputError
from qdgan.progress import say

MAX_BYTES = 1_000_000_000
HEAD_BYTES = 200_000
GZIP_MAGIC = b"\x1f\x8b"
# A chat assistant wraps a file's content in a code fence, which gets saved with it.
FENCED = re.compile(r"```\w*\n(.*\n)```\s*", re.DOTALL)

# What editors and spreadsheets write today. Rarer candidates only win short files by accident.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r", "mac-roman"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)


def file_name(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_BYTES / 1e9:g} GB, the most that qdgan reads. "
            "Give a part of it, or only the columns that you need."
        )


@contextmanager
def opened(path: str | Path) -> Iterator[io.BufferedIOBase]:
    """A file or, for "-", standard input, as a stream of bytes. Gzip is unpacked whatever the file's name."""
    name = file_name(path)
    if Path(path).is_dir():
        raise InputError(f"{name} is a folder. Give one of the files in it.")
    try:
        with _standard_input() if str(path) == "-" else Path(path).open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Copy or pack it again.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the path and its rights.") from None


def _standard_input() -> io.BufferedReader[io.BytesIO]:
    return io.BufferedReader(io.BytesIO(sys.stdin.buffer.read(MAX_BYTES + 1)))


def read_bytes(path: str | Path) -> bytes:
    with opened(path) as file:
        if str(path) != "-":
            check_size(Path(path).stat().st_size, file_name(path))
        data = file.read(MAX_BYTES + 1)  # a pipe or a gzip stream has no size to check beforehand
    check_size(len(data), file_name(path))
    return data


def _encoding(data: bytes) -> str | None:
    """None for binary data."""
    # By default chardet looks at the start alone, and would take late accents for ASCII.
    guess = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=UNICODE + LEGACY, compat_names=False)
    return "utf-8" if guess["encoding"] == "ascii" else guess["encoding"]


def to_text(data: bytes, name: str) -> str:
    """The text in these bytes, without byte-order marks, every line ending in a plain line feed."""
    if (encoding := _encoding(data)) is None:
        raise InputError(
            f"{name} is not a text file: it holds binary data or control characters. "
            "Give one text a line, or a CSV, TSV, JSON Lines or Parquet table."
        )
    try:
        text = plain_line_ends(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"{name}, line {line}: the file reads as {encoding} up to here, then does not. "
            "It may be cut short. Copy it again, or save it as UTF-8."
        ) from None
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(
            f"{name}, line {line}: a NUL byte, so the file is binary or damaged. "
            "Remove the NUL bytes, or save the texts again as UTF-8."
        )
    _announce(encoding, text, name)
    text = text.replace("\ufeff", "")  # files joined end to end carry a mark at each seam
    return fenced[1] if (fenced := FENCED.fullmatch(text)) else text


def _announce(encoding: str, text: str, name: str) -> None:
    """Nothing in the bytes proves a legacy encoding, and a few accents are little to go on."""
    if encoding in LEGACY and (example := re.search(r"[^\0-\x7f].{0,30}", text)):
        words = text[max(0, example.start() - 20) : example.end()].rpartition("\n")[2]
        say(
            f"{name} is not valid UTF-8, so it was read as {encoding}, as in {words!r}. "
            "If letters look wrong, save it as UTF-8."
        )


def lines_of(file: io.BufferedIOBase, name: str) -> Iterator[str]:
    """For a file that may not fit in memory, so its start decides the encoding.

    Bad bytes are replaced, since word2vec cuts long words in the middle of a letter.
    """
    head, bad = file.read(HEAD_BYTES), []
    encoding = _encoding(head) or "utf-8"
    _announce(encoding, head.decode(encoding, "replace"), name)
    file.seek(0)
    with io.TextIOWrapper(file, encoding, "replace") as lines:  # type: ignore[type-var]
        for number, line in enumerate(lines, 1):
            if "\ufffd" in line:
                bad.append(number)
            yield line
    if bad:
        say(
            f"{name}, line {bad[0]}: a letter does not read as {encoding} ({len(bad):,} such lines). "
            "If the file has another encoding, save it as UTF-8."
        )


def plain_line_ends(text: str) -> str:
    return io.IncrementalNewlineDecoder(None, True).decode(text, final=True) if "\r" in text else text
