"""Pretrained models behind the generator protocol, beside `transformers` itself."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
import transformers

import qdgan
from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.decoding.options import Decoding
from qdgan.decoding.penalties import Penalties
from qdgan.models import build
from qdgan.models.held import holding, times
from qdgan.models.pretrained import architecture
from qdgan.models.sources import fetch

KINDS = ["bart", "t5", "gpt2", "llama"]
each_kind = pytest.mark.parametrize("kind", KINDS)


def pairs(run, count=6):
    held_out = run.held_out
    replies = [" ".join(text.split()[: 2 + row % 4]) for row, text in enumerate(held_out.test[:count])]
    return run.prompting.attach(run.prompting.texts(replies), held_out.prompts["test"][:count], (), "test")


def their_log_probs(generator, texts, row):
    source, model, one = generator.source, generator.model, texts.take(np.array([row]))
    prompt, reply = source.head + one.prompts.ids.tolist() + source.tail, source.lead + one.ids.tolist()
    if source.has_encoder:
        logits = model(input_ids=torch.tensor([prompt]), decoder_input_ids=torch.tensor([reply])).logits
    else:
        logits = model(input_ids=torch.tensor([prompt + reply])).logits
    return logits[0, -len(one.ids) - 1 : -1].log_softmax(1)[range(len(one.ids)), one.ids.tolist()]


@each_kind
@pytest.mark.parametrize("kept", [10**9, 10_000], ids=["whole", "in parts"])
def test_a_padded_batch_has_the_likelihood_and_gradient_of_each_text_alone(kind, kept, trained, monkeypatch):
    run = trained(kind)
    monkeypatch.setattr("qdgan.models.pretrained.CPU_FEATURES_KEPT", kept)
    generator, texts = run.generator.cpu(), pairs(run)
    ours = generator.log_probs(Batch.of(texts, None, generator.device)).sum(1)
    theirs = torch.stack([their_log_probs(generator, texts, row).sum() for row in range(len(texts))])
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
    gradients = (torch.autograd.grad(side.sum(), list(generator.parameters())) for side in (ours, theirs))
    for own, other in zip(*gradients, strict=True):
        torch.testing.assert_close(own, other, atol=1e-3, rtol=1e-3)


def test_parts_are_computed_again_with_the_same_dropout(trained, monkeypatch):
    run, gradients = trained("bart"), []
    generator, run.generator.rate = run.generator.cpu(), 0.3
    monkeypatch.setattr("qdgan.models.pretrained.CPU_FEATURES_KEPT", 1)
    for checkpoint in torch.utils.checkpoint.checkpoint, lambda work, *given, **_: work(*given):
        monkeypatch.setattr("qdgan.models.pretrained.checkpoint", checkpoint)
        torch.manual_seed(0)
        total = generator.train().log_probs(Batch.of(pairs(run), None, generator.device)).sum()
        gradients.append(torch.autograd.grad(total, list(generator.eval().parameters())))
    torch.testing.assert_close(*gradients)


@each_kind
def test_stepping_from_one_hot_vectors_equals_scoring_the_whole_text(kind, trained):
    run = trained(kind)
    generator = run.generator
    batch = Batch.of(pairs(run), None, generator.device)
    state, steps = generator.opening(batch), []
    for tokens in F.pad(batch.tokens[:, :-1], (1, 0), value=generator.first).T:
        features, state = generator.step(F.one_hot(tokens, generator.shape.vocabulary).float(), state)
        steps.append(features)
    torch.testing.assert_close(torch.stack(steps, 1), generator.features(batch), atol=1e-4, rtol=1e-4)


@each_kind
def test_bfloat16_gives_nearly_the_same_likelihood(kind, trained):
    run = trained(kind)
    exact = run.generator.nll(pairs(run))
    run.generator.precision = torch.bfloat16
    halved = run.generator.nll(pairs(run))
    assert (halved != exact).any()
    np.testing.assert_allclose(halved, exact, rtol=0.03)


def test_a_held_weight_gets_the_gradient_of_all_its_uses():
    torch.manual_seed(0)
    weight, bias, inputs = (torch.randn(size, requires_grad=True) for size in ((5, 3), (5,), (2, 4, 3)))
    with holding():
        ours = times(times(inputs, weight, bias, transposed=True).tanh(), weight).square().sum()
    plain = ((inputs @ weight.T + bias).tanh() @ weight).square().sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, [weight, bias, inputs]) for loss in (ours, plain)))


SETTINGS = [
    {"beams": 1},
    {"beams": 1, "repetition_penalty": 2.5, "no_repeat_ngram": 2},
    {"beams": 4},
    {"beams": 3, "repetition_penalty": 0.3, "no_repeat_ngram": 3},
    {"beams": 5, "length_penalty": 2.0, "min_length": 7, "no_repeat_ngram": 1},
    {"beams": 2, "length_penalty": 0.0, "repetition_penalty": 1.5, "max_length": 5},
]


def their_replies(folder, prompts, dials):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = architecture(transformers.AutoConfig.from_pretrained(folder)).from_pretrained(folder)
    forced = model.generation_config.forced_bos_token_id is not None
    names = {"beams": "num_beams", "no_repeat_ngram": "no_repeat_ngram_size"}
    names |= {"min_length": "min_new_tokens", "max_length": "max_new_tokens"}
    options = {names.get(k, k): v + forced * (k in ("min_length", "max_length")) for k, v in dials.items()}
    for prompt in prompts:  # alone, since their penalties count a decoder's padding
        inputs = tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
        output = model.generate(**inputs, **options)[0]
        output = output if model.config.is_encoder_decoder else output[inputs.input_ids.size(1) :]
        yield tokenizer.backend_tokenizer.decode(output.tolist()).strip()


@each_kind
def test_greedy_and_beam_search_equal_generate_on_the_exported_model(kind, trained, tmp_path):
    run = trained(kind)
    folder, prompts, seen = run.export(tmp_path), run.held_out.prompts["test"][:8], set()
    run.predictor = None
    for dials in SETTINGS:
        ours = run.generate(prompt=prompts, **dials)
        assert ours == list(their_replies(folder, prompts, dials)), dials
        seen |= set(ours)
    assert len(seen) > 5


@pytest.mark.parametrize("name", ["google-t5/t5-small", "facebook/bart-base", "distilbert/distilgpt2"])
def test_real_models_search_as_generate_does(name, corpora, tmp_path):
    from qdgan.config import Settings
    from qdgan.decoding.options import Decoding
    from qdgan.decoding.sampling import Sampler
    from qdgan.models.sources import save

    generator, tokenizer = fetch(name)
    prompts = ["My neighbour’s café is loud. Am I wrong?", "translate English to German: I ate the cake."]
    save(generator, tokenizer, Settings(prompt_column="a", reply_column="b"), tmp_path)
    blanks = replace(tokenizer.encode(["", ""], end=False), prompts=tokenizer.encode(prompts, end=False))
    dials = {"beams": 3, "max_length": 10, "min_length": 1, "no_repeat_ngram": 2}
    drawn = Sampler(generator, Decoding(search=True, **dials), np.random.default_rng(0)).draw(2, blanks)
    assert [text.strip() for text in tokenizer.decode(drawn.tokens)] == list(
        their_replies(tmp_path, prompts, dials)
    )
    spelt = tokenizer.encode([f"a {tokenizer.backend.id_to_token(tokenizer.end)} b"], end=False)
    assert tokenizer.end not in spelt.ids


@each_kind
def test_sampled_frequencies_match_the_probabilities(kind, trained):
    run = trained(kind)
    run.predictor, prompt = None, "I stole my aunt cake"
    replies = run.generate(2000, prompt=prompt, temperature=1, min_length=0, max_length=1, seed=0)
    commonest = max(set(replies), key=replies.count)
    texts = run.prompting.attach(run.tokenizer.encode([commonest, ""]).cut(1), [prompt] * 2, (), "")
    own, empty = np.exp(-run.generator.nll(texts))
    assert replies.count(commonest) / 2000 == pytest.approx(own / (1 - empty), abs=0.05)


def test_an_output_matrix_of_its_own_stays_apart_from_the_embedding(folders, table, columns, tmp_path):
    """As in Flan-T5, whose configuration says that they are tied."""
    folder = shutil.copytree(folders["t5"], tmp_path / "model")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["lm_head.weight"] = -weights["shared.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    run = qdgan.train(
        table, tmp_path / "run", model=folder, epochs=1, epoch_steps=1, learning_rate=1e-9, **columns
    )
    for generator in (run.generator, fetch(str(run.export()))[0]):
        torch.testing.assert_close(generator.embedding.weight.cpu(), weights["shared.weight"])
        torch.testing.assert_close(generator.output.weight.T.cpu(), weights["lm_head.weight"])


def test_a_model_that_cannot_be_stepped_is_refused(folders, texts, tmp_path):
    with pytest.raises(qdgan.InputError, match=r"lacks weights|cannot run"):
        qdgan.train(texts, tmp_path / "run", model=folders["sentiment"])
    assert not (tmp_path / "run").exists()


def test_a_stored_setting_that_goes_unused_is_not_warned_of(trained, monkeypatch):
    """BART-large has this one."""
    shape, warned = trained("bart").generator.shape, []
    config = shape.source.config | {"force_bos_token_to_be_generated": True}
    monkeypatch.setattr(logging.Logger, "warning_once", logging.Logger.warning)
    monkeypatch.setattr(logging.Logger, "handle", lambda _, record: warned.append(record.getMessage()))
    build(replace(shape, source=replace(shape.source, config=config)))
    assert warned == []


def test_the_prompt_bonus_goes_to_the_prompts_unwritten_tokens(tiny):
    texts = replace(Tokens.of([[], []]), prompts=Tokens.of([[3, 4, 3, 5, 6], [2]]))
    penalties = Penalties(tiny(), Batch.of(texts, None, torch.device("cpu")), Decoding(prompt_bonus=1.5))
    scores = torch.zeros(2, 7)
    penalties.apply(scores, torch.arange(2), torch.tensor([[4, 3], [1, 2]]))
    assert scores.tolist() == [[0, 0, 0, 0, 0, 3, 1.5], [0] * 7]


@each_kind
@pytest.mark.parametrize("dials", [{}, {"temperature": 1}], ids=["search", "sampling"])
def test_a_large_prompt_bonus_makes_replies_of_the_prompts_tokens(kind, dials, trained, text_run):
    run = trained(kind)
    prompts = run.held_out.prompts["test"][:4]
    replies = run.generate(prompt=prompts, prompt_bonus=100, max_length=4, seed=0, **dials)
    for prompt, reply, (verdict, _) in zip(prompts, replies, run.verdicts(prompts), strict=True):
        words = reply.removeprefix(verdict).split()
        assert words
        assert all(word in prompt for word in words)
    with pytest.raises(qdgan.InputError, match="replies to prompts"):
        text_run.generate(prompt_bonus=1)
