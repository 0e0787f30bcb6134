"""The files of one size, and what a feature consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from timing import apart

import qdgan
from qdgan.progress import hushed

HIDDEN, BATCH, PLAIN_ROWS = 64, 64, 256
GPT2 = "transformers' GPT-2"


@dataclass(frozen=True)
class Bench:
    """One size's files, made when they are first needed."""

    folder: Path
    count: int
    precision: str

    def file(self, name="texts"):
        """Texts like captions, or "words": texts in which nearly every word is another."""
        if not (path := self.folder / f"{name}.txt").exists():
            from metrics_commands import chained_captions, random_words, write

            source = random_words if name == "words" else chained_captions
            words, ids = source(self.count, seed=int(name == "references"))
            write(path, (" ".join([words[i] for i in row]) for row in ids.tolist()))
        return path

    def lines(self, name="texts"):
        return self.file(name).read_text(encoding="utf-8").splitlines()

    def run(self, name="lstm"):
        if not (self.folder / name).exists():
            apart(_train_runs, self, ["transformer"] if name == "transformer" else ["lstm", "sized"])
        return self.folder / name

    def new(self):
        return self.folder / f"out-{len(list(self.folder.iterdir()))}"

    def settings(self, **options):
        return {"hidden": HIDDEN, "batch_size": BATCH, "epochs": 1, "precision": self.precision} | options


def _train_runs(bench, names):
    own = {
        "lstm": {},
        "transformer": {"model": "transformer"},
        "sized": {"hidden": round(2.56 * bench.count**0.5), "epoch_steps": 1},
    }
    for name in names:
        with hushed():
            qdgan.train(bench.lines()[:5000], bench.folder / name, **bench.settings(**own[name]))


@dataclass(frozen=True)
class Feature:
    work: Callable[[int], str]
    peer: str = ""
    theirs: Callable | float | None = None  # a side, or a target in seconds
    python: Callable | None = None
    command: Callable | None = None  # gives the arguments
    web: Callable | None = None  # gives the server's arguments, and each request's path and body
    needs: Callable = Bench.file  # made before any clock starts


def flags(**options):
    return [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
