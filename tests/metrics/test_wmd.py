import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from uv import find_uv_bin

from qdgan import InputError
from qdgan.metrics import References, measure, score, wmd
from qdgan.metrics.transport import transport

WORDS = ["a", "b", "unknown", "кот", "猫", *(f"w{number}" for number in range(40))]


@pytest.fixture
def glove(tmp_path):
    rng = np.random.default_rng(0)
    lines = [" ".join([word, *map(str, rng.normal(size=8))]) for word in WORDS if word != "unknown"]
    (tmp_path / "glove.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path / "glove.txt"


@pytest.fixture(scope="module")
def assert_equals_gensim():
    line = [find_uv_bin(), "run", "--quiet", "--script", Path(__file__).with_name("gensim_wmd.py")]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gensim:

        def check(texts, references, path, saved_as=None):
            job = {
                "vectors": path,
                "texts": texts,
                "references": references,
                "save": [saved_as] * bool(saved_as),
            }
            print(json.dumps(job, default=str), file=gensim.stdin, flush=True)
            expected = json.loads(gensim.stdout.readline())["distances"]
            found = measure(
                texts, references, ["wmd"], tokenizer="whitespace", models={"wmd": saved_as or path}
            )
            assert found["wmd"].per_text == pytest.approx(np.minimum(expected, 2), abs=1e-6)

        yield check


@pytest.mark.parametrize("seed", range(10))
def test_transport_equals_the_linear_program(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        rows, columns = rng.integers(1, 40, 2)
        # Few distinct costs and equal masses make ties, on which a solver can cycle.
        costs = rng.integers(0, 3, (rows, columns)).astype(float) if seed % 2 else rng.random((rows, columns))
        supply, demand = (rng.integers(1, 2 + seed // 2, size) for size in (rows, columns))
        supply, demand = supply * demand.sum(), demand * supply.sum()
        sums = np.vstack([np.eye(rows).repeat(columns, axis=1), np.tile(np.eye(columns), rows)])
        expected = linprog(costs.ravel(), A_eq=sums, b_eq=np.append(supply, demand)).fun
        assert transport(costs, supply, demand) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_equals_gensim_on_random_texts(seed, random_texts, glove, assert_equals_gensim):
    texts, references = (random_texts(seed + side, 30, WORDS, 60) for side in (0, 100))
    assert_equals_gensim(texts, references, glove)


def test_equals_gensim_on_real_replies(corpora, replies, assert_equals_gensim):
    path = corpora / "vectors/glove.6B.50d.top10k.txt"
    texts, references = ([text.lower() for text in side] for side in replies)
    assert_equals_gensim(texts, references, path)


@pytest.mark.parametrize("name", ["v.vec", "v.txt.gz", "v.bin", "v.bin.gz"])
def test_word2vec_formats(name, glove, tmp_path, assert_equals_gensim):
    assert_equals_gensim(["a кот w39", "b"], ["猫 w1", "w2 w2 a"], glove, tmp_path / name)


def test_a_text_with_no_known_word_counts_as_farthest(glove, capsys):
    result = score(["unknown", "", "A, b!"], ["a", "a", "b a"], ["wmd"], models={"wmd": glove})["wmd"]
    assert result.value == pytest.approx(4 / 3)
    assert "2 of 3 pairs" in capsys.readouterr().err


def test_prepared_references_learn_new_words(glove):
    prepared = References(["a b"])
    for text in ["w1", "w2 w3 unknown", "w1 w4"]:
        fresh = score([text], ["a b"], ["wmd"], models={"wmd": glove})
        assert score([text], prepared, ["wmd"], models={"wmd": glove}) == fresh


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"a 1 2\nb 1\n", "line 2 is not a word followed by"),
        ("v.txt", b"a 1 2\nb 1 nan\n", "line 2"),
        ("v.txt", b"a 1 2\nb . . 1 2\nb 1 2 3\n", "line 3"),
        ("v.txt", b"just some prose\n", "line 1"),
        ("v.txt", b"x 1 2\na 0 0\n", "a vector for no word"),
        ("v.bin", b"2 4\na \0\0", "ends at word 1 of 2"),
        ("v.bin", b"a 1 2\n", "line 1"),
        ("v.txt.gz", gzip.compress(b"a 1 2\n" * 100, mtime=0)[:-12], "damaged gzip"),
        ("missing.txt", None, "does not exist"),
    ],
)
def test_bad_vector_files(name, content, message, tmp_path):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        score(["a"], ["b"], ["wmd"], models={"wmd": tmp_path / name})


@pytest.mark.parametrize(("filler", "said"), [(1, "was read as"), (50_000, "line 50001: a letter does not")])
def test_a_doubtful_encoding_of_vectors_is_announced(filler, said, tmp_path, capsys):
    (tmp_path / "v.txt").write_bytes(("a 1 2\n" * filler + "café 2 1\nb 1 1\n").encode("cp1252"))
    score(["a"], ["b"], ["wmd"], models={"wmd": tmp_path / "v.txt"})
    assert said in capsys.readouterr().err


def test_refuses_a_text_past_its_limit(glove):
    many = " ".join(map(str, range(wmd.MAX_WORDS + 1)))
    with pytest.raises(InputError, match="Pair 2 has a text of 5,001 distinct words"):
        score(["a " * 10_000, many], ["b", "b"], ["wmd"], models={"wmd": glove})
