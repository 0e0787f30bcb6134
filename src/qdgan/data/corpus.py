"""A user's texts, divided into training, validation and test texts."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from os import PathLike
from pathlib import Path

import numpy as np

from qdgan.data.files import find_splits, read_texts
from qdgan.data.fingerprints import fingerprints
from qdgan.errors import InputError
from qdgan.progress import say

Source = str | PathLike[str] | Iterable[str]

ORACLE_FILE = "oracle.safetensors"
FEWEST_TEXTS = 20
MOST_HELD_OUT = 5000
HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Corpus:
    name: str
    train: list[str]
    valid: list[str]
    test: list[str]
    oracle: Path | None = None  # the model that wrote the texts, for synthetic data

    def digest(self) -> str:
        """Changes when any text does."""
        digest = blake2b(digest_size=16)
        for part in (self.train, self.valid, self.test):
            digest.update("\0".join(part).encode() + b"\1")
        return digest.hexdigest()


def read_corpus(data: Source, column: str | None = None, valid: str | None = None) -> Corpus:
    """From a file, a folder of splits or a list. The parts that it lacks are held out of its texts."""
    oracle = None
    if isinstance(data, str | PathLike):
        path, where = Path(data), str(data)
        files = find_splits(path) if path.is_dir() else {"train": path}
        parts = {part: read_texts(file, column) for part, file in files.items()}
        name = path.resolve().name
        if (path / ORACLE_FILE).is_file():
            oracle = path / ORACLE_FILE
    else:
        name, where, parts = "texts", "The list", {"train": _clean(data)}
    if valid is not None:
        parts["valid"] = read_texts(valid, column)
    if (count := len(parts["train"])) < FEWEST_TEXTS:
        raise InputError(
            f"{where} has too few texts: {count}. Give at least {FEWEST_TEXTS}, one a line; "
            "good results take a few thousand."
        )
    if missing := [part for part in ("valid", "test") if part not in parts]:
        # Each part has its own texts, so that --valid does not turn one run's test texts into training texts.
        held_out = hold_out(parts["train"])
        parts["train"] = [text for part, texts in held_out.items() if part not in missing for text in texts]
        parts |= {part: held_out[part] for part in missing}
        if not all(parts.values()):
            raise InputError(f"{where} has too few different texts to hold some out. Add more.")
    return Corpus(name, oracle=oracle, **parts)


def _clean(items: Iterable[str]) -> list[str]:
    texts = []
    for position, text in enumerate(items):
        if not isinstance(text, str):
            raise InputError(f"Item {position} of the texts is {text!r:.40}. Give a flat list of strings.")
        texts.append(text.strip())
    if empty := texts.count(""):
        say(f"Skipped {empty:,} empty texts.")
    return [text for text in texts if text]


def hold_out(texts: list[str]) -> dict[str, list[str]]:
    """The validation, test and training texts.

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
    parts = ([texts[i] for i in part] for part in np.split(order, ends[1:]))
    return dict(zip(("valid", "test", "train"), parts, strict=True))
