"""Tokens in padded batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from qdgan.data.tokens import Indices, Tokens

# Texts are sorted by length within pools of this many batches: little padding, yet new batches each epoch.
POOL = 8
PROMPT_POOL = 64  # prompts vary far more in length, and cost more
TOKENS_TO_SCORE_AT_ONCE = 8192


@dataclass(frozen=True)
class Batch:
    tokens: Tensor  # [texts, steps]
    mask: Tensor  # [texts, steps], false at the padding that follows a text
    prompts: Batch | None = None  # what each text replies to
    # A generator's state once it has read the prompts, where several passes share it.
    start: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, texts: Tokens, rows: Indices | None, device: torch.device) -> Self:
        """These rows, or all."""
        rows = np.arange(len(texts)) if rows is None else rows
        lengths = texts.lengths[rows]
        steps = np.arange(lengths.max())
        mask = steps < lengths[:, None]
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = texts.ids[(texts.starts[rows, None] + steps)[mask]]
        prompts = None if texts.prompts is None else cls.of(texts.prompts, rows, device)
        return cls(torch.from_numpy(tokens).to(device), torch.from_numpy(mask).to(device), prompts)

    @classmethod
    def blank(cls, count: int, device: torch.device) -> Self:
        """Texts that have not begun."""
        nothing = torch.zeros(count, 0, dtype=torch.long, device=device)
        return cls(nothing, nothing.bool())

    @classmethod
    def join(cls, batches: Sequence[Batch]) -> Self:
        steps = max(batch.mask.size(1) for batch in batches)
        parts = zip(*((batch.tokens, batch.mask) for batch in batches), strict=True)
        tokens, mask = (torch.cat([F.pad(t, (0, steps - t.size(1))) for t in part]) for part in parts)
        prompts = [batch.prompts for batch in batches if batch.prompts is not None]
        return cls(tokens, mask, cls.join(prompts) if prompts else None)

    def select(self, rows: Tensor | slice) -> Batch:
        """These rows, with no more padding than they need."""
        mask = self.mask[rows]
        steps = int(mask.sum(1).max())
        prompts = None if self.prompts is None else self.prompts.select(rows)
        return Batch(self.tokens[rows][:, :steps], mask[:, :steps], prompts)

    def first(self, steps: int | None) -> Batch:
        """So many tokens of each text. With 0, only the prompts are left."""
        return replace(self, tokens=self.tokens[:, :steps], mask=self.mask[:, :steps])

    def unpadded(self) -> Tokens:
        prompts = None if self.prompts is None else self.prompts.unpadded()
        return Tokens(self.tokens[self.mask].int().cpu().numpy(), self.mask.sum(1).cpu().numpy(), prompts)


def shuffled_batches(texts: Tokens, size: int, rng: np.random.Generator) -> list[Indices]:
    """The rows of each batch of an epoch. The batches differ in size by one text at most."""
    batches = np.array_split(rng.permutation(len(texts)), -(-len(texts) // size))
    costs, pooled = texts.costs, POOL if texts.prompts is None else PROMPT_POOL
    for first in range(0, len(batches), pooled):
        pool = np.concatenate(batches[first : first + pooled])
        pool = pool[np.argsort(costs[pool], kind="stable")]
        batches[first : first + pooled] = np.array_split(pool, min(pooled, len(batches) - first))
    return [batches[i] for i in rng.permutation(len(batches))]


def sorted_batches(texts: Tokens) -> list[Indices]:
    """The rows of batches for scoring."""
    return list(longest_first(texts.costs, lambda length: -(-TOKENS_TO_SCORE_AT_ONCE // length)))


def longest_first(lengths: Indices, size: Callable[[int], int]) -> Iterator[Indices]:
    """The rows of batches that need little padding. `size` is a batch's, given its longest text's length."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        rows, order = np.split(order, [size(int(lengths[order[0]]))])
        yield rows


def spans(count: int, size: int) -> list[slice]:
    """`count` rows in slices of `size`. Only the first may be short."""
    return [slice(max(0, end - size), end) for end in range(count, 0, -size)][::-1]
