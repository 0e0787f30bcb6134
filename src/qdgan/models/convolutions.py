"""Convolutions of several widths over embedded tokens, a ReLU, and the maximum over time."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qdgan.models import convolutions_cpu
from qdgan.models.products import precision, product


class Convolutions(nn.Module):
    """A window lies wholly inside its text, so a filter wider than the text gives 0."""

    def __init__(self, size: int, widths: Sequence[int], filters: Sequence[int]) -> None:
        super().__init__()
        self.size, self.groups = size, list(zip(widths, filters, strict=True))
        kernels = [torch.randn(count * width * size) * (width * size) ** -0.5 for width, count in self.groups]
        self.weight = nn.Parameter(torch.cat(kernels))  # filter after filter, each [width, size]
        self.bias = nn.Parameter(torch.zeros(sum(filters)))

    def forward(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """[texts, steps, size] to [texts, filters]."""
        if not embedded.is_cpu:
            return self.plain(embedded, mask)
        maxima: Tensor = _Maxima.apply(embedded.float().contiguous(), self.weight, mask.sum(1), self)
        return (maxima + self.bias).relu()

    def plain(self, embedded: Tensor, mask: Tensor) -> Tensor:
        return (self.last(embedded, mask.size(1)) * mask[..., None]).max(1).values

    def last(self, embedded: Tensor, steps: int) -> Tensor:
        """The responses to the windows that end at the last `steps` places: [texts, steps, filters]."""
        parts = []
        for (width, kernel), bias in zip(self.kernels(self.weight), self.biases(), strict=True):
            read = embedded[:, -(steps + width - 1) :]
            if read.size(1) < width:
                parts.append(bias.new_zeros(len(read), steps, len(bias), dtype=precision(bias)))
            else:
                responses = (
                    F.linear(_windows(read, width), kernel, bias).relu().view(len(read), -1, len(bias))
                )
                parts.append(F.pad(responses, (0, 0, steps - responses.size(1), 0)))
        return torch.cat(parts, dim=2)

    def kernels(self, weight: Tensor) -> Iterator[tuple[int, Tensor]]:
        """Each width, and its part of `weight` as [filters, width x size]."""
        parts = weight.split([count * width * self.size for width, count in self.groups])
        return (
            (width, part.view(count, -1)) for (width, count), part in zip(self.groups, parts, strict=True)
        )

    def biases(self) -> Sequence[Tensor]:
        return self.bias.split([count for _, count in self.groups])  # type: ignore[no-any-return]


def _windows(embedded: Tensor, width: int) -> Tensor:
    """[texts x windows, width x size]."""
    size = embedded.size(2)
    return embedded.flatten(1).unfold(1, width * size, size).flatten(0, 1).contiguous()


class _Maxima(torch.autograd.Function):
    """Only a filter's best window has a gradient, so the backward pass touches no other."""

    @staticmethod
    def forward(ctx: Any, embedded: Tensor, weight: Tensor, lengths: Tensor, layer: Convolutions) -> Tensor:
        maxima = embedded.new_full((len(embedded), len(layer.bias)), convolutions_cpu.NO_WINDOW)
        places, first = torch.zeros_like(maxima, dtype=torch.int32), 0
        inputs = embedded.to(precision(embedded))
        for width, kernel in layer.kernels(weight.to(inputs.dtype)):
            if width <= inputs.size(1):
                responses = product(_windows(inputs, width), kernel.T).view(len(inputs), -1, len(kernel))
                convolutions_cpu.pool(responses, lengths, width, first, maxima, places)
            first += len(kernel)
        ctx.save_for_backward(embedded, weight, places)
        ctx.groups = layer.groups
        return maxima

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        embedded, weight, places = ctx.saved_tensors
        return *convolutions_cpu.gradients(embedded, weight, ctx.groups, places, upstream), None, None
