"""Matrix products in the precision of the moment, for code that writes its own gradients."""

import torch
from torch import Tensor

# The product that `@` calls leaves out AVX-512 on AMD processors, so oneDNN's is twice as fast there.
USE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def precision(like: Tensor) -> torch.dtype:
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight + bias`, without a gradient."""
    if inputs.is_cpu and inputs.dtype == torch.float32 and USE_ONEDNN:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight.T, bias, "none", [], "")
        return result
    return inputs @ weight if bias is None else torch.addmm(bias.to(inputs.dtype), inputs, weight)
