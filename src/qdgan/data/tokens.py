"""Many texts as token numbers, without padding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]  # the texts, end to end
    lengths: Indices
    prompts: Tokens | None = None  # what each text replies to

    @staticmethod
    def of(rows: Sequence[Sequence[int]]) -> Tokens:
        return Tokens(np.fromiter(chain.from_iterable(rows), np.int32), np.fromiter(map(len, rows), np.int64))

    @staticmethod
    def joined(parts: Sequence[Tokens]) -> Tokens:
        """Without their prompts."""
        return Tokens(np.concatenate([p.ids for p in parts]), np.concatenate([p.lengths for p in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def mean_length(self) -> float:
        return len(self.ids) / len(self)

    @property
    def costs(self) -> Indices:
        """The tokens that a model reads for each text."""
        return self.lengths if self.prompts is None else self.lengths + self.prompts.lengths

    def as_bytes(self) -> list[bytes]:
        """Each text, with its prompt, in a form that can be counted."""
        own = [text.tobytes() for text in np.split(self.ids, self.starts[1:])]
        if self.prompts is None:
            return own
        return [b"\xff\xff\xff\xff".join(pair) for pair in zip(self.prompts.as_bytes(), own, strict=True)]

    def take(self, rows: Indices) -> Tokens:
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (lengths.cumsum() - lengths)
        ids = self.ids[shifts.repeat(lengths) + np.arange(lengths.sum())]
        return Tokens(ids, lengths, None if self.prompts is None else self.prompts.take(rows))

    def cut(self, limit: int | Indices, end: int = 0) -> Tokens:
        """At most `limit` tokens of each text: its first ones, and its last `end`."""
        if (self.lengths <= limit).all():
            return self
        kept = np.minimum(self.lengths, limit)
        last = np.minimum(kept, end)
        runs = np.column_stack([kept - last, self.lengths - kept, last]).ravel()
        ids = self.ids[np.repeat(np.tile([True, False, True], len(self)), runs)]
        return replace(self, ids=ids, lengths=kept)
