"""What holds for every metric, and bad input."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qdgan
from qdgan import InputError, References
from qdgan.metrics import corpus

NAMES = [
    *("bleu-4", "self-bleu-4", "ms-jaccard-3", "distinct-2", "unique", "novelty", "length"),
    *("corpus-bleu", "rouge-2", "rouge-l", "rouge-lsum"),
]


@pytest.mark.parametrize("seed", range(10))
def test_order_changes_no_digit(seed, random_texts):
    pairs = list(zip(random_texts(seed, 200), random_texts(seed + 100, 200), strict=True))
    expected = qdgan.score(*zip(*pairs, strict=True), NAMES)
    random.Random(seed).shuffle(pairs)
    assert qdgan.score(*zip(*pairs, strict=True), NAMES) == expected


@pytest.mark.parametrize("texts", [["", ""], [" ", "a"], ["a", "a"], ["\0", "\ud800 🙂"]])
@pytest.mark.parametrize("references", [["", ""], ["a b", "a"]])
def test_degenerate_texts_get_finite_scores_inside_their_intervals(texts, references):
    for name, found in qdgan.score(texts, references, NAMES).items():
        assert 0 <= found.low <= found.value <= found.high < np.inf, name


def test_prepared_references_are_tokenized_once_and_score_the_same(monkeypatch, random_texts):
    given, sets = random_texts(0, 50), [random_texts(seed, 50) for seed in (1, 2, 3)]
    plans = list(zip(sets, [["bleu-2"], ["bleu-5", "novelty"], ["ms-jaccard-3"]], strict=True))
    expected = [qdgan.score(texts, given, names) for texts, names in plans]
    prepared, calls, tokenize = References(given), [], corpus.tokenize
    given.clear()  # the caller's list is not the one that is scored against
    monkeypatch.setattr(corpus, "tokenize", lambda texts, name: calls.append(texts) or tokenize(texts, name))
    assert [qdgan.score(texts, prepared, names) for texts, names in plans] == expected
    assert calls.count(prepared.texts) == 1


def test_signatures_name_the_tokenizer_and_the_counts():
    found = qdgan.score(["a", "b"], ["a", "b", "c"], ["bleu-2", "self-bleu-2"], tokenizer="characters")
    assert [result.signature for result in found.values()] == [
        "bleu-2|smooth:1|tok:characters|texts:2|references:3",
        "self-bleu-2|smooth:1|tok:characters|texts:2",
    ]


def test_default_metrics_follow_what_is_given():
    assert "self-bleu-5" not in qdgan.score(["alone"])
    assert "bleu-5" not in qdgan.score(["a", "b"])
    assert {"bleu-5", "self-bleu-5", "novelty"} <= qdgan.score(["a", "b"], ["c"]).keys()
    assert {"corpus-bleu", "rouge-l"} <= qdgan.score(["a"], ["c"], paired=True).keys()


def test_any_iterable_of_strings_will_do():
    expected = qdgan.score(["a b", "b"], ["a"], ["bleu-2"])
    assert qdgan.score(np.array(["a b", "b"]), iter(["a"]), iter(["bleu-2"])) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"references": "a b"}, r"references are one string.*\[text\]"),
        ({"references": Path("references.txt")}, "read_texts"),
        ({"references": [["a"], ["b"]]}, "Item 0 of the references has the type list.*flat"),
        ({"references": {"text": ["a"]}}, "type dict"),
        ({"references": []}, "no references"),
        ({"texts": ["a", None]}, "Item 1 of the texts has the type NoneType"),
        ({"texts": 7}, "type int"),
        ({"metrics": ["blue-4"]}, "Did you mean 'bleu-4'"),
        ({"metrics": ["bleu-N"]}, "Did you mean 'bleu-4'"),
        ({"metrics": ["zzz"]}, "Choose from: bleu-4, self-bleu-4"),
        ({"metrics": ["bleu-0"]}, "order from 1 to 20"),
        ({"metrics": "bleu-4,length"}, r"\['bleu-4', 'length'\]"),
        ({"metrics": ["self-bleu-4"], "texts": ["a"]}, "at least 2 texts"),
        ({"metrics": ["fbd"], "references": ["a"]}, "at least 2 references"),
        ({"metrics": ["bleu-4"], "references": None}, "needs references"),
        ({"paired": True, "references": None}, "need references"),
        ({"metrics": ["rouge-1"], "references": ["a"]}, "counts are 2 and 1"),
        ({"paired": True, "references": ["a"]}, "counts are 2 and 1"),
        ({"tokenizer": "word"}, "Did you mean 'words'"),
        ({"models": {"fdb": "x"}}, "Did you mean 'fbd'"),
    ],
)
def test_bad_input_gets_the_remedy(arguments, message):
    with pytest.raises(InputError, match=message):
        qdgan.score(**{"texts": ["a", "b"], "references": ["a", "b"]} | arguments)


def test_too_much_text_is_refused():
    with pytest.raises(InputError, match="more than 2,000,000,000 characters"):
        qdgan.score(["a" * 1_000_000] * 2001)


def test_counting_metrics_load_no_model_library():
    code = f"import qdgan, sys; qdgan.score(['a', 'b'], ['a', 'c'], {NAMES}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "qdgan.metrics.rouge" in loaded
    assert not {"torch", "transformers"} & set(loaded)
