"""Whether replies give the right verdict, in the terms of r/AmITheAsshole."""

import re
from dataclasses import replace

import numpy as np

from qdgan.data.labels import VERDICTS
from qdgan.errors import InputError
from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import References, Request
from qdgan.metrics.intervals import Estimate, jackknife, share

ASSHOLE = r"(?:a(?:ss|rse)[ -]?hole|a-?hole|AH)"
# One group for each verdict. Unless in capitals, "nah" is usually just "no".
STATED = re.compile(
    rf"(?<![^\W_])(?:(NTA|YWNBTA|not the {ASSHOLE})|(YTA|YWBTA|you(?:['’]?re| are) the {ASSHOLE})"
    rf"|((?-i:NAH)|no {ASSHOLE}s here)|(ESH|every(?:one|body) sucks))(?![^\W_])",
    re.IGNORECASE,
)
OPENS_WITH_NAH = re.compile(r"\W*nah\b", re.IGNORECASE)


def verdict(text: str) -> str | None:
    """The first verdict that a text states. An opening "nah" counts only where it states no other."""
    if found := STATED.search(text):
        return next(name for name, group in zip(VERDICTS, found.groups(), strict=True) if group)
    return "NAH" if OPENS_WITH_NAH.match(text) else None


def accuracy(request: Request) -> Estimate:
    stated, labels, rows, signature = _judged(request)
    estimate = share(stated == labels, signature)
    each = np.full(len(request.texts), np.nan)
    each[rows] = stated == labels
    return replace(estimate, per_text=each)


def macro_f1(request: Request) -> Estimate:
    stated, labels, _, signature = _judged(request)
    classes = np.arange(len(VERDICTS))[:, None]
    said, true = stated == classes, labels == classes
    return jackknife(np.vstack([said & true, said, true]), _macro_f1, signature)


def _macro_f1(sums: Ints) -> Floats:
    """The mean over the verdicts that some label or reply has."""
    right, said, true = np.split(sums, 3)
    each = 2 * right / np.maximum(said + true, 1)
    macro: Floats = each.sum(axis=0) / np.maximum((said + true > 0).sum(axis=0), 1)
    return macro


def _judged(request: Request) -> tuple[Ints, Ints, Ints, str]:
    """The replies' verdicts and the labels, for the rows that have a label; those rows; the signature."""
    references = request.references
    given = references.verdicts if isinstance(references, References) else None
    labels = references.cached("verdicts", lambda: _numbers(given or references.texts))
    if given and labels.min() < 0:
        row = int(labels.argmin())
        raise InputError(
            f"The verdict in row {row + 1} is {given[row][:40]!r}. Give a column that holds "
            f"{', '.join(VERDICTS)}, and drop the rows that have none."
        )
    rows = np.flatnonzero(labels >= 0)
    if not len(rows):
        raise InputError(
            f"No reference states a verdict ({', '.join(VERDICTS)}). "
            "Name the column of labels with --verdict-column."
        )
    stated = request.texts.cached("verdicts", lambda: _numbers(request.texts.texts))
    signature = request.signature(labels="given" if given else "references", labelled=len(rows))
    return stated[rows], labels[rows], rows, signature


def _numbers(texts: tuple[str, ...]) -> Ints:
    return np.array([VERDICTS.index(found) if (found := verdict(text)) else -1 for text in texts])
