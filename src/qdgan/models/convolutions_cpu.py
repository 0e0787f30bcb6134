"""The maximum over windows, and its gradient, compiled for the CPU."""

from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from qdgan.models.compiled import Array, inline, kernel, run, widen

NO_WINDOW = -1e30
TEXTS_A_TASK = 16  # their gradients stay in cache while the filters stream past


@inline
def _pool_text(responses: Array, maxima: Array, places: Array) -> None:
    for place in range(len(responses)):
        row = responses[place]
        for f in range(len(row)):
            value = widen(row[f])
            places[f] = np.int32(place) if value > maxima[f] else places[f]
            maxima[f] = value if value > maxima[f] else maxima[f]


@kernel
def _pool(responses: Array, lengths: Array, width: int, first: int, maxima: Array, places: Array) -> None:
    last = first + responses.shape[2]
    for i in prange(len(responses)):
        _pool_text(
            responses[i, : max(0, lengths[i] - width + 1)], maxima[i, first:last], places[i, first:last]
        )


@inline
def _add(target: Array, source: Array, scale: float) -> None:
    for j in range(len(target)):
        target[j] += scale * source[j]


@inline
def _filter_gradient(d_kernel: Array, inputs: Array, offsets: Array, slopes: Array) -> None:
    d_kernel[:] = 0
    for i in range(len(slopes)):
        if slopes[i] != 0:
            _add(d_kernel, inputs[offsets[i] : offsets[i] + len(d_kernel)], slopes[i])


@inline
def _input_gradient(d_inputs: Array, kernel: Array, offsets: Array, slopes: Array) -> None:
    for i in range(len(slopes)):
        if slopes[i] != 0:
            _add(d_inputs[offsets[i] : offsets[i] + len(kernel)], kernel, slopes[i])


@kernel
def _gradients(
    inputs: Array,
    weight: Array,
    starts: Array,
    offsets: Array,
    slopes: Array,
    d_inputs: Array,
    d_weight: Array,
) -> None:
    tasks = -(-slopes.shape[1] // TEXTS_A_TASK)
    for task in prange(tasks):
        first, last = task * TEXTS_A_TASK, (task + 1) * TEXTS_A_TASK
        for f in range(len(slopes)):
            low, high = starts[f], starts[f + 1]
            _input_gradient(d_inputs, weight[low:high], offsets[f, first:last], slopes[f, first:last])
            if f % tasks == task:  # in turns, since wide filters lie together
                _filter_gradient(d_weight[low:high], inputs, offsets[f], slopes[f])


def pool(responses: Tensor, lengths: Tensor, width: int, first: int, maxima: Tensor, places: Tensor) -> None:
    """From `responses`, [texts, windows, filters], fill the columns of `maxima` and `places` from `first`."""
    run(_pool, responses, lengths, width, first, maxima, places)


def gradients(
    embedded: Tensor, weight: Tensor, groups: Sequence[tuple[int, int]], places: Tensor, upstream: Tensor
) -> tuple[Tensor, Tensor]:
    """Of `embedded` and `weight`. `upstream` must be 0 where a text has no window."""
    size, (widths, counts) = embedded.size(2), zip(*groups, strict=True)
    starts = np.concatenate([[0], np.repeat(widths, counts).cumsum() * size])
    firsts = torch.arange(len(embedded))[:, None] * embedded.size(1)
    offsets, slopes = ((firsts + places) * size).T.contiguous(), upstream.T.contiguous()  # [filters, texts]
    d_embedded, d_weight = torch.zeros_like(embedded), torch.empty_like(weight)
    run(_gradients, embedded.flatten(), weight, starts, offsets, slopes, d_embedded.flatten(), d_weight)
    return d_embedded, d_weight
