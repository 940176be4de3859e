"""Every backend returns the result of a stable sort of the full distance matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from wavemedoids.distances import resolve_metric
from wavemedoids.neighbors import NeighborIndex
from wavemedoids.neighbors.backends import lb_keogh
from wavemedoids.neighbors.backends.brute_force import BruteForceSearch

METRICS = [*reference.METRICS, *({"metric": "dtw", "window": window} for window in (0, 0.1, 1))]
ROW_COUNTS = st.sampled_from([2, 3, 31, 32, 33, 65, 160, 257, 1023, 1025, 1100])
FEATURE_COUNTS = st.sampled_from([1, 2, 3, 8, 12, 15, 16, 17, 21, 31, 32, 33, 47, 64, 65])

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "random_walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=1),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "integers": lambda rng, shape: rng.integers(3, size=shape),
    "duplicates": lambda rng, shape: rng.normal(size=(5, shape[1]))[rng.integers(5, size=shape[0])],
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e5,
    "distant_clusters": lambda rng, shape: (
        rng.normal(size=shape) + 1e5 * rng.integers(2, size=(shape[0], 1))
    ),
    "mixed_magnitudes": lambda rng, shape: (
        rng.normal(size=shape) * 10 ** rng.uniform(-28, 28, (shape[0], 1))
    ),
    "near_underflow": lambda rng, shape: rng.normal(size=shape) * 1e-36,
    "near_ties": lambda rng, shape: (
        rng.normal(size=(40, shape[1]))[rng.integers(40, size=shape[0])]
        + rng.normal(size=shape) * 10 ** rng.uniform(-6, -2)
    ),
}


def assert_matches_stable_sort(X, queries, k, **metric_options):
    """Compare both a reusable index and a single call with the reference, bit for bit."""
    is_ranked_in_float64 = metric_options["metric"] in ("cosine", "correlation")
    rows = X.astype(float) if is_ranked_in_float64 else X
    matrix = wm.pairwise_distances(X if queries is None else queries, rows, **metric_options)
    expected = reference.find_nearest(matrix, k, leave_out=queries is None)
    for distances, indices in (
        NeighborIndex(X, resolve_metric(**metric_options)).search(queries, k),
        wm.nearest_neighbors(X, queries, k, **metric_options, n_threads=3),
    ):
        np.testing.assert_array_equal(distances, expected[0].astype(X.dtype), strict=True)
        np.testing.assert_array_equal(indices, expected[1], strict=True)


@pytest.mark.parametrize("metric_options", METRICS, ids=str)
@given(
    n_rows=ROW_COUNTS,
    n_features=FEATURE_COUNTS,
    k=st.integers(1, 40),
    distribution=st.sampled_from(list(DISTRIBUTIONS)),
    is_self_search=st.booleans(),
)
def test_search_matches_stable_sort(
    isa, dtype, metric_options, n_rows, n_features, k, distribution, is_self_search
):
    if metric_options.get("window") or "p" in metric_options:
        n_rows = min(n_rows, 257)
    rng = np.random.default_rng(n_rows + k)
    rows = DISTRIBUTIONS[distribution](rng, (n_rows + 37, n_features)).astype(dtype)
    queries = None if is_self_search and n_rows <= 257 else rows[n_rows - 1 :]
    assert_matches_stable_sort(rows[:n_rows], queries, min(k, n_rows - 1), **metric_options)


@pytest.mark.parametrize("k", [1, 2, 15, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 600])
@pytest.mark.parametrize("distribution", ["normal", "integers"])
def test_top_k_is_sorted_for_any_k(isa, dtype, rng, distribution, k):
    rows = DISTRIBUTIONS[distribution](rng, (605, 4)).astype(dtype)
    assert_matches_stable_sort(rows[:600], rows[598:], k, metric="euclidean")


@pytest.mark.parametrize("distribution", ["normal", "integers", "cauchy"])
def test_kd_tree_with_three_levels_is_exact(dtype, rng, distribution):
    rows = DISTRIBUTIONS[distribution](rng, (34_000, 3)).astype(dtype)
    assert_matches_stable_sort(rows[30:], rows[:60], 40, metric="euclidean")


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("n_features", [12, 13, 16, 21, 48, 257, 1100])
def test_quantized_index_is_exact(isa, dtype, rng, distribution, n_features):
    rows = DISTRIBUTIONS[distribution](rng, (740, n_features)).astype(dtype)
    assert_matches_stable_sort(rows[:700], rows[690:], 3, metric="euclidean")


@pytest.mark.parametrize("k", [1, 9, 140])
def test_quantized_index_is_exact_for_any_k(isa, rng, k):
    rows = DISTRIBUTIONS["random_walk"](rng, (5060, 70)).astype(np.float32)
    assert_matches_stable_sort(rows[:5000], rows[4990:], k, metric="euclidean")


@pytest.mark.parametrize("distribution", ["normal", "random_walk", "offset"])
def test_quantized_index_needs_no_fallback_on_typical_rows(monkeypatch, rng, distribution):
    monkeypatch.delattr(BruteForceSearch, "search")
    rows = DISTRIBUTIONS[distribution](rng, (1100, 200))
    _, expected = reference.find_nearest(wm.pairwise_distances(rows), 5, leave_out=True)
    np.testing.assert_array_equal(wm.nearest_neighbors(rows)[1], expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_quantized_index_uses_row_tree_in_distant_clusters(monkeypatch, dtype, rng, metric):
    monkeypatch.delattr(BruteForceSearch, "search")
    centers = rng.normal(size=(4, 40)) * 1e4
    rows = (centers[rng.integers(4, size=1200)] + rng.normal(size=(1200, 40))).astype(dtype)
    rows[::5] = rng.normal(size=(240, 40)) * 1e4
    assert_matches_stable_sort(rows, None, 3, metric=metric)


@pytest.mark.parametrize("k", [1, 2, 15, 16])
@pytest.mark.parametrize("distribution", ["normal", "integers"])
@pytest.mark.parametrize("shape", [(32, 3), (1100, 3), (1100, 33)], ids=str)
def test_kth_bound_allows_for_excluded_rows(isa, dtype, rng, shape, distribution, k):
    rows = DISTRIBUTIONS[distribution](rng, shape).astype(dtype)
    assert_matches_stable_sort(rows, None, k, metric="euclidean")


def test_quantized_index_is_exact_for_out_of_range_queries(dtype, rng):
    rows = rng.normal(size=(600, 40)).astype(dtype) * 1e-9
    assert_matches_stable_sort(rows, np.vstack([rows[:2], rows[:2] * 1e37]), 2, metric="euclidean")


@pytest.mark.parametrize(
    "distribution", ["random_walk", "normal", "duplicates", "mixed_magnitudes", "near_underflow"]
)
@pytest.mark.parametrize("window", [0.02, 0.3])
def test_lb_keogh_search_is_exact(isa, dtype, rng, distribution, window):
    rows = DISTRIBUTIONS[distribution](rng, (210, 99)).astype(dtype)
    assert_matches_stable_sort(rows[:200], rows[197:], 2, metric="dtw", window=window)


@pytest.mark.parametrize("k", [1, 40, 70, 99])
def test_lb_keogh_search_resumes_across_row_batches(monkeypatch, dtype, rng, k):
    monkeypatch.setattr(lb_keogh, "MAX_BATCH_SECONDS", 0)
    rows = DISTRIBUTIONS["random_walk"](rng, (100, 40)).astype(dtype)
    assert_matches_stable_sort(rows, None, k, metric="dtw")


@given(n_rows=ROW_COUNTS, k=st.integers(1, 40))
def test_precomputed_search_matches_stable_sort(isa, dtype, n_rows, k):
    integers = np.random.default_rng(k).integers(9, size=(n_rows, n_rows))
    matrix = -(-integers).astype(dtype)  # Contains -0.0.
    k = min(k, n_rows - 1)
    actual = wm.nearest_neighbors(matrix, None, k, metric="precomputed")
    np.testing.assert_array_equal(actual, reference.find_nearest(matrix, k, leave_out=True))
    actual = wm.nearest_neighbors(matrix, matrix[1:4], k, metric="precomputed")
    np.testing.assert_array_equal(actual, reference.find_nearest(matrix[1:4], k))


def test_blockwise_search_passes_queries_as_first_argument(rng):
    def compute_asymmetric_cost(X, Y):
        return np.maximum(Y - X[:, None], 0).sum(axis=2)

    X = rng.normal(size=(600, 4))
    expected = reference.find_nearest(compute_asymmetric_cost(X, X), 5, leave_out=True)
    np.testing.assert_array_equal(wm.nearest_neighbors(X, metric=compute_asymmetric_cost), expected)
