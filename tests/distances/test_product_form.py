"""Wide rows, whose distances come from products unless they cancel."""

import numpy as np
import pytest

import wavemedoids as wm
from tests.support import reference
from wavemedoids.distances import compute_distance_matrix, resolve_metric

DOCUMENTED_ERROR = {np.float32: 1e-4, np.float64: 1e-10}


def compute_product_distances(X, Y=None, metric="euclidean", n_threads=None):
    if metric == "cosine" and X.dtype == np.float32:
        return wm.pairwise_distances(X, Y, metric=metric, n_threads=n_threads)
    metric = resolve_metric(metric)
    rows = metric.prepare_rows(X)
    columns = rows if Y is None else metric.prepare_rows(Y)
    return compute_distance_matrix(metric, rows, columns, n_threads, allow_products=True)


def generate_close_rows(rng, n_features, dtype):
    """Return rows in which no pair, some pairs and all pairs of a panel cancel, with duplicates."""
    noise_scales = np.r_[np.full(70, 1e-3), np.geomspace(1e-3, 3, 70), np.full(20, 3), np.zeros(7)]
    noise = rng.normal(size=(len(noise_scales), n_features)) * noise_scales[:, None]
    return (rng.normal(size=n_features) + noise).astype(dtype)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_features", [64, 131, 1030])
def test_product_form_is_accurate_and_independent_of_other_rows(
    isa, dtype, rng, metric, n_features
):
    X = generate_close_rows(rng, n_features, dtype)
    matrix = compute_product_distances(X, metric=metric, n_threads=1)
    expected = reference.compute_distances(X, X, metric)
    np.testing.assert_allclose(matrix, expected, DOCUMENTED_ERROR[dtype] / 5, 1e-14)
    assert not matrix[-7:, -7:].any()
    for rows, columns in [(167, 167), (1, 167), (167, 3), (45, 70)]:
        i, j = rng.permutation(len(X))[:rows], rng.permutation(len(X))[:columns]
        actual = compute_product_distances(X[i], X[j], metric=metric, n_threads=3)
        assert np.array_equal(actual, matrix[np.ix_(i, j)])


@pytest.mark.parametrize("n_features", [64, 512, 5000])
def test_product_form_keeps_error_bound_if_rounding_errors_add_up(isa, dtype, rng, n_features):
    levels = rng.uniform(1, 2, 100).astype(dtype)
    actual = compute_product_distances(np.repeat(levels[:, None], n_features, axis=1))
    expected = np.abs(levels[:, None] - levels).astype(np.float64) * np.sqrt(n_features)
    np.testing.assert_allclose(actual, expected, DOCUMENTED_ERROR[dtype])


def test_product_form_rescales_on_underflow_and_overflow(isa, rng):
    scales = np.r_[np.geomspace(1e-30, 1e28, 60), np.geomspace(1e17, 4e18, 20), 0, 0]
    X = (rng.normal(size=(len(scales), 70)) * scales[:, None]).astype(np.float32)
    X = np.vstack([X, -X])
    np.testing.assert_allclose(
        compute_product_distances(X), reference.compute_distances(X, X), 1e-5
    )
