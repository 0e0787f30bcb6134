"""Whole experiments, on tiny data."""

import csv
import json
import shutil
from statistics import fmean

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.experiments import pools
from qdgan.experiments.tasks import Train


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def figures(outcome):
    return {(trial.system, trial.seed): trial.curves for trial in outcome.findings.trials}


@pytest.fixture
def done(monkeypatch):
    """The tasks of this process, as the system that was trained, or the metrics and how many points."""
    done, attempt = [], pools.attempt

    def noted(task, *places):
        training = isinstance(task, Train)
        done.append(task.cell.system if training else (*task.survey.metrics, len(task.survey.stops)))
        return attempt(task, *places)

    monkeypatch.setattr(pools, "attempt", noted)
    return done


def test_the_report_has_each_seed_and_their_mean_and_needs_only_the_small_files(write, tmp_path):
    file, out = write("seeds = [0, 1]\n[systems.mle]\n[systems.pi]\npi = [0.1, 0.9]"), tmp_path / "out"
    result = CliRunner().invoke(main, ["experiment", str(file), "--out", str(out)])
    assert (result.exit_code, "| pi=0.9 " in result.stdout, " left." in result.stderr) == (0, True, True)
    seeds = [r for r in rows(out / "points.csv") if (r["system"], r["temperature"]) == ("pi=0.9", "0.6")]
    (mean,) = (
        row
        for row in rows(out / "summary.csv")
        if (row["system"], row["position"], row["metric"]) == ("pi=0.9", "0.6", "bleu-2")
    )
    assert float(mean["low"]) < float(mean["mean"]) == pytest.approx(fmean(float(r["bleu-2"]) for r in seeds))
    assert mean["seeds"] == "2"
    assert all(float(row["train seconds"]) > 0 for row in rows(out / "cells.csv"))
    assert {path.stem for path in out.glob("charts/*.png")} == {"trade-off", "close-up", "frontier"}

    swept = qdgan.sweep(out / "runs" / seeds[1]["run"], tmp_path / "sweep", temperatures=[0.6], seed=1)
    assert swept.curves[0].points[0].scores["nll-test"].value == pytest.approx(float(seeds[1]["nll-test"]))
    assert swept.curves[0].points[0].scores["length"].value == float(seeds[1]["length"])

    shutil.copytree(out / "results", tmp_path / "elsewhere" / "results")
    (tmp_path / "texts.txt").unlink()
    qdgan.experiment(None, tmp_path / "elsewhere", report_only=True)
    for name in ("report.html", "points.csv", "summary.csv", "comparison.csv"):
        assert (tmp_path / "elsewhere" / name).read_bytes() == (out / name).read_bytes()


def test_only_what_is_new_is_done(write, tmp_path, done, no_charts, folders):
    out, systems = tmp_path / "out", '[systems.mle]\n[systems.pi]\ninit = "mle"\n'

    def news(lines=systems, **options):
        done.clear()
        assert not qdgan.experiment(write(lines), out, **options).failed
        return sorted(task if isinstance(task, str) else task[0] for task in done)

    assert news(only=["pi"]) == ["bleu-2", "bleu-2", "mle", "pi"]  # with real text, and its start
    assert news() == ["bleu-2"]
    assert news() == []
    costly = systems + "[costly]\ntemperatures = [0.8, 1.0]\n"
    assert news(costly, costly=False) == []
    assert news(costly, models={"fbd": folders["sentiment"]}) == ["fbd"] * 5
    assert [bool(row["fbd"]) for row in rows(out / "points.csv")] == [False, True, True] * 2
    assert (out / "comparison.csv").read_text().count("best fbd") > 2
    other = shutil.copytree(folders["sentiment"], tmp_path / "other")
    assert news(costly, models={"fbd": other}, only=["mle"]) == ["fbd"] * 3

    weights = {path: path.read_bytes() for path in out.glob("runs/*/weights.safetensors")}
    assert news(overrides={"mle.epochs": 2}) == ["bleu-2", "bleu-2", "mle", "pi"]  # pi's start has changed
    assert all(path.read_bytes() == before for path, before in weights.items())
    assert news() == []
    with (tmp_path / "texts.txt").open("a") as file:
        file.write("\none more text")
    assert news(only=["mle"]) == ["bleu-2", "bleu-2", "mle"]


def test_results_without_their_weights_are_kept_and_not_trained_again(write, tmp_path, done, no_charts):
    out = tmp_path / "out"
    before = qdgan.experiment(write("[systems.mle]"), out)
    shutil.rmtree(out / "runs")
    done.clear()
    after = qdgan.experiment(write('[systems.mle]\n[costly]\nmetrics = ["unique"]'), out)
    assert "is missing. Copy it here" in after.findings.trials[0].failure
    assert (done, figures(after)) == ([], figures(before))


def test_a_failed_cell_spares_the_others_and_is_tried_again(write, tmp_path, fuse, done):
    file = write(f"[systems.cued]\nfuse = '{fuse}'\n[systems.pi]\ninit = 'cued'\n[systems.mle]")
    fuse.write_text("raise")
    command = ["experiment", str(file), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(main, command).exit_code == 1
    assert [row["state"] for row in rows(tmp_path / "out" / "cells.csv")] == ["failed", "failed", "done"]
    assert "ZeroDivisionError: on cue" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    done.clear()
    assert CliRunner().invoke(main, command).exit_code == 0
    assert [task for task in done if isinstance(task, str)] == ["cued", "pi"]
    assert "on cue" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_interrupted_experiment_resumes_after_a_move(write, tmp_path, fuse, no_charts):
    file = write(f"[systems.mle]\n[systems.cued]\nfuse = '{fuse}'\ninit = 'mle'\nepochs = 3\nepoch-steps = 2")
    unbroken = qdgan.experiment(file, tmp_path / "whole")
    fuse.write_text("interrupt")
    with pytest.raises(KeyboardInterrupt):
        qdgan.experiment(file, tmp_path / "out")
    (log,) = (tmp_path / "out").glob("runs/cued-*/log.jsonl")
    first_epoch = json.loads(log.read_text())
    resumed = qdgan.experiment(file, (tmp_path / "out").rename(tmp_path / "moved"))
    assert figures(resumed) == figures(unbroken)
    assert resumed.findings.trials[1].log[0] == first_epoch


def test_processes_give_the_same_figures_and_outlive_one_that_dies(write, tmp_path, fuse, no_charts):
    file = write(f"[systems.cued]\nfuse = '{fuse}'\n[systems.mle]\n[systems.pi]\ninit = 'mle'")
    alone = qdgan.experiment(file, tmp_path / "alone")
    fuse.write_text("kill")
    together = qdgan.experiment(file, tmp_path / "together", jobs=2)
    assert ["process died" in message for message in together.failed.values()] == [True]
    for system in ("mle", "pi"):
        ours, theirs = (figures(own)[system, 0]["temperature"][0].scores for own in (together, alone))
        assert ours["nll-test"].value == pytest.approx(theirs["nll-test"].value, rel=1e-3)


def test_the_test_texts_play_no_part_in_the_validation_split(texts, tmp_path, no_charts):
    def measured(name, test, split):
        (data := tmp_path / name).mkdir(exist_ok=True)
        for part, own in (("train", texts[:300]), ("valid", texts[300:350]), ("test", test)):
            (data / f"{part}.txt").write_text("\n".join(own))
        (file := tmp_path / "grid.toml").write_text(
            f'[data]\npath = "{name}"\nfirst = 100\n[systems.mle]\nepochs = 1\nhidden = 8\n'
            '[sweep]\ntemperatures = [1]\nmetrics = ["bleu-2", "nll-test", "novelty"]'
        )
        findings = qdgan.experiment(file, tmp_path / "out", split=split).findings
        return findings.real, findings.trials[0].curves

    real, curves = measured("one", texts[350:], "valid")
    assert measured("two", ["quite other words"] * 7, "valid") == (real, curves)
    assert measured("one", texts[350:], "test")[1] != curves
    assert real.scores["bleu-2"].value < 0.99  # the validation texts would match themselves
    assert real.scores["novelty"].value > 0.5
    assert {len(path.read_text().splitlines()) for path in tmp_path.glob("out/data/*/*/train.jsonl")} == {100}


def test_an_oracle_is_written_by_the_experiment(tmp_path, no_charts):
    (file := tmp_path / "grid.toml").write_text(
        '[data]\nkind = "oracle"\nlength = 4\nvocabulary = 20\ntexts = 300\n[train]\nepochs = 4\n'
        "[systems.mle]\n[systems.pi]\npi = 0\n[sweep]\ntemperatures = [0.4, 0.7, 1]\ntop-p = [0.5]"
    )
    findings = qdgan.experiment(file, tmp_path / "out").findings
    changes = [r for r in rows(tmp_path / "out" / "comparison.csv") if r["figure"] == "nll-oracle change"]
    assert [float(row["mean"]) for row in changes] == [0] * 6  # π = 0 is MLE, at 5 likelihoods and an entropy
    assert findings.real.scores["reverse-kl"].value == 0
    assert "nll-test" not in findings.trials[0].curves["top-p"][0].scores
    assert {trial.state for trial in findings.trials} == {"done"}


def test_replies_are_scored_and_written_once(folders, table, tmp_path, monkeypatch):
    def run(metrics):
        (file := tmp_path / "grid.toml").write_text(f"""
            data = '{table}'
            [train]
            prompt-column = "post"
            reply-column = "comment"
            precision = "float32"
            epochs = 1
            max-length = 8
            [systems.bart]
            method = "mle"
            epoch-steps = 25
            learning-rate = 0.01
            [systems.orange]
            config = "orange"
            init = "bart"
            rounds = 1
            discriminator-start = 1
            [replies]
            posts = 12
            temperature = [0.5, 1]
            metrics = {metrics}
        """)
        overrides = {"bart.model": folders["bart"], "sentiment-model": folders["sentiment"]}
        return qdgan.experiment(file, tmp_path / "out", overrides=overrides)

    first = run(["rouge-1", "self-bleu-4"])
    orange = first.findings.trials[1]
    generator = qdgan.load(tmp_path / "out" / "runs" / orange.run, precision="float32")
    prompts, real = generator.held_out.prompts["test"], generator.held_out.test
    picked = [row * (len(real) - 1) // 11 for row in range(12)]
    texts = generator.generate(prompt=[prompts[row] for row in picked], temperature=0.5, seed=0)
    expected = qdgan.score(texts, [real[row] for row in picked], ["rouge-1"])["rouge-1"]
    assert orange.replies["temperature=0.5"].scores["rouge-1"] == expected
    assert [*first.findings.real_replies["12"].scores] == ["self-bleu-4"]

    monkeypatch.delattr(qdgan.Run, "generate")
    second = run(["rouge-1", "margin"])
    assert (second.failed, "margin" in second.text) == ({}, True)
    assert "temperature=0.5" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
