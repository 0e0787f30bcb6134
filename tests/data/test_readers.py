"""Each reader of users' files gives the clean file's result, however the file was saved."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest

import qdgan
from qdgan.cli.generate import _read_prompts
from qdgan.cli.scoring import read_inputs
from qdgan.data.corpus import read_corpus
from qdgan.data.grammar import sentences
from qdgan.data.reddit import _read_ids
from qdgan.metrics.vectors import WordVectors
from qdgan.study.design import Options, design
from qdgan.training.options import gather

TEXTS = ["NA", "007", "Un café, s’il vous plaît", 'Très "naïve"; two\nlines', *sentences(40, seed=0)]
HEADER = ["id", "title", "body", "comment", "verdict"]
ROWS = [
    [f"p{i}", f"It’s the café at number {i}", "NA", text, ("NTA", "YTA")[i % 2]]
    for i, text in enumerate(TEXTS)
]

ENCODED = {
    "marked": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "blank lines": lambda text: f"\n{text}\n \n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


CLEAN = table([HEADER, *ROWS])
TABLES = {name: encode(CLEAN) for name, encode in ENCODED.items()} | {
    "semicolons": table([HEADER, *ROWS], delimiter=";").encode(),
    "tabs": table([HEADER, *ROWS], delimiter="\t").encode(),
    "title": f"Posts, March\n\n{CLEAN}".encode(),
    "capitals": table([[title.upper() for title in HEADER], *ROWS]).encode(),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="train.csv"):
        path = tmp_path / f"mes données {len(list(tmp_path.iterdir()))}" / name
        path.parent.mkdir()
        path.write_bytes(content)
        return path

    return write


def training(path):
    corpus = read_corpus(path.parent, ["comment", "title", "verdict"], valid=str(path))
    return corpus.valid, corpus.digest()


def scoring(path):
    (texts,), given = read_inputs([str(path)], str(path), True, None, "comment", "title", "verdict", "", {})
    return texts, given["references"].texts, given["references"].verdicts


def rating(path):
    columns = {"prompt_column": "title", "reply_column": "id", "text_column": "comment"}
    return design([path], Options(input=str(path), **columns))


def recipe(path):
    qdgan.prepare_aita(path, path.parent / "out")
    return list(map(json.loads, (path.parent / "out/train.jsonl").read_text().splitlines()))


def prompts(path):
    return _read_prompts(str(path), None, "comment")


@pytest.mark.parametrize("read", [training, scoring, rating, recipe, prompts, _read_ids])
def test_tables(save, read):
    clean = read(save(CLEAN.encode()))
    assert [name for name, content in TABLES.items() if read(save(content)) != clean] == []


def test_texts_stay_as_they_are(save):
    texts = [*TEXTS, "one\u2028text\x85still"]
    path = save(table([HEADER, *ROWS, ["q", "t", "b", texts[-1], "NTA"]]).encode())
    assert training(path)[0] == scoring(path)[0] == prompts(path) == texts


def test_a_sheet_saved_as_unicode_text_is_known_by_its_usual_column(save):
    assert prompts(save(table([HEADER, *ROWS], delimiter="\t").encode("utf-16"), "posts.txt")) == TEXTS


def test_spellings_of_one_label_or_column_are_one(save):
    labels = ["nta", "NTA.", "ＮＴＡ", "ESH é", "ESH é", "ESH e\u0301"]
    rows = [[*row[:4], label] for row, label in zip(ROWS[:6], labels, strict=True)] + ROWS[6:]
    path = save(table([[*HEADER[:4], "De\u0301cision"], *rows]).encode())
    corpus = read_corpus(path, ["comment", "title", "décision"], valid=str(path))
    assert corpus.verdicts["valid"][:3] == ["NTA"] * 3
    assert len(set(corpus.verdicts["valid"])) == 3


@pytest.mark.parametrize("encode", ENCODED.values(), ids=ENCODED)
@pytest.mark.parametrize(("head", "gap"), [("", " "), ("5 2\n", "\t")])
def test_word_vectors(save, encode, head, gap):
    lines = "".join(f"{word}{gap}{i} 1\n" for i, word in enumerate(["the", "café", "007", "résumé", "it’s"]))
    table, rows = WordVectors(str(save(encode(head + lines), "v.TXT"))).look_up(["007", "café", "the", "5"])
    assert (table[rows[:3], 0] / table[rows[:3], 1]).tolist() == pytest.approx([2, 1, 0])
    assert rows[3] == -1


@pytest.mark.parametrize("encode", ENCODED.values(), ids=ENCODED)
def test_settings(save, encode):
    text = '# Réglages\nBatch_Size = 32\n"learning rate" = 0.5\nquestion = "Ai-je tort, Zoë?"\n'
    expected = {"batch_size": 32, "learning_rate": 0.5, "question": "Ai-je tort, Zoë?"}
    assert gather(save(encode(text), "my.toml"), {}) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pi = 0.9\nHiden = 8", "line 2: Hiden is not a setting. Did you mean 'hidden'"),
        ("batch-size = 8\nbatch_size = 9", "line 2: batch-size is set twice"),
        ("pi = 0.9\nmodel = “lstm”", "line 2, 'model = “lstm”'.*straight quotes"),
    ],
)
def test_bad_settings_get_the_line_and_the_cause(save, text, message):
    with pytest.raises(qdgan.InputError, match=f"my.toml.*{message}"):
        gather(save(text.encode(), "my.toml"), {})


def test_a_message_names_the_option_of_its_file(save):
    path = str(save(CLEAN.encode()))
    with pytest.raises(qdgan.InputError, match="with --prompt-column"):
        design([Path(path)], Options(input=path))
    with pytest.raises(qdgan.InputError, match="with --reply-column"):
        design([Path(path)], Options(references=path))
