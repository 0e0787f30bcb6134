"""The output layer, where nearly all of a small generator's time goes.

It works through blocks of rows in one reused buffer, so no tokens x vocabulary matrix ever exists. The
backward pass computes each block's logits again, which lets any loss weight any token afterwards.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qdgan.models import softmax, softmax_cpu

# On the CPU a block stays in cache; elsewhere it is large enough to fill the device.
CPU_BLOCK, DEVICE_BLOCK = 1 << 21, 1 << 26  # logits
# The CPU's bfloat16 matrix product is compiled for each shape that it meets, so rows come in multiples.
ROW_MULTIPLE = 32
IMPOSSIBLE = -1e30


class OutputLayer(nn.Linear):
    """Features [rows, hidden] to a distribution over the vocabulary."""

    writable: Tensor

    def __init__(self, hidden: int, vocabulary: int) -> None:
        super().__init__(hidden, vocabulary)
        # Tokens that only held-out texts need, such as the unknown word, are scored but never written.
        self.register_buffer("writable", torch.ones(vocabulary, dtype=torch.bool))

    def log_probs(self, features: Tensor, targets: Tensor, temperature: float = 1.0) -> Tensor:
        """`log_softmax(self(features) / temperature)` at `targets`, in float32, with gradients."""
        rows, device = len(targets), features.device.type
        spare = -rows % ROW_MULTIPLE
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        log_probs: Tensor = _LogProbs.apply(
            F.pad(features / temperature, (0, 0, 0, spare)).to(dtype),
            self.weight,
            self.bias / temperature,
            F.pad(targets, (0, spare)),
        )
        return log_probs[:rows]

    @torch.no_grad()
    def draw(self, features: Tensor, uniforms: Tensor, temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """One token for each row and its number in [0, 1), and that token's log-probability."""
        bias = (self.bias / temperature).where(self.writable, IMPOSSIBLE)
        return _join(
            [
                _operations(logits).draw(logits, bias, uniforms[rows])
                for rows, logits in _blocks(features.float() / temperature, self.weight)
            ]
        )


class _LogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        weight = weight.to(features.dtype)
        log_probs, log_totals = _join(
            [
                _operations(logits).normalise(logits, bias, targets[rows])
                for rows, logits in _blocks(features, weight)
            ]
        )
        ctx.save_for_backward(features, weight, bias, targets, log_totals)
        return log_probs

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        features, weight, bias, targets, log_totals = ctx.saved_tensors
        upstream = upstream.contiguous()
        d_features = torch.empty_like(features)
        d_weight, d_bias = torch.zeros_like(weight, dtype=torch.float32), torch.zeros_like(bias)
        for rows, block in _blocks(features, weight):
            d_bias += _operations(block).differentiate(
                block, bias, targets[rows], log_totals[rows], upstream[rows]
            )
            torch.mm(block, weight, out=d_features[rows])
            d_weight += block.T @ features[rows]
        return d_features, d_weight, d_bias, None


def _blocks(features: Tensor, weight: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Slices of rows and their logits, without the bias. Each block overwrites the last."""
    most = max(4 * ROW_MULTIPLE, (CPU_BLOCK if features.is_cpu else DEVICE_BLOCK) // len(weight))
    count = -(-len(features) // most)
    size = -(-len(features) // (count * ROW_MULTIPLE)) * ROW_MULTIPLE
    buffer = features.new_empty(size, len(weight))
    for first in range(0, len(features), size):
        rows = slice(first, first + size)
        part = features[rows]
        yield rows, torch.mm(part, weight.T, out=buffer[: len(part)])


def _operations(logits: Tensor) -> ModuleType:
    return softmax_cpu if logits.is_cpu else softmax


def _join(pairs: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    first, second = zip(*pairs, strict=True)
    return torch.cat(first), torch.cat(second)
