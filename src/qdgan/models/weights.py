"""A network's tensors by name. One that two layers share, such as a tied embedding, appears once."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

RANDOM_FILLS = {Tensor.uniform_, nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_}


class Unfilled(TorchFunctionMode):
    """Networks built inside this block draw no first weights, for they are to be loaded or only counted."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in RANDOM_FILLS:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def weights_of(network: nn.Module) -> dict[str, Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}


@torch.no_grad()
def load_weights(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    own = weights_of(network)
    if {name: tensor.shape for name, tensor in own.items()} != {name: w.shape for name, w in weights.items()}:
        raise ValueError("its tensors are those of another network")
    for name, tensor in own.items():
        tensor.copy_(weights[name])
