"""Means and agreement, where several raters judge the same pages."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.intervals import Z

SWEEPS = 30


def margin(values: ArrayLike, raters: ArrayLike, pages: ArrayLike) -> float | None:
    """Half the 95% interval of the mean, over new raters and new pages. With one rater, over pages only.

    The mean's variance is its variance by rater, plus that by page, less the noise that both contain. Each
    part gets the t factor of its own count, as in Cochran and Cox's interval, since raters are often few.
    """
    deviations = np.asarray(values, float) - np.mean(np.asarray(values, float))
    by_rater, by_page = (np.unique(labels, return_inverse=True)[1] for labels in (raters, pages))
    if not by_page.any() or not np.ptp(deviations):  # a few equal ratings do not show that all would be
        return None
    if not by_rater.any():
        return math.sqrt(_squared_margin(deviations, by_page))
    parts = [_squared_margin(deviations, groups) for groups in (by_rater, by_page)]
    return math.sqrt(max(sum(parts) - Z**2 * _noise(deviations, by_rater, by_page), *parts))


def _squared_margin(deviations: Floats, groups: Ints) -> float:
    """Where only the groups are independent. Unequal ones count as fewer."""
    shares = np.bincount(groups) / len(groups)
    variance = np.sum(np.square(np.bincount(groups, deviations) / len(groups)) / (1 - shares))
    return float(stdtrit(max(1, 1 / np.square(shares).sum() - 1), 0.975) ** 2 * variance)


def _noise(deviations: Floats, by_rater: Ints, by_page: Ints) -> float:
    """The part of the mean's variance that neither raters nor pages explain."""
    for groups in (by_rater, by_page) * SWEEPS:
        deviations = deviations - (np.bincount(groups, deviations) / np.bincount(groups))[groups]
    freedom = len(deviations) - by_rater.max() - by_page.max() - 1
    return float(np.square(deviations).mean() / freedom) if freedom > 0 else 0.0


def krippendorff_alpha(values: ArrayLike, units: ArrayLike) -> float | None:
    """For an interval scale. None where no unit was rated twice, or all such ratings are equal."""
    _, groups, sizes = np.unique(units, return_inverse=True, return_counts=True)
    ratings = np.asarray(values, float)
    pairable = ratings[sizes[groups] > 1]
    if not len(pairable) or not np.ptp(pairable):
        return None
    within = np.bincount(groups, np.square(ratings - (np.bincount(groups, ratings) / sizes)[groups]))
    observed = np.sum(within * sizes / np.maximum(sizes - 1, 1)) / len(pairable)
    return float(1 - observed / pairable.var(ddof=1))
