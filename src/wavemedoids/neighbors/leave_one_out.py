"""Leave-one-out accuracy of the nearest neighbor vote, for every k and elastic parameter."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances import (
    ADTWMetric,
    CurvesLike,
    DTWMetric,
    Metric,
    MetricLike,
    MetricParams,
    RowLayout,
)
from wavemedoids.distances.metrics.elastic import MAX_PENALTY
from wavemedoids.distances.pairwise import compute_pairwise_distances
from wavemedoids.distances.registry import resolve_metric_or_precomputed
from wavemedoids.exceptions import InputError
from wavemedoids.neighbors.index import NeighborIndex, build_index, check_neighbor_count
from wavemedoids.neighbors.voting import (
    VoteWeights,
    check_vote_weights,
    compute_vote_weights,
    predict_for_each_k,
)
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.labels import encode_labels
from wavemedoids.utils.types import Array

NEIGHBOR_BATCH_SIZE = 2**22  # neighbors found at a time, before filtering by cv_group

# These determine the selected window or penalty, so changing them changes results.
WINDOWS = (0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.35, 0.5, 1)
PENALTY_RATIOS = tuple((step / 16) ** 5 for step in range(16, 0, -1))
PENALTY_SAMPLE_SIZE = 64  # rows, whose pairs give the scale of the penalties
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 200, 2000  # rows on which each candidate is evaluated
WINDOW_COST_BUDGET = 10  # for the widest window without pruning, in units of estimate_pair_cost


def leave_one_out_accuracy(
    X: CurvesLike,
    y: ArrayLike,
    max_neighbors: int = 15,
    *,
    weights: VoteWeights = "uniform",
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    n_threads: int | None = None,
) -> Array:
    """Compute the leave-one-out accuracy of k-nearest-neighbor classification for every k.

    One search serves all k. A tied vote goes to the tied class with the nearest neighbor.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows. With ``metric="precomputed"``, their square distance matrix.
        Curves may have channels or unequal lengths, as in `pairwise_distances`.
    y : array-like of shape (n_rows,)
        The class of each row: all numbers or all text.
    max_neighbors : int, default=15
        The largest k. It must be less than `n_rows`.
    weights : {"uniform", "distance"} or callable, default="uniform"
        The weight of a neighbor's vote: 1, the inverse of its distance, or the result of a
        function from an array of distances to an array of the same shape.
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
    ndarray of shape (max_neighbors,)
        Element ``k - 1`` is the fraction of rows whose class is predicted correctly from their
        k nearest other rows.

    Raises
    ------
    InputError
        If `X` is not a finite matrix, or `y` does not have one class per row.
    OptionError
        If an option is invalid, or ``max_neighbors >= n_rows``.

    See Also
    --------
    KNeighborsClassifier : The classifier that this function evaluates.

    References
    ----------
    .. [1] T. Cover and P. Hart, "Nearest neighbor pattern classification", IEEE Transactions on
       Information Theory 13(1), 21-27, 1967.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.leave_one_out_accuracy([[0], [1], [5], [6]], ["a", "a", "b", "b"], 3).tolist()
    [1.0, 1.0, 0.0]
    """
    search_metric = resolve_metric_or_precomputed(metric, metric_params, p=p, window=window)
    index, _ = build_index(X, None, search_metric, channel_axis, resample, n_threads)
    labels, n_rows = np.asarray(y), len(index.rows)
    if labels.shape != (n_rows,):
        raise InputError(f"y has shape {labels.shape}, but X has {n_rows} rows.")
    max_neighbors = check_neighbor_count("max_neighbors", max_neighbors, n_rows, exclude_self=True)
    check_vote_weights(weights)
    evaluator = LeaveOneOutEvaluator(encode_labels(labels, "y")[1], None, weights, n_threads)
    distances, indices = evaluator.find_neighbors(index, None, max_neighbors)
    return evaluator.compute_accuracy_by_k(None, distances, indices)


class LeaveOneOutEvaluator:
    """Leave-one-out evaluation on rows with the encoded `classes`.

    Rows with equal `cv_groups` are left out together, unless all rows are in one group.
    A `row_indices` argument of None selects all rows.
    """

    def __init__(
        self, classes: Array, cv_groups: Array | None, weights: VoteWeights, n_threads: int | None
    ) -> None:
        self.classes, self.weights, self.n_threads = classes, weights, n_threads
        self.cv_groups, self._max_group_size = None, 1
        if cv_groups is not None and (cv_groups != cv_groups[0]).any():
            _, self.cv_groups, sizes = np.unique(cv_groups, return_inverse=True, return_counts=True)
            self._max_group_size = int(sizes.max())
        self.max_neighbors = len(classes) - self._max_group_size

    def find_neighbors(
        self, index: NeighborIndex, row_indices: Array | None, n_neighbors: int
    ) -> tuple[Array, Array]:
        """Return the distances and indices of each row's nearest rows outside its group."""
        if self.cv_groups is None:
            return index.search_self(row_indices, n_neighbors, self.n_threads)
        if row_indices is None:
            row_indices = np.arange(len(self.classes))
        # The search excludes the run of adjacent rows in a query's group. A group's other rows,
        # if it has any, are found as extra candidates and then removed.
        edges = np.r_[0, np.flatnonzero(np.diff(self.cv_groups)) + 1, len(self.cv_groups)]
        runs = np.searchsorted(edges, row_indices, side="right")
        excluded_rows = np.column_stack([edges[runs - 1], edges[runs]])
        run_sizes = np.diff(edges)
        n_extra = (np.bincount(self.cv_groups)[self.cv_groups[edges[:-1]]] - run_sizes).max()
        n_candidates = n_neighbors + int(n_extra)
        if n_candidates > len(self.classes) - run_sizes.max():  # too few rows outside the run
            excluded_rows = np.column_stack([row_indices, row_indices + 1])
            n_candidates = n_neighbors + self._max_group_size - 1
        distances = np.empty((len(row_indices), n_neighbors), index.dtype)
        indices = np.empty(distances.shape, np.int64)
        for batch in iter_slices(0, len(row_indices), 1 + NEIGHBOR_BATCH_SIZE // n_candidates):
            rows = row_indices[batch]
            candidate_distances, candidates = index.search_self(
                rows, n_candidates, self.n_threads, excluded_rows[batch]
            )
            is_other_group = self.cv_groups[candidates] != self.cv_groups[rows, None]
            is_selected = is_other_group & (is_other_group.cumsum(axis=1) <= n_neighbors)
            distances[batch] = candidate_distances[is_selected].reshape(-1, n_neighbors)
            indices[batch] = candidates[is_selected].reshape(-1, n_neighbors)
        return distances, indices

    def compute_accuracy_by_k(
        self, row_indices: Array | None, distances: Array, indices: Array
    ) -> Array:
        """Return the accuracy for k = 1, 2, ..., given the result of `find_neighbors`."""
        weights = compute_vote_weights(distances, self.weights)
        n_classes = int(self.classes.max()) + 1
        predictions = predict_for_each_k(self.classes[indices], weights, n_classes)
        true_classes = self.classes if row_indices is None else self.classes[row_indices]
        return (predictions == true_classes[:, None]).mean(axis=0)

    def select_dtw_window(self, X: Array, n_neighbors: int, metric: Metric | None = None) -> Metric:
        """Return DTW with the narrowest of the most accurate `WINDOWS`, in `metric`'s layout."""
        layout = RowLayout() if metric is None else metric.layout
        metrics_by_radius: dict[int, Metric] = {}
        for window in WINDOWS:
            dtw = DTWMetric(window=window, layout=layout)
            metrics_by_radius.setdefault(dtw.get_radius(layout.get_point_count(X.shape[1])), dtw)
        return self._select_metric(X, n_neighbors, list(metrics_by_radius.values()))

    def select_adtw_penalty(self, X: Array, n_neighbors: int, metric: ADTWMetric) -> Metric:
        """Return `metric` with the highest of the most accurate penalties.

        They are `PENALTY_RATIOS` times the mean cost of the most direct path between two rows, at
        which warping no longer pays.
        """
        rows = X[np.random.default_rng(0).permutation(len(X))[:PENALTY_SAMPLE_SIZE]]
        direct_metric = DTWMetric(radius=0, layout=metric.layout)
        distances = compute_pairwise_distances(direct_metric, rows, rows, self.n_threads)
        distances = np.minimum(distances, math.sqrt(MAX_PENALTY), dtype=np.float64)
        scale = min(np.square(distances).sum() / len(rows) / (len(rows) - 1), MAX_PENALTY)
        # Rounding makes the printed penalty reproduce the result.
        penalties = dict.fromkeys(float(f"{ratio * scale:.3g}") for ratio in PENALTY_RATIOS)
        candidates = [replace(metric, penalty=penalty) for penalty in penalties]
        return self._select_metric(X, n_neighbors, candidates)

    def _select_metric(self, X: Array, n_neighbors: int, candidates: Sequence[Metric]) -> Metric:
        """Return the first of the most accurate `candidates`, of which the last is the slowest.

        With many rows, the queries are a fixed sample, each compared with all other rows.
        """
        max_pair_cost = candidates[-1].estimate_pair_cost(X.shape[1])
        sample_size = max(int(WINDOW_COST_BUDGET / len(X) / max_pair_cost), MIN_SAMPLE_SIZE)
        sample = np.random.default_rng(0).permutation(len(X))[: min(sample_size, MAX_SAMPLE_SIZE)]

        def compute_accuracy(metric: Metric) -> float:
            index = NeighborIndex(X, metric, None, len(sample), self.n_threads)
            distances, indices = self.find_neighbors(index, sample, n_neighbors)
            return self.compute_accuracy_by_k(sample, distances, indices)[-1]

        return max(candidates, key=compute_accuracy)
