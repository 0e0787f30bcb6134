"""A network's tensors by name. One that two layers share, such as a tied embedding, appears once."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def weights_of(network: nn.Module) -> dict[str, Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}


@torch.no_grad()
def load_weights(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    own = weights_of(network)
    if {name: tensor.shape for name, tensor in own.items()} != {name: w.shape for name, w in weights.items()}:
        raise ValueError("its tensors are those of another network")
    for name, tensor in own.items():
        tensor.copy_(weights[name])
