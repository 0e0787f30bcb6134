"""Word Mover's Distance (Kusner et al. 2015) between each text and its reference."""

import numpy as np

from qdgan.errors import InputError
from qdgan.jit import jit
from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import Estimate, mean
from qdgan.metrics.transport import transport
from qdgan.metrics.vectors import WordVectors
from qdgan.progress import progress, say

FARTHEST = 2.0  # no two vectors of unit length are farther apart
MAX_WORDS = 5_000  # distinct words in one text; exact transport takes time in about their cube
STEP = 256  # pairs between updates of the progress bar


def wmd(request: Request) -> Estimate:
    tokenizer = "lower-words" if request.tokenizer == "words" else request.tokenizer
    pairs, count = request.paired_tokens(tokenizer), len(request.texts)
    for text in np.flatnonzero(pairs.lengths > MAX_WORDS):
        if (words := len(np.unique(pairs.ids[pairs.starts[text] : pairs.starts[text + 1] - 1]))) > MAX_WORDS:
            raise InputError(
                f"Pair {text % count + 1} has a text of {words:,} distinct words, and wmd takes up to "
                f"{MAX_WORDS:,}. Split it, or choose other metrics."
            )
    source = request.references.cached(("vectors", request.model), lambda: WordVectors(request.model))
    vectors, rows = source.look_up(pairs.words)
    ids = np.append(rows, -1)[pairs.ids]
    distances = np.empty(count)
    with progress(count, "wmd", "pair") as bar:
        for first in range(0, count, STEP):
            _distances(ids, pairs.starts, vectors, first, distances[first : first + STEP])
            bar.update(min(STEP, count - first))
    if unknown := int(np.isnan(distances).sum()):
        say(f"wmd: in {unknown:,} of {count:,} pairs a text has no known word; they count as {FARTHEST:g}.")
    signature = request.signature(vectors=source.name, tok=tokenizer)
    return mean(np.nan_to_num(distances, nan=FARTHEST), signature, (0.0, FARTHEST))


@jit()
def _distances(ids: Ints, starts: Ints, vectors: Floats, first: int, distances: Floats) -> None:
    """Fill in the distances of the pairs from `first` on. A word with no vector has the id -1."""
    count = (len(starts) - 1) // 2
    surplus = np.zeros(len(vectors), np.int64)
    for pair in range(first, first + len(distances)):
        text, reference = _known(ids, starts, pair), _known(ids, starts, count + pair)
        if len(text) == 0 or len(reference) == 0:
            distances[pair - first] = np.nan
            continue
        # Each share is multiplied by both lengths, which keeps it whole. Under a metric, the mass that
        # both texts have on a word never moves, so only the surplus is transported.
        for word in text:
            surplus[word] += len(reference)
        for word in reference:
            surplus[word] -= len(text)
        sources, supply = _take(text, surplus, 1)
        sinks, demand = _take(reference, surplus, -1)
        if len(sources) < len(sinks):
            sources, supply, sinks, demand = sinks, demand, sources, supply
        cost = transport(_costs(vectors, sources, sinks), supply, demand)
        distances[pair - first] = cost / (len(text) * len(reference))


@jit()
def _known(ids: Ints, starts: Ints, text: int) -> Ints:
    known, count = np.empty(starts[text + 1] - starts[text], np.int64), 0
    for word in ids[starts[text] : starts[text + 1]]:
        known[count] = word
        count += word >= 0
    return known[:count]


@jit()
def _take(text: Ints, surplus: Ints, sign: int) -> tuple[Ints, Ints]:
    """The distinct words whose surplus has this sign, and its size. Their surplus is cleared."""
    words, masses, count = np.empty(len(text), np.int64), np.empty(len(text), np.int64), 0
    for word in text:
        if sign * surplus[word] > 0:
            words[count], masses[count], surplus[word] = word, sign * surplus[word], 0
            count += 1
    return words[:count], masses[:count]


@jit(fastmath=True)
def _costs(vectors: Floats, sources: Ints, sinks: Ints) -> Floats:
    costs = np.empty((len(sources), len(sinks)))
    for row, source in enumerate(sources):
        for column, sink in enumerate(sinks):
            squares = np.float32(0)
            for axis in range(vectors.shape[1]):
                gap = vectors[source, axis] - vectors[sink, axis]
                squares += gap * gap
            costs[row, column] = np.sqrt(squares)
    return costs
