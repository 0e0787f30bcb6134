import math
from decimal import Decimal, localcontext
from itertools import product

import numpy as np
import pytest
import torch

import qdgan
from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.objectives.pi import Pi, PiSettings
from qdgan.objectives.pi_texts import log_weights

EVERY_TEXT = torch.tensor(list(product(range(3), repeat=3)))


def equation_6(p_model, p_data, pi):
    """The value of the game at the best discriminator, as the paper prints it: sums over training texts."""
    mixture = pi * p_data + (1 - pi) * p_model
    return (
        pi * (p_data * (p_data / mixture).log()).sum()
        + (1 - pi) * (p_model * (p_model / mixture).log()).sum()
        + (1 - pi) * math.log(1 - pi) * p_model.sum()
        + pi * math.log(pi) * p_data.sum()
    )


def log_probs_of(generator, tokens):
    return generator.log_probs(Batch(tokens, torch.ones_like(tokens, dtype=torch.bool)))


def gradient(loss, generator):
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(generator.parameters()))])


@pytest.mark.parametrize("pi", [0.01, 0.3, 0.5, 0.9, 0.999])
def test_the_literal_gradient_is_that_of_equation_6_over_pi(tiny, pi):
    generator = tiny(vocabulary=3, end=None, longest=3)
    data = torch.tensor([0, 0, 0, 4, 4, 7, 11, 13, 13, 20, 26])
    distinct, which, counts = data.unique(return_inverse=True, return_counts=True)
    p_data = counts.double() / len(data)
    value = equation_6(log_probs_of(generator, EVERY_TEXT[distinct]).double().sum(1).exp(), p_data, pi)
    log_probs = log_probs_of(generator, EVERY_TEXT[data])
    options = {"estimator": "literal", "data_log_probs": p_data[which].log(), "normalise": False}
    ours = gradient(qdgan.pi_loss(log_probs, torch.ones_like(log_probs), pi, **options), generator)
    theirs = gradient(value / pi, generator)
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize("estimator", ["literal", "batch"])
def test_a_weak_generator_covers_two_modes_at_low_pi_and_picks_one_at_high_pi(estimator):
    """Its tokens are independent, so it can have both 0000 and 1111 only with the 14 texts between them."""
    data = torch.tensor([[0] * 4] * 11 + [[1] * 4] * 9)
    options = {"estimator": estimator, "data_log_probs": torch.tensor([0.55] * 11 + [0.45] * 9).log()}

    def chance_of_a_zero(pi):
        logits = torch.zeros(4, 2, requires_grad=True)
        optimizer = torch.optim.Adam([logits], 0.1)
        for _ in range(300):
            optimizer.zero_grad()
            qdgan.pi_loss(logits.log_softmax(1)[range(4), data], torch.ones(20, 4), pi, **options).backward()
            optimizer.step()
        return logits.softmax(1)[:, 0].tolist()

    assert chance_of_a_zero(0.01) == pytest.approx([0.55] * 4, abs=0.03)
    # The batch estimator is milder: it leans to one mode, where the paper's drops the other.
    assert min(chance_of_a_zero(0.95)) > (0.99 if estimator == "literal" else 0.62)


@pytest.mark.parametrize("estimator", ["batch", "literal"])
def test_the_gradient_goes_to_that_of_mle_as_pi_goes_to_zero(tiny, estimator):
    generator, data = tiny(vocabulary=3, end=None, longest=3), EVERY_TEXT[::2]
    mle, gaps = gradient(-log_probs_of(generator, data).mean(), generator), []
    for pi in (1e-1, 1e-3, 1e-9, 0):
        options = {"estimator": estimator, "data_log_probs": -math.log(len(data))}
        loss = qdgan.pi_loss(log_probs_of(generator, data), torch.ones_like(data), pi, **options)
        gaps.append(((gradient(loss, generator) - mle).norm() / mle.norm()).item())
    assert gaps[0] > 5 * gaps[1] > 25 * gaps[2]
    assert gaps[0] > 1e-3
    assert max(gaps[2:]) < 1e-5


@pytest.mark.parametrize("pi", [1e-12, 0.5, 1 - 1e-12])
@pytest.mark.parametrize("log_ratio", [-3000, -140, -20, -1, 0, 3, 30, 200])
def test_weights_are_exact_in_the_log_domain(pi, log_ratio):
    with localcontext(prec=150):
        u = Decimal(log_ratio).exp() * (1 - Decimal(pi)) / Decimal(pi)
        expected = float((u * (1 + 1 / u).ln()).ln())
    assert log_weights(torch.tensor(log_ratio).double(), pi).item() == pytest.approx(expected, abs=1e-11)


def test_the_batch_estimator_follows_its_formula_and_ignores_padding():
    torch.manual_seed(0)
    lengths = torch.tensor([5, 2, 4, 1])
    log_probs, mask = -3 * torch.rand(4, 5, dtype=torch.float64), torch.arange(5) < lengths[:, None]
    sums = (log_probs * mask).sum(1)
    u = 4 * (sums / lengths).softmax(0) * (1 - 0.8) / 0.8
    weights = u * (1 + 1 / u).log()
    weights /= weights.mean() * lengths.sum()
    padded = torch.cat([log_probs.where(mask, -math.inf), torch.full((1, 5), math.nan)]).requires_grad_()
    loss = qdgan.pi_loss(padded, torch.cat([mask, torch.zeros(1, 5)]), 0.8)
    assert loss.item() == pytest.approx(-(weights * sums).sum().item())
    loss.backward()
    torch.testing.assert_close(padded.grad[:4], -weights[:, None] * mask)  # the weights carry no gradient
    assert not padded.grad[4].any()


def test_the_literal_objective_counts_copies_of_a_text(tiny):
    train = Tokens(np.array([1, 0, 2, 2, 0, 1, 0, 1, 0], np.int32), np.array([2, 3, 2, 2]))
    objective = Pi(tiny(), PiSettings(estimator="literal"), train)
    batch = Batch.of(train, np.array([1, 0]), torch.device("cpu"))
    assert objective.data_log_probs(batch).exp().tolist() == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pi": 1}, "pi cannot be 1"),
        ({"pi": -0.1}, "pi cannot be"),
        ({"pi": math.nan}, "pi cannot be"),
        ({"estimator": "literal"}, "data_log_probs"),
        ({"token_log_probs": torch.zeros(2, 3, 9)}, "must both be"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(qdgan.InputError, match=message):
        qdgan.pi_loss(**{"token_log_probs": torch.zeros(2, 3), "mask": torch.ones(2, 3)} | options)
