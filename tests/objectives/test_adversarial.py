import math
from itertools import product

import numpy as np
import pytest
import torch

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.models import Shape, build, output, softmax, softmax_cpu
from qdgan.objectives import OBJECTIVES, cot
from qdgan.objectives.adversarial import less_the_others
from qdgan.objectives.leakgan import goals_met, intrinsic_rewards, rescale
from qdgan.training import defaults
from qdgan.training.learner import Learner
from qdgan.training.options import settings_from

CPU = torch.device("cpu")
ONES = Tokens(np.ones(300, np.int32), np.full(100, 3))  # real texts: always 1 1 1


def learner(method, generator=None, **options):
    torch.manual_seed(0)
    sizes = {} if method == "cot" else {"discriminator_size": 4, "widths": [1, 2], "filters": [6, 6]}
    settings = settings_from({"method": method, "hidden": 8, "dropout": 0} | sizes | options)
    settings, kind = defaults.training(settings, ONES, 3, synthetic=True), OBJECTIVES[method]
    generator = generator or build(kind.generator_shape(Shape("lstm", 3, 8, 1, None, 3), settings))
    return Learner(kind(generator, settings, ONES).train(), torch.float32)


def real(count):
    return Batch.of(ONES, np.zeros(count, int), CPU)


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def every_text(end):
    texts = sorted({t[: t.index(end) + 1] if end in t else t for t in product(range(3), repeat=3)})
    return Batch.of(Tokens(np.concatenate(texts), np.array(list(map(len, texts)))), None, CPU)


def rate_of_ones(generator):
    texts = every_text(None)
    return float(generator.log_probs(texts).detach().sum(1).exp() @ (texts.tokens == 1).float().mean(1))


@pytest.mark.parametrize(("end", "block", "reach"), [(None, 1, 3), (0, 1, 3), (0, 2, 3), (None, 1, 2)])
def test_the_policy_gradient_equals_exact_enumeration(tiny, end, block, reach):
    generator = tiny(vocabulary=3, end=end, longest=3)
    objective, texts = learner("seqgan", generator, block=block, rollouts=2).objective, every_text(end)
    objective.reach = reach
    objective.discriminator.belief = lambda t: torch.sin(
        (t.tokens * t.mask).float() @ torch.tensor([1.0, 3, 9])[: t.mask.size(1)]
    )
    expected = -generator.log_probs(texts).sum(1).exp() @ objective.discriminator.belief(texts)
    (update,) = objective.generator_updates(real(40_000))
    ours, exact = (
        flat(torch.autograd.grad(y, list(generator.parameters()))) for y in (update.loss, expected)
    )
    assert (ours - exact).norm() < 0.06 * exact.norm()


@pytest.mark.parametrize("method", ["seqgan", "leakgan"])
def test_a_constant_reward_teaches_nothing(method):
    taught = learner(method, learning_rate=0.1)
    objective = taught.objective
    objective.discriminator.belief = lambda texts: torch.full([len(texts.tokens)], 0.7)
    policy = objective.worker if method == "leakgan" else objective.generator
    before = flat(policy.parameters())
    assert next(taught.take(objective.generator_updates(real(37)))).network is policy
    assert torch.equal(flat(policy.parameters()), before)


@pytest.mark.parametrize("method", ["seqgan", "leakgan"])
def test_a_reward_for_one_token_raises_its_rate(method):
    taught = learner(method, learning_rate=0.02)
    objective = taught.objective
    objective.discriminator.belief = lambda texts: (texts.tokens == 1).float().mean(1)
    assert rate_of_ones(objective.generator) < 0.45
    for _ in range(40):
        list(taught.take(objective.generator_updates(real(64))))
    assert rate_of_ones(objective.generator) > 0.85


@pytest.mark.parametrize("method", ["seqgan", "leakgan", "gumbel", "cot"])
def test_each_loss_moves_its_own_network_alone(method):
    taught = learner(method)
    also_in_the_worker = getattr(taught.objective, "language_model", None)
    networks, moved = [network for network in taught.optimizers if network is not also_in_the_worker], set()
    weights = [id(weight) for network in networks for weight in network.parameters()]
    assert sorted(weights) == sorted(map(id, taught.objective.parameters()))
    before = [flat(network.parameters()) for network in networks]
    for update in taught.take(taught.objective.updates(real(32))):
        after = [flat(network.parameters()) for network in networks]
        changed = [n for n, a, b in zip(networks, after, before, strict=True) if not torch.equal(a, b)]
        assert changed == [update.network]
        before, moved = after, moved | {update.network}
    assert moved == set(networks)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("seqgan", {}),
        ("leakgan", {"mle_every": 0}),
        ("gumbel", {}),
        ("gumbel", {"discriminator": "transformer"}),
        ("cot", {}),
    ],
)
def test_each_method_learns_the_data_without_any_likelihood_loss(method, options):
    rates = {} if method == "cot" else {"discriminator_learning_rate": 0.01, "discriminator_steps": 1}
    taught = learner(method, learning_rate=0.02, schedule="constant", **rates, **options)
    for step in range(70):
        taught.learn(real(32), step, 70, {})
    assert rate_of_ones(taught.objective.generator) > 0.8


def test_the_baseline_is_the_mean_of_the_other_texts():
    rewards = torch.tensor([[1.0, 5, 2], [2, 9, 9], [6, 7, 9]])
    counted = torch.tensor([[1, 1, 1], [1, 0, 0], [1, 1, 0]]).bool()
    assert less_the_others(rewards, counted).tolist() == [[-3, -2, 0], [-1.5, 0, 0], [4.5, 2, 0]]


def test_rescaled_rewards_depend_on_rank_alone():
    values, counted = torch.tensor([[0.9], [1e-5], [0.3], [0.3], [7.0]]), torch.arange(5)[:, None] < 4
    expected = [1 / (1 + math.exp(-12 * (0.5 - rank / 4))) for rank in (0.5, 3.5, 2, 2)]
    assert rescale(values, counted)[:, 0].tolist() == pytest.approx([*expected, 0])
    assert torch.equal(rescale(values.log(), counted), rescale(values, counted))


def test_the_cosines_follow_the_papers_formulas():
    torch.manual_seed(0)
    leaked, goals = torch.randn(2, 7, 5), torch.nn.functional.normalize(torch.randn(2, 7, 5), dim=2)
    texts = Batch(torch.zeros(2, 6, dtype=torch.long), torch.arange(6) < torch.tensor([[6], [3]]))
    met, intrinsic = goals_met(leaked, goals, texts, 4), intrinsic_rewards(leaked, goals, 4)
    for row, length in enumerate((6, 3)):
        f, g = leaked[row], goals[row]
        for t in range(length):
            assert met[row, t].item() == pytest.approx(
                torch.cosine_similarity(f[min(t + 4, length)] - f[t], g[t], 0).item(), abs=1e-6
            )
            cosines = [torch.cosine_similarity(f[t + 1] - f[s], g[s], 0) for s in range(max(0, t - 3), t + 1)]
            assert intrinsic[row, t].item() == pytest.approx(np.mean(cosines), abs=1e-6)


@pytest.mark.parametrize("operations", [softmax, softmax_cpu])
def test_cots_divergence_and_gradient_equal_the_plain_formula(tiny, monkeypatch, operations):
    monkeypatch.setattr(output, "CPU_PASSING_BYTES", 1)
    monkeypatch.setattr(output, "_operations", lambda _: operations)
    generator, texts = tiny(vocabulary=3), Batch.join([every_text(0)] * 5)
    mediator = build(Shape("lstm", 3, 16, 1, 0, 3))
    own, theirs = (m.output(m.features(texts))[texts.mask].log_softmax(1) for m in (generator, mediator))
    plain = torch.nn.functional.kl_div(theirs, own, reduction="sum", log_target=True)
    both = cot.divergence(generator, mediator, texts), plain
    torch.testing.assert_close(*both, atol=0, rtol=1e-5)
    torch.testing.assert_close(
        *(flat(torch.autograd.grad(y, list(generator.parameters()))) for y in both), atol=1e-4, rtol=1e-4
    )


def test_leakgans_spells_of_mle_learn_the_data():
    taught = learner("leakgan", mle_every=2, mle_steps=5, mle_learning_rate=0.05, learning_rate=1e-9)
    figures = {}
    for step in range(7):
        taught.learn(real(32), step, 50, figures)
    assert figures["train-nll"][1] == 3 * 5 * 25 * 3  # spells, batches, texts and tokens
    assert rate_of_ones(taught.objective.generator) > 0.9
