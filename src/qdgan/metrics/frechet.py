"""The Fréchet BERT Distance (Montahaei et al. 2019)."""

import math

import numpy as np

from qdgan.metrics.arrays import Floats
from qdgan.metrics.corpus import Request
from qdgan.metrics.gaussians import centred_blocks, moments, principal_axes
from qdgan.metrics.intervals import POSITIVE, Estimate
from qdgan.metrics.pretrained import both_features


def fbd(request: Request) -> Estimate:
    features = both_features(request, "first", fast=True)
    value, influence = frechet(features.texts, features.references)
    return Estimate(value, features.signature, influence[features.places], bounds=POSITIVE)


def frechet(ours: Floats, theirs: Floats) -> tuple[float, Floats]:
    """The distance between Gaussians fitted to two sets of rows, and each of our rows' influence on it.

    d² = |m1 - m2|² + tr C1 + tr C2 - 2 tr sqrt(C1 C2). With C2 = R R', the product C1 C2 has the
    eigenvalues of the symmetric R' C1 R, which are real and not negative however few the rows.
    """
    (centre, covariance), (their_centre, their_covariance) = moments(ours), moments(theirs)
    variances, axes = principal_axes(their_covariance)
    root = axes * np.sqrt(variances)
    products, directions = principal_axes(root.T @ covariance @ root)
    gap = centre - their_centre
    squared = gap @ gap + covariance.trace() + their_covariance.trace() - 2 * np.sqrt(products).sum()
    distance = math.sqrt(max(squared, 0))

    # The derivative of 2 tr sqrt(C1 C2) by C1 is this matrix times its transpose.
    half = root @ directions / products**0.25
    slopes = [
        2 * block @ gap + np.square(block).sum(axis=1) - np.square(block @ half).sum(axis=1)
        for block in centred_blocks(ours, centre)
    ]
    return distance, np.concatenate(slopes) / (2 * distance or math.inf)
