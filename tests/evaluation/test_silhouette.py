"""The silhouette and the distortion against the reference implementations."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import InputError


@pytest.mark.parametrize("metric", [*reference.METRICS, {"metric": "dtw", "window": 0.3}], ids=str)
def test_distortion_and_silhouette_match_reference(isa, dtype, rng, metric):
    X, labels, weights = rng.normal(size=(45, 7)).astype(dtype), rng.integers(4, size=45), range(45)
    matrix = reference.compute_distances(X, X, **metric)
    tolerance = 1e-5 if dtype == np.float32 else 1e-12
    actual = wm.distortion(X, X[:3], sample_weight=weights, **metric)
    assert actual == pytest.approx(matrix[:, :3].min(axis=1) @ weights, rel=tolerance)
    expected = reference.compute_silhouette(matrix, labels)
    assert wm.silhouette(X, labels, **metric) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    "sizes", [[768, 768, 1], [1, 1700, 30], [767, 2, 766, 1, 1], [1, 2, 3] * 280], ids=len
)
def test_silhouette_handles_clusters_across_block_boundaries(rng, sizes):
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(labels), 3)) + labels[:, None] % 3
    actual = wm.silhouette(X, labels, n_threads=1)
    assert actual == pytest.approx(silhouette_score(X, labels), abs=1e-9)
    assert wm.silhouette(X, labels, n_threads=3) == actual
    matrix = reference.compute_distances(X, X)
    assert wm.silhouette(matrix, labels, metric="precomputed") == pytest.approx(actual)


def test_silhouette_supports_asymmetric_distances(rng):
    def asymmetric_metric(rows, others):
        return np.maximum(others.T - rows, (rows - others.T) / 3)

    X, labels = rng.normal(size=(600, 1)), rng.integers(3, size=600)
    matrix = asymmetric_metric(X, X)
    expected = pytest.approx(reference.compute_silhouette(matrix, labels))
    assert wm.silhouette(X, labels, metric=asymmetric_metric) == expected
    assert wm.silhouette(np.asfortranarray(matrix), labels, metric="precomputed") == expected


def test_silhouette_of_identical_rows_is_zero():
    assert wm.silhouette(np.ones((4, 2)), list("aabb")) == 0


def test_silhouette_allocates_no_full_matrix(rng):
    X, labels = rng.random((8000, 4)), rng.integers(5, size=8000)
    tracemalloc.start()
    wm.silhouette(X, labels, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2 * 8 / 20


def test_silhouette_of_sample_approximates_exact_value(rng):
    labels = np.repeat([0, 1], 400)
    X, options = rng.normal(size=(800, 2)) + 3 * labels[:, None], {"sample_size": 200}
    exact, sampled = wm.silhouette(X, labels), wm.silhouette(X, labels, random_state=1, **options)
    assert 0 < abs(sampled - exact) < 0.05
    assert wm.silhouette(X, labels, sample_size=10**6) == exact
    matrix = reference.compute_distances(X, X)
    actual = wm.silhouette(matrix, labels, metric="precomputed", random_state=1, **options)
    assert actual == pytest.approx(sampled)


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        ([[0], [1], [2]], [0, 0, 0], "at least 2 clusters"),
        ([[0], [1], [2]], [0, 1, 2], "fewer clusters than rows"),
        ([[0], [1], [2]], [0, 1], "length 2, but X has 3 rows"),
        ([[0], [np.nan], [2]], [1, 1, 0], "Row 1 of X contains NaN"),
    ],
)
def test_silhouette_rejects_invalid_input(X, labels, message):
    with pytest.raises(InputError, match=message):
        wm.silhouette(X, labels)


@pytest.mark.parametrize("spread", [1e-6, 1e-2, 1])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_silhouette_is_accurate_for_close_wide_float32_rows(rng, metric, spread):
    labels = rng.integers(3, size=900)
    noise = rng.normal(size=(3, 70))[labels] + rng.normal(size=(900, 70))
    X = (rng.normal(size=70) + spread * noise).astype(np.float32)
    matrix = wm.pairwise_distances(X.astype(np.float64), metric=metric)
    expected = reference.compute_silhouette(matrix, labels)
    assert wm.silhouette(X, labels, metric=metric) == pytest.approx(expected, abs=1e-5)
