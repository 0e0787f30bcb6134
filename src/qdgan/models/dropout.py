"""Dropout. On the CPU, torch's own spends longer on its random numbers than a small LSTM on its work."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from qdgan.jit import jit

u32 = np.uint32


@jit(nogil=True)
def _fill(mask: NDArray[np.float32], first: int, stride: int, rate: float) -> None:
    """Hashes a counter, with MurmurHash3's finaliser, so that the loop vectorises."""
    threshold, scale = u32(rate * 2**32), np.float32(1 / (1 - rate))
    for i in range(len(mask)):
        bits = u32(first + i * stride)
        bits = u32(u32(bits ^ (bits >> 16)) * 0x85EBCA6B)
        bits = u32(u32(bits ^ (bits >> 13)) * 0xC2B2AE35)
        mask[i] = scale if bits >= threshold else np.float32(0)


def dropout(features: Tensor, rate: float) -> Tensor:
    if not features.is_cpu:
        return F.dropout(features, rate)
    mask = torch.empty(features.numel(), dtype=torch.float32)
    first, stride = torch.randint(2**32, (2,)).tolist()
    _fill(mask.numpy(), first, stride | 1, rate)
    return features * mask.view(features.shape).to(features.dtype)


@contextmanager
def dropping(network: nn.Module, on: bool = True) -> Iterator[None]:
    """Dropout is on, or off, inside this block."""
    before = network.training
    network.train(on)
    try:
        yield
    finally:
        network.train(before)
