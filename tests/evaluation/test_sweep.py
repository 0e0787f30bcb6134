import csv
import shutil
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.data.tokens import Tokens
from qdgan.evaluation.frontier import settings, trade_off


def values(point):
    return {name: score.value for name, score in point.scores.items()}


def test_text_scores_are_those_of_the_generated_texts(text_run, texts, tmp_path):
    sweep = qdgan.sweep([text_run.path], tmp_path, temperatures=[1.0, 0.7], n=200, seed=5)
    cold, warm = map(values, sweep.curves[0].points)
    written, held_out = text_run.generate(200, temperature=0.7, seed=5), text_run.held_out
    direct = qdgan.score(written, held_out.test, ["bleu-5", "self-bleu-5", "unique", "length"])
    assert {name: score.value for name, score in direct.items()}.items() <= cold.items()
    trained_on = set(texts) - {*held_out.valid, *held_out.test}
    assert cold["novelty"] == np.mean([text not in trained_on for text in written])
    assert cold["entropy"] < warm["entropy"]
    assert sweep.real.scores["bleu-5"] == qdgan.score(held_out.valid, held_out.test, ["bleu-5"])["bleu-5"]
    assert "Real text is scored on 40 texts and each run on 200" in sweep.notes[-1]
    with (tmp_path / "points.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["run", "method", "pi", "temperature", *cold]
    assert [(row["run"], float(row["pi"]), float(row["temperature"])) for row in rows] == [
        ("text", 0.5, 0.7),
        ("text", 0.5, 1),
    ]


def test_oracle_figures_agree_with_exact_enumeration(tmp_path):
    data = qdgan.write_oracle(tmp_path / "data", length=3, vocabulary=6, texts=8000, seed=3)
    run = qdgan.train(data, tmp_path / "run", hidden=2, epochs=1)
    every = Tokens(np.array(list(product(range(6), repeat=3))).ravel(), np.full(216, 3))
    ours, true = run.generator.nll(every, 1.2), run.oracle.nll(every)
    q, p = np.exp(-ours), np.exp(-true)
    exact = {
        "nll-test": p @ ours,
        "nll-oracle": q @ true,
        "entropy": q @ ours,
        "forward-kl": p @ (ours - true),
        "reverse-kl": q @ (true - ours),
    }
    sweep = qdgan.sweep(run, tmp_path, temperatures=[1.2], n=20_000)
    for name, nats in exact.items():
        score = sweep.curves[0].points[0].scores[name]
        assert abs(score.value - nats / 3) < score.high - score.low < 0.1
    assert values(sweep.real)["entropy"] == pytest.approx(p @ true / 3, abs=0.03)
    assert values(sweep.real)["reverse-kl"] == 0

    # Under truncation and rejection, the texts that turn up give the entropy with no help from the model.
    options = {"top_k": [2], "top_p": [0.6], "accept": [0.3]}
    sweep = qdgan.sweep(run, tmp_path, temperatures=[1], n=4000, **options)
    for curve, (dial, (position,)) in zip(sweep.curves[1:], options.items(), strict=True):
        texts, counts = np.unique(run.generate(4000, seed=0, **{dial: position}), return_counts=True)
        q, true = counts / 4000, run.oracle.nll(run.tokenizer.encode(texts.tolist()))
        assert values(curve.points[0])["entropy"] == pytest.approx(-q @ np.log(q) / 3, abs=0.02)
        assert values(curve.points[0])["reverse-kl"] == pytest.approx(q @ (true + np.log(q)) / 3, abs=0.02)


@pytest.mark.parametrize(("curves", "axis"), [(["top-k", "accept"], "entropy"), (["all"], "self-bleu-3")])
def test_figures_that_cannot_be_had_are_left_empty_and_every_point_is_drawn(
    oracle_run, tmp_path, curves, axis
):
    sweep = qdgan.sweep(oracle_run, tmp_path, temperatures=[1], curves=curves, n=30)
    plain = values(sweep.curves[0].points[0])
    for curve in sweep.curves[1:]:
        lacking = {"nll-test", "forward-kl"} | ({"entropy", "reverse-kl"} if curve.dial == "beams" else set())
        assert all(set(plain) - set(point.scores) == lacking for point in curve.points[:-1])
        assert values(curve.points[-1]) == plain  # where the dial changes nothing
    assert trade_off(sweep)[1].name == axis
    assert len(settings(sweep, *trade_off(sweep))) == len(settings(sweep))
    assert "accept: nll-test, forward-kl, because" in sweep.notes[0]


def test_the_command_scores_what_generate_writes_with_the_same_options(text_run, tmp_path):
    line = "--temperatures 1 -n 50 --metrics bleu-3,rouge-1 --beams 2,3 --accept 0.5 --curves top-p"
    result = CliRunner().invoke(main, ["sweep", str(text_run.path), "--out", str(tmp_path), *line.split()])
    assert result.exit_code == 0
    with (tmp_path / "points.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["curve"] for row in rows] == ["temperature", *["top-p"] * 11, "beams", "beams", "accept"]
    for row in rows[-4:]:
        written = text_run.generate(50, seed=0, **{row["curve"].replace("-", "_"): float(row[row["curve"]])})
        assert (
            float(row["bleu-3"]) == qdgan.score(written, text_run.held_out.test, ["bleu-3"])["bleu-3"].value
        )


def test_metrics_of_sets_and_of_pairs_can_be_chosen(text_run, tmp_path):
    metrics = ["ms-jaccard-2", "distinct-2", "rouge-1", "corpus-bleu"]
    cold, hot = map(
        values, qdgan.sweep(text_run, tmp_path, temperatures=[0.5, 9], metrics=metrics).curves[0].points
    )
    assert list(cold) == metrics
    assert 1 > cold["rouge-1"] > hot["rouge-1"]


def test_names_are_compared_by_their_characters(tmp_path):
    run = qdgan.train(
        ["".join(name) for name in product("BDKLM", "aeio", "nrs", "ao")], tmp_path / "run", epochs=1
    )
    sweep = qdgan.sweep(run, tmp_path, temperatures=[1])
    assert values(sweep.real)["length"] == 4
    assert "bleu-3" in sweep.real.scores


def test_runs_with_one_name_are_told_apart(text_run, tmp_path):
    twin = shutil.copytree(text_run.path, tmp_path / "text")
    sweep = qdgan.sweep([text_run, twin], tmp_path, temperatures=[1])
    assert [curve.run for curve in sweep.curves] == [str(text_run.path), str(twin)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperatures": [1, 0]}, "temperature cannot be 0"),
        ({"metrics": ["nll-oracle"]}, "needs runs trained on"),
        ({"metrics": ["nll_test"]}, "Did you mean 'nll-test'"),
        ({"metrics": ["blue-5"]}, "Did you mean 'bleu-5'"),
        ({"curves": ["topk"]}, "Did you mean 'top-k'"),
        ({"curves": "beams"}, "Give a list"),
        ({"top_k": 5}, "Give a list of 1 to 200 values of top-k"),
        ({"top_p": [0.5, 2]}, "top-p cannot be 2"),
        ({"n": 1}, "n cannot be 1"),
    ],
)
def test_bad_requests_write_nothing(text_run, tmp_path, options, message):
    with pytest.raises(qdgan.InputError, match=message):
        qdgan.sweep(text_run, tmp_path / "report", **options)
    assert not (tmp_path / "report").exists()


def test_runs_on_different_data_are_not_compared(text_run, oracle_run, tmp_path):
    with pytest.raises(qdgan.InputError, match="different test texts"):
        qdgan.sweep([text_run, oracle_run], tmp_path)
