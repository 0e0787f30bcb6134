"""Plain counts: distinct n-grams, distinct texts, new texts, length."""

from collections import Counter, deque

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import POSITIVE, Estimate, mean, share
from qdgan.metrics.ngrams import Ngrams, ngram_counts, run_end


def distinct(request: Request) -> Estimate:
    sizes = ngram_counts(request.texts.tokens(request.tokenizer).lengths, request.order)
    (ngrams,) = deque(request.texts.ngrams(request.tokenizer, request.order), maxlen=1)
    held, alone, halves = _holdings(ngrams, len(sizes))
    size = max(len(ngrams.texts), 1)
    value, scale = len(ngrams.last_tokens) / size, len(sizes) / size
    return Estimate(
        value,
        request.signature(against=False, tok=request.tokenizer),
        influence=(alone - value * sizes) * scale,
        own=(alone + halves / 2 - value * sizes) * scale,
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


@jit()
def _holdings(ngrams: Ngrams, count: int) -> tuple[Ints, Ints, Ints]:
    """For each text: its distinct n-grams, those that no other text has, and those that just one has."""
    held, alone, halves = np.zeros(count, np.int32), np.zeros(count, np.int32), np.zeros(count, np.int32)
    for gram in range(len(ngrams.starts) - 1):
        at, end, holders = int(ngrams.starts[gram]), ngrams.starts[gram + 1], 0
        first, last = ngrams.texts[at], ngrams.texts[end - 1]
        while at < end:
            held[ngrams.texts[at]] += 1
            holders += 1
            at = run_end(ngrams.texts, at, end)
        alone[first] += holders == 1
        halves[first] += holders == 2
        halves[last] += holders == 2
    return held, alone, halves
