"""The only token loop."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.models.generator import START, Generator

# Bounds the memory of one pass: a Transformer keeps this many features of each layer.
FEATURES_AT_ONCE = 1 << 25
MOST_ROWS = 4096


class Choice(NamedTuple):
    tokens: Tensor
    log_probs: Tensor
    # Where texts branch: the row that each token continues, and the text that it makes. Rows may repeat.
    branches: tuple[Tensor, Tensor] | None = None
    soft: Tensor | None = None  # [rows, vocabulary], which the generator then reads in place of `tokens`


# From features [rows, hidden], the texts that those rows belong to, and the step.
Choose = Callable[[Tensor, Tensor, int], Choice]


def decode(
    generator: Generator, count: int, choose: Choose, prefixes: Batch | None = None, roots: int | None = None
) -> tuple[Batch, Tensor]:
    """`count` texts that start with `prefixes`, and the log-probability of each chosen token, else 0.

    With `roots`, only that many texts start, and the others stay empty unless a branch makes them.
    """
    shape, device = generator.shape, generator.device
    tokens = torch.zeros(count, shape.longest, dtype=torch.long, device=device)
    mask, log_probs = torch.zeros_like(tokens, dtype=torch.bool), torch.zeros(tokens.shape, device=device)
    texts = torch.arange(count if roots is None else roots, device=device)
    inputs, state = torch.full_like(texts, START), generator.start(len(texts))
    for step in range(shape.longest):
        features, state = generator.step(inputs, state)
        chosen, log_prob, branches, soft = choose(features, texts, step)
        rows = None
        if branches is not None:
            rows, parents, texts = branches[0], texts[branches[0]], branches[1]
            for record in (tokens, log_probs, mask):
                record[texts, :step] = record[parents, :step]
        if prefixes is not None and step < prefixes.mask.size(1):
            given = prefixes.mask[texts, step]
            chosen, log_prob = prefixes.tokens[texts, step].where(given, chosen), log_prob.where(~given, 0)
        tokens[texts, step], log_probs[texts, step], mask[texts, step] = chosen, log_prob, True
        inputs = chosen if soft is None else soft
        if shape.end is not None and len(going := (chosen != shape.end).nonzero()[:, 0]) < len(texts):
            if not len(going):
                break
            texts, inputs, rows = texts[going], inputs[going], going if rows is None else rows[going]
        if rows is not None:
            state = generator.select(state, rows)
    return Batch(tokens[:, : step + 1], mask[:, : step + 1]), log_probs[:, : step + 1]


def rows_at_once(generator: Generator) -> int:
    shape = generator.shape
    return min(MOST_ROWS, -(-FEATURES_AT_ONCE // (shape.longest * shape.hidden * shape.layers)))
