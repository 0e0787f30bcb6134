import math
from collections import Counter

import numpy as np
import pytest
import torch

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.objectives import OBJECTIVES, pi_ngrams
from qdgan.objectives.counts import Counts, ngram_keys
from qdgan.objectives.pi import Pi, PiSettings

ORDERS = (2, 3, 4, 5)


def random_texts(seed, count=12):
    rng = np.random.default_rng(seed)
    return [[*rng.integers(1, 3, rng.integers(8)).tolist(), 0] for _ in range(count)]


def gram(text, last, order):
    return tuple(([None] * order + text)[last + 1 : last + 1 + order])


def counted(texts):
    return Counter(gram(t, last, order) for t in texts for last in range(len(t)) for order in (1, *ORDERS))


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_those_of_a_counter_in_any_number_of_parts(seed, monkeypatch):
    monkeypatch.setattr("qdgan.objectives.counts.TOKENS_AT_ONCE", 16)
    texts = random_texts(seed)
    plain, ours = counted(texts), Counts(Tokens.of(texts))[ngram_keys(Tokens.of(texts))]
    expected = [[plain[gram(t, last, n)] for t in texts for last in range(len(t))] for n in (1, *ORDERS)]
    assert ours.tolist() == expected


@pytest.mark.parametrize("pi", [0.1, 0.5, 0.9])
def test_a_token_weighs_as_the_ngrams_that_hold_it(pi):
    texts, rng = random_texts(0), np.random.default_rng(1)
    tokens, log_probs, plain = Tokens.of(texts), [-2 * rng.random(len(t)) for t in texts], counted(texts)

    def w(text, own, last, order):
        first = last - order + 1
        written = (plain[(text[first],)] if first >= 0 else len(texts)) * math.exp(
            own[max(0, first + 1) : last + 1].sum()
        )
        u = written / plain[gram(text, last, order)] * (1 - pi) / pi
        return u * math.log(1 + 1 / u)

    expected = [
        np.mean([np.mean([w(t, own, last, n) for last in range(at, min(len(t), at + n))]) for n in ORDERS])
        for t, own in zip(texts, log_probs, strict=True)
        for at in range(len(t))
    ]
    u = pi_ngrams.odds(np.concatenate(log_probs), tokens, Counts(tokens), pi)
    assert pi_ngrams.token_weights(u, tokens) == pytest.approx(expected)


@pytest.mark.parametrize("u", [1e-6, 0.3, 1, 1e4])
def test_the_held_out_value_has_the_slope_of_equation_9(u):
    low, high = (pi_ngrams.value(np.array([u * math.exp(step)])) for step in (-1e-4, 1e-4))
    assert (high - low) / 2e-4 == pytest.approx(u * math.log(1 + 1 / u), rel=1e-5)


def test_a_sample_earns_for_ngrams_that_the_data_repeat_and_less_once_it_writes_them_often():
    usual, once, never = [1, 2, 3, 4, 0], [5, 6, 7, 8, 0], [9, 10, 11, 12, 0]
    counts, samples = Counts(Tokens.of([usual] * 9 + [once])), Tokens.of([usual, once, never])
    own = torch.zeros(1 << 16)
    first = pi_ngrams.returns(samples, counts, own, 30, 0.5).reshape(3, 5)
    assert (first[0] > 0).all()
    assert first[1] == pytest.approx(first[2])
    assert first[0, -1] - first[1, -1] == pytest.approx(math.log(1 + (8 / 10) / (1 / 30)))
    again = pi_ngrams.returns(samples, counts, own, 30, 0.5).reshape(3, 5)
    assert again[0, -1] - again[1, -1] == pytest.approx(math.log(1 + (8 / 10) / (2 / 30)))


@pytest.mark.parametrize("estimator", ["ngram", "sampled"])
def test_the_game_starts_as_mle_and_returns_to_it_as_pi_goes_to_zero(tiny, estimator):
    generator, train = tiny(), Tokens.of(random_texts(0))
    batch = Batch.of(train, None, torch.device("cpu"))

    def gradient(pi, step):
        torch.manual_seed(0)
        objective = Pi(generator, PiSettings(pi=pi, estimator=estimator), train)
        objective.step, objective.steps = step, 10
        (update,) = objective.updates(batch)
        return torch.autograd.grad(update.loss, generator.output.weight)[0]

    mle = gradient(0, 8)
    assert torch.equal(gradient(0.5, 0), mle)
    assert (gradient(0.5, 8) - mle).norm() > 0.05 * mle.norm()
    assert (gradient(1e-14, 8) - mle).norm() < 1e-4 * mle.norm()


@pytest.mark.parametrize(
    ("method", "options", "weights"),
    [
        ("tailr", {"gamma": 0.1, "least_weight": 0.2}, [0.5 / 0.55, 0.1 / 0.19, 0.2]),
        ("mixce", {"eta": 0.2}, [0.6, 0.28, 0.2008]),
    ],
)
def test_the_rivals_weigh_each_token_by_its_probability(tiny, method, options, weights):
    kind, train = OBJECTIVES[method], Tokens.of([[1, 0], [0]])
    batch = Batch.of(train, None, torch.device("cpu"))
    log_probs = torch.tensor([[0.5, 0.1], [0.001, 1]]).log().requires_grad_()
    kind(tiny(), kind.settings_class(**options), train).loss(log_probs, batch).backward()
    assert log_probs.grad[batch.mask].tolist() == pytest.approx([-w / sum(weights) for w in weights])
