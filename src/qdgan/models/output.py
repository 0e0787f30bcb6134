"""The output layer, where nearly all of a small generator's time goes.

It works through blocks of rows of a fixed size in bytes, so its memory does not grow with tokens x
vocabulary. Only the last block is kept for the backward pass, which computes the others again. Any loss can
thus weight any token after it has seen all the log-probabilities, as π must.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from qdgan.data.batching import spans
from qdgan.models import softmax, softmax_cpu
from qdgan.models.products import precision, product

# On the CPU a block holds a usual batch, so nothing is computed twice; elsewhere it fills the device.
CPU_BLOCK_BYTES, DEVICE_BLOCK_BYTES = 48 << 20, 128 << 20
CPU_PASSING_BYTES = 4 << 20  # for blocks that are not kept, to stay in cache
# The CPU's matrix products are compiled for each shape, so all but a few rows come in multiples.
ROW_MULTIPLE, FEW_ROWS = 32, 8
IMPOSSIBLE = -1e30


def aligned(vocabulary: int) -> int:
    """With spare tokens, never written. Rows of logits that are not aligned take 1.6 times as long."""
    return vocabulary + -vocabulary % 8 * (vocabulary > 256)


class OutputLayer(nn.Module):
    """Features [rows, hidden] to a distribution over the vocabulary."""

    writable: Tensor

    def __init__(self, hidden: int, vocabulary: int) -> None:
        super().__init__()
        # Not `nn.Linear`'s layout, but the one in which the gradient is quickest to compute.
        self.weight = nn.Parameter(torch.empty(hidden, vocabulary).uniform_(-(hidden**-0.5), hidden**-0.5))
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        # Tokens that only held-out texts need, such as the unknown word, are scored but never written.
        self.register_buffer("writable", torch.ones(vocabulary, dtype=torch.bool))

    def forward(self, features: Tensor) -> Tensor:
        """All the logits."""
        return features @ self.weight + self.bias

    def cast(self) -> Tensor:
        """The matrix in the precision of the moment."""
        return self.weight.to(precision(self.weight))

    def log_probs(self, features: Tensor, targets: Tensor, temperature: float = 1.0) -> Tensor:
        """`log_softmax(self(features) / temperature)` at `targets`, in float32, with gradients."""
        bias = self.bias if temperature == 1 else self.bias / temperature
        if temperature != 1:
            features = features / temperature
        features = _padded(features.to(precision(features)))
        log_probs: Tensor = _LogProbs.apply(features, self.weight, bias, _padded(targets))
        return log_probs[: len(targets)]

    def divergence(self, features: Tensor, other: OutputLayer, other_features: Tensor) -> Tensor:
        """The sum over rows of KL(this layer's distribution || the other's), which gets no gradient."""
        fixed = other_features.detach(), other.weight.detach(), other.bias.detach()
        total: Tensor = _Divergence.apply(features.to(precision(features)), self.weight, self.bias, fixed)
        return total

    @torch.no_grad()
    def log_probs_at(self, features: Tensor, targets: Tensor, temperatures: Sequence[float]) -> Tensor:
        """`log_probs` at each temperature, [temperatures, rows], from one matrix product in float32."""
        count, features, targets = len(targets), _padded(features.float()), _padded(targets)
        log_probs = features.new_empty(len(temperatures), len(targets))
        for rows in _blocks(features, self.weight, CPU_PASSING_BYTES):
            logits = product(features[rows], self.weight)
            for row, t in zip(log_probs, temperatures, strict=True):
                row[rows], _ = _operations(logits).normalise(logits / t, self.bias / t, targets[rows])
        return log_probs[:, :count]

    @torch.no_grad()
    def draw(self, features: Tensor, uniforms: Tensor, temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """One token for each row and its number in [0, 1), and that token's log-probability."""
        bias = (self.bias / temperature).where(self.writable, IMPOSSIBLE)
        count, weight, uniforms = len(features), self.cast(), _padded(uniforms)
        features = _padded((features.float() / temperature).to(weight.dtype))
        drawn = [
            _operations(bias).draw(product(features[rows], weight), bias, uniforms[rows])
            for rows in _blocks(features, weight, CPU_PASSING_BYTES)
        ]
        tokens, log_probs = (torch.cat(parts)[:count] for parts in zip(*drawn, strict=True))
        return tokens, log_probs


class _LogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        weight, log_probs = weight.to(features.dtype), bias.new_empty(len(targets))
        for rows in _blocks(features, weight, CPU_BLOCK_BYTES):
            log_probs[rows], totals, slopes = _normalised(features[rows], weight, bias, targets[rows])
        ctx.save_for_backward(features, weight, bias, targets, totals, slopes)
        return log_probs

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        features, weight, bias, targets, totals, slopes = ctx.saved_tensors
        d_features, d_layer = torch.empty_like(features), None
        for rows in reversed(_blocks(features, weight, CPU_BLOCK_BYTES)):
            if d_layer is not None:
                _, totals, slopes = _normalised(features[rows], weight, bias, targets[rows])
            # Scaling the thin factors spares a pass over the block. A column of ones stands for the bias.
            scales = -(upstream[rows] / totals)[:, None]
            inputs = torch.cat([(features[rows] * scales).T, scales.T]).to(slopes.dtype)
            d_features[rows] = slopes @ weight.T * scales
            # [hidden + 1, vocabulary], laid out like the weight: adding across layouts is very slow.
            part = inputs @ slopes if weight.is_contiguous() else (slopes.T @ inputs.T).T
            d_layer = part if d_layer is None else d_layer.float().add_(part)
        assert d_layer is not None
        return d_features, d_layer[:-1], d_layer[-1], None


class _Divergence(torch.autograd.Function):
    """The result is one number, so each block's gradient can be taken at once."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, fixed: tuple[Tensor, ...]
    ) -> Tensor:
        count, features, weight = len(features), _padded(features), weight.to(features.dtype)
        others, other_weight = _padded(fixed[0].to(weight.dtype)), fixed[1].to(weight.dtype)
        real = (torch.arange(len(features), device=features.device) < count)[:, None].to(weight.dtype)
        inputs = torch.cat([features, real], dim=1)  # the last column stands for the bias
        divergences, d_features = bias.new_empty(len(features)), torch.empty_like(features)
        d_layer = bias.new_zeros(len(weight) + 1, len(bias))
        for rows in _blocks(features, weight, CPU_PASSING_BYTES):
            slopes, theirs = product(features[rows], weight), product(others[rows], other_weight)
            divergences[rows] = _operations(bias).diverge(slopes, bias, theirs, fixed[2])
            d_features[rows] = slopes @ weight.T
            d_layer += inputs[rows].T @ slopes
        ctx.save_for_backward(d_features[:count], d_layer)
        return divergences[:count].sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        d_features, d_layer = (upstream * gradient for gradient in ctx.saved_tensors)
        return d_features, d_layer[:-1], d_layer[-1], None


def _normalised(features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
    block = product(features, weight)  # the row operations add the bias, in float32
    return *_operations(block).normalise(block, bias, targets), block


def _blocks(features: Tensor, weight: Tensor, cpu_bytes: int) -> list[slice]:
    """Rows whose logits fit in a block. Only the first slice may be short, since the last is kept."""
    room = (cpu_bytes if features.is_cpu else DEVICE_BLOCK_BYTES) // weight[0].nbytes
    # Each block reads the whole matrix, so a large matrix needs many rows to pay for that.
    size = max(128, room, len(weight) // 2) // ROW_MULTIPLE * ROW_MULTIPLE
    return spans(len(features), size)


def _padded(rows: Tensor) -> Tensor:
    spare = -len(rows) % (ROW_MULTIPLE if len(rows) > FEW_ROWS else 1)
    return torch.cat([rows, rows.new_zeros(spare, *rows.shape[1:])]) if spare else rows


def _operations(tensor: Tensor) -> ModuleType:
    return softmax_cpu if tensor.is_cpu else softmax
