"""Distances that scikit-learn computes: metrics without a kernel, and large sparse input."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics, neighbors

from wavemedoids.distances import METRICS, PRECOMPUTED
from wavemedoids.distances.metrics.callable import MetricFunction, is_block_function
from wavemedoids.estimators.validation import convert_to_dense
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

LIBRARY_METRICS = frozenset().union(*neighbors.VALID_METRICS.values())
SPARSE_METRICS = frozenset(neighbors.VALID_METRICS_SPARSE["brute"])
MINKOWSKI_NAMES: dict[float, str] = {1: "manhattan", 2: "euclidean"}  # these accept sparse input
KERNEL_ALIASES = ("l1", "l2", "cityblock")
# A sparse matrix is converted to an array if that has few entries, or few that are zero.
MAX_DENSE_ENTRIES, MIN_DENSE_FRACTION = 2**23, 0.1
# A search is split into batches of queries, between which Python handles SIGINT.
MIN_BATCH_QUERIES, MAX_BATCH_PRODUCTS = 64, 2**29


def resolve_library_metric(
    metric: Any, parameters: dict[str, Any], X: Any
) -> tuple[Any, dict[str, Any]] | None:
    """Return the metric and parameters for scikit-learn, or None if the kernels handle `X`."""
    if isinstance(metric, metrics.DistanceMetric):
        return metric, parameters
    if callable(metric):
        return (metric, parameters) if sparse.issparse(X) else None
    if not isinstance(metric, str) or metric not in LIBRARY_METRICS:
        return None
    if metric == PRECOMPUTED:
        return (metric, parameters) if sparse.issparse(X) else None
    p = parameters.get("p", 2)
    has_kernel = metric in METRICS or metric in KERNEL_ALIASES
    if not has_kernel or np.ndim(parameters.get("w", 1)) or (isinstance(p, float) and 0 < p < 1):
        return metric, parameters
    if metric == "minkowski" and parameters.keys() <= {"p"} and isinstance(p, int | float):
        metric = MINKOWSKI_NAMES.get(p, metric)
        parameters = {}
    if not sparse.issparse(X) or metric not in SPARSE_METRICS:
        return None
    is_large = X.shape[0] * X.shape[1] > max(MAX_DENSE_ENTRIES, X.nnz / MIN_DENSE_FRACTION)
    return (metric, parameters) if is_large else None


def create_block_function(metric: Any, parameters: dict[str, Any], X: Any) -> MetricFunction:
    """Return a function of two blocks for a result of `resolve_library_metric` on `X`."""
    if isinstance(metric, metrics.DistanceMetric):
        return metric.pairwise
    if callable(metric):
        metric = partial(metric, **parameters)
        parameters = {}
        if is_block_function(metric, X):
            return metric
    parameters = _estimate_parameters(metric, parameters, X)
    return partial(_compute_distances, metric, parameters, sparse.issparse(X))


def create_lookup_function(function: MetricFunction, X: Any) -> Callable[[Array, Array], Array]:
    """Return `function` for two columns of row indices into `X`, which may be sparse."""

    def compute_distances(first: Array, second: Array) -> Array:
        distances = np.array(function(*(X[rows[:, 0].astype(np.intp)] for rows in (first, second))))
        distances[first == second.T] = 0  # The dot-product form leaves a rounding error.
        return distances

    return compute_distances


class LibraryIndex:
    """The search of `NeighborIndex`, by scikit-learn's `NearestNeighbors`."""

    def __init__(self, X: Any, metric: Any, parameters: dict[str, Any], **options: Any) -> None:
        self._is_sparse = _keeps_sparse_rows(metric, sparse.issparse(X))
        self._batch_size = max(MIN_BATCH_QUERIES, MAX_BATCH_PRODUCTS // max(1, X.size))
        if callable(metric):
            metric = partial(_compute_pair, partial(metric, **parameters))
            parameters = {}
        parameters = dict(_estimate_parameters(metric, parameters, X))
        p = parameters.pop("p", 2)
        self._searcher = neighbors.NearestNeighbors(
            metric=metric, p=p, metric_params=parameters, **options
        ).fit(X.copy() if self._is_sparse else np.array(convert_to_dense(X)))

    def search(self, queries: Any, n_neighbors: int, n_threads: int | None) -> tuple[Array, Array]:
        """Return the distances and indices of the nearest rows. None queries each row."""
        searcher = self._searcher
        if queries is None or searcher.metric == PRECOMPUTED:
            return searcher.kneighbors(queries, n_neighbors)
        convert = sparse.csr_array if self._is_sparse else convert_to_dense
        batches = iter_slices(0, queries.shape[0], self._batch_size)
        parts = [searcher.kneighbors(convert(queries[rows]), n_neighbors) for rows in batches]
        distances, indices = map(np.concatenate, zip(*parts, strict=True))
        return distances, indices


def _keeps_sparse_rows(metric: Any, is_fitted_on_sparse: bool) -> bool:
    return is_fitted_on_sparse and (callable(metric) or metric in SPARSE_METRICS)


def _estimate_parameters(metric: Any, parameters: dict[str, Any], X: Any) -> dict[str, Any]:
    """Fix the parameters that SciPy would otherwise estimate from each block."""
    if metric == "seuclidean" and "V" not in parameters:
        return parameters | {"V": np.var(convert_to_dense(X), axis=0, ddof=1, dtype=np.float64)}
    if metric == "mahalanobis" and parameters.keys().isdisjoint({"V", "VI"}):
        return parameters | {"VI": np.linalg.inv(np.atleast_2d(np.cov(convert_to_dense(X).T)))}
    return parameters


def _compute_distances(
    metric: Any, parameters: dict[str, Any], is_fitted_on_sparse: bool, X: Any, Y: Any
) -> Array:
    if not _keeps_sparse_rows(metric, is_fitted_on_sparse):
        X, Y = convert_to_dense(X), convert_to_dense(Y)
    elif callable(metric):
        X = sparse.csr_matrix(X)
        Y = sparse.csr_matrix(Y)
        metric = partial(_compute_pair, metric)
    return metrics.pairwise_distances(X, Y, metric, **parameters)


def _compute_pair(function: MetricFunction, first: Any, second: Any) -> float:
    """Return the distance of two sparse rows, which a function may give as a 1 x 1 matrix."""
    return np.asarray(function(first, second)).item()
