"""The n-grams that each text shares with its own reference."""

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Ints
from qdgan.metrics.tokens import END, Tokens, hash_slot


def shared_ngrams(pairs: Tokens, order: int) -> Ints:
    """Clipped matches, with a row for each order from 1 and a column for each pair."""
    longest = int(pairs.lengths.max())
    bits = max(longest.bit_length(), 12)
    matches: Ints = _shared(pairs.ids, pairs.starts, len(pairs.words), order, longest, bits)
    return matches


@jit()
def _shared(ids: Ints, starts: Ints, words: int, orders: int, longest: int, bits: int) -> Ints:
    """Each order keeps only the positions whose n-gram is in both texts, and few are.

    The reference's n-grams are numbered in a chained hash table, by their prefix's number and last token.
    """
    count = (len(starts) - 1) // 2
    matches = np.zeros((orders, count), np.int64)
    heads = np.full(1 << bits, -1, np.int32)
    keys, slots = np.empty(longest, np.int64), np.empty(longest, np.int64)
    links, spare, found = (
        np.empty(longest, np.int32),
        np.empty(longest, np.int32),
        np.empty(longest, np.bool_),
    )
    # Row 0 is the reference and row 1 the text: where each live n-gram ends, and its number.
    places, numbers = np.empty((2, longest), np.int64), np.empty((2, longest), np.int64)
    alive = np.empty(2, np.int64)
    for pair in range(count):
        for side, text in enumerate((count + pair, pair)):
            alive[side] = starts[text + 1] - starts[text] - 1
            for at in range(alive[side]):
                places[side, at], numbers[side, at] = starts[text] + at, 0
        for order in range(orders):
            grams = 0
            for side in range(2):
                kept = 0
                for at in range(alive[side]):
                    token = ids[places[side, at]]
                    if token == END:
                        continue
                    key = numbers[side, at] * words + token
                    slot = hash_slot(np.uint64(key), bits)
                    gram = heads[slot]
                    while gram >= 0 and keys[gram] != key:
                        gram = links[gram]
                    if side == 0:
                        if gram < 0:
                            gram = grams
                            grams += 1
                            keys[gram], slots[gram], links[gram] = key, slot, heads[slot]
                            heads[slot], spare[gram], found[gram] = gram, 0, False
                        spare[gram] += 1
                    elif gram < 0:
                        continue
                    else:
                        matches[order, pair] += spare[gram] > 0
                        spare[gram] -= 1
                        found[gram] = True
                    places[side, kept], numbers[side, kept] = places[side, at] + 1, gram
                    kept += 1
                alive[side] = kept
            kept = 0
            for at in range(alive[0]):
                places[0, kept], numbers[0, kept] = places[0, at], numbers[0, at]
                kept += found[numbers[0, at]]
            alive[0] = kept
            for gram in range(grams):
                heads[slots[gram]] = -1
    return matches
