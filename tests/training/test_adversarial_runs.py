import itertools
import json
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.objectives.seqgan import SeqGAN
from qdgan.training import loop, validation
from qdgan.training.health import collapse
from qdgan.training.options import gather, settings_from

SMALL = {"epochs": 2, "batch_size": 16}
GAN = {"rounds": 2, "discriminator_start": 4, "discriminator_steps": 2, "filters": [4, 4], "widths": [1, 2]}
METHODS = {
    "seqgan": SMALL | GAN | {"method": "seqgan", "block": 3},
    "leakgan": SMALL | GAN | {"method": "leakgan", "mle_every": 2},
    "gumbel": SMALL | GAN | {"method": "gumbel", "likelihood_weight": 0.1},
    "cot": SMALL | {"method": "cot", "mediator_start": 2},
}


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(validation, "SAMPLES", 200)


def from_scratch(method):
    return METHODS[method] | {"hidden": 8} | ({} if method == "cot" else {"pretrain_epochs": 2})


def weights(run):
    return torch.cat([weight.flatten() for weight in run.generator.state_dict().values()])


@pytest.mark.parametrize(
    ("method", "model"),
    [
        pair
        for pair in itertools.product(METHODS, ["lstm", "transformer"])
        if pair != ("leakgan", "transformer")
    ],
)
def test_a_kill_resumes_to_the_same_run_without_its_options(
    texts, tmp_path, monkeypatch, outcome, method, model
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)
    data, options, replace = texts[:40], from_scratch(method) | {"model": model}, Path.replace
    whole = qdgan.train(data, tmp_path / "whole", **options)
    assert all(whole.generate(5))
    writes = itertools.count()

    def replace_or_die(self, target):
        if next(writes) in (2, 12, 21, 32, 36):
            raise KeyboardInterrupt
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", replace_or_die)
    kills = 0
    for _ in range(20):
        try:
            qdgan.train(data, tmp_path / "run", resume=True, **({} if kills else options))
            break
        except KeyboardInterrupt:
            kills += 1
    assert kills >= 2
    assert outcome(tmp_path / "run") == outcome(whole.path)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_starts_from_init_and_keeps_its_last_weights(texts, text_run, tmp_path, method):
    options = METHODS[method] | {"learning_rate": 1e-4}
    run = qdgan.train(texts, tmp_path / "run", init=text_run.path, **options)
    assert not (run.path / "mle-start").exists()
    assert [entry["kept"] for entry in run.folder.read_log()] == [True, True]
    sweep = qdgan.sweep([run, text_run], tmp_path / "report", temperatures=[1], metrics=["nll-test"])
    trained, start = (curve.points[0].scores["nll-test"].value for curve in sweep.curves)
    assert 0 < abs(trained - start) < 0.2


def test_the_mle_start_is_a_run_of_its_own(texts, tmp_path, capsys):
    run = qdgan.train(texts, tmp_path / "run", **from_scratch("seqgan"))
    start = qdgan.load(run.path / "mle-start")
    mle = qdgan.train(texts, tmp_path / "mle", method="mle", hidden=8, **SMALL)
    assert torch.equal(weights(start), weights(mle))
    assert not torch.equal(weights(start), weights(run))
    shown = capsys.readouterr().err
    assert all(name in shown for name in ("discriminator-accuracy", "reward-mean", "reward-spread", "unique"))


def test_any_method_starts_from_a_leakgan_run(texts, tmp_path):
    first = qdgan.train(texts[:40], tmp_path / "first", **from_scratch("leakgan"), goal_size=3)
    for method in ("leakgan", "mle"):
        run = qdgan.train(
            texts[:40], tmp_path / method, init=first.path, method=method, epochs=1, batch_size=16
        )
        assert run.generator.shape.leak == first.generator.shape.leak
        assert not torch.equal(weights(run), weights(first))


def sabotage(monkeypatch, step):
    """From this step on the generator ends every text at once."""
    updates = SeqGAN.updates

    def sabotaged(self, batch):
        if self.step == step:
            self.generator.output.bias.data[self.generator.shape.end] += 100
        return updates(self, batch)

    monkeypatch.setattr(SeqGAN, "updates", sabotaged)


def test_a_collapse_keeps_the_last_healthy_weights_and_says_so(
    texts, text_run, tmp_path, monkeypatch, capsys
):
    sabotage(monkeypatch, step=4)
    run = qdgan.train(texts, tmp_path / "run", init=text_run.path, **METHODS["seqgan"] | {"epochs": 5})
    log = run.folder.read_log()
    assert [entry["kept"] for entry in log] == [True, True, False]
    assert f"collapsed in epoch 3: {log[-1]['collapsed']}" in capsys.readouterr().err
    assert len(set(run.generate(50, seed=0))) > 40
    assert not torch.equal(weights(run), weights(text_run))


def test_a_collapse_in_the_first_epoch_leaves_no_weights(texts, text_run, tmp_path, monkeypatch):
    sabotage(monkeypatch, step=0)
    for resume in (False, True):
        with pytest.raises(qdgan.InputError, match="no healthy weights"):
            qdgan.train(texts, tmp_path / "run", init=text_run.path, resume=resume, **METHODS["seqgan"])
    with pytest.raises(qdgan.InputError, match="collapsed in its first epoch"):
        qdgan.load(tmp_path / "run")


def test_repetitive_data_is_no_collapse(tmp_path):
    run = qdgan.train(["yes", "no", "maybe so"] * 100, tmp_path, method="cot", hidden=16, epochs=12)
    log = run.folder.read_log()
    assert [entry["kept"] for entry in log] == [True] * 12
    assert log[-1]["unique"] < 0.3


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"entropy": 2.0, "unique": 0.6, "length": 15, "valid-nll": 5.0}, None),
        ({"unique": 0.3}, "differ"),
        ({"entropy": 1.2}, "entropy"),
        ({"entropy": 7.0}, "entropy"),
        ({"length": 4}, "tokens"),
        ({"length": 25}, "tokens"),
    ],
)
def test_what_counts_as_a_collapse(change, reason):
    start = {"valid-nll": 3.0, "entropy": 2.9, "unique": 0.9, "length": 10}
    found = collapse([start, start | change], {"unique": 0.8, "length": 10})
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "leakgan", "model": "transformer"}, "model cannot be 'transformer'"),
        ({"method": "seqgan", "widths": "1,2,3,4,5,6,7"}, "as many filters as widths"),
        ({"method": "seqgan", "rollouts": 0}, "rollouts cannot be 0"),
        ({"method": "gumbel", "batch_size": 1}, "at least 2"),
        ({"batch_size": 1, "estimator": "batch"}, "2 or more"),
        ({"method": "cot", "patience": 3}, "needs a --keep"),
        ({"method": "cot", "hidden": 4096, "mediator_scale": 4}, "weights, and the limit"),
        ({"method": "gumbel", "batch_size": 60_000}, "numbers, and the limit"),
        ({"method": "mle", "rollouts": 4}, "setting of the method seqgan"),
    ],
)
def test_bad_settings_are_refused_before_any_work(texts, tmp_path, options, message):
    with pytest.raises(qdgan.InputError, match=message):
        qdgan.train(texts, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", ["seqgan", "leakgan"])
def test_the_presets_have_the_published_discriminator(method):
    settings = settings_from(gather(f"paper-{method}", {}))
    assert (settings.method, sum(settings.filters), settings.epochs * settings.rounds) == (method, 1720, 200)


def test_a_methods_settings_are_options_of_the_command(oracle_data, oracle_run, tmp_path):
    assert "--rollouts" in CliRunner().invoke(main, ["train", "--method", "seqgan", "--help"]).output
    options = "--method seqgan --epochs 1 --rollouts=3 --widths 2,3 --filters 4,5 --discriminator-start 2"
    places = [str(oracle_data), "--init", str(oracle_run.path), "--out", str(tmp_path)]
    assert CliRunner().invoke(main, ["train", *options.split(), *places]).exit_code == 0
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert (settings["rollouts"], settings["filters"]) == (3, [4, 5])
