"""Training on a table of prompts and replies, and replying."""

import json
import shutil

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import qdgan
from qdgan import InputError, hardware
from qdgan.cli import main
from qdgan.data.corpus import read_corpus
from qdgan.data.prompts import verdict_first
from qdgan.data.tokens import Tokens
from qdgan.models.weights import weights_of
from qdgan.runs.verdicts import Predictor
from qdgan.training import loop

BRIEF = {"epochs": 1, "epoch_steps": 3, "max_length": 12}


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize(("kind", "method"), [("bart", "mle"), ("gpt2", "pi")])
def test_a_reply_that_follows_from_its_prompt_is_learnt(kind, method, folders, table, tmp_path):
    columns = {"prompt_column": "post", "reply_column": "comment"}
    run = qdgan.train(
        table,
        tmp_path,
        model=folders[kind],
        method=method,
        epochs=8,
        dropout=0,
        learning_rate=0.005,
        **columns,
    )
    replies = run.generate(prompt=run.held_out.prompts["test"])
    assert np.mean(np.array(replies) == run.held_out.test) >= 0.95


@pytest.mark.parametrize("kind", ["t5", "gpt2"])
def test_plain_text_trains_a_model_that_then_learns_replies(kind, folders, table, columns, tmp_path):
    options = {"epochs": 2, "max_length": 12, "learning_rate": 0.01}
    plain = qdgan.train(table, tmp_path / "plain", model=folders[kind], text_column="post", **options)
    assert (
        sum(text.split()[::2][:2] == ["I", "my"] for text in plain.generate(50, seed=0, temperature=0.7)) > 40
    )
    assert plain.generate(1, prompt="I stole", seed=0, top_k=1)[0].startswith("I stole my")
    further = qdgan.train(table, tmp_path / "replies", init=plain.path, **columns, **BRIEF)
    assert further.generate(prompt="I stole my aunt cake")[0].startswith("YTA")


def test_an_encoder_learns_from_plain_text_with_gaps(trained):
    from qdgan.data.batching import Batch

    run = trained("bart")
    generator, tokens = run.generator, run.tokenizer.encode(run.held_out.prompts["test"])
    gaps = generator._with_gaps(Batch.of(tokens, None, generator.device)).unpadded()
    assert 0.5 < np.count_nonzero(gaps.ids != generator.source.gap) / (len(tokens.ids) - len(tokens)) < 0.8
    for whole, rest in zip(run.tokenizer.decode(tokens), run.tokenizer.decode(gaps), strict=True):
        words = iter(whole.split())
        assert all(word in words for word in rest.split())


def test_a_long_prompt_keeps_its_start_its_end_and_the_question(folders, table, columns, tmp_path, capsys):
    run = qdgan.train(table, tmp_path, model=folders["bart"], question="at home", **columns, **BRIEF)
    assert run.settings["prompt_length"] == 38
    read = run.tokenizer.decode(run.prompting.prompts(["I stole" + " again" * 5000 + " cake", "tea at home"]))
    assert read == ["I stole" + " again" * 33 + " cake at home", "tea at home"]
    assert "1 of the 2 prompts are longer than this run's window of 38 tokens" in capsys.readouterr().err


def test_cutting_keeps_both_ends():
    cut = Tokens(np.arange(9, dtype=np.int32), np.array([6, 1, 2])).cut(3, 2)
    assert (cut.ids.tolist(), cut.lengths.tolist()) == ([0, 4, 5, 6, 7, 8], [3, 1, 2])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**nta.** Fine.", "NTA. Fine."),
        ("NTA, at all", "NTA, at all"),
        ("Fine. NTA", "NTA. Fine. NTA"),
        ("Ntare did it", "NTA. Ntare did it"),
    ],
)
def test_a_reply_opens_with_its_verdict(reply, expected):
    assert verdict_first(reply, "NTA") == expected


def test_the_verdict_is_predicted_or_forced(trained):
    run, prompts = trained("bart"), ["I broke my boss lamp", "I mended my boss lamp", "I fought my aunt tea"]
    assert [verdict.label for verdict in run.verdicts(prompts)] == ["YTA", "NTA", "ESH"]
    assert [reply[:3] for reply in run.generate(prompt=prompts)] == ["YTA", "NTA", "ESH"]
    assert {reply[:3] for reply in run.generate(prompt=prompts, verdict="esh", temperature=1)} == {"ESH"}
    with pytest.raises(InputError, match=r"no verdict 'YTB'. Did you mean 'YTA'"):
        run.generate(prompt=prompts, verdict="YTB")


def test_a_damaged_predictor_is_named(trained, tmp_path):
    run = shutil.copytree(trained("bart").path, tmp_path / "run")
    (run / "verdicts.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"verdicts\.safetensors is damaged"):
        qdgan.load(run).generate(prompt="I stole my aunt cake")


def test_probabilities_are_calibrated_and_the_rare_verdict_is_still_given():
    rng = np.random.default_rng(0)

    def posts(count):
        rude = rng.random(count) < 0.3
        labels = np.where(rng.random(count) < np.where(rude, 0.4, 0.05), "YTA", "NTA").tolist()
        return np.where(rude, "I shouted", "I smiled").tolist(), labels

    rude, kind = Predictor.fit(*posts(3000), *posts(2000)).predict(["I shouted", "I smiled"])
    assert (rude.probabilities["YTA"], kind.probabilities["YTA"]) == pytest.approx((0.4, 0.05), abs=0.04)
    assert (rude.label, kind.label) == ("YTA", "NTA")


def test_each_row_of_the_input_gets_one_line(trained, tmp_path, monkeypatch):
    from qdgan.data.tokenizers import PretrainedTokenizer

    run, decode = trained("t5"), PretrainedTokenizer.decode
    monkeypatch.setattr(
        PretrainedTokenizer, "decode", lambda *a, **k: [f"{t}\n\nP.S.\u2028x" for t in decode(*a, **k)]
    )
    (tmp_path / "in.csv").write_text('id,Post\n1,"I stole\nmy aunt cake"\n2,\n3,I bought my boss tea\n')
    result = invoke("generate", run.path, "--input", tmp_path / "in.csv")
    assert [line[:3] for line in result.stdout.splitlines()] == ["YTA", "", "NTA"]
    assert "1 of the prompts are empty, the first in row 2" in result.stderr
    record = json.loads(invoke("generate", run.path, "--prompt", "I stole my aunt tea", "--json").stdout)
    assert (record["predicted"], "\n" in record["text"]) == ("YTA", True)
    assert sum(record["probabilities"].values()) == pytest.approx(1)


def test_several_replies_to_one_prompt_are_sampled(trained):
    run = trained("gpt2")
    replies = run.generate(20, prompt="I stole my aunt cake", seed=1)
    assert len(set(replies)) > 5
    assert run.generate(prompt="I stole", min_length=25, max_length=30)[0].count(" ") > 15
    assert replies == run.generate(20, prompt="I stole my aunt cake", seed=1, temperature=1)


def test_a_run_works_without_its_model_and_resumes_exactly(folders, table, columns, tmp_path, monkeypatch):
    model = shutil.copytree(folders["bart"], tmp_path / "model")
    options = {"model": model, "epochs": 2, "epoch_steps": 3, "dropout": 0.1, "max_length": 12, **columns}
    whole = qdgan.train(table, tmp_path / "whole", **options)
    save = loop.Trainer._save

    def save_and_die(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(loop.Trainer, "_save", save_and_die)
        qdgan.train(table, tmp_path / "broken", **options)
    shutil.rmtree(model)
    resumed = qdgan.train(table, tmp_path / "broken", resume=True)
    torch.testing.assert_close(weights_of(resumed.generator), weights_of(whole.generator), atol=0, rtol=0)


def test_no_prompt_is_in_two_parts(tmp_path):
    rows = [f"post {number % 50},reply {number}" for number in range(200)]
    (tmp_path / "t.csv").write_text("\n".join(["q,a", *rows, "lonely,", ",lonely"]))
    corpus = read_corpus(tmp_path / "t.csv", ["a", "q"])
    assert sum(len(set(prompts)) for prompts in corpus.prompts.values()) == 50
    assert [f"post {int(reply.split()[1]) % 50}" for reply in corpus.test] == corpus.prompts["test"]


def test_a_sweep_scores_replies_to_the_test_prompts(trained, tmp_path):
    cold, warm = qdgan.sweep(trained("bart"), tmp_path, temperatures=[0.3, 1.5], n=60).curves[0].points
    assert cold.scores["rouge-1"].low > warm.scores["rouge-1"].high
    assert cold.scores["entropy"].high < warm.scores["entropy"].low


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reply_column": None}, "both --prompt-column and --reply-column"),
        ({"reply_column": "coment"}, "Did you mean 'comment'"),
        ({"reply_column": "Post"}, "a column each"),
        ({"verdict_column": "comment", "reply_column": "label"}, "Verdicts are 2 to 20 labels"),
        ({"model": "lstm"}, "need a pretrained model"),
        ({"model": "./no/such/folder"}, "cannot be loaded"),
        ({"method": "cot"}, "model cannot be"),
        ({"hidden": 64}, "has hidden 32, not 64"),
        ({"prompt_length": 39}, "room for prompts of 38 tokens"),
        ({"max_length": 100}, "room for texts of 37 tokens"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(
    options, message, folders, table, columns, tmp_path
):
    with pytest.raises(InputError, match=message):
        qdgan.train(table, tmp_path / "run", **{"model": folders["bart"]} | columns | options)
    assert not (tmp_path / "run").exists()


def test_too_little_memory_is_refused(folders, table, columns, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "free_memory", lambda _: 100_000)
    with pytest.raises(InputError, match=r"needs about .* GB of memory.*smaller --model"):
        qdgan.train(table, tmp_path / "run", model=folders["bart"], **columns)


def test_a_gated_model_names_the_remedy(table, columns, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("You are trying to access a gated repo.\nMake sure to have access to it.")

    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", refuse)
    with pytest.raises(InputError, match="It is gated: accept its terms"):
        qdgan.train(table, tmp_path / "run", model="someone/gated", **columns)


def test_bad_requests_get_a_message(trained, text_run, tmp_path):
    path = trained("bart").path
    (tmp_path / "mine.txt").write_text("mine")
    for arguments, message in [
        (["generate", path], "replies to a prompt"),
        (["generate", path, "--prompt", "  "], "this one is empty"),
        (["generate", path, "--prompt", "I", "--max-length", 100], "room for 38 tokens"),
        (["generate", text_run.path, "--verdict", "YTA"], "Leave out --verdict"),
        (["export", text_run.path], "trained from scratch"),
        (["export", path, "--out", tmp_path], "exists already"),
    ]:
        result = invoke(*arguments)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
