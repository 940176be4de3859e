"""Exact nearest neighbor search: validation and the selection of a backend."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids.distances import (
    CurvesLike,
    Metric,
    MetricLike,
    MetricParams,
    Pruning,
    check_distance_matrix,
)
from wavemedoids.distances.registry import resolve_metric_or_precomputed
from wavemedoids.distances.shapes import flatten_curves
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.neighbors.backends import brute_force, kd_tree, lb_keogh, quantized
from wavemedoids.neighbors.query import NeighborQuery, SearchBackend
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer, convert_to_float, get_float_dtype

MAX_ROWS = 2**31 - 64  # indices of the padded rows are int32
# Below either of these, brute force on float32 rows is faster than building and searching a tree.
MIN_TREE_ROWS, MIN_TREE_PAIR_FEATURES = 256, 2**25
MIN_COUNTED_FEATURES, MAX_COUNTED_FEATURES = 32, 512  # of a pair, for the second of these
DTW_PASS_BYTES = 128  # one pass has a row in each lane of two vectors; pruning skips only passes


def nearest_neighbors(
    X: CurvesLike,
    queries: CurvesLike | None = None,
    n_neighbors: int = 5,
    *,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Find the exact nearest rows of each query.

    The algorithm (brute force, a k-d tree [1]_, a quantized filter, or LB_Keogh [2]_ for DTW and
    ADTW) is selected from the metric and the shape of the input. It does not affect the result.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows to search. With ``metric="precomputed"``, their square distance matrix.
        Curves may have channels or unequal lengths, as in `pairwise_distances`.
    queries : array-like of shape (n_queries, n_features), optional
        By default, each row of `X`, which is then excluded from its own neighbors. With
        ``metric="precomputed"``, the distances from each query to the rows.
    n_neighbors : int, default=5
        The number of neighbors per query.
    metric : str or callable, default="euclidean"
        A metric of `pairwise_distances`, or "precomputed".
    p : float, optional
        The exponent of "minkowski": at least 1, and 2 by default.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    metric_params : dict, optional
        Parameters of the metric, as in `pairwise_distances`.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn.
    resample : int, optional
        Interpolate each curve linearly to this number of points before it is compared.
    n_threads : int, optional
        The number of threads; all usable cores by default. It does not affect the result.

    Returns
    -------
    distances : ndarray of shape (n_queries, n_neighbors)
        The distances in ascending order, as `pairwise_distances` computes them: float32 if both
        inputs are, otherwise float64.
    indices : ndarray of shape (n_queries, n_neighbors)
        The row indices of the neighbors. Ties are broken by the lower index.

    Raises
    ------
    InputError
        If `X` or `queries` is not a finite matrix, or their column counts differ.
    OptionError
        If an option is invalid, or `n_neighbors` exceeds the number of rows that can be returned.
    ResourceError
        If the result does not fit in memory.

    References
    ----------
    .. [1] J. H. Friedman, J. L. Bentley and R. A. Finkel, "An algorithm for finding best matches
       in logarithmic expected time", ACM Transactions on Mathematical Software 3(3), 1977.
    .. [2] E. Keogh and C. A. Ratanamahatana, "Exact indexing of dynamic time warping", Knowledge
       and Information Systems 7(3), 2005.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> distances, indices = wm.nearest_neighbors([[0, 0], [3, 4], [6, 8]], [[6, 8]], 2)
    >>> distances.tolist(), indices.tolist()
    ([[0.0, 5.0]], [[2, 1]])
    """
    search_metric = resolve_metric_or_precomputed(metric, metric_params, p=p, window=window)
    index, query_matrix = build_index(X, queries, search_metric, channel_axis, resample, n_threads)
    return index.search(query_matrix, n_neighbors, n_threads)


def build_index(
    X: CurvesLike,
    queries: CurvesLike | None,
    metric: Metric | str,
    channel_axis: int,
    resample: int | None,
    n_threads: int | None,
) -> tuple[NeighborIndex, Array | None]:
    """Return the index of the caller's `X`, and `queries` as a matrix that it can search for."""
    inputs = {"X": X} if queries is None else {"X": X, "queries": queries}
    metric, matrices = flatten_curves(metric, inputs, channel_axis, resample, "queries")
    dtype = np.promote_types(*[get_float_dtype(matrices[index].dtype) for index in (0, -1)])
    index = NeighborIndex(matrices[0], metric, dtype, len(matrices[-1]), n_threads)
    return index, None if queries is None else matrices[1]


def check_neighbor_count(name: str, value: object, n_rows: int, *, exclude_self: bool) -> int:
    """Return the option `name` as an int of at most the number of rows that can be neighbors."""
    count = check_integer(name, value)
    limit, noun = (n_rows - 1, "other rows") if exclude_self else (n_rows, "rows")
    if count > limit:
        raise OptionError(t"{Option(name, count)} must be <= the number of {noun} ({limit}).")
    return count


def build_backend(
    metric: Metric | str, rows: Array, n_queries: int | None, n_threads: int | None
) -> SearchBackend:
    """Return the fastest backend that the metric's kernel spec and declared pruning allow."""
    if isinstance(metric, str):
        return brute_force.PrecomputedSearch()
    n_rows, n_features = rows.shape
    spec, pruning = metric.get_kernel_spec(n_features), metric.get_pruning(n_features)
    if spec is None:
        return brute_force.BlockwiseSearch(rows, metric)
    pair_seconds = metric.estimate_pair_seconds(n_features)
    if Pruning.LB_KEOGH in pruning and n_rows * rows.itemsize > DTW_PASS_BYTES:
        return lb_keogh.LBKeoghSearch(rows, spec, pair_seconds)

    fallback = brute_force.BruteForceSearch(rows, spec, pair_seconds)
    width = min(max(n_features, MIN_COUNTED_FEATURES), MAX_COUNTED_FEATURES)
    min_queries = max(kd_tree.MIN_TREE_QUERIES, MIN_TREE_PAIR_FEATURES / width / n_rows)
    has_few_queries = n_queries is not None and n_queries * fallback.relative_cost < min_queries
    if has_few_queries or n_rows * fallback.relative_cost < MIN_TREE_ROWS:
        return fallback
    if Pruning.EUCLIDEAN_PROJECTION in pruning and quantized.has_quantizable_width(rows, n_queries):
        if quantized.should_use_quantized_index(fallback, n_neighbors=1):
            with suppress(quantized.QuantizationRangeError):
                return quantized.QuantizedIndex(fallback, n_threads)
    elif Pruning.BOUNDING_BOX in pruning:
        return kd_tree.KDTreeSearch(rows, spec, pair_seconds, n_threads)
    return fallback


class NeighborIndex:
    """The rows of `X`, prepared for searches under a metric or `PRECOMPUTED`.

    `X` is not copied unless it needs a conversion. `n_queries` is the total number of queries, if
    known; no tree is built for few.
    """

    def __init__(
        self,
        X: Array,
        metric: Metric | str,
        dtype: DTypeLike | None = None,
        n_queries: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.metric, self.n_features = metric, X.shape[1]
        self.dtype: np.dtype[Any] = np.dtype(dtype or get_float_dtype(X.dtype))
        self.rows = self._prepare_rows(X, "X", n_threads)
        self._backend = build_backend(metric, self.rows, n_queries, n_threads)

    def search(
        self,
        queries: Array | None,
        n_neighbors: int,
        n_threads: int | None = None,
        max_distance: float = math.inf,
    ) -> tuple[Array, Array]:
        """Return the distances and indices of the nearest rows. None means `search_self`.

        A result whose distance is at least a finite `max_distance` is undefined.
        """
        if queries is None:
            return self.search_self(None, n_neighbors, n_threads, None, max_distance)
        if not isinstance(self.metric, str) and self.metric.layout.has_lengths:
            pad_rows = self.metric.layout.pad_rows
            queries = pad_rows(queries, self.n_features)
            if queries.shape[1] > self.n_features:  # `prepare_rows` leaves such rows unchanged.
                index = NeighborIndex(
                    pad_rows(self.rows, queries.shape[1]), self.metric, self.dtype
                )
                return index.search(queries, n_neighbors, n_threads, max_distance)
        if queries.shape[1] != self.n_features:
            raise InputError(
                f"X has {self.n_features} columns, but queries has {queries.shape[1]}."
            )
        if queries.dtype != self.dtype and get_float_dtype(queries.dtype) > self.dtype:
            return self._float64_index.search(queries, n_neighbors, n_threads, max_distance)
        k = check_neighbor_count("n_neighbors", n_neighbors, len(self.rows), exclude_self=False)
        rows = self._prepare_rows(queries, "queries", n_threads)
        return self._run_query(NeighborQuery(rows, k, None, n_threads, max_distance))

    def search_self(
        self,
        row_indices: Array | None,
        n_neighbors: int,
        n_threads: int | None = None,
        excluded_rows: Array | None = None,
        max_distance: float = math.inf,
    ) -> tuple[Array, Array]:
        """Search for the rows at `row_indices` (None: all), excluding each from its neighbors.

        `excluded_rows` widens each exclusion to an int64 (start, stop) range, which must leave
        `n_neighbors` rows.
        """
        k = check_neighbor_count("n_neighbors", n_neighbors, len(self.rows), exclude_self=True)
        if row_indices is None:
            rows, row_indices = self.rows, np.arange(len(self.rows))
        else:
            rows, row_indices = self.rows[row_indices], row_indices.astype(np.int64)
        if excluded_rows is None:
            excluded_rows = np.column_stack([row_indices, row_indices + 1])
        return self._run_query(NeighborQuery(rows, k, excluded_rows, n_threads, max_distance))

    def __getstate__(self) -> dict[str, Any]:
        # Rebuilding the backend is faster than storing it.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.rows = convert_to_float(self.rows)
        self._backend = build_backend(self.metric, self.rows, None, None)

    @cached_property
    def _float64_index(self) -> NeighborIndex:
        """A float64 copy, since rounding a query to float32 could change its neighbors."""
        index = NeighborIndex.__new__(NeighborIndex)
        rows = self.rows.astype(np.float64, copy=False)
        index.__setstate__(self.__getstate__() | {"rows": rows, "dtype": rows.dtype})
        return index

    def _prepare_rows(self, matrix: Array, name: str, n_threads: int | None) -> Array:
        if len(matrix) > MAX_ROWS:
            raise InputError(f"{name} has {len(matrix):,} rows; the limit is {MAX_ROWS:,}.")
        if not isinstance(self.metric, str):
            return self.metric.prepare_rows(matrix, name, self.dtype, n_threads)
        matrix = convert_to_float(matrix, self.dtype)
        return check_distance_matrix(
            matrix, n_threads, name=name, square=name == "X", zero_diagonal=False
        )

    def _run_query(self, query: NeighborQuery) -> tuple[Array, Array]:
        self._backend.search(query)
        return query.distances.astype(self.dtype, copy=False), query.indices
