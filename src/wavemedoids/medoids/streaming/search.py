"""The search on a uniform sample, and its correction with the rows that a pass selected."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wavemedoids.distances import Metric
from wavemedoids.medoids import defaults
from wavemedoids.medoids.assignment import assign_prepared_rows
from wavemedoids.medoids.options import SWAP_METHODS, KMedoidsOptions
from wavemedoids.medoids.problem import KMedoidsProblem, RandomStream
from wavemedoids.medoids.streaming.selection import RowSelector
from wavemedoids.medoids.subsampling.outliers import get_outlier_threshold
from wavemedoids.medoids.subsampling.partition import Partition
from wavemedoids.medoids.subsampling.refinement import (
    estimate_spatial_medians,
    refine_medoids,
)
from wavemedoids.medoids.subsampling.scheme import improve_medoids, merge_subsamples
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.distributed import DistributedRows, WeightedSample
from wavemedoids.utils.types import Array


def get_sample_stride(
    n_rows: int, n_features: int, n_clusters: int, metric: Metric, options: KMedoidsOptions
) -> int:
    """Return the number of rows per sampled row, which is 1 if the search needs all rows."""
    if options.method in SWAP_METHODS or n_rows <= defaults.MAX_UNSAMPLED_ROWS:
        return 1
    if metric.is_expensive:
        size = n_clusters * defaults.EXPENSIVE_SAMPLE_ROWS_PER_CLUSTER
        size = min(size, defaults.MAX_EXPENSIVE_REFINE_ROWS)
    else:
        size = max(n_clusters * defaults.SAMPLE_ROWS_PER_CLUSTER, defaults.MIN_SAMPLE_ROWS)
        size = min(size, defaults.MAX_SAMPLE_ROWS, defaults.MAX_SAMPLE_VALUES // n_features)
    subsample_size = options.subsample_size or max(
        defaults.MAX_SUBSAMPLE_SIZE, defaults.SUBSAMPLE_ROWS_PER_CLUSTER * n_clusters
    )
    size = max(size, (options.n_subsamples or defaults.N_SUBSAMPLES) * subsample_size)
    return max(1, n_rows // size)


class StreamingSearch:
    """The medoids of a uniform sample of a larger input. All methods are collective.

    `X` has this rank's sampled rows, and `row_indices` their ascending indices in the input.
    `medoids` are ascending indices in the input, and `centers` their rows.
    """

    def __init__(
        self,
        X: Array,
        row_indices: Array,
        n_clusters: int,
        metric: Metric,
        options: KMedoidsOptions,
        seed: int,
        context: ExecutionContext,
    ) -> None:
        self._X, self._row_indices, self._context = X, row_indices, context
        data = DistributedRows(metric.prepare_rows(X, n_threads=context.n_threads), None, context)
        options.check_sizes(n_clusters, data.n_rows)
        problem = KMedoidsProblem(data, n_clusters, metric, options, seed)
        medoids, self._coreset, self.converged = merge_subsamples(problem)
        if options.refine:
            partition, _ = refine_medoids(Partition(problem, medoids, n_nearest=2))
        else:
            partition = Partition(problem, medoids)
        self._set_partition(partition)

    def create_selector(self) -> RowSelector:
        """Return the selector to which a pass adds all rows, labeled by the current `centers`."""
        partition = self._partition
        key = int(partition.problem.create_rng(RandomStream.PRIORITIES).integers(2**63))
        threshold = get_outlier_threshold(partition)
        return RowSelector(partition.centers, self._find_targets(), threshold, key)

    def improve_medoids(
        self, selector: RowSelector, sizes: Array, read_rows: Callable[[Array], tuple[Array, Array]]
    ) -> bool:
        """Resume the search with the selected rows. Return True if the medoids changed.

        `sizes` are the clusters' sizes in the pass, and `read_rows` receives ascending indices of
        the input, and returns those that this rank holds, and their rows.
        """
        old, context = self._partition, self._context
        problem, communicator = old.problem, context.communicator
        outliers = selector.get_outliers(communicator)
        added_indices = np.union1d(outliers.indices, selector.get_candidates(communicator))
        added_indices, added_rows = read_rows(added_indices)
        row_indices = np.union1d(self._row_indices, added_indices)
        positions = row_indices.searchsorted(self._row_indices)
        X = context.store.allocate_array((len(row_indices), self._X.shape[1]), self._X.dtype)
        X[positions], X[row_indices.searchsorted(added_indices)] = self._X, added_rows

        weights = np.ones(len(X))  # A candidate represents only itself.
        weights[positions] = self._weight_inliers(selector, sizes)
        outliers = outliers[np.isin(outliers.indices, added_indices)]
        weights[row_indices.searchsorted(outliers.indices)] = outliers.weights
        rows = problem.metric.prepare_rows(X, n_threads=context.n_threads)
        data = DistributedRows(rows, weights, context)

        def convert_indices(indices: Array) -> Array:
            return problem.data.allgather_rows(data.start + positions, indices)

        coreset = WeightedSample(convert_indices(self._coreset.indices), self._coreset.weights)
        start = Partition(replace(problem, data=data), convert_indices(old.medoids), n_nearest=2)
        result, _ = improve_medoids(start, coreset)
        if result.distortion >= (1 - defaults.MIN_RELABELING_GAIN) * start.distortion:
            return False
        self._X, self._row_indices = X, row_indices
        self._set_partition(result)
        return True

    def _set_partition(self, partition: Partition) -> None:
        self._partition, data = partition, partition.problem.data
        self.medoids = data.allgather_rows(self._row_indices, partition.medoids)
        self.centers = data.allgather_rows(self._X, partition.medoids)

    def _find_targets(self) -> Array | None:
        """Return the clusters' spatial medians, if rows near them could be much better medoids."""
        partition, problem = self._partition, self._partition.problem
        if problem.metric.is_expensive or partition.distortion == 0:
            return None
        targets, data = estimate_spatial_medians(partition), problem.data
        _, (distances,) = assign_prepared_rows(
            problem.metric, data.rows, targets, problem.n_threads
        )
        gain = 1 - data.sum_reproducibly(distances) / partition.distortion
        return targets if gain > defaults.MIN_RELABELING_GAIN else None

    def _weight_inliers(self, selector: RowSelector, sizes: Array) -> Array:
        """Return weights that sum to each cluster's true inlier count. Outliers have weight 0."""
        partition, communicator = self._partition, self._context.communicator
        is_inlier = partition.distances <= selector.threshold
        counts = np.bincount(partition.labels[is_inlier], minlength=len(sizes))
        counts = np.maximum(communicator.allreduce_sum(counts), 1)
        weights = (sizes - selector.count_outliers(communicator)) / counts
        return weights[partition.labels] * is_inlier
