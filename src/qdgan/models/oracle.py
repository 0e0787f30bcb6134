"""The oracle: a fixed, random LSTM. Its samples are data whose true distribution is known."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from qdgan.errors import InputError
from qdgan.models.generator import Shape
from qdgan.models.lstm import LSTM

GATES = ("input_gate", "forget_gate", "candidate", "output_gate")  # in torch's order
HIDDEN = 32


def _layout(vocabulary: int, hidden: int) -> dict[str, tuple[int, ...]]:
    """The tensors of SeqGAN's oracle. Vectors are rows: a gate is `x @ W + h @ U + b`."""
    gate = {"W": (hidden, hidden), "U": (hidden, hidden), "b": (hidden,)}
    return {
        "embedding": (vocabulary, hidden),
        **{f"{name}.{part}": size for name in GATES for part, size in gate.items()},
        "output.W": (hidden, vocabulary),
        "output.b": (vocabulary,),
    }


def random_weights(vocabulary: int, rng: np.random.Generator) -> dict[str, Tensor]:
    """Every number is standard normal, as in Yu et al. (2017)."""
    layout = _layout(vocabulary, HIDDEN)
    return {name: torch.from_numpy(rng.standard_normal(size, np.float32)) for name, size in layout.items()}


def read_weights(path: Path) -> dict[str, Tensor]:
    remedy = "Give a safetensors file like the one that `qdgan data oracle` writes."
    try:
        weights = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} cannot be read as an oracle ({error}). {remedy}") from None
    sizes = {name: tuple(tensor.shape) for name, tensor in weights.items()}
    if len(sizes.get("embedding", ())) != 2 or sizes != _layout(*sizes["embedding"]):
        raise InputError(f"{path} does not hold an oracle's tensors. {remedy}")
    return weights


def build_oracle(weights: dict[str, Tensor], length: int) -> LSTM:
    vocabulary, hidden = weights["embedding"].shape
    oracle = LSTM(Shape("lstm", vocabulary, hidden, layers=1, end=None, longest=length))
    stacked = {part: torch.cat([weights[f"{gate}.{part}"] for gate in GATES], -1) for part in "WUb"}
    oracle.load_state_dict(
        {
            "embedding.weight": weights["embedding"],
            "layers.0.weight_ih_l0": stacked["W"].T,
            "layers.0.weight_hh_l0": stacked["U"].T,
            "layers.0.bias_ih_l0": stacked["b"],
            "layers.0.bias_hh_l0": torch.zeros(4 * hidden),
            "output.weight": weights["output.W"],
            "output.bias": weights["output.b"],
            "output.writable": oracle.output.writable,
        }
    )
    return oracle.eval().requires_grad_(False)
