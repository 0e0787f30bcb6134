"""The row operations of `softmax`, compiled for the CPU: each reads a block of logits while it is in cache.

NumPy has no bfloat16, so such logits arrive as their bits, in uint16.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba import njit, prange, types
from numba.extending import overload
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]
f32 = np.float32

ROWS_PER_TASK = 32  # fixed, so that sums do not depend on the number of threads
SPAN = 256  # a draw finds its span of the vocabulary first, then its token

# Starting Numba's threads resets the count of the OpenMP pool that it shares with torch.
_threads = torch.get_num_threads()
numba.get_num_threads()
torch.set_num_threads(_threads)

inline = njit(fastmath=True, forceinline=True)
kernel = njit(fastmath=True, parallel=True, cache=True, nogil=True)


def _widen(stored: Any) -> Any:
    """A stored logit as float32."""


@overload(_widen, jit_options={"forceinline": True})
def _(stored):  # type: ignore[no-untyped-def]
    if stored == types.uint16:
        return lambda stored: np.uint32(np.uint32(stored) << 16).view(np.float32)
    return lambda stored: stored


def _narrow(value: Any, like: Any) -> Any:
    """A float32 in the form that the array `like` stores."""


@overload(_narrow, jit_options={"forceinline": True})
def _(value, like):  # type: ignore[no-untyped-def]
    if like.dtype == types.uint16:
        return lambda value, like: np.uint16(np.uint32(f32(value).view(np.uint32) + 0x8000) >> 16)
    return lambda value, like: value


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
        top = max(top, _flip(f32(_widen(row[v]) + bias[v]).view(np.int32)))
    return np.int32(_flip(top)).view(np.float32)


@inline
def _mass(row: Array, bias: Array, top: Any) -> Any:
    total = f32(0)
    for v in range(len(row)):
        total += _exp(_widen(row[v]) + bias[v] - top)
    return total


@kernel
def _normalise(logits: Array, bias: Array, targets: Array, log_probs: Array, log_totals: Array) -> None:
    for i in prange(len(logits)):
        row = logits[i]
        top = _largest(row, bias)
        log_totals[i] = top + np.log(_mass(row, bias, top))
        log_probs[i] = _widen(row[targets[i]]) + bias[targets[i]] - log_totals[i]


@inline
def _differentiate_row(row: Array, bias: Array, target: int, log_total: Any, scale: Any, sums: Array) -> None:
    # Taken before rounding, since 1 - p loses its digits in bfloat16 where p is near 1.
    at_target = scale * (np.exp(_widen(row[target]) + bias[target] - log_total) - f32(1))
    for v in range(len(row)):
        gradient = scale * _exp(_widen(row[v]) + bias[v] - log_total)
        sums[v] += gradient
        row[v] = _narrow(gradient, row)
    row[target] = _narrow(at_target, row)
    sums[target] -= scale


@kernel
def _differentiate(
    logits: Array, bias: Array, targets: Array, log_totals: Array, upstream: Array, sums: Array
) -> None:
    for task in prange(len(sums)):
        for i in range(task * ROWS_PER_TASK, min((task + 1) * ROWS_PER_TASK, len(logits))):
            # A function of its own: written here, Numba takes the store at the target for dead code.
            _differentiate_row(logits[i], bias, targets[i], log_totals[i], -upstream[i], sums[task])


@kernel
def _draw(logits: Array, bias: Array, uniforms: Array, spans: Array, tokens: Array, log_probs: Array) -> None:
    for i in prange(len(logits)):
        row, masses = logits[i], spans[i]
        top = _largest(row, bias)
        total = 0.0
        for s in range(len(masses)):
            masses[s] = _mass(row[s * SPAN : (s + 1) * SPAN], bias[s * SPAN : (s + 1) * SPAN], top)
            total += masses[s]
        # Both searches settle on the last entry that has mass, so rounding never picks an impossible token.
        left, span, within = uniforms[i] * total, 0, 0.0
        for s in range(len(masses)):
            if masses[s] > 0 and left >= 0:
                span, within = s, left
            left -= masses[s]
        token = 0
        for v in range(span * SPAN, min((span + 1) * SPAN, len(row))):
            mass = _exp(_widen(row[v]) + bias[v] - top)
            if mass > 0:
                token = v
            within -= mass
            if within < 0:
                break
        tokens[i] = token
        log_probs[i] = _widen(row[token]) + bias[token] - top - np.log(total)


def _run(compiled: Callable[..., None], *tensors: Tensor) -> None:
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    compiled(*((t.view(torch.uint16) if t.dtype == torch.bfloat16 else t).numpy() for t in tensors))


def normalise(logits: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    log_probs, log_totals = bias.new_empty(len(logits)), bias.new_empty(len(logits))
    _run(_normalise, logits, bias, targets, log_probs, log_totals)
    return log_probs, log_totals


def differentiate(
    logits: Tensor, bias: Tensor, targets: Tensor, log_totals: Tensor, upstream: Tensor
) -> Tensor:
    sums = bias.new_zeros(-(-len(logits) // ROWS_PER_TASK), len(bias))
    _run(_differentiate, logits, bias, targets, log_totals, upstream, sums)
    return sums.sum(0)


def draw(logits: Tensor, bias: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    tokens, log_probs = torch.empty(len(logits), dtype=torch.long), bias.new_empty(len(logits))
    spans = bias.new_empty(len(logits), -(-len(bias) // SPAN))
    _run(_draw, logits, bias, uniforms, spans, tokens, log_probs)
    return tokens, log_probs
