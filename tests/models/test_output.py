import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from qdgan.models import output, softmax, softmax_cpu
from qdgan.models.dropout import dropout


@pytest.fixture(params=[softmax_cpu, softmax], ids=["compiled", "portable"], autouse=True)
def operations(request, monkeypatch):
    """The portable operations are those that GPUs use."""
    monkeypatch.setattr(output, "_operations", lambda _: request.param)
    monkeypatch.setattr(output, "CPU_BLOCK_BYTES", 1)  # the smallest blocks, so that there are several
    monkeypatch.setattr(output, "CPU_PASSING_BYTES", 1)
    torch.manual_seed(0)


def layer(hidden, vocabulary):
    made = output.OutputLayer(hidden, vocabulary)
    torch.nn.init.normal_(made.bias)
    return made


@pytest.mark.parametrize(("rows", "vocabulary"), [(1, 1), (5, 3), (128, 257), (300, 1001)])
@pytest.mark.parametrize("temperature", [1, 0.3])
@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 2e-5), (True, 3e-2)])
def test_values_and_gradients_equal_the_plain_formula(rows, vocabulary, temperature, bfloat16, tolerance):
    head, features = layer(9, vocabulary), torch.randn(rows, 9, requires_grad=True)
    targets, upstream = torch.randint(vocabulary, (rows,)), torch.randn(rows)
    plain = (head(features) / temperature).log_softmax(1)[range(rows), targets]
    with torch.autocast("cpu", enabled=bfloat16):
        fast = head.log_probs(features, targets, temperature)
    inputs = [features, head.weight, head.bias]
    ours, theirs = ([x, *torch.autograd.grad(x @ upstream, inputs)] for x in (fast, plain))
    for got, expected in zip(ours, theirs, strict=True):
        assert (got - expected).norm() <= tolerance * (expected.norm() + 1)


def test_huge_logits_do_not_overflow():
    head, features, targets = layer(4, 50), torch.randn(20, 4) * 1000, torch.randint(50, (20,))
    plain = head(features).log_softmax(1)[range(20), targets]
    torch.testing.assert_close(head.log_probs(features, targets), plain, rtol=1e-4, atol=1e-3)


def test_no_tensor_grows_with_tokens_times_vocabulary():
    class Sizes(TorchDispatchMode):
        largest = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor):
                self.largest = max(self.largest, result.numel())
            return result

    head, features, saved = layer(4, 500), torch.randn(4000, 4, requires_grad=True), []
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()) or t, lambda t: t)
    with Sizes() as sizes, hooks:
        head.log_probs(features, torch.randint(500, (4000,))).sum().backward()
    assert 0 < sizes.largest <= 128 * 500
    assert sum(saved) < 2 * 128 * 500


@pytest.mark.parametrize("vocabulary", [3, 256, 700])
def test_a_draw_inverts_the_cumulative_distribution(vocabulary):
    head, features, uniforms = layer(5, vocabulary), torch.randn(300, 5), torch.rand(300)
    tokens, log_probs = head.draw(features, uniforms, 0.7)
    expected = (head(features).double() / 0.7).log_softmax(1).detach()
    chosen, upper = expected[range(300), tokens], expected.exp().cumsum(1)[range(300), tokens]
    assert ((upper - chosen.exp() - 1e-5 <= uniforms) & (uniforms <= upper + 1e-5)).all()
    torch.testing.assert_close(log_probs, chosen.float(), rtol=0, atol=2e-5)


def test_an_unwritable_token_is_never_drawn_even_at_the_ends_of_the_range():
    head = layer(5, 600)
    head.writable[:300] = head.writable[-100:] = False
    tokens, _ = head.draw(torch.randn(200, 5), torch.tensor([0, 1 - 2**-24]).repeat(100))
    assert head.writable[tokens].all()


def test_dropout_keeps_the_mean_and_drops_features_independently():
    first, second = (dropout(torch.ones(400_000), 0.3) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean() == pytest.approx(1, abs=0.005)
    correlations = torch.stack([first, second, first.roll(1), first.roll(32)]).corrcoef()
    assert correlations.triu(1).abs().max() < 0.01
