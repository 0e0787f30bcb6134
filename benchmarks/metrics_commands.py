"""Whole commands, small and large: python benchmarks/metrics_commands.py"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from metrics_texts import captions, replies
from timing import command

LENGTH = 20


def chained_captions(count, seed=0):
    """Texts from a bigram model of the captions, so that they repeat as a generator's do."""
    rng = np.random.default_rng(seed)
    words, ids = np.unique(" ".join(captions()).split(), return_inverse=True)
    followers, sizes = np.roll(ids, -1)[np.argsort(ids, kind="stable")], np.bincount(ids)
    columns = [rng.choice(ids, count)]
    while len(columns) < LENGTH:
        columns.append(followers[np.cumsum(sizes)[columns[-1]] - 1 - rng.integers(sizes[columns[-1]])])
    return words.tolist(), np.array(columns).T


def random_words(count, seed=0):
    """Nearly every bigram is new, which is the worst case for memory."""
    rng = np.random.default_rng(seed)
    return [f"w{number}" for number in range(50_000)], rng.integers(50_000, size=(count, LENGTH))


def write(path, lines):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def small(folder):
    for kind, texts in {"captions": captions(), "replies": replies()}.items():
        lines = [" ".join(text.split()) for text in texts[:200]]
        files = write(folder / "texts.txt", lines[:100]), write(folder / "references.txt", lines[100:])
        for flags in ([], ["--paired"]):
            # The first run may compile.
            runs = [command("score", files[0], "--references", files[1], *flags).seconds for _ in range(6)]
            seconds = np.median(runs[1:])
            print(f"100 {kind}{', paired' if flags else ''}: {seconds:.2f} s (target 1 s)", flush=True)
            yield seconds <= 1


def large(folder):
    for source in (chained_captions, random_words):
        words, ids = source(1_000_000)
        for count in (250_000, 500_000, 1_000_000):
            path = write(
                folder / "many.txt", (" ".join([words[i] for i in row.tolist()]) for row in ids[:count])
            )
            seconds, memory = command("score", path, "--metrics", "self-bleu-5")
            print(
                f"Self-BLEU-5 of {count:,} texts, {source.__name__}: {seconds:.1f} s, {memory:.2f} GB",
                flush=True,
            )
        yield seconds <= 30 and memory <= 3


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        met = [*small(Path(name)), *large(Path(name))]
    print(
        "The targets, 1 s for 100 texts and 30 s and 3 GB for a million, are",
        "met." if all(met) else "MISSED.",
    )
    sys.exit(0 if all(met) else 1)
