import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from qdgan.metrics import tokens
from qdgan.metrics.tokens import END, tokenize

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)
# What the rules of 13a turn on.
PIECES = [*"a19.,-' \n\t&<$é猫\xa0\x1f", "&amp;", "&quot;", "&lt;", "&gt;", "amp;", "lt;", "<skipped>"]


def cut(texts, tokenizer):
    result = tokenize(texts, tokenizer)
    words = result.words
    assert (result.ids[result.starts[1:] - 1] == END).all()
    spans = zip(result.starts, result.lengths, strict=False)
    return [[words[number] for number in result.ids[start : start + length]] for start, length in spans]


@seeded
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), min_size=1, max_size=5))
def test_13a_equals_sacrebleu(texts):
    assert cut(texts, "13a") == [Tokenizer13a()(text.rstrip()).split() for text in texts]


@seeded
@given(st.lists(st.text(st.characters(), max_size=20), min_size=1, max_size=5))
def test_whitespace_and_characters_equal_python(texts):
    assert cut(texts, "whitespace") == [text.split() for text in texts]
    assert cut(texts, "characters") == [list("".join(text.split())) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't stop, R2D2!", "Don ' t stop , R2D2 !"),
        ("Привет, мир.", "Привет , мир ."),
        ("我爱NLP。", "我 爱 NLP 。"),
        ("猫がすき", "猫 が す き"),
        ("ที่นี่", "ที่ นี่"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया ।"),
        ("한국어 문장", "한국어 문장"),
        ("cafe\N{COMBINING ACUTE ACCENT} 🙂🙂", "café 🙂 🙂"),
        ("one\N{ZERO WIDTH SPACE}two\0\ud800", "one two \0 \ud800"),
    ],
)
def test_words_in_many_scripts(text, expected):
    assert cut([text], "words") == [expected.split()]


def test_chunks_share_one_vocabulary(monkeypatch, random_texts):
    texts = [*random_texts(0, 50), "long " * 100, ""]
    monkeypatch.setattr(tokens, "CHUNK", 40)
    assert cut(texts, "whitespace") == [text.split() for text in texts]


def test_many_distinct_words_stay_distinct():
    words = [f"w{number}" for number in range(50_000)]
    assert cut([" ".join(words * 2)], "words") == [words * 2]
