"""Scores and their 95% intervals.

An interval says how far a score would move on a fresh set of as many texts from the same source. Each
comes from the texts' influences on the score, so nothing is resampled: resampling with replacement makes
duplicates, which every metric of diversity would count.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdgan.metrics.arrays import Floats

Z = 1.959963984540054
UNIT = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Score:
    """A value, its 95% interval where there is one, and how it was computed."""

    value: float
    low: float | None
    high: float | None
    signature: str


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score with what stands behind it, text by text."""

    value: float
    signature: str
    # What the score loses when a text is left out, times the number of texts. Only its spread matters.
    influence: Floats
    # Where texts are scored against each other: the part of the influence that is the text's own score.
    own: Floats | None = None
    per_text: Floats | None = None
    bounds: tuple[float, float] = UNIT
    is_share: bool = False

    @property
    def score(self) -> Score:
        if len(self.influence) < 2:
            return Score(self.value, None, None, self.signature)
        below, above = self.margins()
        low, high = self.bounds
        return Score(self.value, max(self.value - below, low), min(self.value + above, high), self.signature)

    def margins(self) -> tuple[float, float]:
        """How far the interval reaches below and above the value."""
        count, influence = len(self.influence), _centred(self.influence)
        squares = total(influence * influence)
        products = squares
        if self.own is not None:
            # The squares, which are the jackknife, count a match between two texts twice: once from each
            # side. A text's own score times its influence counts it once, but runs low for long texts.
            products = (squares + max(total(influence * _centred(self.own)), 0.0)) / 2
        variance = products / (count * (count - 1))
        if self.is_share:
            return _wilson(self.value, variance, count)
        # Where a few texts weigh much, most sets have too few of them and look calmer than their source.
        # So the interval reaches farther on their side, by the first Edgeworth term.
        skew = total(influence * influence * influence) / (squares**1.5 or 1) * (2 * Z**2 + 1) / 6
        below, above = ((_student(count - 1) + max(side, 0)) * math.sqrt(variance) for side in (-skew, skew))
        if self.own is not None and self.bounds == UNIT:
            # This set may have no two equal texts while the next has.
            return max(below, 2 * self.value / count), max(above, 2 * (1 - self.value) / count)
        return below, above


def total(values: NDArray[Any]) -> float:
    """A sum that the order of its terms does not change, even in the last digit."""
    return float(np.sort(values).sum())


def mean(
    values: ArrayLike, signature: str, bounds: tuple[float, float] = UNIT, weights: ArrayLike | None = None
) -> Estimate:
    each = np.asarray(values, dtype=np.float64)
    sizes = np.ones(len(each)) if weights is None else np.asarray(weights, dtype=np.float64)
    size = total(sizes)
    value = total(each * sizes) / size
    return Estimate(value, signature, (each - value) * sizes * (len(each) / size), None, each, bounds)


def share(flags: ArrayLike, signature: str) -> Estimate:
    each = np.asarray(flags, dtype=np.float64)
    return Estimate(float(each.mean()), signature, each, per_text=each, is_share=True)


def jackknife(counts: NDArray[Any], formula: Callable[[NDArray[Any]], Floats], signature: str) -> Estimate:
    """A formula of whole numbers summed over texts. `counts` has a column for each text."""
    sums = counts.sum(axis=1, keepdims=True)
    value = float(formula(sums)[0])
    return Estimate(value, signature, (counts.shape[1] - 1) * (value - formula(sums - counts)))


def mean_score(values: ArrayLike, signature: str, weights: ArrayLike | None = None) -> Score:
    """The mean of a value for each text, such as nats per token weighted by the texts' lengths."""
    return mean(values, signature, UNBOUNDED, weights).score


def share_score(flags: ArrayLike, signature: str) -> Score:
    """The share of texts whose flag is true."""
    return share(flags, signature).score


def difference(first: Estimate, second: Estimate, paired: bool) -> Score:
    """`second` less `first`. Paired, influences are subtracted row by row; else margins add in squares."""
    value = second.value - first.value
    signatures = " against ".join(dict.fromkeys([second.signature, first.signature]))
    signature = f"{signatures}|difference:{'paired' if paired else 'independent'}"
    if min(len(first.influence), len(second.influence)) < 2:
        return Score(value, None, None, signature)
    if paired:
        own = None if first.own is None or second.own is None else second.own - first.own
        return Estimate(value, signature, second.influence - first.influence, own, bounds=UNBOUNDED).score
    below, above = map(math.hypot, second.margins(), reversed(first.margins()), strict=True)
    return Score(value, value - below, value + above, signature)


def _wilson(value: float, variance: float, count: int) -> tuple[float, float]:
    """Margins that keep their width at 0 and 1, for as many trials as would give this variance."""
    spread = value * (1 - value)
    pull = Z**2 * (variance / spread if variance and spread else 1 / count)
    shift = pull * (0.5 - value) / (1 + pull)
    margin = math.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return max(margin - shift, 0.0), max(margin + shift, 0.0)


def _centred(values: Floats) -> Floats:
    return values - total(values) / len(values)


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t, to three digits. Importing SciPy would double a small job's time."""
    if freedom <= 3:
        return (12.706, 4.303, 3.182)[freedom - 1]
    return Z + 2.372271 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3 + 1.589534 / freedom**4
