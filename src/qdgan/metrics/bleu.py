"""Mean sentence BLEU against a whole set: the references, or all the other texts."""

from dataclasses import replace

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import Estimate, mean
from qdgan.metrics.ngrams import Ngrams, ngram_counts, run_end

EPSILON = 0.1  # Chen and Cherry's first smoothing method: an order with no match counts as this many


def bleu(request: Request) -> Estimate:
    lengths = request.texts.tokens(request.tokenizer).lengths
    matches = [
        _matches(ours, theirs, twins, len(lengths)) for ours, theirs, twins in request.aligned_ngrams()
    ]
    closest = _closest(lengths, request.references.tokens(request.tokenizer).lengths, leave_out=False)
    return mean(_sentence_bleu(matches, lengths, closest), request.signature(smooth=1, tok=request.tokenizer))


def self_bleu(request: Request) -> Estimate:
    lengths = request.texts.tokens(request.tokenizer).lengths
    ngrams = request.texts.ngrams(request.tokenizer, request.order)
    matches, debts = zip(*(_self_matches(order, len(lengths)) for order in ngrams), strict=True)
    each = _sentence_bleu(list(matches), lengths, _closest(lengths, lengths, leave_out=True))
    # A text is also a reference: without it, the texts that only it matches would score less.
    lent = np.zeros(len(each))
    for matched, pairs in zip(matches, debts, strict=True):
        lent += _lent(pairs, each / (request.order * np.maximum(matched, 1)))
    estimate = mean(each, request.signature(against=False, smooth=1, tok=request.tokenizer))
    return replace(estimate, influence=each + lent, own=each)


def _sentence_bleu(matches: list[Ints], lengths: Ints, closest: Ints) -> Floats:
    precisions = np.ones(len(lengths))
    for order, matched in enumerate(matches, 1):
        precisions *= np.maximum(matched, EPSILON) / np.maximum(ngram_counts(lengths, order), 1)
    brevity = np.exp(np.minimum(1 - closest / np.maximum(lengths, 1), 0))
    return np.where(matches[0] > 0, brevity * precisions ** (1 / len(matches)), 0.0)


def _closest(lengths: Ints, others: Ints, leave_out: bool) -> Ints:
    """The nearest of the other lengths to each length, the shorter on a tie."""
    counts = np.bincount(others, minlength=lengths.max() + 1)
    far = 2 * len(counts)
    present = np.concatenate([[-far], np.flatnonzero(counts), [far]])
    sizes = np.arange(len(counts))
    below = present[np.searchsorted(present, sizes, "left") - 1]
    above = present[np.searchsorted(present, sizes, "right")]
    nearest = np.where(sizes - below <= above - sizes, below, above)
    return np.where(counts > int(leave_out), sizes, nearest)[lengths]


@jit()
def _matches(ours: Ngrams, theirs: Ngrams, twins: Ints, count: int) -> Ints:
    """Each text's n-grams, each clipped to its largest count in any one reference."""
    matches = np.zeros(count, np.int32)
    for gram in range(len(twins)):
        twin = twins[gram]
        if twin < 0:
            continue
        # The references are read only as far as a text needs: nearly always, one occurrence.
        most, read = 1, int(theirs.starts[twin])
        at, end = int(ours.starts[gram]), ours.starts[gram + 1]
        while at < end:
            after = run_end(ours.texts, at, end)
            while after - at > most and read < theirs.starts[twin + 1]:
                before, read = read, run_end(theirs.texts, read, theirs.starts[twin + 1])
                most = max(most, read - before)
            matches[ours.texts[at]] += min(after - at, most)
            at = after
    return matches


@jit()
def _self_matches(ngrams: Ngrams, count: int) -> tuple[Ints, Ints]:
    """Each text's matches among the others, and rows of (text, text, matches that they owe each other).

    Only the text that holds an n-gram most often is ever clipped, and to the second largest count.
    """
    matches = np.zeros(count, np.int32)
    debts = np.empty((len(ngrams.texts) // 2, 3), np.int32)
    pairs = 0
    for gram in range(len(ngrams.starts) - 1):
        at, end = int(ngrams.starts[gram]), ngrams.starts[gram + 1]
        if end - at == 1:
            continue
        first = second = third = leader = runner_up = 0
        while at < end:
            text, after = ngrams.texts[at], run_end(ngrams.texts, at, end)
            held = after - at
            matches[text] += held
            if held > first:
                first, second, third, leader, runner_up = held, first, second, text, leader
            elif held > second:
                second, third, runner_up = held, second, text
            else:
                third = max(third, held)
            at = after
        matches[leader] -= first - second
        if second > third:
            debts[pairs, 0], debts[pairs, 1], debts[pairs, 2] = leader, runner_up, second - third
            pairs += 1
    return matches, debts[:pairs]


def _lent(debts: Ints, worth: Floats) -> Floats:
    """What each text adds to the others' scores, given what one match is worth to each."""
    one, other, matches = debts.T
    # On a binary grid sums are exact, so the order of the texts cannot show in the last digit.
    worth = np.round(worth * 2**30) / 2**30
    return np.add(
        np.bincount(one, matches * worth[other], len(worth)),
        np.bincount(other, matches * worth[one], len(worth)),
    )
