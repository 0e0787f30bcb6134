"""Straight-through Gumbel-softmax: true samples, through which a gradient reaches the generator."""

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.decoding.loop import Choice, decode
from qdgan.models.generator import Generator
from qdgan.models.output import IMPOSSIBLE


def straight_through(logits: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """A token from each row's softmax, and its one-hot vector, whose gradient is the relaxed sample's."""
    uniforms = torch.rand(logits.shape, device=logits.device).clamp_(min=1e-20)  # float32: half gives NaN
    relaxed = (logits.float() - uniforms.log_().neg_().log_()).div(temperature).softmax(1)
    tokens = relaxed.argmax(1)
    return tokens, (relaxed - relaxed.detach()).scatter_add(
        1, tokens[:, None], torch.ones_like(relaxed[:, :1])
    )


def relaxed_samples(
    generator: Generator, count: int, temperature: float, table: Tensor
) -> tuple[Batch, Tensor]:
    """`count` samples, and their rows of the embedding `table`, [texts, steps, size], with gradients."""
    steps = []

    def choose(features: Tensor, texts: Tensor, step: int) -> Choice:
        logits = generator.output(features).where(generator.output.writable, IMPOSSIBLE)
        tokens, one_hot = straight_through(logits, temperature)
        embedded = one_hot @ table
        steps.append(embedded.new_zeros(count, table.size(1)).index_copy(0, texts, embedded))
        return Choice(tokens, torch.zeros(len(tokens), device=tokens.device), soft=one_hot)

    texts, _ = decode(generator, count, choose)
    return texts, torch.stack(steps, dim=1)
