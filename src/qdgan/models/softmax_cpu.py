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
def _exponentiate(row: Array, bias: Array, top: Any) -> Any:
    """Overwrite logits with their masses, and return the sum."""
    total = f32(0)
    for v in range(len(row)):
        mass = _exp(_widen(row[v]) + bias[v] - top)
        row[v] = _narrow(mass, row)
        total += mass
    return total


@inline
def _normalise_row(row: Array, bias: Array, target: int) -> tuple[Any, Any]:
    top = _largest(row, bias)
    at_target = _widen(row[target]) + bias[target] - top
    total = _exponentiate(row, bias, top)
    # From the unrounded mass, since 1 - p loses its digits in bfloat16 where p is near 1.
    row[target] = _narrow(_exp(at_target) - total, row)
    return at_target - np.log(total), total


@inline
def _search(masses: Array, left: float) -> tuple[int, float]:
    """Where the running sum passes `left`, and what is left there. Never an entry without mass."""
    found, rest = 0, 0.0
    for i in range(len(masses)):
        if masses[i] > 0:
            found, rest = i, left
        left -= masses[i]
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
    return token, np.log(row[token] / total)


# Each row's work is a function of its own: in the body of a `prange`, Numba drops some stores as dead code.
@kernel
def _normalise(logits: Array, bias: Array, targets: Array, log_probs: Array, totals: Array) -> None:
    for i in prange(len(logits)):
        log_probs[i], totals[i] = _normalise_row(logits[i], bias, targets[i])


@kernel
def _draw(logits: Array, bias: Array, uniforms: Array, spans: Array, tokens: Array, log_probs: Array) -> None:
    for i in prange(len(logits)):
        tokens[i], log_probs[i] = _draw_row(logits[i], bias, uniforms[i], spans[i])


def _run(compiled: Callable[..., None], *tensors: Tensor) -> None:
    numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    compiled(*((t.view(torch.uint16) if t.dtype == torch.bfloat16 else t).numpy() for t in tensors))


def normalise(logits: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    log_probs, totals = bias.new_empty(len(logits)), bias.new_empty(len(logits))
    _run(_normalise, logits, bias, targets, log_probs, totals)
    return log_probs, totals


def draw(logits: Tensor, bias: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    tokens, log_probs = torch.empty(len(logits), dtype=torch.long), bias.new_empty(len(logits))
    spans = bias.new_empty(len(logits), -(-len(bias) // SPAN))
    _run(_draw, logits, bias, uniforms, spans, tokens, log_probs)
    return tokens, log_probs
