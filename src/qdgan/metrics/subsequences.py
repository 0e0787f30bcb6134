"""Longest common subsequences, 64 cells of the table at a time (Crochemore et al. 2001).

A column of the table is a string of bits, one for each token of the reference. A bit is 0 where the
subsequence grows by that token.
"""

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Ints

ZERO, ONE, FULL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


@jit()
def lcs_lengths(ids: Ints, starts: Ints, words: int) -> Ints:
    """For each pair. The texts come first in `starts`, and then their references."""
    count = (len(starts) - 1) // 2
    lengths = np.zeros(count, np.int64)
    masks = np.zeros(words, np.uint64)
    for pair in range(count):
        text, reference = _tokens(ids, starts, pair), _tokens(ids, starts, count + pair)
        carries, columns = np.zeros(len(text), np.uint64), np.empty(len(text), np.uint64)
        for block in range(0, len(reference), 64):
            grown = ~_fill(reference[block : block + 64], text, masks, carries, columns)
            while grown:
                grown &= grown - ONE
                lengths[pair] += 1
    return lengths


@jit()
def union_lcs_lengths(ids: Ints, starts: Ints, first_lines: Ints, words: int) -> Ints:
    """The reference's tokens that lie on the subsequence of their line with any line of the text.

    A token counts no more often than the text has it. Text i is lines first_lines[i] to first_lines[i + 1].
    """
    count = (len(first_lines) - 1) // 2
    lengths = np.zeros(count, np.int64)
    masks, spare = np.zeros(words, np.uint64), np.zeros(words + 1, np.int64)  # END indexes the last
    for pair in range(count):
        first, last = first_lines[pair], first_lines[pair + 1]
        whole = ids[starts[first] : starts[last]]
        for token in whole:
            spare[token] += 1
        lines = [
            _tokens(ids, starts, line) for line in range(first, last) if starts[line + 1] > starts[line] + 1
        ]
        for line in range(first_lines[count + pair], first_lines[count + pair + 1]):
            reference = _tokens(ids, starts, line)
            if len(reference) == 0:
                continue
            used = np.zeros(len(reference), np.bool_)
            for text in lines:
                _mark(reference, text, masks, used)
            for at, token in enumerate(reference):
                if used[at] and spare[token] > 0:
                    spare[token] -= 1
                    lengths[pair] += 1
        for token in whole:
            spare[token] = 0
    return lengths


@jit()
def _tokens(ids: Ints, starts: Ints, text: int) -> Ints:
    return ids[starts[text] : starts[text + 1] - 1]


@jit()
def _fill(block: Ints, text: Ints, masks: Ints, carries: Ints, columns: Ints) -> np.uint64:
    """The table's rows for up to 64 tokens of the reference, into `columns`. Returns the last column."""
    for bit, token in enumerate(block):
        masks[token] |= ONE << np.uint64(bit)
    column = FULL
    for at, token in enumerate(text):
        matched = column & masks[token]
        added = column + matched
        carried = added + carries[at]
        carries[at] = (added < column) | (carried < added)
        columns[at] = column = carried | (column ^ matched)
    for token in block:
        masks[token] = ZERO
    return column


@jit()
def _mark(reference: Ints, text: Ints, masks: Ints, used: Ints) -> None:
    """Mark one longest subsequence: the one that `rouge-score` finds, since ties change the union."""
    table = np.empty(((len(reference) + 63) // 64, len(text)), np.uint64)
    carries = np.zeros(len(text), np.uint64)
    for block in range(len(table)):
        _fill(reference[64 * block : 64 * block + 64], text, masks, carries, table[block])
    row, column = len(reference) - 1, len(text) - 1
    while row >= 0 and column >= 0:
        if reference[row] == text[column]:
            used[row] = True
            row, column = row - 1, column - 1
        elif table[row // 64, column] >> np.uint64(row % 64) & ONE:
            row -= 1
        else:
            column -= 1
