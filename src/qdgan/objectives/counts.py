"""How often n-grams occur, in hashed tables: a text's probability is tiny, but its n-grams can be counted."""

import numpy as np
from numpy.typing import NDArray

from qdgan.data.tokens import Indices, Tokens

LONGEST = 5
# Past some millions of tokens, rare n-grams share slots, which only smooths their counts.
FEWEST_BITS, MOST_BITS = 20, 25
TOKENS_AT_ONCE = 1 << 18


def ngram_keys(texts: Tokens) -> NDArray[np.uint64]:
    """A hash of the 1, 2, ... tokens that end at each token: [orders, tokens]. Blanks precede a text."""
    ids, places = texts.ids.astype(np.uint64) + 2, places_in(texts)
    keys = np.zeros((LONGEST + 1, len(ids)), np.uint64)
    for back in range(LONGEST):
        mixed = (keys[back] + np.where(places < back, 1, np.roll(ids, back))) * np.uint64(0x9E3779B97F4A7C15)
        keys[back + 1] = (mixed ^ (mixed >> 29)) * np.uint64(0xBF58476D1CE4E5B9)
    return keys[1:]


def places_in(texts: Tokens) -> Indices:
    """Each token's place in its text."""
    return np.arange(len(texts.ids)) - texts.starts.repeat(texts.lengths)


def slots(keys: NDArray[np.uint64], size: int) -> Indices:
    """In a table whose size is a power of two."""
    return (keys >> (65 - size.bit_length())).view(np.int64)


class Counts:
    def __init__(self, texts: Tokens) -> None:
        self.texts = len(texts)
        bits = (16 * LONGEST * len(texts.ids)).bit_length()
        self.table = np.zeros(1 << min(MOST_BITS, max(FEWEST_BITS, bits)), np.int32)
        plain = Tokens(texts.ids, texts.lengths)  # without their prompts
        for rows in np.array_split(np.arange(len(texts)), -(-len(texts.ids) // TOKENS_AT_ONCE)):
            np.add.at(self.table, slots(ngram_keys(plain.take(rows)), len(self.table)), np.int32(1))

    def __getitem__(self, keys: NDArray[np.uint64]) -> NDArray[np.int32]:
        return self.table[slots(keys, len(self.table))]
