"""Every rating here is simulated."""

import csv
import io
import json
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from nltk.metrics import AnnotationTask, interval_distance
from scipy import stats

import qdgan
from qdgan.cli import main
from qdgan.study.statistics import krippendorff_alpha, margin
from qdgan.study.store import Study


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*sources, files=None, folder="study #1?", **options):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        study = Study(folder)
        study.set_up(sources, options)
        return study

    return make


def test_runs_answer_the_same_test_prompts_beside_the_real_reply(made, trained):
    runs = [qdgan.load(trained(kind).path) for kind in ("bart", "t5")]
    design, held_out = made(*(run.path for run in runs), n=5).design, runs[0].held_out
    real = dict(zip(held_out.prompts["test"], held_out.test, strict=True))
    assert len(set(design.prompts)) == 5
    assert design.texts["real"] == [real[prompt] for prompt in design.prompts]
    for run in runs:
        assert design.texts[run.name] == [
            " ".join(text.split()) for text in run.generate(prompt=design.prompts)
        ]


def test_a_file_beside_a_run_that_replies_needs_the_prompts(made, trained):
    with pytest.raises(qdgan.InputError, match="--input FILE"):
        made(trained("bart").path, "theirs.txt", files={"theirs.txt": "a\n"})


def test_runs_without_prompts_stand_beside_files_and_test_texts(made, text_run):
    design = made(text_run.path, "theirs.txt", files={"theirs.txt": "a\n\nb\nc\n"}).design
    assert (design.prompts, sorted(design.texts["theirs"])) == ([""] * 3, ["a", "b", "c"])
    assert set(design.texts["real"]) <= set(text_run.held_out.test)
    assert len(set(design.texts["text"])) == 3


def test_rows_stay_aligned_and_line_breaks_give_nothing_away(made):
    files = {"posts.csv": 'Prompt;Reply\np1;"r\n1"\n;r2\np3;r3\np4;\n', "a/real.txt": "a1\na2\n\na4\n"}
    design = made("a/real.txt", input="posts.csv", files=files).design
    assert list(design.texts) == ["a/real.txt", "real"]
    assert sorted(zip(design.prompts, *design.texts.values(), strict=True)) == [
        ("p1", "a1", "r 1"),
        ("p3", "", "r3"),
    ]
    with pytest.raises(qdgan.InputError, match="csv has 4 and 'b' has 1"):
        made("b.txt", input="posts.csv", files={"b.txt": "b1\n"}, folder="other")
    with pytest.raises(qdgan.InputError, match="same column"):
        made("b.txt", input="replies.csv", files={"replies.csv": "reply\nr1\n"}, folder="other")


@pytest.mark.parametrize(
    ("theirs", "said"),
    [
        ("prompt,reply,output\np1,r1,a\np2,r2,b\n", "--text-column"),
        ("prompt,reply\np2,b\np1,a\n", "another order"),
    ],
)
def test_outputs_that_do_not_answer_the_prompts_are_refused(made, theirs, said):
    files = {"posts.csv": "prompt,reply\np1,r1\np2,r2\n", "theirs.csv": theirs}
    with pytest.raises(qdgan.InputError, match=said):
        made("theirs.csv", input="posts.csv", files=files)


def test_prompts_and_replies_come_from_one_reading_of_a_pipe(made, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Prompt\tReply\np1\tr1\n")))
    design = made("a.txt.gz", input="-", files={"a.txt.gz": "a1\n\n\n"}).design
    assert (design.prompts, design.texts) == (["p1"], {"a": ["a1"], "real": ["r1"]})


def test_a_continuation_does_not_stand_out_by_its_prompt(made, text_run):
    files = {"starts.txt": "The, reply, baker\n", "plain.txt": "sings\n", "table.csv": "id,out\n1,hums\n"}
    design = made(
        text_run.path, "plain.txt", "table.csv", input="starts.txt", text_column="out", files=files
    ).design
    assert (design.texts["plain"], design.texts["table"]) == (["sings"], ["hums"])
    assert not design.texts["text"][0].startswith(design.prompts[0])


@pytest.fixture
def study(made):
    files = {f"{name}.txt": "".join(f"={name}{i}\n" for i in range(8)) for name in ("a", "@b", "truth")}
    return made("a.txt", "@b.txt", references="truth.txt", files=files)


def test_each_rater_has_an_order_of_their_own(study):
    raters = [f"rater {number}" for number in range(600)]
    assert stats.chisquare(list(Counter(tuple(study.systems(r, 0)) for r in raters).values())).pvalue > 1e-6
    assert len({tuple(study.pages(rater)) for rater in raters}) > 550
    assert len({tuple(study.systems("one", page)) for page in range(100)}) == 6
    assert Study(study.folder).pages(" Rater  7") == study.pages("rater 7")


def test_a_study_is_never_replaced(study, made):
    study.rate("one", 0, 0, 4)
    study.rate("one", 0, 0, 2)
    for again in made(), made("@b.txt", "a.txt", references="truth.txt", n=30):
        assert (again.design, [row.rating for row in again.ratings()]) == (study.design, [2])
    with pytest.raises(qdgan.InputError, match="other runs or files"):
        made("elsewhere/a.txt", "@b.txt")
    with pytest.raises(qdgan.InputError, match="another seed"):
        made(seed=1)


def test_a_missing_newer_or_damaged_study_is_named(study):
    def said(folder):
        result = CliRunner().invoke(main, ["rate", "--study", str(folder), "--results"])
        assert result.exit_code == 2
        return result.stderr

    assert "holds no study" in said("nowhere")
    assert "no ratings yet" in said(study.folder)
    with closing(sqlite3.connect(study.path)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "newer qdgan" in said(study.folder)
    study.path.write_bytes(study.path.read_bytes()[:5000])
    assert "cannot be used" in said(study.folder)


def test_results_rank_the_systems_and_cells_stay_text(study):
    for (rater, lean), place in ((pair, p) for pair in {"=one": 0, "two": 1}.items() for p in range(8)):
        for slot, system in enumerate(study.systems(rater, study.page_at(rater, place))):
            study.rate(rater, place, slot, {"a": 1, "@b": 0, "real": 4}[system] + lean)
    arguments = ["rate", "--study", str(study.folder), "--results"]
    found = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert [(mean["system"], mean["value"]) for mean in found["means"]] == [
        ("real", 4.5),
        ("a", 1.5),
        ("@b", 0.5),
    ]
    assert found["means"][0]["low"] == 0  # two raters who differ say little about a third
    assert [found["differences"][0][key] for key in ("system", "minus", "value")] == ["real", "a", 3]
    assert f"alpha is {found['alpha']:.3f}" in CliRunner().invoke(main, arguments).stdout
    with (study.folder / "ratings.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 48
    assert {row["rater"] for row in rows} == {"'=one", "two"}
    assert {(row["system"], row["text"][:3]) for row in rows} == {
        ("a", "'=a"),
        ("'@b", "'=@"),
        ("real", "'=t"),
    }
    assert "\n'@b," in (study.folder / "results.csv").read_text()


@pytest.mark.parametrize("seed", range(5))
def test_alpha_equals_nltks(seed):
    rng = np.random.default_rng(seed)
    worth = rng.integers(4, size=12)
    rows = [
        (r, u, int(worth[u] + rng.integers(3))) for r in range(4) for u in range(12) if rng.random() < 0.6
    ]
    _, units, values = zip(*rows, strict=True)
    assert krippendorff_alpha(values, units) == pytest.approx(AnnotationTask(rows, interval_distance).alpha())


def test_alpha_needs_pairs_that_can_differ():
    assert krippendorff_alpha([1, 2], [0, 1]) is krippendorff_alpha([3, 3, 1], [0, 0, 1]) is None


def test_one_raters_interval_is_students():
    values = [0, 3, 2, 5, 4]
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert margin(values, ["one"] * 5, range(5)) == pytest.approx((high - low) / 2)
    assert margin([1, 2], ["one", "two"], [0, 0]) is None


@pytest.mark.parametrize(("raters", "pages"), [(2, 10), (3, 30), (5, 30), (24, 10)])
@pytest.mark.parametrize("spreads", [(1, 0.2, 0.5), (0.2, 1, 0.5), (0.5, 0.5, 1)])
@pytest.mark.parametrize("finish", [True, False])
def test_intervals_cover_over_new_raters_and_pages(raters, pages, spreads, finish):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        done = np.full(raters, pages) if finish else rng.integers(2, pages + 1, raters)
        who, which = (rng.permuted(np.arange(pages) < done[:, None], axis=1)).nonzero()
        effects = rng.normal(size=raters)[who], rng.normal(size=pages)[which], rng.normal(size=len(who))
        values = np.dot(spreads, effects)
        covered.append(abs(values.mean()) <= margin(values, who, which))
    assert 0.92 <= np.mean(covered) <= (1 if raters == 2 else 0.995)
