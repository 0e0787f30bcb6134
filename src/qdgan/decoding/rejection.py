"""Generator rejection sampling (Caccia et al. 2018): keep the samples that are likely enough per token."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from qdgan.data.tokens import Indices, Tokens
from qdgan.decoding.samples import Samples

PILOT = 2000  # samples that set the thresholds, shared among the prefixes
FEWEST_PASSING = 5  # of a prefix's pilot; with fewer, a threshold could be all but out of reach
FEWEST_AT_ONCE, MOST_AT_ONCE = 128, 8192  # samples
ROUNDING = 1e-4  # nats per token: a text's likelihood moves in its last digits with the size of its batch

# A sample that continues each of these rows of the prefixes.
Draw = Callable[[Tokens, Indices], Samples]


@dataclass
class Rejection:
    """Accepts about `share` of the samples. Each prefix has its own threshold, since after some prefixes
    every continuation is less likely than after others."""

    draw: Draw
    share: float
    thresholds: dict[bytes, float] = field(default_factory=dict)  # in nats per token, by prefix

    def accepted(self, prefixes: Tokens) -> Samples:
        """The first sample to pass for each prefix."""
        thresholds = self._thresholds(prefixes) + ROUNDING
        waiting, rejected = np.arange(len(prefixes)), np.zeros(len(prefixes), np.int64)
        parts, served = [], []
        while len(waiting):
            # Few enough tries at once that a row seldom passes twice, which is waste.
            tries = max(math.ceil(0.25 / self.share), FEWEST_AT_ONCE // len(waiting))
            rows, later = np.split(waiting, [MOST_AT_ONCE // tries])
            drawn, per_token = self._tried(prefixes, rows, tries)
            passes = per_token <= thresholds[rows, None]
            found, first = passes.any(1), passes.argmax(1)
            rejected[rows] += np.where(found, first, tries)
            parts.append(drawn.take(np.flatnonzero(found) * tries + first[found]))
            served.append(rows[found])
            waiting = np.concatenate([rows[~found], later])
        return replace(Samples.joined(parts).take(np.concatenate(served).argsort()), rejected=rejected)

    def _thresholds(self, prefixes: Tokens) -> NDArray[np.float64]:
        keys = prefixes.as_bytes()
        if new := list({key: row for row, key in enumerate(keys) if key not in self.thresholds}.values()):
            tries = max(PILOT // len(new), math.ceil(FEWEST_PASSING / self.share))
            for first in range(0, len(new), size := MOST_AT_ONCE // tries):
                rows = np.array(new[first : first + size])
                # By this method, a fresh sample falls below the quantile with the chance `share`.
                found = np.quantile(self._tried(prefixes, rows, tries)[1], self.share, 1, method="weibull")
                self.thresholds.update(zip((keys[row] for row in rows), found.tolist(), strict=True))
        return np.array([self.thresholds[key] for key in keys])

    def _tried(self, prefixes: Tokens, rows: Indices, tries: int) -> tuple[Samples, NDArray[np.float64]]:
        """Samples, and their nats per token after the prefix: [rows, tries]."""
        rows = rows.repeat(tries)
        drawn = self.draw(prefixes, rows)
        return drawn, (drawn.nll / (drawn.tokens.lengths - prefixes.lengths[rows])).reshape(-1, tries)
