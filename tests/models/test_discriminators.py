import pytest
import torch
import torch.nn.functional as F

from qdgan.data.batching import Batch
from qdgan.models import discriminators
from qdgan.models.convolutions import Convolutions
from qdgan.models.discriminators import CNN, Encoder


def mixed(count=37, steps=7):
    torch.manual_seed(0)
    mask = torch.arange(steps) < torch.randint(1, steps + 1, (count, 1))
    return Batch(torch.randint(9, (count, steps)), mask)


def with_conv1d(layer, embedded, mask):
    """Each text alone, through torch's convolution."""
    rows = []
    for text, length in zip(embedded, mask.sum(1), strict=True):
        row = []
        for (width, kernel), bias in zip(layer.kernels(layer.weight), layer.biases(), strict=True):
            weight = kernel.view(len(bias), width, -1).mT
            fits = length >= width
            row.append(F.conv1d(text[:length].T, weight, bias).relu().amax(1) if fits else 0 * bias)
        rows.append(torch.cat(row))
    return torch.stack(rows)


@pytest.mark.parametrize("path", ["forward", "plain"])
@pytest.mark.parametrize("count", [1, 37])
def test_convolutions_and_their_gradients_equal_conv1d(path, count):
    mask, layer = mixed(count).mask, Convolutions(5, [1, 3, 7, 9], [4, 19, 2, 3])
    torch.nn.init.normal_(layer.bias, std=0.5)
    embedded, slopes = torch.randn(*mask.shape, 5, requires_grad=True), torch.randn(count, 28)
    outputs = getattr(layer, path)(embedded, mask), with_conv1d(layer, embedded, mask)
    torch.testing.assert_close(*outputs)
    inputs = (embedded, layer.weight, layer.bias)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, slopes) for y in outputs), atol=1e-4, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(
            getattr(layer, path)(embedded, mask).float(), outputs[1], atol=0.05, rtol=0
        )


@pytest.mark.parametrize("build", [lambda: CNN(9, 6, [1, 2, 5], [4, 4, 4]), lambda: Encoder(9, 6, 2)])
def test_padding_order_and_batch_size_change_no_belief(build, monkeypatch):
    texts, network = mixed(), build().eval()
    alone = torch.cat([network(texts.select(slice(i, i + 1))) for i in range(37)]).sigmoid()
    assert alone.std() > 1e-3
    monkeypatch.setattr(discriminators, "TOKENS_AT_ONCE", 30)
    order = torch.randperm(37)
    torch.testing.assert_close(network.belief(texts.select(order)), alone[order])


def test_the_highway_layer_mixes_its_input_with_a_transform():
    network, pooled = CNN(9, 6, [1, 2], [3, 2]), torch.randn(4, 5)
    gate, transform = network.highway(pooled).split(5, dim=1)
    expected = gate.sigmoid() * transform.relu() + (1 - gate.sigmoid()) * pooled
    torch.testing.assert_close(network.carry(pooled), expected)
