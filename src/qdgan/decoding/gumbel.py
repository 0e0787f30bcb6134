"""Straight-through Gumbel-softmax: true samples, through which a gradient reaches the generator."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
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


class Relaxed(NamedTuple):
    texts: Batch
    embedded: Tensor  # [texts, steps, size], with gradients
    # Of each text's decisions to end or go on. No relaxed token tells what a longer or shorter text would
    # have been, so that gradient has to be REINFORCE's.
    length_log_probs: Tensor


def relaxed_samples(
    generator: Generator, blanks: Batch, temperature: float, table: Tensor, longest: int | None = None
) -> Relaxed:
    """A sample for each row of `blanks`, which has no tokens but may have prompts, embedded by `table`."""
    steps, decisions, end, count = [], [], generator.shape.end, len(blanks.tokens)
    is_end = torch.arange(len(table), device=table.device) == (-1 if end is None else end)

    def choose(features: Tensor, texts: Tensor, written: Tensor) -> Choice:
        logits = generator.output(features).float()
        words = logits.where(generator.output.writable & ~is_end, IMPOSSIBLE)
        tokens, one_hot = straight_through(words, temperature)
        if end is not None:
            log_odds = logits[:, end] - words.logsumexp(1)
            ends = torch.rand_like(log_odds) < log_odds.sigmoid()
            tokens, one_hot = tokens.where(~ends, end), one_hot.where(~ends[:, None], is_end)
            decisions.append(of_all(texts, F.logsigmoid(log_odds.where(ends, -log_odds))))
        steps.append(of_all(texts, one_hot @ table))
        return Choice(tokens, torch.zeros(len(tokens), device=tokens.device), soft=one_hot)

    def of_all(texts: Tensor, rows: Tensor) -> Tensor:
        return rows.new_zeros(count, *rows.shape[1:]).index_copy(0, texts, rows)

    texts, _ = decode(generator, blanks, choose, longest=longest)
    return Relaxed(texts, torch.stack(steps, dim=1), sum(decisions, table.new_zeros(count)))
