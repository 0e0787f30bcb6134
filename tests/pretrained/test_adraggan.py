"""The Gumbel GAN on replies."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import qdgan
from qdgan.data.batching import Batch
from qdgan.data.corpus import read_corpus
from qdgan.decoding.gumbel import relaxed_samples
from qdgan.models.weights import weights_of
from qdgan.runs.folder import RunFolder
from qdgan.training.loop import Trainer
from qdgan.training.options import gather, settings_from
from qdgan.training.origin import origin_of
from qdgan.training.prepare import prepare

# Table 3: the discriminator, whether it gets the sentiment, and whether it gets the post.
VARIANTS = {
    "grape": ("cnn", False, False),
    "banana": ("cnn", False, True),
    "pineapple": ("transformer", False, False),
    "mango": ("transformer", False, True),
    "pear": ("cnn", True, False),
    "honeydew": ("cnn", True, True),
    "orange": ("transformer", True, False),
    "blueberry": ("transformer", True, True),
}
BRIEF = {"epochs": 1, "rounds": 2, "discriminator_start": 2, "max_length": 12}


@pytest.fixture
def objective(trained, folders, table, columns, tmp_path):
    def make(preset="grape", kind="bart", **options):
        options = {
            "init": trained(kind).path,
            "sentiment_model": folders["sentiment"],
            **columns,
            **BRIEF,
            **options,
        }
        settings, origin = origin_of(settings_from(gather(preset, options | {"precision": "float32"})))
        job = prepare(read_corpus(table, settings.columns), settings, origin.tokenizer, origin.shape)
        made = Trainer(job, RunFolder(tmp_path), origin.generator).learner.objective.train()
        return made, Batch.of(job.train, np.arange(8), made.generator.device)

    return make


@pytest.mark.parametrize("preset", VARIANTS)
def test_each_variant_trains(preset, trained, folders, table, columns, tmp_path):
    start = trained("bart")
    run = qdgan.train(
        table,
        tmp_path,
        config=preset,
        init=start.path,
        sentiment_model=folders["sentiment"],
        likelihood_weight=0,
        **columns,
        **BRIEF,
    )
    assert (
        tuple(run.settings[f"discriminator{key}"] for key in ("", "_sentiment", "_prompt"))
        == VARIANTS[preset]
    )
    assert not torch.equal(run.generator.embedding.weight, start.generator.embedding.weight)
    assert run.generate(prompt="I stole my aunt cake")[0].startswith("YTA")


@pytest.mark.parametrize(("method", "kind"), [("seqgan", "t5"), ("gumbel", "gpt2")])
def test_a_gan_trains_its_own_start_from_a_pretrained_model(method, kind, folders, table, columns, tmp_path):
    options = {"pretrain_epochs": 1, "pretrain_learning_rate": 0.01, "discriminator_prompt": True}
    run = qdgan.train(table, tmp_path, method=method, model=folders[kind], **options, **columns, **BRIEF)
    start = qdgan.load(tmp_path / "mle-start")
    assert start.folder.read_log()[-1]["valid-nll"] < 2
    assert not torch.equal(run.generator.embedding.weight, start.generator.embedding.weight)


@pytest.mark.parametrize("preset", VARIANTS)
def test_the_switches_decide_what_the_discriminator_receives(preset, objective):
    gan, batch = objective(preset)
    judge, (kind, sentiment, post) = gan.discriminator, VARIANTS[preset]
    others = replace(batch, prompts=batch.prompts.select(torch.arange(8).roll(1)))
    assert type(judge).__name__ == {"cnn": "CNN", "transformer": "Encoder"}[kind]
    assert torch.allclose(judge(batch), judge(others)) == (not (sentiment or post))
    if sentiment:
        assert judge.facts(batch.prompts).std(0).min() > 0
        judge.facts = lambda prompts: torch.zeros(8, 2, device=prompts.tokens.device)
    assert torch.allclose(judge(batch), judge(others)) == (not post)


def test_the_discriminator_can_be_told_the_verdict(objective):
    gan, batch = objective(discriminator_verdict=True)
    told = gan.discriminator.facts(batch.prompts).argmax(1).tolist()
    assert [["ESH", "NTA", "YTA"][number] for number in told] == gan.train_tokens.prompts.verdicts[:8]


@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_the_adversarial_loss_alone_moves_the_encoder_and_the_decoder(kind, objective):
    from qdgan.training.learner import Learner

    gan, batch = objective(kind=kind, likelihood_weight=0)
    before = {name: weight.clone() for name, weight in weights_of(gan).items()}
    next(Learner(gan, torch.float32).take(gan.updates(batch)))
    moved = [name for name, weight in weights_of(gan).items() if not torch.equal(weight, before[name])]
    for stack in ("encoder", "decoder"):
        assert sum(f".{stack}." in name and "embed" not in name for name in moved) > 5
    assert not [name for name in moved if name.startswith("discriminator")]


def test_a_round_encodes_each_post_once(objective):
    gan, batch = objective("blueberry", likelihood_weight=1)
    rows = []
    gan.generator.model.get_encoder().register_forward_hook(lambda _, __, output: rows.append(len(output[0])))
    assert len(list(gan.updates(batch))) == 2
    assert rows == [8]


@pytest.mark.parametrize("preset", ["honeydew", "blueberry"])
def test_real_replies_sent_down_the_generated_path_look_real(preset, objective, monkeypatch):
    gan, batch = objective(preset, judged_length=8)
    replies = [
        " ".join(["you", "stole", "the", "cake"] * 3)[:length].rsplit(" ", 1)[0] for length in range(9, 57, 6)
    ]
    tokenizer = qdgan.load(gan.settings.init).tokenizer
    real = replace(Batch.of(tokenizer.encode(replies), None, gan.generator.device), prompts=batch.prompts)
    columns, forward = iter(zip(real.tokens.T, real.mask.T, strict=True)), gan.generator.output.forward

    def certain_of_the_real_token(features):
        tokens, going = next(columns)
        return forward(features).scatter_add(
            1, tokens[going, None], features.new_full((len(features), 1), 1e3)
        )

    monkeypatch.setattr(gan.generator.output, "forward", certain_of_the_real_token)
    texts, embedded, _ = relaxed_samples(
        gan.generator, real.first(0), 1.0, gan.discriminator.embedding.weight, gan.longest
    )
    assert real.mask.size(1) > gan.longest
    torch.testing.assert_close(gan.discriminator(texts, embedded), gan.discriminator(real.first(gan.longest)))
    assert gan.discriminate(real, texts).loss >= np.log(2) - 0.1


def test_a_bad_sentiment_model_is_refused_before_training(folders, table, columns, tmp_path):
    with pytest.raises(qdgan.InputError, match="lacks weights"):
        qdgan.train(
            table,
            tmp_path / "run",
            config="pear",
            model=folders["bart"],
            sentiment_model=folders["gpt2"],
            **columns,
        )
    assert not (tmp_path / "run").exists()


def test_a_variant_that_needs_prompts_says_so(texts, tmp_path):
    with pytest.raises(qdgan.InputError, match="needs prompts"):
        qdgan.train(texts, tmp_path, config="orange")


@pytest.mark.parametrize("preset", ["paper-t5", "paper-t5-penalty", "paper-bart-base", "paper-bart-large"])
def test_each_baseline_trains_and_replies_with_its_own_penalties(preset, folders, table, columns, tmp_path):
    small = {"model": folders[preset.split("-")[1]], "prompt_length": 20, "max_length": 12, "epoch_steps": 1}
    run = qdgan.train(table, tmp_path, config=preset, **small, **columns)
    own = {key: gather(preset, {}).get(key, 1.0) for key in ("repetition_penalty", "no_repeat_ngram")}
    assert run.generate(prompt="I stole my aunt cake") == run.generate(prompt="I stole my aunt cake", **own)
    assert len(run.folder.read_log()) == (4 if "t5" in preset else 1)
