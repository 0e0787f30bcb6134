"""Plain counts: distinct n-grams, distinct texts, new texts, length."""

from collections import Counter, deque

import numpy as np
from numba import njit

from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import POSITIVE, Estimate, mean, share
from qdgan.metrics.ngrams import Ngrams, ngram_counts, run_end

GRID = 2**30  # shares are counted in whole parts of this, so that their sums do not depend on order


def distinct(request: Request) -> Estimate:
    sizes = ngram_counts(request.texts.tokens(request.tokenizer).lengths, request.order)
    (ngrams,) = deque(request.texts.ngrams(request.tokenizer, request.order), maxlen=1)
    held, alone, shares = _holdings(ngrams, len(sizes))
    size = max(len(ngrams.texts), 1)
    value, scale = len(ngrams.last_tokens) / size, len(sizes) / size
    return Estimate(
        value,
        request.signature(against=False, tok=request.tokenizer),
        influence=(alone - value * sizes) * scale,
        own=(shares / GRID - value * sizes) * scale,
        per_text=np.divide(held, sizes, out=np.full(len(sizes), np.nan), where=sizes > 0),
    )


def unique(request: Request) -> Estimate:
    texts = request.texts.texts
    counts = Counter(texts)
    shares: Floats = 1 / np.fromiter(map(counts.__getitem__, texts), np.float64, len(texts))
    signature = request.signature(against=False)
    return Estimate(len(counts) / len(texts), signature, np.floor(shares), shares, shares, is_share=True)


def novelty(request: Request) -> Estimate:
    known = request.references.cached("set", lambda: frozenset(request.references.texts))
    return share([text not in known for text in request.texts.texts], request.signature())


def length(request: Request) -> Estimate:
    lengths = request.texts.tokens(request.tokenizer).lengths
    return mean(lengths, request.signature(against=False, tok=request.tokenizer), POSITIVE)


@njit(cache=True)
def _holdings(ngrams: Ngrams, count: int) -> tuple[Ints, Ints, Ints]:
    """For each text: its distinct n-grams, those that no other text has, and its share of all of them."""
    held, alone, shares = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, np.int64)
    for gram in range(len(ngrams.starts) - 1):
        at, end = int(ngrams.starts[gram]), ngrams.starts[gram + 1]
        size = end - at
        while at < end:
            text, after = ngrams.texts[at], run_end(ngrams.texts, at, end)
            held[text] += 1
            alone[text] += after - at == size
            shares[text] += GRID // size * (after - at)
            at = after
    return held, alone, shares
