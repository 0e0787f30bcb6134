"""The only token loop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.models.generator import START, Generator

# From features [rows, hidden], the texts that those rows belong to, and the step:
# the next tokens [rows] and their log-probabilities.
Choose = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]

# Bounds the memory of one pass: a Transformer keeps this many features of each layer.
FEATURES_AT_ONCE = 1 << 25
MOST_ROWS = 4096


def decode(
    generator: Generator, count: int, choose: Choose, prefixes: Batch | None = None
) -> tuple[Batch, Tensor]:
    """`count` texts that start with `prefixes`, and the log-probability of each chosen token, else 0."""
    shape, device = generator.shape, generator.device
    tokens = torch.zeros(count, shape.longest, dtype=torch.long, device=device)
    mask, log_probs = torch.zeros_like(tokens, dtype=torch.bool), torch.zeros(tokens.shape, device=device)
    texts, state = torch.arange(count, device=device), generator.start(count)
    chosen = torch.full_like(texts, START)
    for step in range(shape.longest):
        features, state = generator.step(chosen, state)
        chosen, log_prob = choose(features, texts, step)
        if prefixes is not None and step < prefixes.mask.size(1):
            given = prefixes.mask[texts, step]
            chosen, log_prob = prefixes.tokens[texts, step].where(given, chosen), log_prob.where(~given, 0)
        tokens[texts, step], log_probs[texts, step], mask[texts, step] = chosen, log_prob, True
        if shape.end is not None and len(going := (chosen != shape.end).nonzero()[:, 0]) < len(texts):
            if not len(going):
                break
            texts, chosen, state = texts[going], chosen[going], generator.select(state, going)
    return Batch(tokens[:, : step + 1], mask[:, : step + 1]), log_probs[:, : step + 1]


@dataclass(frozen=True)
class Samples:
    tokens: Tokens
    nll: NDArray[np.float64]  # of each text, under the distribution that it was drawn from
    cut: NDArray[np.bool_]  # which texts reached the length limit before their end


def rows_at_once(generator: Generator) -> int:
    shape = generator.shape
    return min(MOST_ROWS, -(-FEATURES_AT_ONCE // (shape.longest * shape.hidden * shape.layers)))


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
    return lambda features, texts, step: generator.output.draw(features, uniforms[texts, step], temperature)
