"""ROUGE (Lin 2004): the mean F-measure over pairs, in lower case, without punctuation or stemming."""

import numpy as np

from qdgan.errors import InputError
from qdgan.metrics.arrays import Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import Estimate, mean
from qdgan.metrics.ngrams import ngram_counts
from qdgan.metrics.overlap import shared_ngrams
from qdgan.metrics.subsequences import lcs_lengths, union_lcs_lengths
from qdgan.metrics.tokens import tokenize

TOKENIZER = "lower-words"
MAX_TOKENS = 100_000  # a common subsequence takes time in the product of the two lengths


def rouge_n(request: Request) -> Estimate:
    return _f_measure(request, shared_ngrams(request.paired_tokens(TOKENIZER), request.order)[-1])


def rouge_l(request: Request) -> Estimate:
    return _f_measure(request, _lcs(request))


def rouge_lsum(request: Request) -> Estimate:
    """Each line is a sentence. Where both texts are one line, this is ROUGE-L."""
    matches, texts, references = _lcs(request).copy(), request.texts.texts, request.references.texts
    rows = [row for row, text in enumerate(texts) if "\n" in text or "\n" in references[row]]
    if rows:
        split = [side[row].split("\n") for side in (texts, references) for row in rows]
        lines = tokenize([line for text in split for line in text], TOKENIZER)
        first_lines = np.cumsum([0, *map(len, split)])
        matches[rows] = union_lcs_lengths(lines.ids, lines.starts, first_lines, len(lines.words))
    return _f_measure(request, matches)


def _lcs(request: Request) -> Ints:
    pairs = request.paired_tokens(TOKENIZER)
    if pairs.lengths.max() > MAX_TOKENS:
        raise InputError(
            f"Pair {pairs.lengths.argmax() % len(request.texts) + 1} has a text of {pairs.lengths.max():,} "
            f"tokens, and {request.name} takes up to {MAX_TOKENS:,}. Split it, or choose other metrics."
        )
    lengths: Ints = request.texts.cached(
        "lcs", lambda: lcs_lengths(pairs.ids, pairs.starts, len(pairs.words))
    )
    return lengths


def _f_measure(request: Request, matches: Ints) -> Estimate:
    sizes = ngram_counts(request.paired_tokens(TOKENIZER).lengths, max(request.order, 1))
    both = sizes.reshape(2, -1).sum(axis=0)
    return mean(2 * matches / np.maximum(both, 1), request.signature(stem="no", tok=TOKENIZER))
