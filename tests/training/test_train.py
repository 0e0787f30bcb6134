import json
import math

import pytest
import torch

import qdgan
from qdgan.objectives import MLE
from qdgan.runs.folder import RunFolder

QUICK = {"hidden": 16, "epochs": 2}


def same_weights(a, b):
    a, b = a.generator.state_dict(), b.generator.state_dict()
    return all(torch.equal(a[name], b[name]) for name in a)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "transformer", "method": "mle"},
        {"model": "transformer", "tokenizer": "characters"},
        {"tokenizer": "whitespace", "layers": 2, "precision": "float32"},
        {"pi": 0.99},
    ],
    ids=str,
)
def test_training_learns(texts, tmp_path, options):
    run = qdgan.train(texts, tmp_path, hidden=32, epochs=6, **options)
    log = run.folder.read_log()
    assert [entry["epoch"] for entry in log] == [1, 2, 3, 4, 5, 6]
    assert log[-1]["valid-nll"] < 0.9 * log[0]["valid-nll"]
    assert len(run.generate(5)) == 5


def test_with_no_options_the_method_is_pi_and_training_may_stop_early(texts, text_run, tmp_path):
    assert (text_run.settings["method"], text_run.settings["patience"]) == ("pi", 0)  # it was given epochs
    assert qdgan.train(texts[:30], tmp_path, hidden=4).settings["patience"] == 10


def test_init_counts_both_runs_texts_as_seen(texts, text_run, tmp_path):
    others = [f"{text} again" for text in texts[:40]]
    run = qdgan.train(others, tmp_path, init=text_run.path, epochs=1)
    assert set(text_run.fingerprints) < set(run.fingerprints)


def test_the_seed_decides_the_weights_and_leaves_the_callers_alone(texts, tmp_path):
    before = torch.get_rng_state()
    a, b, c = (
        qdgan.train(texts, tmp_path / str(i), seed=s, dropout=0.2, **QUICK) for i, s in enumerate([1, 1, 2])
    )
    assert same_weights(a, b)
    assert not same_weights(a, c)
    assert torch.equal(before, torch.get_rng_state())


def test_pi_of_zero_is_exactly_mle(texts, tmp_path):
    mle = qdgan.train(texts, tmp_path / "mle", method="mle", **QUICK)
    assert same_weights(mle, qdgan.train(texts, tmp_path / "zero", pi=0, **QUICK))
    for estimator in ("batch", "literal"):
        assert not same_weights(mle, qdgan.train(texts, tmp_path / estimator, estimator=estimator, **QUICK))


@pytest.mark.parametrize("estimator", ["ngram", "sampled"])
def test_raising_pi_lowers_the_entropy_and_keeps_the_length(texts, tmp_path, estimator):
    options = {"hidden": 32, "epochs": 8, "tokenizer": "whitespace", "estimator": estimator}
    runs = [qdgan.train(texts, tmp_path / str(pi), pi=pi, **options) for pi in (0, 0.5)]
    sweep = qdgan.sweep(runs, tmp_path, temperatures=[1], metrics=["entropy", "length"], n=1000)
    low, high = (curve.points[0].scores for curve in sweep.curves)
    assert high["entropy"].high < low["entropy"].low
    assert high["length"].value == pytest.approx(low["length"].value, rel=0.2)


@pytest.mark.slow
def test_raising_pi_raises_bleu_and_self_bleu_on_captions(corpora, tmp_path):
    captions = (corpora / "coco" / "train.txt").read_text().splitlines()[:15_000]
    options = {"hidden": 32, "epochs": 4, "tokenizer": "whitespace"}
    runs = [qdgan.train(captions, tmp_path / str(pi), pi=pi, **options) for pi in (0, 0.9)]
    sweep = qdgan.sweep(runs, tmp_path, temperatures=[1], n=3000)
    low, high = (curve.points[0].scores for curve in sweep.curves)
    assert high["bleu-5"].low > low["bleu-5"].high
    assert high["self-bleu-5"].low > low["self-bleu-5"].high
    assert high["unique"].value > 0.95
    assert high["length"].value == pytest.approx(sweep.real.scores["length"].value, rel=0.15)


@pytest.mark.slow
def test_mle_reaches_the_expected_likelihood_on_the_published_oracle(corpora, tmp_path):
    data = qdgan.write_oracle(tmp_path / "data", weights=corpora / "oracle" / "seqgan_oracle.safetensors")
    run = qdgan.train(data, tmp_path / "run", method="mle", hidden=32)
    (curve,) = qdgan.sweep(run, tmp_path, temperatures=[1], metrics=["nll-test"]).curves
    assert curve.points[0].scores["nll-test"].value <= 7.40


def test_any_script_comes_back_as_it_was_typed(tmp_path):
    typed = ["Zoë visits Kraków", "ÉCOLE d'Été", "秦川雄帝宅，函谷壮皇居。", "Привет, МИР!"]
    run = qdgan.train(typed * 60, tmp_path)
    assert set(run.generate(200, temperature=0.5, seed=0)) == set(typed)


def test_early_stopping_keeps_the_best_weights(texts, tmp_path):
    options = {"method": "mle", "hidden": 128, "dropout": 0, "learning_rate": 0.02, "precision": "float32"}
    run = qdgan.train(texts[:100], tmp_path, epochs=200, patience=3, **options)
    losses = [entry["valid-nll"] for entry in run.folder.read_log()]
    assert losses.index(min(losses)) == len(losses) - 4
    valid = run.tokenizer.encode(run.held_out.valid)
    assert run.generator.nll(valid).sum() / len(valid.ids) == pytest.approx(min(losses), abs=1e-4)
    exact = qdgan.train(texts[:100], tmp_path / "exact", epochs=len(losses) + 10, **options)
    assert len(exact.folder.read_log()) == len(losses) + 10


@pytest.mark.parametrize(
    ("keep", "figure", "best"),
    [("objective", "valid-loss", min), ("nll-oracle", "nll-oracle", min), ("bleu-5", "bleu-5", max)],
)
def test_each_rule_keeps_its_own_best_epoch(oracle_data, tmp_path, keep, figure, best):
    log = qdgan.train(oracle_data, tmp_path, keep=keep, epochs=5, pi=0.9).folder.read_log()
    values = [entry[figure] for entry in log]
    assert [entry["kept"] for entry in log] == [v == best(values[: i + 1]) for i, v in enumerate(values)]
    assert log[-1]["valid-loss"] < log[-1]["valid-nll"]


def test_a_loss_that_is_not_finite_stops_training_and_keeps_what_was_learnt(texts, tmp_path, monkeypatch):
    loss = MLE.loss
    monkeypatch.setattr(
        MLE, "loss", lambda *args: loss(*args) * (math.nan if (tmp_path / "log.jsonl").exists() else 1)
    )
    with pytest.raises(qdgan.InputError, match="not finite"):
        qdgan.train(texts, tmp_path, method="mle", **QUICK)
    assert len(qdgan.load(tmp_path).generate(3)) == 3


def test_an_enormous_text_is_cut_with_a_count(texts, tmp_path, capsys):
    (tmp_path / "train.txt").write_text("\n".join([*texts, "word " * 50_000]))
    for part in ("valid", "test"):
        (tmp_path / f"{part}.txt").write_text("\n".join(texts[:20]))
    run = qdgan.train(tmp_path, tmp_path / "run", **QUICK)
    assert "Cut 1 training texts after 128 tokens" in capsys.readouterr().err
    assert run.settings["max_length"] == 128


def test_init_starts_from_another_run(texts, text_run, tmp_path):
    run = qdgan.train([f"{text} ☃" for text in texts], tmp_path / "a", init=text_run.path, epochs=8)
    assert run.tokenizer.to_json() == text_run.tokenizer.to_json()
    assert run.folder.read_log()[0]["train-nll"] < text_run.folder.read_log()[0]["train-nll"]
    assert sum(text.endswith("☃") for text in run.generate(20, temperature=0.5, seed=0)) > 15
    with pytest.raises(qdgan.InputError, match="has hidden 32, not 8"):
        qdgan.train(texts, tmp_path / "b", init=text_run.path, hidden=8)


def test_options_override_a_configuration_file(texts, tmp_path):
    (tmp_path / "my.toml").write_text(
        'Batch-Size = 50\nhidden = 8\nepochs = 9\nmethod = "mle"', encoding="utf-16"
    )
    qdgan.train(texts, tmp_path / "run", config=tmp_path / "my.toml", epochs=1)
    settings = json.loads((tmp_path / "run" / "run.json").read_text())["settings"]
    assert [settings[key] for key in ("batch_size", "hidden", "epochs", "method")] == [50, 8, 1, "mle"]


def test_the_papers_presets_train(texts, oracle_data, tmp_path):
    assert qdgan.train(texts, tmp_path / "a", config="paper-text", epochs=1).settings["keep"] == "bleu-5"
    assert qdgan.train(oracle_data, tmp_path / "b", config="paper-oracle", epochs=1).settings["hidden"] == 32


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pi": 1}, "pi cannot be 1: it should be less than 1"),
        ({"pi": math.nan}, "pi cannot be nan"),
        ({"method": "mle", "pi": 0.3}, "pi is a setting of the method pi, not mle"),
        ({"method": "mel"}, "Did you mean 'mle'"),
        ({"batchsize": 3}, "Did you mean 'batch-size'"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"keep": "nll-oracle"}, "without an oracle"),
        ({"config": "paper-txt"}, "Did you mean 'paper-text'"),
        ({"init": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_bad_settings_leave_nothing_behind(texts, tmp_path, options, message):
    with pytest.raises(qdgan.InputError, match=message):
        qdgan.train(texts, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_overwritten(texts, text_run):
    before = {path: path.read_bytes() for path in text_run.path.iterdir()}
    for data, options, message in [
        (texts, {}, "holds a run already"),
        (texts, {"resume": True, "pi": 0.1}, "has pi 0.5, not 0.1"),
        (texts[1:], {"resume": True}, "other texts"),
    ]:
        with pytest.raises(qdgan.InputError, match=message):
            qdgan.train(data, text_run.path, **options)
    assert same_weights(text_run, qdgan.train(texts, text_run.path, resume=True))
    assert before == {path: path.read_bytes() for path in text_run.path.iterdir()}


def test_two_trainings_cannot_share_a_folder(texts, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(qdgan.InputError, match="being trained right now"):
        qdgan.train(texts, tmp_path, **QUICK)
