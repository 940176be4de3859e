"""The parameters and the search that the k-nearest-neighbor estimators share."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from wavemedoids.distances import PRECOMPUTED, CallableMetric, Metric, MetricLike, RowLayout
from wavemedoids.distances.registry import check_metric_params, resolve_metric_or_precomputed
from wavemedoids.distances.shapes import (
    CurveArray,
    CurveShape,
    pack_curves,
    select_layout,
)
from wavemedoids.estimators.delegation import LibraryIndex, resolve_library_metric
from wavemedoids.estimators.shapes import check_query_curves, check_training_curves
from wavemedoids.estimators.validation import VALIDATION_OPTIONS, convert_to_dense, validate_input
from wavemedoids.neighbors import NeighborIndex, voting
from wavemedoids.parallel.threads import get_thread_count
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_choice, check_integer


@dataclass(eq=False, repr=False)
class KNeighborsBase(MultiOutputMixin, BaseEstimator):
    """The parameters and the neighbor search of the classifier and the regressor."""

    n_neighbors: int = 5
    _: KW_ONLY
    weights: voting.VoteWeights = "uniform"
    metric: MetricLike = "minkowski"
    p: float = 2
    window: float | None = None
    channel_axis: int = 1
    resample: int | None = None
    metric_params: dict[str, Any] | None = None
    n_threads: int | None = None
    n_jobs: int | None = None
    algorithm: str = "auto"
    leaf_size: int = 30

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Find the nearest training rows of each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            The queries, or with `metric="precomputed"` their distances to the training rows. None
            queries each training row, excluding it from its own neighbors.
        n_neighbors : int, optional
            The number of neighbors; by default, that of the estimator.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            The distances in increasing order. Only returned with `return_distance=True`.
        indices : ndarray of shape (n_queries, n_neighbors)
            The indices of the training rows. In a tie, the lower index comes first.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or there are fewer training rows than `n_neighbors`.
        """
        if not hasattr(self, "_index"):  # check_is_fitted takes longer than a small search.
            check_is_fitted(self)
        if n_neighbors is None:
            n_neighbors = self.n_neighbors
        index, queries = (self._index, None) if X is None else self._prepare_search(X)
        if type(queries) is not np.ndarray and issparse(queries) and type(index) is NeighborIndex:
            if isinstance(index.metric, Metric):
                queries = convert_to_dense(queries)
            else:  # A sparse matrix of distances is a graph, whose absent entries are not zero.
                index = LibraryIndex(index.rows, PRECOMPUTED, {})
        distances, indices = index.search(queries, n_neighbors, self._resolve_thread_count())
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix | csr_array:
        """Compute the graph that links each query to its nearest training rows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            The queries, or with `metric="precomputed"` their distances to the training rows. None
            queries each training row, excluding it from its own neighbors.
        n_neighbors : int, optional
            The number of neighbors; by default, that of the estimator.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge has the value 1 or the distance.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_queries, `n_samples_fit_`)
            The adjacency matrix; a `csr_array` if scikit-learn's `sparse_interface` is "sparray".

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or there are fewer training rows than `n_neighbors`.
        """
        check_choice("mode", mode, ("connectivity", "distance"))
        distances, indices = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(indices.size)
        offsets = np.arange(0, indices.size + 1, indices.shape[1])
        container = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return container((values, indices.ravel(), offsets), (len(indices), self.n_samples_fit_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == PRECOMPUTED
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    def _fit_index(self, X: ArrayLike, y: ArrayLike) -> Array:
        """Validate the parameters and the data, build the index, and return the validated `y`."""
        check_integer("n_neighbors", self.n_neighbors)
        voting.check_vote_weights(self.weights)
        curves = check_training_curves(self, X)
        self._is_fitted_on_curves = curves is not None
        if curves is not None:
            X = curves.pack_rows()
        is_label_vector = type(y) is np.ndarray and y.dtype.kind in "biuU" and y.ndim == 1
        is_valid = is_label_vector and _is_float_matrix(X) and np.shape(X)[:1] == np.shape(y)
        rows, targets = self._validate_input(X, y, skip_check_array=is_valid, multi_output=True)
        self.n_samples_fit_ = rows.shape[0]
        self._index: NeighborIndex | LibraryIndex
        self.effective_metric_: MetricLike = self.metric
        self.effective_metric_params_ = check_metric_params(self.metric_params)
        parameters = {"p": self.p} if self.metric in ("minkowski", "p") else {}
        parameters |= self.effective_metric_params_
        self._unbound_metric: Any
        if library_metric := resolve_library_metric(self.metric, parameters, rows):
            options: dict[str, Any] = {"algorithm": self.algorithm, "leaf_size": self.leaf_size}
            n_jobs = self._resolve_thread_count()
            self._index = LibraryIndex(rows, *library_metric, n_jobs=n_jobs, **options)
            self.effective_metric_, self.effective_metric_params_ = library_metric
            self._unbound_metric = CallableMetric(library_metric[0])  # It only checks shapes.
            self._store_training_curves(rows, curves)
        else:
            self._build_kernel_index(rows, curves)
        return convert_to_dense(targets)

    def _build_kernel_index(self, rows: Any, curves: CurveArray | None) -> None:
        p = self.p if self.metric == "minkowski" else None
        parameters = dict(self.effective_metric_params_)
        if self.metric == "minkowski" and parameters.get("w") is None:
            parameters.pop("w", None)
        metric = resolve_metric_or_precomputed(self.metric, parameters, p=p, window=self.window)
        # Copy: the caller may modify X after fitting.
        rows = convert_to_dense(rows) if issparse(rows) else np.array(rows, order="C")
        self._unbound_metric = metric
        metric = self._store_training_curves(rows, curves)
        self._index = NeighborIndex(rows, metric, n_threads=self._resolve_thread_count())
        if isinstance(metric, Metric) and not isinstance(metric, CallableMetric):
            self.effective_metric_ = metric.name
            self.effective_metric_params_ = metric.get_parameters()

    def _store_training_curves(self, rows: Any, curves: CurveArray | None) -> Metric | str:
        """Keep what `_prepare_search` compares with the queries, and return the bound metric."""
        metric = self._unbound_metric
        if curves is not None:
            metric, _ = pack_curves(metric, [curves])
        self._layout = RowLayout() if curves is None else curves.get_layout()
        # An index for equal lengths is rebuilt from these rows for queries of another length.
        is_elastic = isinstance(metric, Metric) and metric.supports_unequal_length
        self._rows = rows if is_elastic and not self._layout.has_lengths else None
        return metric

    def _prepare_search(self, X: Any) -> tuple[NeighborIndex | LibraryIndex, Any]:
        """Return an index, and the queries as rows in its layout."""
        is_plain = not self._is_fitted_on_curves and not hasattr(self, "feature_names_in_")
        if is_plain and _is_float_matrix(X) and X.shape[1] == self.n_features_in_:
            return self._index, X
        curves = check_query_curves(self, X, self._unbound_metric, self._is_fitted_on_curves)
        if curves is None:
            return self._index, self._validate_input(X, reset=False)
        n_points = self._layout.get_point_count(self.n_features_in_)
        training_shape = CurveShape(
            "the training data", self._layout.n_channels, n_points, n_points
        )
        layout = select_layout(self._unbound_metric, [training_shape, curves.get_shape()])
        if self._rows is None or not layout.has_lengths:
            return self._index, self._layout.pack_rows(curves.values, curves.lengths)
        rows = layout.pack_rows(*self._layout.unpack_rows(self._rows))
        index = NeighborIndex(rows, self._unbound_metric.bind_layout(layout))
        return index, layout.pack_rows(curves.values, curves.lengths)

    def _resolve_thread_count(self) -> int | None:
        if self.n_threads is not None or self.n_jobs is None:
            return self.n_threads
        if self.n_jobs < 0:  # -1 is all cores, and -2 is all but one.
            return max(1, get_thread_count(None) + 1 + self.n_jobs)
        return self.n_jobs

    def _validate_input(self, X: Any, *y: Any, **options: Any) -> Any:
        # A sparse graph of distances keeps its format: a conversion may add or drop zeros.
        formats = True if self.metric == PRECOMPUTED else "csr"
        return validate_input(self, X, *y, accept_sparse=formats, **options, **VALIDATION_OPTIONS)

    def _find_weighted_neighbors(self, X: ArrayLike | None) -> tuple[Array, Array | None]:
        """Return the neighbors' indices, and their weights or None for uniform weights."""
        distances, indices = self.kneighbors(X)
        return indices, voting.compute_vote_weights(distances, self.weights)


def _is_float_matrix(X: ArrayLike) -> bool:
    """Return True if `X` can skip scikit-learn's validation, which outweighs a small search."""
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0
