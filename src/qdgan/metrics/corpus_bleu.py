"""Corpus BLEU-4, as sacreBLEU computes it by default, on a scale of 0 to 1."""

import numpy as np

from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import Estimate, jackknife
from qdgan.metrics.ngrams import ngram_counts
from qdgan.metrics.overlap import shared_ngrams
from qdgan.metrics.tokens import tokenize
from qdgan.progress import say

ORDER = 4


def corpus_bleu(request: Request) -> Estimate:
    tokenizer = "characters" if request.tokenizer == "characters" else "13a"
    if tokenizer == "13a" and _lacks_spaces(request.references.texts[:20]):
        say("corpus-bleu: 13a cuts at spaces, and these texts have few. Use --tokenizer characters.")
    pairs = request.paired_tokens(tokenizer)
    lengths, reference_lengths = pairs.lengths.reshape(2, -1)
    sizes = [ngram_counts(lengths, order + 1) for order in range(ORDER)]
    counts = np.vstack([shared_ngrams(pairs, ORDER), *sizes, reference_lengths])
    return jackknife(counts, _bleu, request.signature(smooth="exp", tok=tokenizer))


def _lacks_spaces(texts: tuple[str, ...]) -> bool:
    sample = " ".join(text[:200] for text in texts)
    return not sample.isascii() and len(tokenize([sample], "lower-words").ids) > 3 * (len(sample.split()) + 1)


def _bleu(sums: Ints) -> Floats:
    matches, sizes, reference_length = sums[:ORDER], sums[ORDER:-1], sums[-1]
    # NIST's smoothing: the k-th order with no match counts as 1 / 2^k of one.
    smoothed = matches if matches.all() else np.maximum(matches, 0.5 ** np.cumsum(matches == 0, axis=0))
    precision = np.prod(smoothed / np.maximum(sizes, 1), axis=0) ** (1 / ORDER)
    brevity = np.exp(np.minimum(1 - reference_length / np.maximum(sizes[0], 1), 0))
    return np.where((matches[0] > 0) & (sizes[-1] > 0), brevity * precision, 0.0)
