import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdgan.data.tokenizers import Tokenizer
from qdgan.errors import InputError

TYPED = [
    "Zoë's CAFÉ  costs 1234.50 €",
    "秦川雄帝宅，函谷壮皇居。",
    "Привет,\tмир\nहिन्दी 👩‍👩‍👧",
    "<end of text> <unknown word> <0x41> e\u0301",
] * 25


@pytest.fixture(scope="module", params=["subword", "characters"])
def lossless(request):
    return Tokenizer.from_json(Tokenizer.learn(request.param, TYPED, 500).to_json())


def round_trip(tokenizer, texts):
    return [text.strip() for text in tokenizer.decode(tokenizer.encode(texts))]


def test_texts_come_back_as_typed_and_end_once(lossless):
    assert round_trip(lossless, TYPED) == TYPED
    assert np.count_nonzero(lossless.encode(TYPED).ids == lossless.end) == len(TYPED)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text().map(str.strip))
def test_unseen_text_comes_back_too(lossless, text):
    assert round_trip(lossless, [text]) == [text]


def test_common_words_become_one_subword_wherever_they_stand():
    tokenizer = Tokenizer.learn("subword", ["cat sees cat"] * 30, 100)
    first, _, last, end = tokenizer.encode(["cat sees cat"]).ids
    assert (first, end) == (last, tokenizer.end)


def test_texts_without_spaces_get_no_token_with_one():
    tokenizer = Tokenizer.learn("subword", ["Anna", "秦川雄"] * 30, 100)
    assert tokenizer.decode(tokenizer.encode(["Anna", "秦川雄"])) == ["Anna", "秦川雄"]


def test_a_space_is_part_of_even_the_rarest_word():
    tokenizer = Tokenizer.learn("subword", ["秦 川 雄", "川 帝"], 100)
    assert tokenizer.encode(["秦 川 雄"], end=False).lengths.tolist() == [3]


def test_whitespace_keeps_the_commonest_words():
    tokenizer = Tokenizer.learn("whitespace", ["a a a b, b, c"], 2)
    assert round_trip(tokenizer, ["b,  a c"]) == ["b, a <unk>"]


def test_numbers_are_their_own_tokens():
    tokenizer = Tokenizer.numbers(50)
    assert tokenizer.encode(["0 49 7"]).ids.tolist() == [0, 49, 7]
    with pytest.raises(InputError, match="'50' is not one of the oracle's tokens"):
        tokenizer.encode(["3 50"])


@pytest.mark.parametrize("kind", ["subword", "whitespace"])
@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(st.lists(st.sampled_from([" ", " ", "\t", "\n", "\x1c", "costs", "é", "12", "€"])).map("".join))
)
def test_word_by_word_gives_the_tokens_of_whole_texts(kind, texts):
    tokenizer = Tokenizer.learn(kind, TYPED, 500)
    wanted = [[*tokenizer.backend.encode(text).ids, tokenizer.end] for text in texts]
    found = tokenizer.encode(texts)
    assert found.lengths.tolist() == list(map(len, wanted))
    assert found.ids.tolist() == [token for row in wanted for token in row]
