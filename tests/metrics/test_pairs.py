"""Corpus BLEU, ROUGE and verdicts."""

import numpy as np
import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer
from sklearn.metrics import f1_score

from qdgan import InputError
from qdgan.data.files import read_columns, read_texts
from qdgan.metrics import References, measure, rouge, score
from qdgan.metrics.verdicts import VERDICTS, verdict

ROUGE = {
    "rouge-1": "rouge1",
    "rouge-2": "rouge2",
    "rouge-3": "rouge3",
    "rouge-l": "rougeL",
    "rouge-lsum": "rougeLsum",
}
ASCII = ["a", "B", "\n", "b", "c", "it's", "x_y", "3.5", "!", "the", "\n\n"]


def assert_equals_sacrebleu(texts, references, ours="words", theirs="13a"):
    expected = sacrebleu.corpus_bleu(texts, [references], tokenize=theirs, force=True).score / 100
    result = score(texts, references, ["corpus-bleu"], tokenizer=ours)["corpus-bleu"]
    assert result.value == pytest.approx(expected, abs=1e-12)


def assert_equals_rouge_score(texts, references):
    expected = list(map(RougeScorer(list(ROUGE.values())).score, references, texts, strict=True))
    for name, estimate in measure(texts, references, ROUGE).items():
        each = [pair[ROUGE[name]].fmeasure for pair in expected]
        assert estimate.per_text == pytest.approx(each, abs=1e-12), name
        assert estimate.value == pytest.approx(np.mean(each), abs=1e-12)


@pytest.mark.parametrize("seed", range(60))
def test_corpus_bleu_equals_sacrebleu_on_random_texts(seed, random_texts):
    # Small sets often have an order with no match, or with no n-gram at all.
    texts, references = random_texts(seed, 1 + seed // 4), random_texts(seed + 100, 1 + seed // 4)
    assert_equals_sacrebleu(texts, references)
    assert_equals_sacrebleu(texts, references, "characters", "char")


@pytest.mark.parametrize("seed", range(20))
def test_rouge_equals_rouge_score_on_random_texts(seed, random_texts):
    longest = 200 if seed % 2 else 12  # past one and two machine words
    assert_equals_rouge_score(*(random_texts(seed + side, 12, ASCII, longest) for side in (0, 100)))


def test_rouge_on_lines_longer_than_a_machine_word():
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(list("abcdefg"), size)) for size in (63, 64, 65, 128, 129, 200)]
    assert_equals_rouge_score(["\n".join(lines[:3]), lines[5]], ["\n".join(lines[3:]), "\n".join(lines[:2])])


def test_both_equal_their_references_on_real_texts(corpora, replies):
    news = read_texts(corpora / "news/test.txt")
    for texts, references in [replies, (news[:500], news[500:1000])]:
        assert_equals_sacrebleu(texts, references)
        plain = [pair for pair in zip(texts, references, strict=True) if "".join(pair).isascii()]
        assert len(plain) > 100
        assert_equals_rouge_score(*zip(*plain, strict=True))


@pytest.mark.parametrize(
    "text", ["床前明月光，疑是地上霜。", "Мороз и солнце;\nдень чудесный!", "ฉันชอบกินข้าว"]
)
def test_identical_texts_in_other_scripts_get_rouge_1(text):
    assert [result.value for result in score([text], [text], ROUGE).values()] == [1] * len(ROUGE)
    assert 0 < score([text[:5]], [text], ["rouge-1"])["rouge-1"].value < 1


def test_corpus_bleu_says_when_its_tokenizer_cannot_cut_the_texts(capsys):
    poem, spaced = ["床前明月光，疑是地上霜。"], ["Мороз и солнце; день чудесный!"]
    assert score(poem, poem, ["corpus-bleu"], tokenizer="characters")["corpus-bleu"].value == 1
    assert score(spaced, spaced, ["corpus-bleu"])["corpus-bleu"].value == 1
    assert not capsys.readouterr().err
    score(poem, poem, ["corpus-bleu"])
    assert "--tokenizer characters" in capsys.readouterr().err


def test_an_empty_output_keeps_its_place_and_counts():
    estimate = measure(["a b", "", "e f"], ["a b", "c d", "e f"], ["rouge-l"])["rouge-l"]
    assert estimate.per_text.tolist() == [1, 0, 1]
    assert estimate.value == 2 / 3


def test_rouge_l_refuses_a_text_past_its_limit():
    with pytest.raises(InputError, match="Pair 2 has a text of 100,001 tokens"):
        score(["a", "a"], ["a", "a " * (rouge.MAX_TOKENS + 1)], ["rouge-l"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NTA. Your cousin would say YTA, though.", "NTA"),
        ("**yta** for the cake", "YTA"),
        ("_ESH_", "ESH"),
        ("YWNBTA if you asked", "NTA"),
        ("You're not the asshole here.", "NTA"),
        ("Sorry, you’re the a-hole.", "YTA"),
        ("Nah, YTA.", "YTA"),
        ("nah. just talk to her", "NAH"),
        ("I asked and he said nah", None),
        ("Santa has fresh mesh in Savannah", None),
        ("", None),
    ],
)
def test_the_first_verdict_is_found(text, expected):
    assert verdict(text) == expected


@pytest.mark.parametrize("seed", range(5))
def test_verdict_scores_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels, stated = rng.choice(VERDICTS, 60).tolist(), rng.choice([*VERDICTS, "unsure"], 60).tolist()
    results = score([f"{word}, I think" for word in stated], References([""] * 60, labels))
    assert results["verdict-accuracy"].value == np.mean(np.array(labels) == stated)
    assert results["verdict-f1"].value == pytest.approx(
        f1_score(labels, stated, labels=VERDICTS, average="macro")
    )


def test_without_labels_the_references_give_the_verdicts():
    estimate = measure(["NTA", "NTA", "hm"], ["NTA!", "no idea", "YTA"], ["verdict-accuracy"])[
        "verdict-accuracy"
    ]
    np.testing.assert_equal(estimate.per_text, [1, np.nan, 0])
    assert estimate.value == 0.5
    assert "labelled:2" in estimate.signature


def test_always_answering_nta(corpora):
    columns = read_columns(corpora / "aita/paper_test.csv", [f"v_{name.lower()}" for name in VERDICTS])
    labels = [VERDICTS[place] for place in np.array(columns, float).argmax(axis=0)]
    results = score(["NTA"] * 998, References([""] * 998, labels), ["verdict-accuracy", "verdict-f1"])
    assert [round(result.value, 2) for result in results.values()] == [0.61, 0.19]


def test_missing_and_unknown_labels_are_refused():
    with pytest.raises(InputError, match="row 2 is 'INFO'"):
        score(["NTA", "NTA"], References(["", ""], ["NTA", "INFO"]))
    with pytest.raises(InputError, match="--verdict-column"):
        score(["NTA"], ["no idea"], ["verdict-f1"])


def test_reasons_are_judged_without_their_verdict():
    references = [f"YTA. You were rude, {n} times." for n in range(60)]
    references += [f"NTA. They were unfair, {n} times." for n in range(200)]
    texts = ["ESH, you were rude", "NAH. They were unfair", "NTA NTA NTA you were rude", "You were rude"]
    measured = score(texts, references, ["verdict-agreement"])["verdict-agreement"]
    assert measured.value == pytest.approx(2 / 3)
    assert "judge:a linear model" in measured.signature
    with pytest.raises(InputError, match="Give the training replies"):
        score(texts, references[60:], ["verdict-agreement"])
