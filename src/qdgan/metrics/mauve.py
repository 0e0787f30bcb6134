"""MAUVE (Pillutla et al. 2021): 1 where two sets fill the clusters of features alike, near 0 where not."""

import numpy as np
import torch

from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.metrics.gaussians import BLOCK, centred_blocks, moments, principal_axes
from qdgan.metrics.intervals import Estimate
from qdgan.metrics.pretrained import both_features
from qdgan.progress import progress

# The settings of the authors' package, which has no largest number of clusters: its time is quadratic.
EXPLAINED_VARIANCE = 0.9
TEXTS_PER_CLUSTER = 10
MAX_CLUSTERS = 2_000
MAX_ITERATIONS = 500
CLUSTERINGS = 5
SCALE = 5
MIXTURES = 25


def mauve(request: Request) -> Estimate:
    features = both_features(request, "last", fast=False)
    value, influence = divergence_area(features.texts, features.references)
    return Estimate(value, features.signature, influence[features.places])


def divergence_area(ours: Floats, theirs: Floats) -> tuple[float, Floats]:
    """MAUVE of two sets of rows, and each of our rows' influence on it.

    It is the mean over several seeded clusterings, which varies less than the score of the best of them.
    """
    # Equal rows are one point with a weight, so that no two clusters start in the same place.
    rows, places = np.unique(np.vstack([ours, theirs]), axis=0, return_inverse=True)
    points, weights = _project(rows, places), np.bincount(places)
    count = max(2, round(min(len(ours), len(theirs)) / TEXTS_PER_CLUSTER))
    count = min(count, MAX_CLUSTERS, len(points))
    random = np.random.default_rng(0)
    areas, influence = [], np.zeros(len(ours))
    with progress(CLUSTERINGS, "mauve", "clustering") as bar:
        for _ in range(CLUSTERINGS):
            seeds = random.choice(len(points), count, replace=False, p=weights / weights.sum())
            used, clusters = np.unique(_k_means(points, weights, points[seeds]), return_inverse=True)
            our_clusters, their_clusters = np.split(clusters[places], [len(ours)])
            area, slopes = _area(
                *(np.bincount(c, minlength=len(used)) for c in (our_clusters, their_clusters))
            )
            areas.append(area)
            influence += slopes[our_clusters] / CLUSTERINGS
            bar.update()
    # The slopes hold the clusters fixed, but other texts would fall into other clusters. The variance
    # between clusterings stands in for that.
    if sampling := influence.var() / len(ours):
        influence *= np.sqrt(1 + np.var(areas, ddof=1) / sampling)
    return min(float(np.mean(areas)), 1.0), influence


def _project(rows: Floats, places: Ints) -> Floats:
    """The rows at unit length, on the leading principal axes of `rows[places]`."""
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    centre, covariance = moments(rows[places])
    variances, axes = principal_axes(covariance)
    kept = np.searchsorted(np.cumsum(variances), EXPLAINED_VARIANCE * variances.sum()) + 1
    return np.vstack([block @ axes[:, :kept] for block in centred_blocks(rows, centre)], dtype=np.float32)


def _k_means(points: Floats, weights: Ints, centres: Floats) -> Ints:
    """Lloyd's algorithm, until no point moves."""
    data, masses, means = torch.tensor(points), torch.tensor(weights).float(), torch.tensor(centres)
    weighted, clusters = data * masses[:, None], torch.full((len(points),), -1)
    for _ in range(MAX_ITERATIONS):
        offsets = means.square().sum(1) / 2
        nearest = torch.cat([torch.addmm(offsets, b, means.T, alpha=-1).min(1)[1] for b in data.split(BLOCK)])
        if nearest.equal(clusters):
            break
        clusters = nearest
        sizes = torch.bincount(clusters, masses, len(means))[:, None]
        sums = torch.zeros_like(means).index_add_(0, clusters, weighted)
        means = torch.where(sizes > 0, sums / sizes, means)
    return clusters.numpy()


def _area(our_counts: Ints, their_counts: Ints) -> tuple[float, Floats]:
    """The area under the divergence curve of two histograms, and its derivative by our shares."""
    ours, theirs = our_counts / our_counts.sum(), their_counts / their_counts.sum()
    mix = np.linspace(1e-6, 1 - 1e-6, MIXTURES)[:, None]
    mixtures = mix * theirs + (1 - mix) * ours
    our_logs, their_logs = (np.log(np.where(side > 0, side / mixtures, 1)) for side in (ours, theirs))
    # The curve runs from (1, 0) to (0, 1), and its area is a sum of triangles at the origin.
    x = np.concatenate([[1], np.exp(-SCALE * our_logs @ ours), [0]])
    y = np.concatenate([[0], np.exp(-SCALE * their_logs @ theirs), [1]])
    area = (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
    by_our_divergence = -SCALE * x[1:-1] * (y[2:] - y[:-2]) / 2
    by_their_divergence = -SCALE * y[1:-1] * (x[:-2] - x[2:]) / 2
    slopes = by_our_divergence @ (our_logs + 1 - (1 - mix) * ours / mixtures)
    return float(area), slopes - by_their_divergence @ ((1 - mix) * theirs / mixtures)
