"""The assignment of all ranks' rows to medoids, and passes over the labeled rows."""

import threading
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids._kernels.reductions import sum_by_label
from wavemedoids.medoids.assignment import assign_prepared_rows
from wavemedoids.medoids.problem import KMedoidsProblem
from wavemedoids.parallel.threads import run_ranges, run_tasks
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import MAX_TASK_SECONDS
from wavemedoids.utils.types import Array

CLUSTER_BATCH_VALUES = 2**18  # a batch and its distances stay in the cache
SORTED_ROWS_PER_CLUSTER, MIN_SORTED_ROWS, MAX_SORTED_ROWS = 4096, 2**16, 2**20  # so do gathers
MIN_THREADED_BATCH_SECONDS = 2e-7  # threads would contend for the GIL on shorter batches
MIN_SLICE_ROWS_PER_CLUSTER = 64  # a task on consecutive rows has a fixed cost per cluster
LABELED_ROW_SECONDS = 4e-9  # to update a cluster's totals with a row


class Partition:
    """The `n_nearest` (1 or 2) nearest medoids of each local row. Collective.

    A method's `order` is 0 to group the rows by their nearest medoid, and 1 by their second.
    """

    def __init__(self, problem: KMedoidsProblem, medoids: Array, n_nearest: int = 1) -> None:
        self.problem, self.medoids, data = problem, np.sort(medoids), problem.data
        self.centers = data.allgather_rows(data.rows, self.medoids)
        self.nearest_labels, self.nearest_distances = assign_prepared_rows(
            problem.metric, data.rows, self.centers, problem.n_threads, n_nearest
        )
        self.labels, self.distances = self.nearest_labels[0], self.nearest_distances[0]
        is_local = data.is_local(self.medoids)
        self.labels[self.medoids[is_local] - data.start] = np.flatnonzero(is_local)
        self.distortion = data.sum_reproducibly(self.distances, data.weights)
        self._batches: dict[int, list[tuple[int, Array]]] = {}

    def reassign_rows(self, medoids: Array) -> Partition:
        """Return the partition of the same rows by other medoids."""
        self._batches.clear()  # Reduce the peak memory.
        return Partition(self.problem, medoids, len(self.nearest_labels))

    def map_slices(self, task: Callable[[slice], object], n_pairs: int = 1) -> None:
        """Call `task` on threads for slices of the local rows, which cost `n_pairs` distances."""
        pair_seconds = self.problem.metric.estimate_pair_seconds(self.centers.shape[1])
        seconds = LABELED_ROW_SECONDS + n_pairs * pair_seconds
        size = min(MIN_SLICE_ROWS_PER_CLUSTER * len(self.medoids), int(MAX_TASK_SECONDS / seconds))
        run_ranges(
            lambda start, stop: task(slice(start, stop)),
            len(self.labels),
            seconds,
            self.problem.n_threads,
            max(size, 1),
        )

    def sum_slices(self, task: Callable[[slice], Array], width: int, n_pairs: int = 1) -> Array:
        """Return the total over all ranks of `task`, which gives `width` exact sums per cluster."""
        totals, lock = np.zeros((len(self.medoids), width)), threading.Lock()

        def add_sums(rows: slice) -> None:
            sums = task(rows)
            with lock:
                np.add(totals, sums, out=totals)

        self.map_slices(add_sums, n_pairs)
        return self.problem.data.communicator.allreduce_sum(totals)

    def map_batches[T](
        self, task: Callable[[int, Array], T], order: int = 0, n_pairs: int = 1
    ) -> list[tuple[int, T]]:
        """Return `(cluster, task(cluster, local_indices))` for batches of each cluster's rows.

        `n_pairs` is the cost of the task per row, in distances.
        """
        if order not in self._batches:
            self._batches[order] = list(self._iter_batches(order))
        batches, metric = self._batches[order], self.problem.metric
        seconds = n_pairs * len(self.labels) * metric.estimate_pair_seconds(self.centers.shape[1])
        use_threads = seconds > MIN_THREADED_BATCH_SECONDS * len(batches)

        def run_batch(index: int) -> tuple[int, T]:
            cluster, indices = batches[index]
            return cluster, task(cluster, indices.astype(np.intp))

        return run_tasks(run_batch, len(batches), self.problem.n_threads if use_threads else 1)

    def compute_cluster_weights(self, mask: Array | None = None) -> Array:
        """Return each cluster's total weight, counting only the rows in `mask` if given."""
        data, k = self.problem.data, len(self.medoids)
        total_weight = data.total_weight

        def sum_weights(rows: slice) -> Array:
            weights = np.ones(rows.stop - rows.start) if mask is None else mask[rows].astype(float)
            if data.weights is not None:
                weights *= data.weights[rows]
            return sum_by_label(weights[:, None], self.labels[rows], k, total_weight)[0]

        return self.sum_slices(sum_weights, 1, n_pairs=0)[:, 0]

    def _iter_batches(self, order: int) -> Iterator[tuple[int, Array]]:
        k = len(self.medoids)
        size = max(PANEL_ROWS, CLUSTER_BATCH_VALUES // max(PANEL_ROWS, self.centers.shape[1]))
        n_sorted = min(max(SORTED_ROWS_PER_CLUSTER * k, MIN_SORTED_ROWS), MAX_SORTED_ROWS)
        for rows in self.problem.data.iter_local_slices(n_sorted):
            labels = self.nearest_labels[order, rows].astype(np.min_scalar_type(k))  # radix sort
            indices = np.argsort(labels, kind="stable") + rows.start
            indices = indices.astype(np.min_scalar_type(rows.stop))
            stops = np.cumsum(np.bincount(labels, minlength=k)).tolist()
            for cluster, (start, stop) in enumerate(pairwise([0, *stops])):
                yield from ((cluster, indices[batch]) for batch in iter_slices(start, stop, size))
