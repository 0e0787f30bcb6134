"""The metrics of a set of texts, against NLTK and against their plain formulas."""

import math
from collections import Counter

import numpy as np
import pytest
from nltk import ngrams
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from qdgan.data.files import read_texts
from qdgan.metrics import corpus, measure, score


def nltk_bleu(text, references, order):
    return sentence_bleu(references, text, [1 / order] * order, SmoothingFunction().method1)


def assert_equals_nltk(texts, references, order, rows):
    results = measure(texts, references, [f"bleu-{order}", f"self-bleu-{order}"], tokenizer="whitespace")
    split, against = [text.split() for text in texts], [text.split() for text in references]
    quality = [nltk_bleu(split[row], against, order) for row in rows]
    sameness = [nltk_bleu(split[row], split[:row] + split[row + 1 :], order) for row in rows]
    for estimate, expected in zip(results.values(), [quality, sameness], strict=True):
        assert estimate.per_text[rows] == pytest.approx(expected, abs=1e-12)
        assert estimate.value == pytest.approx(estimate.per_text.mean())


def counts(texts, order):
    return Counter(gram for text in texts for gram in ngrams(text.split(), order))


@pytest.mark.parametrize("seed", range(36))
def test_bleu_equals_nltk_on_random_texts(seed, random_texts):
    texts = random_texts(seed, 2 + seed)
    assert_equals_nltk(texts, random_texts(seed + 100, 1 + seed // 2), seed % 6 + 1, range(len(texts)))


@pytest.mark.parametrize("name", ["coco/test.txt", "news/test.txt", "other/tang_poems.txt"])
def test_bleu_equals_nltk_on_real_texts(name, corpora):
    texts = read_texts(corpora / name)
    assert_equals_nltk(texts[:300], texts[300:600], 5, range(0, 300, 15))


def test_bleu_equals_nltk_on_long_replies(replies):
    assert_equals_nltk(replies[0][:100], replies[1][:100], 4, range(0, 100, 5))


@pytest.mark.parametrize("seed", range(20))
def test_ms_jaccard_and_distinct_equal_their_formulas(seed, random_texts):
    texts, references, order = random_texts(seed, 30), random_texts(seed + 100, 17), seed % 4 + 1
    ratios = []
    for n in range(1, order + 1):
        ours = Counter({gram: count / 30 for gram, count in counts(texts, n).items()})
        theirs = Counter({gram: count / 17 for gram, count in counts(references, n).items()})
        ratios.append((ours & theirs).total() / (ours | theirs).total())
    names = [f"ms-jaccard-{order}", f"distinct-{order}"]
    jaccard, distinct = measure(texts, references, names, tokenizer="whitespace").values()
    assert jaccard.value == pytest.approx(math.prod(ratios) ** (1 / order))
    assert distinct.value == len(counts(texts, order)) / counts(texts, order).total()
    each = [counts([text], order) for text in texts]
    np.testing.assert_allclose(distinct.per_text, [len(c) / c.total() if c else np.nan for c in each])


def test_unique_novelty_and_length():
    results = measure(["a b", "a b", "c", ""], ["c", "d"], ["unique", "novelty", "length"])
    assert [estimate.value for estimate in results.values()] == [0.75, 0.75, 1.25]
    each = [estimate.per_text.tolist() for estimate in results.values()]
    assert each == [[0.5, 0.5, 1, 1], [1, 1, 0, 1], [2, 2, 1, 0]]


def test_self_bleu_keeps_duplicates_and_leaves_out_the_text():
    each = measure(["a b c", "a b c", "x y z"], metrics=["self-bleu-3"])["self-bleu-3"].per_text
    assert each.tolist() == [1, 1, 0]


def test_a_set_too_large_to_keep_its_ngrams_scores_the_same(monkeypatch, random_texts):
    texts, references = random_texts(1, 40), random_texts(2, 40)
    expected = score(texts, references)
    monkeypatch.setattr(corpus, "KEPT_TOKENS", 0)
    assert score(texts, references) == expected


def test_one_enormous_text():
    text = " ".join(map(str, np.random.default_rng(0).integers(0, 50, 300_000)))
    results = score(
        [text, text], [text, text], ["bleu-5", "self-bleu-5", "ms-jaccard-5", "corpus-bleu", "rouge-2"]
    )
    assert [result.value for result in results.values()] == [1] * 5
