import itertools
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import qdgan
from qdgan.config import Settings
from qdgan.objectives import MLE, OBJECTIVES
from qdgan.objectives.objective import Update
from qdgan.training import loop
from qdgan.training.learner import Learner

OPTIONS = {"hidden": 8, "epochs": 2, "batch_size": 20, "dropout": 0.2}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_a_kill_before_any_write_resumes_to_the_same_run(texts, tmp_path, outcome, monkeypatch, model):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)  # a checkpoint at every step
    data, options, replace = texts[:70], OPTIONS | {"model": model}, Path.replace
    expected = outcome(qdgan.train(data, tmp_path / "whole", **options).path)
    for moment in itertools.count():
        writes = itertools.count()

        def replace_or_die(self, target, writes=writes, moment=moment):
            if next(writes) == moment:
                raise Killed
            return replace(self, target)

        monkeypatch.setattr(Path, "replace", replace_or_die)
        try:
            qdgan.train(data, tmp_path / str(moment), **options)
            break
        except Killed:
            qdgan.train(data, tmp_path / str(moment), resume=True, **options)
        assert outcome(tmp_path / str(moment)) == expected
    assert moment > 12


def interrupt_at(step, monkeypatch):
    learn, steps = Learner.learn, itertools.count()

    def interrupted(*args):
        if next(steps) == step:
            signal.raise_signal(signal.SIGINT)
        return learn(*args)

    monkeypatch.setattr(Learner, "learn", interrupted)


@pytest.mark.parametrize("estimator", ["ngram", "sampled"])
def test_ctrl_c_saves_and_resuming_needs_no_options(texts, tmp_path, outcome, monkeypatch, capsys, estimator):
    expected = outcome(qdgan.train(texts, tmp_path / "whole", estimator=estimator, **OPTIONS).path)
    interrupt_at(20, monkeypatch)
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        qdgan.train(texts, tmp_path / "run", estimator=estimator, **OPTIONS)
    assert signal.getsignal(signal.SIGINT) is handler
    assert outcome(qdgan.train(texts, tmp_path / "run", resume=True).path) == expected
    assert "Resuming at step 21 " in capsys.readouterr().err


def test_a_killed_process_resumes_to_the_same_run(texts, tmp_path, outcome):
    data, out = tmp_path / "texts.txt", tmp_path / "run"
    data.write_text("\n".join(texts), encoding="utf-8")
    command = [sys.executable, "-m", "qdgan", "train", data, "--out", out, "--hidden", "8", "--epochs", "40"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (out / "state.safetensors").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not qdgan.load(out).description.finished
    qdgan.train(data, out, resume=True)
    assert outcome(out) == outcome(qdgan.train(data, tmp_path / "whole", hidden=8, epochs=40).path)


class CriticSettings(Settings):
    critic_size: int = 3


class WithCritic(MLE):
    """A method with a network and a setting of its own."""

    settings_class = CriticSettings

    def __init__(self, generator, settings, train):
        super().__init__(generator, settings, train)
        self.critic = torch.nn.Linear(generator.shape.hidden, settings.critic_size)

    def updates(self, batch):
        loss = self.critic(self.generator.features(batch)).float().square().mean()
        yield Update(self.critic, loss, {"critic-loss": (loss, torch.tensor(1))})
        yield from super().updates(batch)


def test_a_new_objective_is_trained_resumed_and_swept_once_registered(texts, tmp_path, outcome, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "critic", WithCritic)
    options = OPTIONS | {"method": "critic", "critic_size": 5}
    run = qdgan.train(texts, tmp_path / "whole", **options)
    first, last = run.folder.read_log()
    assert last["critic-loss"] < first["critic-loss"]
    assert qdgan.sweep(run, tmp_path / "report", temperatures=[1]).curves[0].method == "critic"
    interrupt_at(20, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        qdgan.train(texts, tmp_path / "run", **options)
    assert outcome(qdgan.train(texts, tmp_path / "run", resume=True).path) == outcome(run.path)
