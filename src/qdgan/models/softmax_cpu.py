"""The row operations of `softmax`, compiled for the CPU: each reads its logits while they are in cache."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from qdgan.models.compiled import Array, f32, inline, kernel, narrow, run, widen

SPAN = 256  # a draw finds its span of the vocabulary first, then its token


@inline
def _exp(x: Any) -> Any:
    """e^x for x <= 0, within 4e-6 of its value. Unlike the C library's, a loop over it vectorises."""
    power = max(x * f32(1.4426950409), f32(-127))
    whole = np.rint(power)
    f = power - whole
    # The best fit of degree 4 to 2^f on [-1/2, 1/2]; 2^whole is built from its bits, and is 0 at -127.
    fit = f32(0.99999926) + f * (
        f32(0.69312181) + f * (f32(0.24024745) + f * (f32(0.05591786) + f * f32(0.00957010)))
    )
    return fit * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inline
def _flip(bits: Any) -> Any:
    """A float32's bits as an integer of the same rank, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inline
def _largest(row: Array, bias: Array) -> Any:
    # Only the maximum of integers vectorises.
    top = np.int32(-(2**31))
    for v in range(len(row)):
        top = max(top, _flip(f32(widen(row[v]) + bias[v]).view(np.int32)))
    return np.int32(_flip(top)).view(np.float32)


@inline
def _exponentiate(row: Array, bias: Array, top: Any) -> Any:
    """Overwrite logits with their masses, and return the sum."""
    total = f32(0)
    for v in range(len(row)):
        mass = _exp(widen(row[v]) + bias[v] - top)
        row[v] = narrow(mass, row)
        total += mass
    return total


@inline
def _normalise_row(row: Array, bias: Array, target: int) -> tuple[Any, Any]:
    top = _largest(row, bias)
    at_target = widen(row[target]) + bias[target] - top
    total = _exponentiate(row, bias, top)
    # From the unrounded mass, since 1 - p loses its digits in bfloat16 where p is near 1.
    row[target] = narrow(_exp(at_target) - total, row)
    return at_target - np.log(total), total


@inline
def _search(masses: Array, left: float) -> tuple[int, float]:
    """Where the running sum passes `left`, and what is left there. Never an entry without mass."""
    found, rest = 0, 0.0
    for i in range(len(masses)):
        if masses[i] > 0:
            found, rest = i, left
        left -= widen(masses[i])
        if left < 0:
            break
    return found, rest


@inline
def _draw_row(row: Array, bias: Array, uniform: float, spans: Array) -> tuple[int, Any]:
    top, total = _largest(row, bias), 0.0
    for s in range(len(spans)):
        spans[s] = _exponentiate(row[s * SPAN : (s + 1) * SPAN], bias[s * SPAN : (s + 1) * SPAN], top)
        total += spans[s]
    span, left = _search(spans, uniform * total)
    token = span * SPAN + _search(row[span * SPAN : (span + 1) * SPAN], left)[0]
    return token, np.log(widen(row[token]) / total)


@inline
def _log_total(row: Array, bias: Array) -> Any:
    top, total = _largest(row, bias), f32(0)
    for v in range(len(row)):
        total += _exp(widen(row[v]) + bias[v] - top)
    return top + np.log(total)


@inline
def _diverge_row(row: Array, bias: Array, other: Array, other_bias: Array) -> Any:
    top, total, weighted = _largest(row, bias), f32(0), f32(0)
    for v in range(len(row)):
        logit = widen(row[v]) + bias[v]
        mass = _exp(logit - top)
        total += mass
        weighted += mass * (logit - widen(other[v]) - other_bias[v])
    mean_gap, log_total = weighted / total, top + np.log(total)
    for v in range(len(row)):
        logit = widen(row[v]) + bias[v]
        row[v] = narrow(_exp(logit - log_total) * (logit - widen(other[v]) - other_bias[v] - mean_gap), row)
    return mean_gap - log_total + _log_total(other, other_bias)


@kernel
def _diverge(logits: Array, bias: Array, others: Array, other_bias: Array, divergences: Array) -> None:
    for i in prange(len(logits)):
        divergences[i] = _diverge_row(logits[i], bias, others[i], other_bias)


@kernel
def _normalise(logits: Array, bias: Array, targets: Array, log_probs: Array, totals: Array) -> None:
    for i in prange(len(logits)):
        log_probs[i], totals[i] = _normalise_row(logits[i], bias, targets[i])


@kernel
def _draw(logits: Array, bias: Array, uniforms: Array, spans: Array, tokens: Array, log_probs: Array) -> None:
    for i in prange(len(logits)):
        tokens[i], log_probs[i] = _draw_row(logits[i], bias, uniforms[i], spans[i])


def normalise(logits: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    log_probs, totals = bias.new_empty(len(logits)), bias.new_empty(len(logits))
    run(_normalise, logits, bias, targets, log_probs, totals)
    return log_probs, totals


def draw(logits: Tensor, bias: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    tokens, log_probs = torch.empty(len(logits), dtype=torch.long), bias.new_empty(len(logits))
    spans = bias.new_empty(len(logits), -(-len(bias) // SPAN))
    run(_draw, logits, bias, uniforms, spans, tokens, log_probs)
    return tokens, log_probs


def diverge(logits: Tensor, bias: Tensor, others: Tensor, other_bias: Tensor) -> Tensor:
    divergences = bias.new_empty(len(logits))
    run(_diverge, logits, bias, others, other_bias, divergences)
    return divergences
