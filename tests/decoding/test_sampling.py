from collections import Counter
from itertools import product

import numpy as np
import pytest

from qdgan.data.tokens import Tokens
from qdgan.decoding import loop
from qdgan.decoding.sampling import sample


def rows_of(tokens):
    return [tuple(row.tolist()) for row in np.split(tokens.ids, tokens.starts[1:])]


@pytest.mark.parametrize(("end", "temperature"), [(0, 1.0), (0, 0.6), (None, 1.4)])
def test_sampled_frequencies_match_the_probabilities(tiny, end, temperature):
    generator, count = tiny(vocabulary=3, end=end, longest=3), 40_000
    whole = product(range(3), repeat=3)
    possible = sorted({text[: text.index(end) + 1] if end in text else text for text in whole})
    probabilities = np.exp(-generator.nll(Tokens.of(possible), temperature))
    assert probabilities.sum() == pytest.approx(1, abs=1e-4)
    drawn = sample(generator, count, temperature, np.random.default_rng(0))
    seen = Counter(rows_of(drawn.tokens))
    assert set(seen) <= set(possible)
    expected = count * probabilities
    assert (np.abs([seen[text] for text in possible] - expected) < 4.5 * np.sqrt(expected) + 2).all()


def test_samples_know_their_likelihood_and_whether_they_were_cut(tiny):
    generator = tiny()
    drawn = sample(generator, 300, 0.9, np.random.default_rng(0))
    assert drawn.nll == pytest.approx(generator.nll(drawn.tokens, 0.9), abs=1e-4)
    assert drawn.cut.tolist() == [text[-1] != 0 for text in rows_of(drawn.tokens)]
    assert 0 < drawn.cut.sum() < 300


def test_the_size_of_a_pass_changes_no_text(tiny, monkeypatch):
    generator = tiny()
    at_once = sample(generator, 50, 1.0, np.random.default_rng(3))
    monkeypatch.setattr(loop, "MOST_ROWS", 7)
    assert rows_of(sample(generator, 50, 1.0, np.random.default_rng(3)).tokens) == rows_of(at_once.tokens)


def test_each_text_continues_its_own_prefix(tiny):
    generator, prefixes = tiny(), [(), (4,), (2, 5, 1)] * 20
    drawn = sample(generator, 60, 1.0, np.random.default_rng(0), Tokens.of(prefixes))
    assert all(text[: len(p)] == p for text, p in zip(rows_of(drawn.tokens), prefixes, strict=True))
    given = [generator.nll(Tokens.of([p]))[0] if p else 0 for p in prefixes]
    assert drawn.nll + given == pytest.approx(generator.nll(drawn.tokens), abs=1e-4)
