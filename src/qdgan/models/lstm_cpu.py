"""A small LSTM layer, compiled for the CPU.

torch's threads meet after every step, which at the papers' sizes takes longer than the arithmetic. Here each
thread takes whole texts. Gates are in torch's order: input, forget, candidate, output.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor, nn

from qdgan.models.kernels import Array, exp, f32, inline, kernel, launch


def suits(inputs: Tensor) -> bool:
    """Past this size the weights leave the fastest cache, and matrix products win."""
    return inputs.is_cpu and inputs.size(2) <= 48 and inputs.size(2) % 4 == 0


def run(layer: nn.Module, inputs: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    input_weight, weight, input_bias, bias = layer.parameters()
    with torch.autocast("cpu", enabled=False):
        driven = F.linear(inputs.float(), input_weight, input_bias + bias)
    results: tuple[Tensor, Tensor] = _Recurrence.apply(driven, weight.T.contiguous(), output, cell)
    return results


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, driven: Tensor, weight: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        gates = driven.clone()  # [rows, steps, 4 hidden]
        outputs, cells = driven.new_empty(2, len(driven), driven.size(1) + 1, len(weight))
        outputs[:, 0], cells[:, 0] = output, cell
        launch(_forward, gates, weight.detach(), outputs, cells)
        ctx.save_for_backward(gates, weight, outputs, cells)
        return outputs[:, 1:].contiguous(), cells[:, -1].clone()

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor, d_cell: Tensor) -> tuple[Tensor, ...]:
        gates, weight, outputs, cells = ctx.saved_tensors
        d_gates, d_cell = torch.empty_like(gates), d_cell.clone(memory_format=torch.contiguous_format)
        d_output = torch.zeros_like(d_cell)
        launch(_backward, gates, weight.detach(), cells, d_outputs.contiguous(), d_gates, d_output, d_cell)
        return d_gates, outputs[:, :-1].flatten(0, 1).T @ d_gates.flatten(0, 1), d_output, d_cell


@inline
def _sigmoid(x: Any) -> Any:
    small = exp(-np.abs(x))
    return (f32(1) if x > 0 else small) / (f32(1) + small)


@inline
def _tanh(x: Any) -> Any:
    return f32(2) * _sigmoid(f32(2) * x) - f32(1)


@inline
def _forward_step(gates: Array, weight: Array, h: Array, c: Array, new_h: Array, new_c: Array) -> None:
    size = len(h)
    for k in range(0, size, 4):  # four at a time, so that the gates are loaded and stored less often
        h0, h1, h2, h3 = h[k], h[k + 1], h[k + 2], h[k + 3]
        w0, w1, w2, w3 = weight[k], weight[k + 1], weight[k + 2], weight[k + 3]
        for j in range(len(gates)):
            gates[j] += h0 * w0[j] + h1 * w1[j] + h2 * w2[j] + h3 * w3[j]
    i, f, g, o = gates[:size], gates[size : 2 * size], gates[2 * size : 3 * size], gates[3 * size :]
    for j in range(size):
        g[j] *= f32(2)  # tanh(x) = 2 sigmoid(2x) - 1, so that one long loop serves all four gates
    for j in range(len(gates)):
        gates[j] = _sigmoid(gates[j])
    for j in range(size):
        g[j] = f32(2) * g[j] - f32(1)
        new_c[j] = f[j] * c[j] + i[j] * g[j]
    for j in range(size):
        new_h[j] = o[j] * _tanh(new_c[j])


@inline
def _backward_step(
    gates: Array,
    weight: Array,
    c: Array,
    new_c: Array,
    upstream: Array,
    d_gates: Array,
    d_h: Array,
    d_c: Array,
) -> None:
    """`d_h` and `d_c` come in as the gradients of the state after this step, and leave as those before it."""
    size, one = len(c), f32(1)
    i, f, g, o = gates[:size], gates[size : 2 * size], gates[2 * size : 3 * size], gates[3 * size :]
    d_i, d_f, d_g, d_o = (
        d_gates[:size],
        d_gates[size : 2 * size],
        d_gates[2 * size : 3 * size],
        d_gates[3 * size :],
    )
    for j in range(size):
        squashed, d = _tanh(new_c[j]), d_h[j] + upstream[j]
        d_o[j] = d * squashed * o[j] * (one - o[j])
        d_c[j] += d * o[j] * (one - squashed * squashed)
    for j in range(size):
        d_i[j] = d_c[j] * g[j] * i[j] * (one - i[j])
        d_g[j] = d_c[j] * i[j] * (one - g[j] * g[j])
    for j in range(size):
        d_f[j] = d_c[j] * c[j] * f[j] * (one - f[j])
        d_c[j] *= f[j]
    for k in range(size):
        total, w = f32(0), weight[k]
        for j in range(len(w)):
            total += d_gates[j] * w[j]
        d_h[k] = total


@kernel
def _forward(gates: Array, weight: Array, h: Array, c: Array) -> None:
    for row in prange(len(gates)):
        for t in range(gates.shape[1]):
            _forward_step(gates[row, t], weight, h[row, t], c[row, t], h[row, t + 1], c[row, t + 1])


@kernel
def _backward(
    gates: Array, weight: Array, c: Array, upstream: Array, d_gates: Array, d_h: Array, d_c: Array
) -> None:
    for row in prange(len(gates)):
        for t in range(gates.shape[1] - 1, -1, -1):
            _backward_step(
                gates[row, t],
                weight,
                c[row, t],
                c[row, t + 1],
                upstream[row, t],
                d_gates[row, t],
                d_h[row],
                d_c[row],
            )
