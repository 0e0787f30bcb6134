"""Drawn texts, and what is known of their likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qdgan.data.tokens import Indices, Tokens


@dataclass(frozen=True)
class Samples:
    tokens: Tokens
    # Of each text after its prefix, under the distributions that its tokens were drawn from. Beams and
    # rejection then choose among texts, which this leaves out.
    nll: NDArray[np.float64]
    cut: NDArray[np.bool_]  # which texts reached the length limit before their end
    rejected: Indices  # how many samples were turned down before each

    @staticmethod
    def joined(parts: Sequence[Samples]) -> Samples:
        tokens, *figures = zip(*((p.tokens, p.nll, p.cut, p.rejected) for p in parts), strict=True)
        return Samples(Tokens.joined(tokens), *map(np.concatenate, figures))

    def take(self, rows: Indices) -> Samples:
        return Samples(self.tokens.take(rows), self.nll[rows], self.cut[rows], self.rejected[rows])

    def nll_once_accepted(self) -> NDArray[np.float64]:
        """An unbiased estimate of each text's NLL among the accepted texts.

        Where a share Z passes, that is `nll + log Z`. The count r of rejections before a text is geometric,
        and 1 + 1/2 + ... + 1/r has the mean -log Z. An interval over texts thus covers the doubt about Z.
        """
        harmonic = np.append(0, (1 / np.arange(1, self.rejected.max() + 1)).cumsum())
        return np.asarray(self.nll - harmonic[self.rejected])
