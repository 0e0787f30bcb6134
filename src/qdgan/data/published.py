"""What the π paper's two corpora share: counting words, sampling the parts, and the files."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import Field

from qdgan.config import Checked
from qdgan.data.corpus import FEWEST_TEXTS, PARTS
from qdgan.errors import InputError
from qdgan.outputs import refuse_existing, replacing, write_lines
from qdgan.progress import say


class Options(Checked):
    seed: int = Field(ge=0)
    min_count: int | None = Field(ge=1)


@dataclass(frozen=True)
class Paper:
    source: int  # texts that it began with
    min_count: int  # a word with fewer uses in those is rare
    sizes: tuple[int, int, int]  # training, validation and test texts


@dataclass(frozen=True)
class Summary:
    """It prints as a table."""

    read: int
    min_count: int
    dropped: Counter[str]
    parts: dict[str, list[str]]

    def __str__(self) -> str:
        rows = {
            "read": self.read,
            **{f"dropped: {why}": count for why, count in self.dropped.most_common()},
            **{part: len(texts) for part, texts in self.parts.items()},
            "a word is rare below so many uses": self.min_count,
            "vocabulary": len({word for texts in self.parts.values() for t in texts for word in t.split()}),
        }
        return "\n".join(f"{name:<40}{count:>10,}" for name, count in rows.items())


class Preparation:
    """A source's texts on their way into `out`. Each has a space between its tokens."""

    def __init__(self, paper: Paper, out: Path, seed: int, min_count: int | None) -> None:
        self.paper, self.out = paper, out
        self.options = Options.check({"seed": seed, "min_count": min_count})
        refuse_existing(out, [f"{part}.txt" for part in PARTS])
        self.texts: list[str] = []
        self.dropped, self.min_count = Counter[str](), 1

    def take(self, texts: Iterable[str]) -> None:
        """Go on with one copy of each of these, so that none is both trained on and held out."""
        copies = Counter(texts)
        self.dropped["empty"] += copies.pop("", 0)
        self.dropped["a copy of another"] += copies.total() - len(copies)
        self.texts = sorted(copies)  # so that the seed alone decides the parts

    def rare_words(self) -> set[str]:
        # At the paper's own threshold, a small source would have only rare words.
        scaled = math.ceil(self.paper.min_count * min(1, len(self.texts) / self.paper.source))
        self.min_count = self.options.min_count or scaled
        uses = Counter(chain.from_iterable(map(str.split, self.texts)))
        return {word for word, count in uses.items() if count < self.min_count}

    def keep(self, wanted: Iterable[bool], why_not: str) -> None:
        kept = [text for text, keep in zip(self.texts, wanted, strict=True) if keep]
        self.dropped[why_not] += len(self.texts) - len(kept)
        self.texts = kept

    def finish(self, sources: Iterable[object]) -> Summary:
        """Write the paper's numbers of texts or, where there are too few, its proportions."""
        usable, wanted = len(self.texts), sum(self.paper.sizes)
        read = usable + self.dropped.total()
        if usable < 2 * FEWEST_TEXTS:
            why = "".join(f"; {count:,} dropped: {why}" for why, count in (+self.dropped).most_common())
            raise InputError(
                f"{', '.join(map(str, sources)) or 'No source'}: only {usable} usable texts{why}. "
                f"Give {2 * FEWEST_TEXTS} or more."
            )
        if usable < wanted:
            say(f"Only {usable:,} texts are usable, and the paper has {wanted:,}, so each part is smaller.")
        rows = np.random.default_rng(self.options.seed).permutation(usable)[:wanted]
        self.dropped["not sampled"] = usable - len(rows)
        ends = np.cumsum([round(size * len(rows) / wanted) for size in self.paper.sizes[1:]])
        valid, test, train = ([self.texts[row] for row in own] for own in np.split(rows, ends))
        parts = {"train": train, "valid": valid, "test": test}
        with replacing(self.out, new=True) as folder:
            for part, texts in parts.items():
                write_lines(folder / f"{part}.txt", texts)
        return Summary(read, self.min_count, +self.dropped, parts)
