"""Many texts as token numbers, without padding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]  # the texts, end to end
    lengths: Indices

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def mean_length(self) -> float:
        return len(self.ids) / len(self)

    def as_bytes(self) -> list[bytes]:
        """Each text in a form that can be counted."""
        return [text.tobytes() for text in np.split(self.ids, self.starts[1:])]

    def cut(self, limit: int | Indices) -> "Tokens":
        """The first `limit` tokens of each text. A text that is cut has no end token."""
        if (self.lengths <= limit).all():
            return self
        kept = np.minimum(self.lengths, limit)
        runs = np.column_stack([kept, self.lengths - kept]).ravel()
        return Tokens(self.ids[np.repeat(np.tile([True, False], len(self)), runs)], kept)
