"""Word vectors, from a GloVe or word2vec file or from a pretrained model's input embeddings."""

import re
from collections.abc import Iterator
from functools import cached_property
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qdgan.data.contents import lines_of, opened
from qdgan.errors import InputError
from qdgan.metrics.arrays import Floats, Ints

if TYPE_CHECKING:
    from qdgan.metrics.pretrained import Pretrained

ENDINGS = (".txt", ".vec", ".bin", ".gz")
FORMATS = "Give a GloVe or word2vec text file, or a binary word2vec file named .bin; either may be gzipped."


class WordVectors:
    """Holds only the words that were asked for: a file may have millions."""

    def __init__(self, source: str) -> None:
        self._source, self._path = source, Path(source)
        self._is_file = self._path.is_file() or self._path.suffix.lower() in ENDINGS
        self.name = self._path.name if self._is_file else source
        self._rows: dict[str, int] = {}  # -1 for a word that has no vector
        self._table: Floats | None = None

    def look_up(self, words: list[str]) -> tuple[Floats, Ints]:
        """A table of unit-length vectors, and each word's row in it or else -1."""
        if new := [word for word in words if word not in self._rows]:
            found = _read(self._path, new) if self._is_file else self._embed(new)
            found = {word: vector for word, vector in found.items() if vector.any()}
            self._rows |= dict.fromkeys(new, -1)
            if found:
                added = np.array(list(found.values()), np.float32)
                added /= np.linalg.norm(added, axis=1, keepdims=True)
                self._table = added if self._table is None else np.vstack([self._table, added])
                self._rows |= {word: row for row, word in enumerate(found, len(self._table) - len(added))}
        if self._table is None:
            raise InputError(
                f"{self._source} has a vector for no word of these texts. Choose vectors for their "
                "language with --model wmd=FILE."
            )
        return self._table, np.array([self._rows[word] for word in words], np.int32)

    @cached_property
    def _model(self) -> Pretrained:
        from qdgan.metrics.pretrained import Pretrained

        return Pretrained(self._source)

    def _embed(self, words: list[str]) -> dict[str, Floats]:
        """The mean of the embeddings of each word's pieces."""
        table = self._model.model.get_input_embeddings().weight.numpy(force=True)
        unknown = self._model.tokenizer.unk_token_id
        # In running text a word follows a space, which some tokenizers make part of it.
        rows = self._model.encode([f" {word}" for word in words], add_special_tokens=False)
        pairs = zip(words, rows, strict=True)
        return {word: table[list(row)].mean(axis=0) for word, row in pairs if row and unknown not in row}


def _read(path: Path, words: list[str]) -> dict[str, Floats]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. {FORMATS}")
    binary = ".bin" in map(str.lower, path.suffixes[-2:])
    with opened(path) as file:
        try:
            return dict(_binary(file, {*words}) if binary else _text(lines_of(file, str(path)), {*words}))
        except ValueError as error:
            raise InputError(f"{path} cannot be read as word vectors: {error}. {FORMATS}") from error


def _text(lines: Iterator[str], wanted: set[str]) -> Iterator[tuple[str, Floats]]:
    width = 0
    for number, line in enumerate(lines, 1):
        word, _, numbers = line.replace("\t", " ", 1).partition(" ")
        if word in wanted or not width:
            if line.isspace() or (not width and word.isdigit() and numbers.strip().isdigit()):
                continue  # a blank line, or word2vec's header
            fields = numbers.split()
            width = width or len(fields)
            if len(fields) > width and not re.match(r"-?[0-9]", fields[0]):
                continue  # GloVe has a few entries with spaces in them, such as "at name@domain.com"
            try:
                vector = np.array(fields, np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if not width or len(vector) != width or not np.isfinite(vector).all():
                raise ValueError(f"line {number} is not a word followed by as many numbers as the others")
            if word in wanted:
                wanted.remove(word)
                yield word, vector


def _binary(file: BufferedIOBase, words: set[str]) -> Iterator[tuple[str, Floats]]:
    wanted = {word.encode(errors="surrogatepass"): word for word in words}
    header = file.readline(100).split()
    if len(header) != 2 or not all(map(bytes.isdigit, header)):
        raise ValueError("line 1 does not give the numbers of words and of dimensions")
    count, width = map(int, header)
    buffer, at = b"", 0
    for number in range(1, count + 1):
        while (space := buffer.find(b" ", at)) < 0 or space + 4 * width >= len(buffer):
            if not (more := file.read(1 << 22)):
                raise ValueError(f"it ends at word {number:,} of {count:,}")
            buffer, at = buffer[at:] + more, 0
        word, at = buffer[at:space].lstrip(b"\n"), space + 1 + 4 * width
        if word in wanted:
            vector = np.frombuffer(buffer[space + 1 : at], "<f4")
            if not np.isfinite(vector).all():
                raise ValueError(f"word {number:,} has a value that is not a number")
            yield wanted.pop(word), vector
