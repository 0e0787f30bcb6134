"""`qdgan score` and `qdgan compare`."""

import csv
import json
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main

TEXTS = ["NTA, the cat sat.", "YTA, the cat ran.", "猫がすき"]
REFERENCES = ["NTA, a cat sat.", "NTA, the dog ran.", "ESH 猫"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("texts.txt", TEXTS)
    write("references.txt", REFERENCES)


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def run(line, stdin=None, status=0):
    result = CliRunner().invoke(main, line.split(), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(results):
    return {name: asdict(result) for name, result in results.items()}


def test_every_kind_of_input_gives_what_python_gives():
    write("texts.csv", ["id,reply", *(f'1,"{text}"' for text in TEXTS)])
    write("texts.tsv", ["id\ttext", *(f"1\t{text}" for text in TEXTS)])
    write("texts.jsonl", [json.dumps({"text": text}) for text in TEXTS])
    pq.write_table(pa.table({"text": TEXTS}), "texts.parquet")
    for source in [
        "texts.txt",
        "texts.csv --text-column reply",
        "texts.tsv",
        "texts.jsonl",
        "texts.parquet",
        "-",
    ]:
        printed = run(f"score {source} --references references.txt --json", "\n".join(TEXTS)).stdout
        assert json.loads(printed) == as_json(qdgan.score(TEXTS, REFERENCES)), source


def test_the_table_has_value_interval_and_signature():
    found = qdgan.score(TEXTS, metrics=["distinct-1"])["distinct-1"]
    header, row = run("score texts.txt --metrics distinct-1").stdout.splitlines()
    assert header.split() == ["metric", "value", "95%", "interval", "signature"]
    assert row.split() == [
        "distinct-1",
        f"{found.value:.4f}",
        f"{found.low:.4f}",
        "to",
        f"{found.high:.4f}",
        found.signature,
    ]


@pytest.mark.parametrize("flag", ["--paired", "--metrics rouge-1"])
def test_an_empty_line_of_a_paired_file_keeps_its_place(flag):
    write("texts.txt", [REFERENCES[0], "", REFERENCES[2]])
    printed = run(f"score texts.txt --references references.txt {flag} --json").stdout
    assert json.loads(printed)["rouge-1"]["value"] == 2 / 3


@pytest.mark.parametrize("lines", [[*TEXTS, "", " "], ["", TEXTS[0], "", TEXTS[1], "", TEXTS[2]]])
def test_blank_lines_that_cannot_be_missing_texts_are_skipped(lines):
    write("texts.txt", lines)
    write("references.txt", [*REFERENCES, ""])
    printed = run("score texts.txt --references references.txt --paired --json").stdout
    assert json.loads(printed) == as_json(qdgan.score(TEXTS, REFERENCES, paired=True))


def test_verdicts_come_from_their_column():
    write("posts.csv", ["reply,label", "x,NTA", "y,yta", "z,ESH"])
    line = "score texts.txt --references posts.csv --reference-column reply --verdict-column label --json"
    assert json.loads(run(line).stdout)["verdict-accuracy"]["value"] == 2 / 3
    line = "score texts.txt --references posts.csv --verdict-column label"
    assert "0.6667" in run(f"{line} --metrics verdict-accuracy").stdout
    for unclear in (line, "score texts.txt --references posts.csv"):
        assert "with --reference-column" in run(unclear, status=2).stderr


def test_a_model_is_chosen_for_its_metric():
    write("vectors.txt", ["cat 1 0", "dog 0 1", "猫 1 1"])
    result = run("score texts.txt --references references.txt --metrics wmd --model wmd=vectors.txt --json")
    assert json.loads(result.stdout)["wmd"]["value"] == pytest.approx(2**0.5 / 3)


def test_per_text_files():
    write("texts.txt", ["=1+1", "a a a", "-"])
    for name in ("each.csv", "each.jsonl"):
        run(
            f"score texts.txt --references references.txt --metrics distinct-2,ms-jaccard-2 --per-text {name}"
        )
    with Path("each.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["text", "distinct-2"],
            ["'=1+1", "1.0"],
            ["a a a", "0.5"],
            ["'-", ""],
        ]
    rows = list(map(json.loads, Path("each.jsonl").read_text().splitlines()))
    assert rows[::2] == [{"text": "=1+1", "distinct-2": 1}, {"text": "-", "distinct-2": None}]


def test_compare():
    write("same.txt", REFERENCES)
    printed = run("compare texts.txt same.txt --references references.txt --paired --json").stdout
    assert json.loads(printed) == as_json(qdgan.compare(TEXTS, REFERENCES, REFERENCES, paired=True))
    write("long.txt", ["a " * 50] * 4)
    result = run("compare texts.txt long.txt --metrics length")
    assert result.stdout.splitlines()[1].split()[:4] == ["length", "5.3333", "50.0000", "+44.6667"]
    assert result.stdout.split()[-1] == "B"
    assert "A has 3 texts and B has 4" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score one.txt --references references.txt --paired", "one.txt has 1 and references.txt has 3"),
        ("compare one.txt texts.txt --paired", "one.txt has 1 and texts.txt has 3"),
        ("score texts.txt --paired", "need --references"),
        ("score one.txt --metrics self-bleu-5", "at least 2 texts"),
        ("score absent.txt --metrics blue-5", "Did you mean 'bleu-5'"),
        ("score - --references -", "only once"),
        ("score texts.txt --model gpt2", "name the metric too"),
        ("score texts.txt --per-text each.xlsx", ".csv, .tsv or .jsonl"),
        ("score texts.txt --per-text absent/each.csv", "does not exist"),
        ("score texts.csv --per-text texts.csv", "would be overwritten"),
    ],
)
def test_bad_input_gets_one_message(line, message):
    write("one.txt", ["a"])
    result = run(line, status=2)
    assert message in result.stderr
    assert not result.stdout
