"""The π paper's EMNLP2017 WMT News corpus (section 4.1.3), from raw sentences."""

import re
import unicodedata
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from qdgan.data.files import read_texts
from qdgan.data.published import Paper, Preparation, Summary

PAPER = Paper(source=600_000, min_count=400, sizes=(200_000, 10_000, 10_000))
SHORTEST, LONGEST = 20, 40  # tokens
MOST_RARE_WORDS = 3
UNKNOWN = "<unk>"
# Runs of letters or of signs, as in Guo et al.'s version of this corpus: "We ' re", "1 , 600".
TOKEN = re.compile(rf"\w+|{UNKNOWN}|(?:(?!{UNKNOWN})[^\w\s])+")

File = str | PathLike[str]


def prepare_news(
    source: File | Sequence[File], out: File, *, seed: int = 0, min_count: int | None = None
) -> Summary:
    """Write `train.txt`, `valid.txt` and `test.txt` from files with a sentence on each line.

    A sentence is kept if it has 20 to 40 tokens, of which at most three have fewer than `min_count` uses.
    Those become `<unk>`.
    """
    preparation = Preparation(PAPER, Path(out), seed, min_count)
    sources = [source] if isinstance(source, str | PathLike) else source
    lines = (line for file in sources for line in read_texts(Path(file), keep_empty=True))
    preparation.take(map(tokenized, lines))
    rare = preparation.rare_words() | {UNKNOWN}
    lengths = (text.count(" ") + 1 for text in preparation.texts)
    preparation.keep((SHORTEST <= n <= LONGEST for n in lengths), f"not {SHORTEST} to {LONGEST} tokens")
    preparation.texts = [_masked(text, rare) for text in preparation.texts]
    few = (text.count(UNKNOWN) <= MOST_RARE_WORDS for text in preparation.texts)
    preparation.keep(few, f"over {MOST_RARE_WORDS} rare words")
    preparation.take(preparation.texts)
    return preparation.finish(sources)


def _masked(text: str, rare: set[str]) -> str:
    words = text.split()
    return text if rare.isdisjoint(words) else " ".join([UNKNOWN if word in rare else word for word in words])


def tokenized(sentence: str) -> str:
    return " ".join(TOKEN.findall(unicodedata.normalize("NFC", sentence)))
