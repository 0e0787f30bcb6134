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
    for i in range(len(inputs)):
        if slopes[i] != 0:
            _add(d_kernel, inputs[i, offsets[i] : offsets[i] + len(d_kernel)], slopes[i])


@inline
def _input_gradients(d_inputs: Array, weight: Array, starts: Array, offsets: Array, slopes: Array) -> None:
    for f in range(len(slopes)):
        kernel = weight[starts[f] : starts[f + 1]]
        for i in range(len(d_inputs)):
            if slopes[f, i] != 0:
                _add(d_inputs[i, offsets[f, i] : offsets[f, i] + len(kernel)], kernel, slopes[f, i])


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
    tasks = -(-len(inputs) // TEXTS_A_TASK)
    for task in prange(tasks):
        rows = slice(task * TEXTS_A_TASK, (task + 1) * TEXTS_A_TASK)
        _input_gradients(d_inputs[rows], weight, starts, offsets[:, rows], slopes[:, rows])
        # In turns, since filters come in the order of their widths.
        for f in range(task, len(slopes), tasks):
            _filter_gradient(d_weight[starts[f] : starts[f + 1]], inputs, offsets[f], slopes[f])


def pool(responses: Tensor, lengths: Tensor, width: int, first: int, maxima: Tensor, places: Tensor) -> None:
    """From `responses`, [texts, windows, filters], fill the columns of `maxima` and `places` from `first`."""
    run(_pool, responses, lengths, width, first, maxima, places)


def gradients(
    embedded: Tensor, weight: Tensor, groups: Sequence[tuple[int, int]], places: Tensor, upstream: Tensor
) -> tuple[Tensor, Tensor]:
    """Of `embedded` and `weight`. `upstream` must be 0 where a text has no window."""
    size, (widths, counts) = embedded.size(2), zip(*groups, strict=True)
    starts = np.concatenate([[0], np.repeat(widths, counts).cumsum() * size])
    offsets, slopes = (places * size).T.contiguous(), upstream.T.contiguous()
    d_embedded, d_weight = torch.zeros_like(embedded), torch.empty_like(weight)
    run(_gradients, embedded.flatten(1), weight, starts, offsets, slopes, d_embedded.flatten(1), d_weight)
    return d_embedded, d_weight
