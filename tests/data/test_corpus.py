import random

import numpy as np
import pytest

from qdgan.data.batching import shuffled_batches, sorted_batches
from qdgan.data.corpus import read_corpus
from qdgan.data.tokens import Tokens
from qdgan.errors import InputError

TEXTS = [f"text {number}" for number in range(200)]


def write(path, texts):
    path.write_text("\n".join(texts))
    return path


def test_every_text_lands_in_one_part_whatever_the_order():
    corpus = read_corpus(TEXTS)
    assert (len(corpus.train), len(corpus.valid), len(corpus.test)) == (160, 20, 20)
    assert sorted(corpus.train + corpus.valid + corpus.test) == sorted(TEXTS)
    assert read_corpus(random.Random(0).sample(TEXTS, 200)) == corpus


def test_copies_of_a_text_stay_together():
    corpus = read_corpus(TEXTS * 3)
    assert sum(len(set(part)) for part in (corpus.train, corpus.valid, corpus.test)) == 200


def test_a_common_text_is_shared_out():
    corpus = read_corpus(["yes"] * 300 + ["no"] * 100)
    assert corpus.train.count("yes") / len(corpus.train) == pytest.approx(0.75, abs=0.05)
    assert set(corpus.valid) == set(corpus.test) == {"yes", "no"}


def test_given_parts_are_kept_and_missing_ones_held_out(tmp_path):
    write(tmp_path / "train.txt", TEXTS)
    write(tmp_path / "test.txt", ["mine"])
    corpus = read_corpus(tmp_path)
    assert (len(corpus.train), len(corpus.valid), corpus.test) == (180, 20, ["mine"])
    corpus = read_corpus(tmp_path, valid=write(tmp_path / "other.txt", ["also mine"]))
    assert (corpus.train, corpus.valid) == (TEXTS, ["also mine"])


def test_empty_texts_are_counted(capsys):
    assert read_corpus([*TEXTS, "", " "]) == read_corpus(TEXTS)
    assert "2 empty" in capsys.readouterr().err


@pytest.mark.parametrize(("data", "message"), [(TEXTS[:19], "too few texts: 19"), ([TEXTS], "flat list")])
def test_unusable_lists_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_corpus(data)


@pytest.mark.parametrize(("count", "size"), [(1, 64), (65, 64), (1000, 7)])
def test_batches_hold_each_text_once(count, size):
    lengths = np.random.default_rng(0).integers(1, 900, count)
    texts = Tokens(np.zeros(lengths.sum(), np.int32), lengths)
    shuffled = shuffled_batches(texts, size, np.random.default_rng(0))
    assert len(shuffled) == -(-count // size)
    assert size // 2 < max(map(len, shuffled)) <= size or count == 1
    for batches in (shuffled, sorted_batches(texts)):
        assert sorted(np.concatenate(batches)) == list(range(count))


def test_cutting_keeps_the_start_of_each_text():
    cut = Tokens(np.arange(9), np.array([4, 1, 4])).cut(2)
    assert (cut.ids.tolist(), cut.lengths.tolist()) == ([0, 1, 4, 5, 6], [2, 1, 2])


def test_a_validation_file_does_not_change_the_test_texts(tmp_path):
    with_file = read_corpus(TEXTS, valid=write(tmp_path / "valid.txt", ["mine"]))
    assert with_file.test == read_corpus(TEXTS).test
    assert sorted(with_file.train + with_file.test) == sorted(TEXTS)
