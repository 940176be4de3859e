import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import wavemedoids as wm
from tests.support import reference
from wavemedoids.distances import Metric, resolve_metric
from wavemedoids.exceptions import InputError, NonFiniteError, OptionError, ResourceError
from wavemedoids.neighbors import NeighborIndex
from wavemedoids.neighbors.backends.brute_force import BlockwiseSearch, BruteForceSearch
from wavemedoids.neighbors.backends.kd_tree import KDTreeSearch
from wavemedoids.neighbors.backends.lb_keogh import LBKeoghSearch
from wavemedoids.neighbors.backends.quantized import QuantizedIndex
from wavemedoids.neighbors.index import build_backend


@dataclass(frozen=True)
class WindowedMetric(Metric):
    """A metric that has DTW's parameter, and declares neither a kernel nor pruning."""

    name = "windowed"
    window: float = 0.1

    def compute_block(self, X, Y, out):
        out[:] = np.abs(X[:, None] - Y).sum(axis=2)


@pytest.mark.parametrize(
    ("metric", "shape", "n_queries", "expected"),
    [
        (resolve_metric("euclidean"), (600, 11), None, KDTreeSearch),
        (resolve_metric("euclidean"), (600, 12), None, QuantizedIndex),
        (resolve_metric("euclidean"), (5000, 20), 300, KDTreeSearch),
        (resolve_metric("euclidean"), (5000, 21), 300, QuantizedIndex),
        (resolve_metric("euclidean"), (600, 21), 10, BruteForceSearch),
        (resolve_metric("euclidean"), (100, 4), None, BruteForceSearch),
        (resolve_metric("euclidean"), (150, 50), None, BruteForceSearch),
        (resolve_metric("cosine"), (600, 50), None, QuantizedIndex),
        (resolve_metric("manhattan"), (600, 50), None, KDTreeSearch),
        (resolve_metric("dtw", window=0), (600, 50), None, QuantizedIndex),
        (resolve_metric("dtw", window=0), (600, 5), None, KDTreeSearch),
        (resolve_metric("dtw"), (600, 50), 1, LBKeoghSearch),
        (resolve_metric("dtw"), (16, 50), None, BruteForceSearch),
        (WindowedMetric(), (600, 50), None, BlockwiseSearch),
    ],
)
def test_build_backend_follows_declared_pruning(rng, metric, shape, n_queries, expected):
    assert type(build_backend(metric, rng.random(shape), n_queries, 1)) is expected


def test_nearest_neighbors_supports_metric_without_kernel(rng):
    X = rng.integers(9, size=(600, 30)).astype(float)
    expected = reference.find_nearest(np.abs(X[:, None] - X).sum(axis=2), 5, leave_out=True)
    np.testing.assert_array_equal(wm.nearest_neighbors(X, metric=WindowedMetric()), expected)


@pytest.mark.parametrize("n_features", [10, 100])
@pytest.mark.parametrize("n_queries", [1, 20, 2000])
def test_nearest_neighbors_is_translation_invariant(dtype, rng, n_features, n_queries):
    X = rng.integers(-999, 999, (3000, n_features)).astype(dtype) / 64
    queries = rng.integers(-999, 999, (n_queries, n_features)).astype(dtype) / 64
    expected = wm.nearest_neighbors(X, queries)
    np.testing.assert_array_equal(wm.nearest_neighbors(X + 100_000, queries + 100_000), expected)


@pytest.mark.parametrize("n_features", [4, 100])
def test_nearest_neighbors_is_independent_of_threads_and_batches(dtype, rng, n_features):
    X, queries = (rng.normal(size=(n_rows, n_features)).astype(dtype) for n_rows in (6000, 600))
    expected = np.array(wm.nearest_neighbors(X, queries, n_threads=1))
    for n_threads in (2, 3):
        for n_queries in (1, 33, 600):
            actual = wm.nearest_neighbors(X, queries[:n_queries], n_threads=n_threads)
            np.testing.assert_array_equal(actual, expected[:, :n_queries])


@pytest.mark.parametrize("n_threads", [1, 2, 3])
@pytest.mark.parametrize(("n_repeats", "n_queries"), [(500, 1), (500, 300), (50_000, 1)])
def test_nearest_neighbors_breaks_ties_by_row_index(n_threads, n_repeats, n_queries):
    X = np.array([1.0, -1.0] * n_repeats)[:, None]
    _, indices = wm.nearest_neighbors(X, np.zeros((n_queries, 1)), 3, n_threads=n_threads)
    assert indices.tolist() == [[0, 1, 2]] * n_queries


def test_nearest_neighbors_excludes_self_but_not_duplicates():
    distances, indices = wm.nearest_neighbors([[0], [0], [5]], n_neighbors=1)
    assert (indices.ravel().tolist(), distances.ravel().tolist()) == ([1, 0, 0], [0, 0, 5])


def test_nearest_neighbors_returns_indices_above_16_bits():
    X = np.arange(70_000, dtype=np.float32)[:, None] ** 1.001
    _, indices = wm.nearest_neighbors(X[::-1], n_neighbors=1)
    assert np.all(abs(indices.ravel() - np.arange(70_000)) == 1)


@pytest.mark.parametrize("convert", [np.asfortranarray, lambda X: X.astype(">f8"), np.int64])
def test_nearest_neighbors_accepts_any_memory_layout(rng, convert):
    X = rng.integers(50, size=(600, 30)).astype(float)
    converted = convert(X)
    converted.flags.writeable = False
    np.testing.assert_array_equal(wm.nearest_neighbors(converted), wm.nearest_neighbors(X))


def test_nearest_neighbors_rejects_result_larger_than_memory():
    with pytest.raises(ResourceError, match=r"\(1000000, 999999\): it needs 12,000\.0 GB"):
        wm.nearest_neighbors(np.zeros((10**6, 1), np.float32), n_neighbors=999_999)


@pytest.mark.parametrize(
    ("queries", "n_neighbors", "message"),
    [
        (np.eye(3), 4, r"n_neighbors=4 must be <= the number of rows \(3\)"),
        (None, 3, r"other rows \(2\)"),
        (np.eye(3), 0, "must be an integer"),
    ],
)
def test_nearest_neighbors_rejects_invalid_n_neighbors(queries, n_neighbors, message):
    with pytest.raises(OptionError, match=message) as error:
        wm.nearest_neighbors(np.eye(3), queries, n_neighbors)
    assert error.value.parameter == "n_neighbors"


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("parameter", ["p", "window"])
def test_nearest_neighbors_rejects_parameter_of_other_metric(metric, parameter):
    with pytest.raises(OptionError) as error:
        wm.nearest_neighbors(np.eye(3), None, 1, metric=metric, **{parameter: 1})
    assert error.value.parameter == parameter


@pytest.mark.parametrize(
    ("X", "queries", "message"),
    [
        (np.empty((0, 3)), np.eye(3), "X has no rows"),
        (np.eye(3), np.eye(2), "X has 3 columns, but queries has 2"),
    ],
)
def test_nearest_neighbors_rejects_invalid_shapes(X, queries, message):
    with pytest.raises(InputError, match=message):
        wm.nearest_neighbors(X, queries, 1)


@pytest.mark.parametrize(
    ("X", "queries", "name", "row"),
    [([[0], [np.nan], [np.inf]], [[0]], "X", 1), (np.eye(1), [[0], [1], [-np.inf]], "queries", 2)],
)
def test_nearest_neighbors_reports_first_non_finite_row(X, queries, name, row):
    with pytest.raises(NonFiniteError) as error:
        wm.nearest_neighbors(X, queries, 1)
    assert (error.value.name, error.value.row) == (name, row)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(np.ones((3, 2)), "square"), (-np.eye(2)[::-1], "row 0, column 1 of X.* -1")],
)
def test_nearest_neighbors_rejects_invalid_precomputed_matrix(matrix, message):
    with pytest.raises(InputError, match=message):
        wm.nearest_neighbors(matrix, None, 1, metric="precomputed")


@pytest.mark.parametrize(("n_features", "metric"), [(5, "euclidean"), (50, "cosine"), (20, "dtw")])
def test_index_supports_concurrent_searches(rng, n_features, metric):
    X = rng.normal(size=(2000, n_features)).astype(np.float32)
    batches = rng.normal(size=(8, 90, n_features))
    index = NeighborIndex(X, resolve_metric(metric))
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda queries: index.search(queries, 3), batches))
    expected = [wm.nearest_neighbors(X, queries, 3, metric=metric) for queries in batches]
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dtw", lambda X, Y: X @ Y.T])
@pytest.mark.parametrize("n_features", [3, 30])
def test_index_returns_empty_arrays_for_no_queries(rng, metric, n_features):
    index = NeighborIndex(rng.random((600, n_features)), resolve_metric(metric))
    assert [array.shape for array in index.search(np.empty((0, n_features)), 2)] == [(0, 2)] * 2


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dtw"])
def test_unpickled_float32_index_does_not_round_float64_queries(rng, metric):
    X, queries = rng.normal(1e5, 1, (600, 30)).astype(np.float32), rng.normal(1e5, 1, (9, 30))
    index = pickle.loads(pickle.dumps(NeighborIndex(X, resolve_metric(metric))))
    expected = wm.nearest_neighbors(X.astype(float), queries, metric=metric)
    np.testing.assert_array_equal(index.search(queries, 5), expected)
