"""Tokens in padded batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from qdgan.data.tokens import Indices, Tokens

# Texts are sorted by length within pools of this many batches: little padding, yet new batches each epoch.
POOL = 8
TOKENS_TO_SCORE_AT_ONCE = 8192


@dataclass(frozen=True)
class Batch:
    tokens: Tensor  # [texts, steps]
    mask: Tensor  # [texts, steps], false at the padding that follows a text

    @classmethod
    def of(cls, texts: Tokens, rows: Indices | None, device: torch.device) -> Self:
        """These rows, or all."""
        rows = np.arange(len(texts)) if rows is None else rows
        lengths = texts.lengths[rows]
        steps = np.arange(lengths.max())
        mask = steps < lengths[:, None]
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = texts.ids[(texts.starts[rows, None] + steps)[mask]]
        return cls(torch.from_numpy(tokens).to(device), torch.from_numpy(mask).to(device))

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> Self:
        steps = max(batch.mask.size(1) for batch in batches)
        parts = zip(*((batch.tokens, batch.mask) for batch in batches), strict=True)
        return cls(*(torch.cat([F.pad(t, (0, steps - t.size(1))) for t in part]) for part in parts))

    def select(self, rows: Tensor | slice) -> "Batch":
        """These rows, with no more padding than they need."""
        mask = self.mask[rows]
        steps = int(mask.sum(1).max())
        return Batch(self.tokens[rows][:, :steps], mask[:, :steps])

    def unpadded(self) -> Tokens:
        return Tokens(self.tokens[self.mask].int().cpu().numpy(), self.mask.sum(1).cpu().numpy())


def shuffled_batches(texts: Tokens, size: int, rng: np.random.Generator) -> list[Indices]:
    """The rows of each batch of an epoch. The batches differ in size by one text at most."""
    batches = np.array_split(rng.permutation(len(texts)), -(-len(texts) // size))
    for first in range(0, len(batches), POOL):
        pool = np.concatenate(batches[first : first + POOL])
        pool = pool[np.argsort(texts.lengths[pool], kind="stable")]
        batches[first : first + POOL] = np.array_split(pool, min(POOL, len(batches) - first))
    return [batches[i] for i in rng.permutation(len(batches))]


def sorted_batches(texts: Tokens) -> list[Indices]:
    """The rows of batches for scoring, longest texts first."""
    order, batches = np.argsort(-texts.lengths, kind="stable"), []
    while len(order):
        size = -(-TOKENS_TO_SCORE_AT_ONCE // texts.lengths[order[0]])
        batches.append(order[:size])
        order = order[size:]
    return batches
