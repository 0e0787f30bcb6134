import csv
import json
from collections import Counter

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.training.options import recipe

HELD_OUT = ["text", "comments", "is_asshole", "v_yta", "v_esh", "v_nah", "v_nta"]
STORY = "I took the last slice of a cake that was not mine, and I told nobody about it. " * 5


def write(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def parts(folder):
    return {
        file.stem: list(map(json.loads, file.read_text().splitlines())) for file in folder.glob("*.jsonl")
    }


def posts():
    labels = ["NTA"] * 6 + ["yta"] * 2 + ["No A-holes here", "ESH"]
    return [
        [f"p{i}", f"AITA for cake {i}?", f"Story {i} &amp; more", f"Reason {i}", labels[i % 10]]
        for i in range(400)
    ]


@pytest.fixture
def source(tmp_path):
    faulty = [
        ["a", "t", "one", "[deleted]", "NTA"],
        ["b", "t", "two", "[removed]", "NTA"],
        ["c", "t", "three", "*I am a bot, and this action was performed automatically.*", "NTA"],
        ["d", "t", "[removed]", "Fine.", "NTA"],
        ["e", "t", "five", "Fine.", "INFO"],
        ["p1", "edited", "six", "Fine.", "NTA"],
        ["g", "AITA for  CAKE 2?", "Story 2 & more", "Fine.", "NTA"],
        ["h", "Cake", STORY, "The moderators are not to blame.", "NTA"],
        ["i", "Cake", STORY + "Edit: thanks.", "Fine.", "YTA"],
    ]
    return write(tmp_path / "raw.csv", [["id", "title", "body", "comment", "verdict"], *posts(), *faulty])


def test_posts_are_cleaned_joined_and_split_by_verdict(source, tmp_path):
    result = CliRunner().invoke(
        main, ["data", "prepare", "aita", str(source), "--out", str(tmp_path / "out")]
    )
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"size 409 401", "dropped: duplicate 3", "dropped: moderator's comment 1"} <= set(lines)
    written = parts(tmp_path / "out")
    rows = [row for part in written.values() for row in part]
    assert len({row["prompt"] for row in rows}) == len(rows) == 401
    assert {
        "prompt": "AITA for cake 6?. Story 6 & more Am I the asshole?",
        "reply": "Reason 6",
        "verdict": "YTA",
    } in rows
    for part in ("valid", "test"):
        assert Counter(row["verdict"] for row in written[part]) == {"NTA": 12, "YTA": 4, "NAH": 2, "ESH": 2}
    assert "not advice" in recipe(tmp_path / "out")["notice"]


def test_order_and_layout_change_nothing(tmp_path):
    write(tmp_path / "a.csv", [["id", "title", "body", "comment", "verdict"], *posts()])
    write(
        tmp_path / "b.csv",
        [["My posts"], ["ID", "Title", "Body", "Comment", "Verdict"], *posts()[::-1]],
        delimiter=";",
    )
    for name in "ab":
        qdgan.prepare_aita(tmp_path / f"{name}.csv", tmp_path / name)
    assert parts(tmp_path / "a") == parts(tmp_path / "b")


def test_a_held_out_file_is_taken_whole_and_its_posts_are_not_trained_on(source, tmp_path):
    rows = [
        ["AITA for cake 7?. Story 7 & more", "[deleted]", 1, 0, 1, 0, 0],
        ["Other. Text", "Fine", 0, 0, 0, 0, 1],
    ]
    test = write(tmp_path / "test.csv", [HELD_OUT, *rows])
    summary = qdgan.prepare_aita(source, tmp_path / "out", test=test)
    qdgan.prepare_aita(test, tmp_path / "alone")
    assert [row["verdict"] for row in parts(tmp_path / "out")["test"]] == ["ESH", "NTA"]
    assert parts(tmp_path / "alone") == {"test": parts(tmp_path / "out")["test"]}
    assert summary.dropped["in a held-out file"] == 1


def test_bad_input_loses_nothing(source, tmp_path):
    qdgan.prepare_aita(source, tmp_path / "out")
    with pytest.raises(qdgan.InputError, match="exists already"):
        qdgan.prepare_aita(source, tmp_path / "out")
    with pytest.raises(qdgan.InputError, match="The columns should be id, title"):
        qdgan.prepare_aita(write(tmp_path / "x.csv", [["a", "b"], [1, 2]]), tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_the_real_files(corpora, tmp_path):
    files = [corpora / "aita" / f"{name}.csv" for name in ("train_raw", "paper_valid", "paper_test")]
    summary = qdgan.prepare_aita(files[0], tmp_path, valid=files[1], test=files[2])
    assert [len(summary.parts[part]) for part in ("valid", "test")] == [998, 998]
    assert not [
        post for post in summary.parts["train"] if post.comment == "[deleted]" or "AUTOMOD" in post.comment
    ]
    assert 16_000 < len(summary.parts["train"]) < 16_800
