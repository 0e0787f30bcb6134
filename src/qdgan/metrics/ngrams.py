"""The n-grams of a set of texts, as a trie built one order at a time.

The occurrences of each (n-1)-gram are sorted by the token that follows, with a counting sort. That numbers
the n-grams and lists their occurrences text by text, in time linear in the number of tokens.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Ints
from qdgan.metrics.tokens import END, Tokens


class Ngrams(NamedTuple):
    """All n-grams of one order."""

    children: Ints  # the n-grams that extend (n-1)-gram g are numbered children[g] to children[g + 1]
    last_tokens: Ints
    starts: Ints  # n-gram g occurs in texts[starts[g] : starts[g + 1]]
    texts: Ints  # ascending for each n-gram, a text as often as it holds the n-gram


def orders(tokens: Tokens) -> Iterator[Ngrams]:
    """Unigrams, bigrams and so on, without end."""
    # The root of the trie is the empty n-gram, which occurs everywhere.
    following: Ints = np.arange(len(tokens.ids), dtype=np.int32)
    texts: Ints = np.repeat(np.arange(len(tokens.lengths), dtype=np.int32), tokens.lengths + 1)
    starts: Ints = np.array([0, len(following)], np.int32)
    while True:
        children, last_tokens, starts, texts, following = _extend(
            tokens.ids, len(tokens.words), starts, texts, following
        )
        yield Ngrams(children, last_tokens, starts, texts)


def align(
    tokens: Tokens, ours: Iterable[Ngrams], other_tokens: Tokens, theirs: Iterable[Ngrams]
) -> Iterator[tuple[Ngrams, Ngrams, Ints]]:
    """Each order of two sets, with the other set's number for each of our n-grams, or -1."""
    known = other_tokens.numbers
    words = np.array([known.get(word, len(known)) for word in tokens.words], np.int32)
    twins = np.zeros(1, np.int32)
    for one, other in zip(ours, theirs, strict=True):
        twins = _twins(one, other, twins, words, len(known))
        yield one, other, twins


def ngram_counts(lengths: Ints, order: int) -> Ints:
    """How many n-grams texts of these lengths have."""
    return np.maximum(lengths - (order - 1), 0)


@jit(inline="always")
def run_end(texts: Ints, at: int, end: int) -> int:
    """Where the occurrences in the text at `at` end."""
    text = texts[at]
    at += 1
    while at < end and texts[at] == text:
        at += 1
    return at


@jit()
def _extend(
    ids: Ints, words: int, starts: Ints, texts: Ints, following: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """The next order. `following` holds the position after each occurrence."""
    size = len(texts)
    # Gathered in a loop of its own, so that the cache misses overlap.
    tokens = np.empty(size, np.int32)
    for at in range(size):
        tokens[at] = ids[following[at]]
    children, new_starts = np.empty(len(starts), np.int32), np.empty(size + 1, np.int32)
    last_tokens, new_texts = np.empty(size, np.int32), np.empty(size, np.int32)
    new_following = np.empty(size, np.int32)
    slots = np.zeros(words, np.int32)  # for each token: first its count, then where it is written next
    grams = filled = 0
    for parent in range(len(starts) - 1):
        begin, end = starts[parent], starts[parent + 1]
        children[parent] = first = grams
        for at in range(begin, end):
            token = tokens[at]
            if token != END:
                last_tokens[grams] = token
                grams += slots[token] == 0
                slots[token] += 1
        for gram in range(first, grams):
            count = slots[last_tokens[gram]]
            new_starts[gram] = slots[last_tokens[gram]] = filled
            filled += count
        for at in range(begin, end):
            token = tokens[at]
            if token != END:
                new_texts[slots[token]], new_following[slots[token]] = texts[at], following[at] + 1
                slots[token] += 1
        for gram in range(first, grams):
            slots[last_tokens[gram]] = 0
    children[-1], new_starts[grams] = grams, filled
    return children, last_tokens[:grams], new_starts[: grams + 1], new_texts[:filled], new_following[:filled]


@jit()
def _twins(ours: Ngrams, theirs: Ngrams, parent_twins: Ints, words: Ints, unknown: int) -> Ints:
    twins = np.full(len(ours.last_tokens), -1, np.int32)
    by_token = np.full(unknown + 1, -1, np.int32)
    for parent in range(len(parent_twins)):
        twin = parent_twins[parent]
        if twin >= 0:
            begin, end = theirs.children[twin], theirs.children[twin + 1]
            for gram in range(begin, end):
                by_token[theirs.last_tokens[gram]] = gram
            for gram in range(ours.children[parent], ours.children[parent + 1]):
                found = by_token[words[ours.last_tokens[gram]]]
                # Anything outside the range is left from another parent.
                twins[gram] = found if begin <= found < end else -1
    return twins
