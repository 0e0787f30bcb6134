import pytest
import torch
import torch.nn.functional as F

from qdgan.data.batching import Batch
from qdgan.decoding.gumbel import relaxed_samples, straight_through


@pytest.mark.parametrize("temperature", [0.1, 5.0])
def test_samples_are_one_hot_and_follow_the_softmax_at_any_temperature(temperature):
    torch.manual_seed(0)
    logits = torch.tensor([0.0, 1.0, -1.0, -1e30])
    tokens, one_hot = straight_through(logits.expand(40_000, 4).bfloat16(), temperature)
    assert torch.equal(one_hot, F.one_hot(tokens, 4).float())
    assert one_hot.mean(0) == pytest.approx(logits.softmax(0), abs=0.01)


def test_the_gradient_is_that_of_the_relaxed_sample():
    logits, slopes = torch.randn(5, 6, requires_grad=True), torch.randn(5, 6)
    torch.manual_seed(1)
    ours = straight_through(logits, 0.7)[1]
    torch.manual_seed(1)
    relaxed = ((logits - (-torch.rand(5, 6).log()).log()) / 0.7).softmax(1)
    torch.testing.assert_close(*(torch.autograd.grad(y, logits, slopes) for y in (ours, relaxed)))


def test_relaxed_samples_are_embedded_like_real_texts_and_reach_every_weight(tiny):
    generator, table = tiny(), torch.randn(7, 5)
    generator.output.writable[3] = False
    texts, embedded, _ = relaxed_samples(generator, Batch.blank(40, generator.device), 1.0, table)
    assert not texts.mask.all()
    assert 3 not in texts.tokens
    torch.testing.assert_close(embedded, table[texts.tokens] * texts.mask[..., None])
    embedded.square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in generator.parameters())


def test_lengths_follow_the_generator_and_their_gradient_is_exact(tiny):
    generator = tiny(vocabulary=3, longest=2)
    texts, _, length_log_probs = relaxed_samples(
        generator, Batch.blank(20_000, generator.device), 0.5, torch.randn(3, 2)
    )
    at_once = generator.log_probs(Batch(torch.tensor([[0]]), torch.tensor([[True]]))).exp().sum()
    ended = (~texts.mask[:, 1]).float()
    assert ended.mean().item() == pytest.approx(at_once.item(), abs=0.015)
    estimate = (ended * length_log_probs).mean()
    gradients = (torch.autograd.grad(y, generator.output.bias) for y in (estimate, at_once))
    torch.testing.assert_close(*gradients, atol=0.015, rtol=0)
