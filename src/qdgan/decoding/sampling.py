"""Drawing texts."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.decoding.loop import Choice, Choose, decode, rows_at_once
from qdgan.models.generator import Generator


@dataclass(frozen=True)
class Samples:
    tokens: Tokens
    nll: NDArray[np.float64]  # of each text, under the distribution that it was drawn from
    cut: NDArray[np.bool_]  # which texts reached the length limit before their end


@torch.no_grad()
def sample(
    generator: Generator,
    count: int,
    temperature: float,
    rng: np.random.Generator,
    prefixes: Tokens | None = None,
) -> Samples:
    """Draw texts. Each has its own random numbers, so a seed gives kindred texts at nearby temperatures."""
    parts, nll, size = [], [], rows_at_once(generator)
    for first in range(0, count, size):
        rows = np.arange(first, min(first + size, count))
        uniforms = torch.from_numpy(rng.random((len(rows), generator.shape.longest), np.float32))
        choose = _drawing(generator, uniforms.to(generator.device), temperature)
        given = None if prefixes is None else Batch.of(prefixes, rows, generator.device)
        batch, log_probs = decode(generator, len(rows), choose, given)
        parts.append(batch.unpadded())
        nll.append(-log_probs.sum(1).cpu().numpy())
    tokens = Tokens(np.concatenate([p.ids for p in parts]), np.concatenate([p.lengths for p in parts]))
    end = generator.shape.end
    cut = (tokens.ids[tokens.starts + tokens.lengths - 1] != end) & (end is not None)
    return Samples(tokens, np.concatenate(nll, dtype=np.float64), cut)


def _drawing(generator: Generator, uniforms: Tensor, temperature: float) -> Choose:
    draw = generator.output.draw
    return lambda features, texts, step: Choice(*draw(features, uniforms[texts, step], temperature))
