"""The Fréchet distance and MAUVE on features that are made up."""

import mauve
import numpy as np
import pytest
from scipy import linalg

from qdgan.metrics import Estimate
from qdgan.metrics.frechet import frechet
from qdgan.metrics.mauve import _area, divergence_area


def gaussian(rng, centre, covariance, count=200):
    """Rows with exactly this mean and covariance."""
    noise = rng.normal(size=(count, len(centre)))
    noise -= noise.mean(axis=0)
    white = noise @ np.linalg.inv(np.linalg.cholesky(np.cov(noise.T))).T
    return centre + white @ np.linalg.cholesky(covariance).T


@pytest.mark.parametrize("seed", range(5))
def test_frechet_equals_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    centres, roots = rng.normal(size=(2, 6)), rng.normal(size=(2, 6, 6))
    one, other = roots @ roots.mT
    squared = np.square(centres[0] - centres[1]).sum() + np.trace(one + other - 2 * linalg.sqrtm(one @ other))
    value, _ = frechet(gaussian(rng, centres[0], one, 5000), gaussian(rng, centres[1], other))
    assert value == pytest.approx(np.sqrt(squared.real), rel=1e-8)


def test_frechet_with_fewer_rows_than_dimensions():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 10, 768))
    # tr sqrt(C1 C2) is also the sum of the singular values of the centred rows' products.
    one, other = ((rows - rows.mean(axis=0)) / 3 for rows in (ours, theirs))
    spreads = np.square(one).sum() + np.square(other).sum() - 2 * linalg.svdvals(one @ other.T).sum()
    squared = np.square(ours.mean(axis=0) - theirs.mean(axis=0)).sum() + spreads
    assert frechet(ours, theirs)[0] == pytest.approx(np.sqrt(squared))
    assert 0 <= frechet(ours, ours)[0] < 1e-5
    assert frechet(np.zeros((3, 4)), np.ones((3, 4)))[0] == 2


def test_frechet_influence_is_the_effect_of_leaving_a_row_out():
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(0.3, 1.5, (2000, 4)), rng.normal(size=(2000, 4))
    value, influence = frechet(ours, theirs)
    losses = np.array([1999 * (value - frechet(np.delete(ours, row, 0), theirs)[0]) for row in range(20)])
    assert influence[:20] - influence[0] == pytest.approx(losses - losses[0], abs=0.05)


def test_frechet_interval_covers():
    rng = np.random.default_rng(0)
    theirs = rng.normal(size=(300, 8))
    results = [frechet(rng.normal(0.2, 1.3, (300, 8)), theirs) for _ in range(400)]
    scores = [Estimate(value, "", influence, bounds=(0, np.inf)).score for value, influence in results]
    truth = np.mean([value for value, _ in results])
    assert 0.91 <= np.mean([found.low <= truth <= found.high for found in scores]) <= 0.99


@pytest.mark.parametrize("shift", [0, 0.2, 0.3, 1])
def test_mauve_is_within_the_seed_noise_of_mauve_text(shift):
    ours, theirs = np.random.default_rng(0).normal(size=(2, 500, 16))
    ours += shift
    values = [mauve.compute_mauve(p_features=theirs, q_features=ours, seed=seed).mauve for seed in range(8)]
    assert divergence_area(ours, theirs)[0] == pytest.approx(np.mean(values), abs=2 * np.std(values, ddof=1))


def test_the_area_equals_mauve_text_on_its_own_clusters():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 200, 8))
    ours += 0.5
    expected = mauve.compute_mauve(p_features=theirs, q_features=ours)
    assert _area(expected.q_hist, expected.p_hist)[0] == pytest.approx(expected.mauve, abs=1e-9)


def test_the_slopes_of_the_area_are_its_derivative():
    ours, theirs = np.array([0.5, 0.3, 0.2, 0]), np.array([0.3, 0, 0.3, 0.4])
    area, slopes = _area(ours, theirs)
    for step in 1e-7 * np.array([[1, -1, 0, 0], [0, 1, -1, 0]]):
        assert _area(ours + step, theirs)[0] - area == pytest.approx(slopes @ step, rel=1e-4)


def test_mauve_of_equal_and_of_collapsed_sets():
    rows = np.random.default_rng(0).normal(size=(100, 8))
    assert divergence_area(rows, rows)[0] == pytest.approx(1)
    assert divergence_area(rows[[0] * 5], rows[[0] * 5])[0] == pytest.approx(1)
    assert divergence_area(rows[[0] * 100], rows)[0] < 0.1
