"""Means, covariances and principal axes of features, in float64 but a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from qdgan.metrics.arrays import Floats

BLOCK = 4096


def centred_blocks(features: Floats, centre: Floats) -> Iterator[Floats]:
    for start in range(0, len(features), BLOCK):
        yield features[start : start + BLOCK] - centre


def moments(features: Floats) -> tuple[Floats, Floats]:
    """The mean, and the covariance over n - 1."""
    centre = features.mean(axis=0, dtype=np.float64)
    scatter = np.zeros((len(centre), len(centre)))
    for block in centred_blocks(features, centre):
        scatter += block.T @ block
    return centre, scatter / (len(features) - 1)


def principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """Variances, largest first, and their axes as columns. Those that are only rounding are left out."""
    variances, axes = np.linalg.eigh(covariance)
    real = np.flatnonzero(variances > 1e-14 * variances.max(initial=0))[::-1]
    return variances[real], axes[:, real]
