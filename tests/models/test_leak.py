from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from qdgan.data.batching import Batch
from qdgan.models import Shape, build
from qdgan.models.generator import START, Leak

SHAPE = Shape("lstm", 9, 6, 2, 0, 10, Leak(4, [1, 2, 5], [3, 4, 2], "separate", 3, 4))


@pytest.fixture
def generator():
    torch.manual_seed(0)
    generator = build(SHAPE).eval()
    for weight in generator.parameters():
        torch.nn.init.normal_(weight, std=0.7)
    return generator


@pytest.fixture
def texts():
    torch.manual_seed(1)
    return Batch(torch.randint(9, (5, 10)), torch.ones(5, 10, dtype=torch.bool))


@pytest.mark.parametrize("soft", [False, True])
def test_stepping_equals_scoring_the_whole_text(generator, texts, soft):
    state, steps = generator.start(5), []
    for inputs in F.pad(texts.tokens[:, :-1], (1, 0), value=START).T:
        features, state = generator.step(F.one_hot(inputs, 9).float() if soft else inputs, state)
        steps.append(features)
    torch.testing.assert_close(torch.stack(steps, 1), generator.features(texts))


def test_what_leaks_is_the_discriminators_features_of_each_prefix(generator, texts):
    leaked, goals = generator.leaks_and_goals(texts)
    embedded = generator.discriminator.embedding(texts.tokens)
    for length in range(11):
        prefixes = texts.mask & (torch.arange(10) < length)
        torch.testing.assert_close(leaked[:, length], generator.discriminator.features(embedded, prefixes))
    torch.testing.assert_close(goals.norm(dim=2), torch.ones(5, 11))


def test_the_logits_are_the_workers_matrix_times_the_last_four_goals(generator, texts):
    outputs = generator.embedding(F.pad(texts.tokens[:, :-1], (1, 0), value=START))
    for layer in generator.layers:
        outputs, _ = layer(outputs)
    matrices = torch.einsum("bth,khv->btvk", outputs, generator.output.weight.view(3, 6, 9))
    goals = generator.leaks_and_goals(texts)[1]
    summed = torch.stack([goals[:, max(0, t - 3) : t + 1].sum(1) for t in range(10)], 1)
    logits = (matrices @ generator.projection(summed)[..., None])[..., 0] + generator.output.bias
    torch.testing.assert_close(generator.output(generator.features(texts)), logits)


def test_it_starts_out_as_the_lstm_that_it_adopts(generator, texts):
    plain = build(replace(SHAPE, leak=None))
    generator.adopt(plain)
    torch.testing.assert_close(generator.log_probs(texts), plain.log_probs(texts))
