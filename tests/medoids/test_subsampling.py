"""The subsampling scheme: its merges, its refinement, and its distortion against a full search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import wavemedoids as wm
from tests.support import reference
from wavemedoids._kernels.reductions import sum_columns
from wavemedoids.medoids.subsampling.merge import compute_spatial_medians


def make_blobs(rng, sizes, n_features=3):
    """Return well-separated clusters, sorted by cluster, and their labels."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    centers = 30 * np.eye(max(len(sizes), n_features))[: len(sizes)]
    return rng.normal(size=(len(classes), centers.shape[1])) + centers[classes], classes


def assert_consistent(result, X, weights=None, **metric):
    matrix = reference.compute_distances(X, X[result.medoids], **metric)
    assert len(set(result.medoids)) == len(result.medoids)
    np.testing.assert_allclose(
        matrix[np.arange(len(X)), result.labels], matrix.min(axis=1), 1e-4, 1e-12
    )
    expected = reference.compute_distortion(matrix, range(matrix.shape[1]), weights)
    assert result.distortion == pytest.approx(expected, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("merge", ["medoids", "median", "mean"])
@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("subsample_method", ["fasterpam", "pam"])
def test_subsampling_finds_all_clusters_of_sorted_rows(rng, merge, refine, subsample_method):
    X, classes = make_blobs(rng, [1500, 500, 700, 300])
    options = {"merge": merge, "refine": refine, "subsample_method": subsample_method}
    result = wm.kmedoids(X, 4, method="subsample", random_state=0, **options)
    np.testing.assert_array_equal(result.labels, classes)
    assert result.method == "subsample"
    assert_consistent(result, X)


@pytest.mark.parametrize("metric", reference.METRICS, ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_subsampling_distortion_is_close_to_full_search(rng, metric, weighted):
    X = (rng.lognormal(0, 0.4, (4000, 5)) * rng.lognormal(0, 0.6, (4000, 1))).astype(np.float32)
    weights = rng.lognormal(0, 1, len(X)) * (rng.random(len(X)) < 0.9) if weighted else None
    options = {"sample_weight": weights, "random_state": 0, **metric}
    result = wm.kmedoids(X, 8, method="subsample", **options)
    assert_consistent(result, X, weights, **metric)
    assert result.distortion < 1.01 * wm.kmedoids(X, 8, n_init=1, **options).distortion
    assert not weighted or weights[result.medoids].all()


@pytest.mark.parametrize("metric", ["dtw", "precomputed", reference.compute_distances])
def test_subsampling_supports_expensive_metrics(rng, metric):
    X = rng.normal(size=(2000, 16)).cumsum(axis=1)
    matrix = wm.pairwise_distances(X, metric="dtw" if metric == "dtw" else "euclidean")
    rows = matrix if metric == "precomputed" else X
    result = wm.kmedoids(rows, 5, method="subsample", metric=metric, random_state=0)
    assert result.distortion == pytest.approx(reference.compute_distortion(matrix, result.medoids))
    assert (
        result.distortion
        < 1.02 * wm.kmedoids(matrix, 5, metric="precomputed", random_state=0).distortion
    )


@pytest.mark.parametrize("seed", range(3))
def test_subsampling_gives_rare_outliers_a_medoid(seed):
    X = np.random.default_rng(seed).normal(size=(1_000_000, 4)).astype(np.float32)
    X[700_000:700_050] += 2500
    result = wm.kmedoids(X, 5, random_state=seed)
    assert result.method == "subsample"
    assert np.count_nonzero(result.labels == result.labels[700_000]) == 50


def test_subsampling_gives_outliers_a_medoid_under_expensive_metric(rng):
    X = rng.normal(size=(100_000, 8)).astype(np.float32)
    X[500:505] += 3000
    result = wm.kmedoids(X, 4, metric="dtw", subsample_size=200, random_state=0)
    assert np.count_nonzero(result.labels == result.labels[500]) == 5


@pytest.mark.parametrize("seed", range(4))
def test_subsampling_ignores_low_cost_outliers(seed):
    X = np.random.default_rng(seed).normal(size=(200_000, 2)).astype(np.float32)
    X[:10] += 300
    result = wm.kmedoids(X, 5, subsample_size=500, random_state=seed)
    assert result.medoids.min() >= 10


@pytest.mark.slow
def test_subsampling_merges_large_coreset_recursively(rng):
    X, classes = make_blobs(rng, [150_000, 100_000, 50_000])
    options = {"n_subsamples": 1200, "subsample_size": 300, "refine": False}
    np.testing.assert_array_equal(wm.kmedoids(X, 3, random_state=0, **options).labels, classes)


def test_subsampling_keeps_fixed_medoids(rng):
    X = rng.normal(size=(5000, 3))
    result = wm.kmedoids(X, 4, method="subsample", fixed=[4999, 7], random_state=0)
    assert {7, 4999} <= set(result.medoids)


def test_spatial_median_minimizes_distance_sum(rng):
    points = rng.lognormal(size=(9, 3))
    best = minimize(lambda x: np.linalg.norm(points - x, axis=1).sum(), points.mean(axis=0)).x
    np.testing.assert_allclose(compute_spatial_medians(points[:, None])[0], best, atol=1e-3)


@given(
    n=st.sampled_from([1, 2, 5, 33, 100, 700]),
    k_fraction=st.floats(0, 1),
    distribution=st.sampled_from(["normal", "ties", "same", "heavy"]),
    weight_sigma=st.sampled_from([None, 0, 3, 40]),
    options=st.sampled_from([{}, {"merge": "median"}, {"merge": "mean"}, {"metric": "manhattan"}]),
    n_subsamples=st.sampled_from([None, 1, 3]),
    seed=st.integers(0, 2**32),
)
def test_subsampling_result_is_consistent_for_any_input(
    dtype, n, k_fraction, distribution, weight_sigma, options, n_subsamples, seed
):
    rng = np.random.default_rng(seed)
    X = {
        "normal": rng.normal(size=(n, 3)),
        "ties": rng.integers(2, size=(n, 3)),
        "same": np.ones((n, 3)),
        "heavy": rng.standard_cauchy((n, 3)) ** 3,
    }[distribution].astype(dtype)
    weights = (
        None
        if weight_sigma is None
        else rng.lognormal(0, weight_sigma, n) * (np.arange(n) % 3 != 1)
    )
    k = 1 + int(k_fraction**2 * (min(n * 2 // 3 or 1, 40) - 1))
    result = wm.kmedoids(
        X,
        k,
        method="subsample",
        sample_weight=weights,
        n_subsamples=n_subsamples,
        random_state=seed,
        **options,
    )
    assert len(result.medoids) == k
    assert_consistent(result, X, weights, metric=options.get("metric", "euclidean"))


@given(width=st.sampled_from([1, 2, 3, 4, 8, 15, 16, 17, 32, 49]), seed=st.integers(0, 2**32))
def test_sum_columns_is_independent_of_row_order(isa, dtype, width, seed):
    rng = np.random.default_rng(seed)
    values, caps = (
        rng.lognormal(0, 4, (200, width)).astype(dtype),
        rng.lognormal(3, 1, 200).astype(dtype),
    )
    weights = rng.random(200)
    expected = weights @ np.minimum(values, caps[:, None])
    total = sum_columns(values, weights, expected.max(), caps)
    parts = np.array_split(rng.permutation(200), 7)
    total_of_parts = sum(sum_columns(values[p], weights[p], expected.max(), caps[p]) for p in parts)
    np.testing.assert_array_equal(total_of_parts, total)
    np.testing.assert_allclose(total, expected, 1e-12)


def test_auto_method_subsamples_many_short_dtw_curves(rng):
    X = rng.normal(size=(12_000, 4))
    assert wm.kmedoids(X, 3, metric="dtw", random_state=0).method == "subsample"
