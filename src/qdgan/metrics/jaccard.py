"""MS-Jaccard (Montahaei et al. 2019): how far two sets agree in how often they use each n-gram."""

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import Estimate
from qdgan.metrics.ngrams import Ngrams, ngram_counts, run_end


def ms_jaccard(request: Request) -> Estimate:
    lengths = request.texts.tokens(request.tokenizer).lengths
    count, others = len(request.texts), len(request.references)
    product, relative = 1.0, np.zeros(count)
    for order, (ours, theirs, twins) in enumerate(request.aligned_ngrams(), 1):
        # Rates per text are multiplied by both numbers of texts, which keeps them whole.
        minima, lost = _minima(ours, theirs, twins, count, others)
        maxima = len(ours.texts) * others + len(theirs.texts) * count - minima
        product *= minima / max(maxima, 1)
        if minima:
            relative += lost / minima - (ngram_counts(lengths, order) * others - lost) / maxima
    value = product ** (1 / request.order)
    return Estimate(value, request.signature(tok=request.tokenizer), relative * value * count / request.order)


@jit()
def _minima(ours: Ngrams, theirs: Ngrams, twins: Ints, count: int, others: int) -> tuple[int, Ints]:
    """The sum over n-grams of the smaller rate, and what it would lose without each text."""
    minima, lost = 0, np.zeros(count, np.int64)
    for gram in range(len(twins)):
        twin = twins[gram]
        if twin < 0:
            continue
        at, end = int(ours.starts[gram]), ours.starts[gram + 1]
        rate, their_rate = (end - at) * others, (theirs.starts[twin + 1] - theirs.starts[twin]) * count
        smaller = min(rate, their_rate)
        minima += smaller
        while at < end:
            after = run_end(ours.texts, at, end)
            lost[ours.texts[at]] += smaller - min(rate - (after - at) * others, their_rate)
            at = after
    return minima, lost
