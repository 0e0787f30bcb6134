"""Two processes under `torchrun`. They are slow to start, so one pair runs this file for all the tests."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import safetensors.torch
import torch

import qdgan
from qdgan import processes
from qdgan.cli import main
from qdgan.data.batching import Batch
from qdgan.data.grammar import sentences
from qdgan.objectives import MLE, OBJECTIVES
from qdgan.objectives.objective import Objective, Update, whole
from qdgan.training.learner import Learner
from qdgan.training.optimizer import AdamW

# 56 training texts in batches of 7, so shards of 4 and 3.
TEXTS = sorted(set(sentences(100, seed=1)))[:70]
SMALL = {"hidden": 8, "epochs": 1, "batch_size": 7, "tokenizer": "whitespace", "precision": "float32"}
EXACT = {
    "mle": {"method": "mle"},
    "ngram": {"method": "pi"},
    "batch": {"method": "pi", "pi": 0.9, "estimator": "batch"},
    "literal": {"method": "pi", "estimator": "literal"},
    "new": {"method": "new"},
}
RESUMED = SMALL | {"method": "mle", "dropout": 0.3}
BRIEF = {"rounds": 2, "pretrain_epochs": 1, "discriminator_start": 2, "discriminator_size": 4}
BRIEF |= {"widths": [2], "filters": [4], "manager_start": 1, "mle_every": 1, "mediator_start": 1}
METHODS = list(OBJECTIVES)


class New(Objective):
    """It knows nothing of processes. Its second network has a weight that only the longest texts reach."""

    def __init__(self, generator, settings, train):
        super().__init__(generator, settings, train)
        self.critic = torch.nn.ParameterList([torch.ones(1), torch.ones(1), torch.ones(1)])

    def updates(self, batch):
        nll = -self.generator.log_probs(batch).sum(1)
        yield Update(self.generator, nll.mean() / 50, {"text-nll": nll.mean()})
        longest = batch.mask.sum(1) == self.train_tokens.lengths.max()
        scores = [self.critic[int(long)] * text.detach() for long, text in zip(longest, nll, strict=True)]
        yield Update(self.critic, torch.cat(scores).mean() / 50, {})


class Uneven(MLE):
    def updates(self, batch):
        for _ in range(1 + processes.rank()):
            yield from super().updates(batch)


def traced(out, **options):
    """The gradient of each update, the weights after the last, and the log."""
    gradients, weights, step = [], {}, AdamW.step

    def note(optimizer, rate):
        own = weights[optimizer] = optimizer.weights
        gradients.append([g for w in own if w.grad is not None for g in w.grad.flatten().tolist()])
        step(optimizer, rate)

    with patch.object(AdamW, "step", note), patch.dict(OBJECTIVES, new=New, uneven=Uneven):
        log = qdgan.train(TEXTS, out, **options).folder.read_log()
    last = [w.sum().item() for own in weights.values() for w in own]
    return {"gradients": gradients, "weights": last, "log": [entry | {"seconds": 0} for entry in log]}


def in_second_process(action, step=3):
    learn = Learner.learn

    def disturbed(learner, batch, now, *rest):
        if now == step and processes.rank() == 1:
            action()
        learn(learner, batch, now, *rest)

    return patch.object(Learner, "learn", disturbed)


def ending(out, **options):
    try:
        traced(out, **RESUMED | options)
    except (Exception, KeyboardInterrupt) as error:
        return f"{type(error).__name__}: {error}"


def command(*arguments):
    with contextlib.redirect_stderr(io.StringIO()) as said, pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return [stopped.value.code, said.getvalue()]


def work(folder, rank):
    seen = {name: traced(folder / name, dropout=0, **SMALL | options) for name, options in EXACT.items()}
    for method in METHODS:
        own = {key: BRIEF[key] for key in BRIEF.keys() & OBJECTIVES[method].settings_class.model_fields}
        seen[f"method {method}"] = traced(folder / f"method {method}", method=method, **SMALL | own)

    traced(folder / "whole", **RESUMED)
    for name in ("interrupted", "left"):
        with in_second_process(lambda: signal.raise_signal(signal.SIGINT)):
            seen[name] = ending(folder / name)
    qdgan.train(TEXTS, folder / "interrupted", resume=True)

    with in_second_process(lambda: 1 / 0):
        seen["bug"] = ending(folder / "bug")
    seen["uneven"] = ending(folder / "uneven", method="uneven")
    seen["small"] = ending(folder / "small", batch_size=3)
    seen["unlike"] = ending(folder / "unlike", seed=rank)
    seen["apart"] = ending(folder / f"apart {rank}")
    train = "train", folder / "texts.txt", "--out", folder / "command", "--method", "mle", "--epochs", 1
    seen["commands"] = [command(*train, "--hidden", 8) for _ in range(2)]

    prompts = Batch(torch.full((rank + 1, 3 - rank), 7 + rank), torch.ones(rank + 1, 3 - rank).bool())
    batch = Batch(prompts.tokens[:, :1], prompts.mask[:, :1], prompts)
    with processes.together(), processes.sharded((rank + 1) / 3):
        seen["prompts"] = whole(batch.tokens.float(), batch)[1].prompts.tokens.tolist()

    report = folder / f"{rank}.json"
    report.write_text(json.dumps(seen))
    with in_second_process(lambda: os._exit(0)):  # at any other status, the launcher would end the first
        report.write_text(json.dumps(seen | {"killed": ending(folder / "killed")}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    (folder / "texts.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"
    here = "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"
    with subprocess.Popen([*launcher, *here, __file__, folder]) as launched:
        try:
            assert launched.wait(600) == 0
        finally:
            launched.terminate()  # unlike a kill, this ends its processes too
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    """What each process saw, by the name of the trial."""
    reports = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    return {name: [report.get(name) for report in reports] for name in reports[0]}


@pytest.mark.parametrize("name", EXACT)
def test_two_processes_take_the_gradients_of_one(seen, tmp_path, name):
    first, second = seen[name]
    alone = traced(tmp_path, dropout=0, **SMALL | EXACT[name])
    assert first == second
    assert len(first["gradients"]) == len(alone["gradients"]) >= 8
    for together, expected in zip(first["gradients"], alone["gradients"], strict=True):
        assert 0.01 < torch.tensor(expected).norm() < 4.9  # clipping would hide a wrong scale
        assert together == pytest.approx(expected, abs=1e-5)
    assert first["log"] == [pytest.approx(entry, rel=1e-4) for entry in alone["log"]]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_the_processes_weights_the_same(seen, method):
    first, second = seen[f"method {method}"]
    assert first == second
    assert len(first["gradients"]) >= 8


def test_a_whole_batch_has_the_prompts_of_all_shards(seen):
    assert seen["prompts"] == [[[7, 7, 7], [8, 8, 0], [8, 8, 0]]] * 2


def test_ctrl_c_in_one_stops_both_and_they_resume_exactly(seen, folder, outcome):
    assert seen["interrupted"] == ["KeyboardInterrupt: "] * 2
    assert outcome(folder / "interrupted") == outcome(folder / "whole")
    state = safetensors.torch.load_file(folder / "whole" / "state.safetensors")
    assert not torch.equal(state["random/cpu"], state["random 1/cpu"])


def test_one_process_resumes_what_two_began(folder, capsys):
    assert qdgan.train(TEXTS, folder / "left", resume=True).description.finished
    assert "Resuming at step 4 " in capsys.readouterr().err


def test_only_the_first_speaks(seen):
    (trained, refused), others = seen["commands"]
    assert (trained[0], "in 2 processes" in trained[1]) == (0, True)
    assert (refused[0], refused[1].count("holds a run already")) == (2, 1)
    assert others == [[0, ""], [2, ""]]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("bug", "Process 1: ZeroDivisionError", "ZeroDivisionError"),
        ("uneven", "out of step", "ToldElsewhere"),
        ("small", "need batches of 4", "ToldElsewhere"),
        ("unlike", "different texts or settings", "ToldElsewhere"),
        ("apart", "not on this machine", "ToldElsewhere"),
        ("killed", "lost touch", ""),
    ],
)
def test_a_fault_in_one_ends_both_with_its_cause(seen, name, first, second):
    assert seen[name][0].startswith("InputError")
    assert first in seen[name][0]
    assert (seen[name][1] or "").startswith(second)


if __name__ == "__main__":
    work(Path(sys.argv[1]), int(os.environ["RANK"]))
