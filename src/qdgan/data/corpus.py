"""A user's texts, divided into training, validation and test texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from os import PathLike
from pathlib import Path

import numpy as np

from qdgan.data.columns import Column, plain
from qdgan.data.files import find_splits, read_columns, read_texts
from qdgan.data.fingerprints import fingerprints
from qdgan.data.labels import respelt
from qdgan.data.tokens import Indices
from qdgan.errors import InputError
from qdgan.progress import say

Source = str | PathLike[str] | Iterable[str]

ORACLE_FILE = "oracle.safetensors"
RECIPE_FILE = "recipe.toml"
FEWEST_TEXTS = 20
MOST_HELD_OUT = 5000
HELD_OUT_SHARE = 0.1
PARTS = ("train", "valid", "test")
UNNAMED = Column(option="--text-column, or for replies --prompt-column and --reply-column")

Parts = dict[str, list[str]]
Columns = list[list[str]]


@dataclass(frozen=True)
class Corpus:
    name: str
    train: list[str]
    valid: list[str]
    test: list[str]
    prompts: Parts = field(default_factory=dict)  # by part, where the texts are replies
    verdicts: Parts = field(default_factory=dict)  # by part, where the prompts have labels
    oracle: Path | None = None  # the model that wrote the texts, for synthetic data

    def digest(self) -> str:
        """Changes when any text does."""
        digest = blake2b(digest_size=16)
        for part in (self.train, self.valid, self.test, *self.prompts.values(), *self.verdicts.values()):
            digest.update("\0".join(part).encode() + b"\1")
        return digest.hexdigest()


def read_corpus(data: Source, columns: Sequence[str] = (), valid: str | None = None) -> Corpus:
    """From a file, a folder of splits or a list. The parts that it lacks are held out of its texts.

    `columns` names that of the texts; or those of the replies, the prompts and perhaps the verdicts.
    """
    oracle = None
    if isinstance(data, str | PathLike):
        path, where = Path(data), str(data)
        files = find_splits(path) if path.is_dir() else {"train": path}
        parts = {part: _read(file, columns) for part, file in files.items()}
        name = path.resolve().name
        if (path / ORACLE_FILE).is_file():
            oracle = path / ORACLE_FILE
    elif len(columns) > 1:
        raise InputError("A list has no columns. Give the prompts and replies as a table in a file.")
    else:
        name, where, parts = "texts", "The list", {"train": [_clean(data)]}
    if valid is not None:
        parts["valid"] = _read(valid, columns)
    whole = parts["train"]
    if (count := len(whole[0])) < FEWEST_TEXTS:
        raise InputError(
            f"{where} has too few texts: {count}. Give at least {FEWEST_TEXTS}, one a line; "
            "good results take a few thousand."
        )
    if missing := [part for part in ("valid", "test") if part not in parts]:
        # Each part has its own texts, so that --valid does not turn one run's test texts into training texts.
        held_out = hold_out(whole[:2][-1])  # by the prompts, if there are any
        rows = {part: held_out.pop(part) for part in missing}
        rows["train"] = np.concatenate(list(held_out.values()))
        if not all(map(len, rows.values())):
            raise InputError(f"{where} has too few different texts to hold some out. Add more.")
        parts |= {part: [[column[i] for i in own] for column in whole] for part, own in rows.items()}
    texts, *others = ({part: parts[part][i] for part in PARTS} for i in range(len(whole)))
    prompts, verdicts = (*others, {}, {})[:2]
    verdicts = {part: respelt(own, verdicts["train"]) for part, own in verdicts.items()}
    return Corpus(name, texts["train"], texts["valid"], texts["test"], prompts, verdicts, oracle)


def _read(path: str | Path, columns: Sequence[str]) -> Columns:
    if len(columns) < 2:
        return [read_texts(path, columns[0] if columns else UNNAMED)]
    if len(set(map(plain, columns))) < len(columns):
        raise InputError("The prompts, replies and verdicts need a column each. Name different ones.")
    table = read_columns(path, columns)
    rows = [row for row in zip(*table, strict=True) if all(row)]
    if not rows:
        raise InputError(f"{path} has no row with all of {', '.join(columns)}. Check the columns' names.")
    if skipped := len(table[0]) - len(rows):
        say(f"{path}: skipped {skipped:,} rows with an empty {' or '.join(columns)}.")
    return [list(column) for column in zip(*rows, strict=True)]


def _clean(items: Iterable[str]) -> list[str]:
    texts = []
    for position, text in enumerate(items):
        if not isinstance(text, str):
            raise InputError(f"Item {position} of the texts is {text!r:.40}. Give a flat list of strings.")
        texts.append(text.strip())
    if empty := texts.count(""):
        say(f"Skipped {empty:,} empty texts.")
    return [text for text in texts if text]


def hold_out(texts: list[str]) -> dict[str, Indices]:
    """The rows of the validation, test and training texts.

    The texts alone decide, not a seed or their order, so all runs on one file are judged on the same texts.
    Copies of a text stay together, or validation would reward learning by heart. A text with ten copies
    or more is too much of the distribution to lose, and is shared out.
    """
    hashes = fingerprints(texts)
    order = np.argsort(hashes, kind="stable")
    ranks = hashes[order]
    copies = np.unique_counts(ranks).counts
    common = np.repeat(copies >= 10, copies)
    ranks[common] = np.random.default_rng(0).integers(-(2**63), 2**63, common.sum())
    order, ranks = order[np.argsort(ranks, kind="stable")], np.sort(ranks)
    size = min(MOST_HELD_OUT, round(len(texts) * HELD_OUT_SHARE))
    ends = [0]
    for _ in range(2):
        ends.append(int(ranks.searchsorted(ranks[min(ends[-1] + size, len(ranks)) - 1], "right")))
    return dict(zip(("valid", "test", "train"), np.split(order, ends[1:]), strict=True))
