"""The labels and distances of all curves, computed batch by batch into the array store."""

import math
import threading
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from wavemedoids._kernels.reductions import sum_by_label
from wavemedoids.distances import Metric
from wavemedoids.medoids.assignment import assign_prepared_rows
from wavemedoids.medoids.streaming import RowSelector
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.utils.types import Array


class CurveLabeler:
    """The `labels` and `distances` of this rank's curves. An excluded curve has -1 and NaN.

    With `has_margins`, `second_labels` has each curve's second-nearest cluster, and `margins` the
    amount by which that is farther. They are -1 and NaN too if there is only one cluster.
    """

    def __init__(
        self,
        curves: DistributedCurves,
        metric: Metric,
        dtype: np.dtype[Any],
        *,
        has_margins: bool = False,
    ) -> None:
        self._curves = curves
        self._metric = metric
        self._lock = threading.Lock()
        allocate = partial(curves.context.store.allocate_array, (len(curves.local_range),))
        self.labels, self.distances = allocate(np.int32), allocate(dtype)
        self.second_labels = allocate(np.int32) if has_margins else None
        self.margins = allocate(dtype) if has_margins else None

    def begin_pass(self, centers: Array, medoids: Array) -> None:
        """Set the clusters' features. As in the search, a tie goes to the lowest of `medoids`."""
        order = np.argsort(medoids).astype(np.int32)
        self._order = None if (np.diff(order) > 0).all() else order
        self._centers = self._metric.prepare_rows(centers[order], "centers", self.distances.dtype)
        self._sizes = np.zeros(len(centers), np.int64)
        self._distortion = 0.0

    def label_rows(
        self,
        local_rows: slice,
        features: Array,
        valid_mask: Array,
        selector: RowSelector | None = None,
    ) -> None:
        """Label one batch of curves by their features, and add it to `selector`. Thread-safe."""
        metric, n_threads = self._metric, self._curves.context.n_threads
        rows = metric.prepare_rows(features, "X", self.distances.dtype)
        n_nearest = 1 if self.margins is None else min(2, len(self._centers))
        with nullcontext() if metric.is_thread_safe else self._lock:
            nearest, distances = assign_prepared_rows(
                metric, rows, self._centers, n_threads, n_nearest
            )
        labels = nearest if self._order is None else self._order.take(nearest, mode="clip")
        if not valid_mask.all():
            excluded = np.flatnonzero(~valid_mask)
            labels[:, excluded], distances[:, excluded] = -1, np.nan
        self.labels[local_rows], self.distances[local_rows] = labels[0], distances[0]
        if self.margins is not None and self.second_labels is not None:
            self.second_labels[local_rows] = labels[1] if n_nearest > 1 else -1
            self.margins[local_rows] = distances[1] - distances[0] if n_nearest > 1 else np.nan
        if selector:
            selector.add_batch(self._curves.start + local_rows.start, rows, labels[0], distances[0])
        distortion, sizes = self._sum_distances(local_rows)
        with self._lock:
            self._sizes += sizes
            self._distortion += distortion

    def label_medoids(self, medoids: Array) -> None:
        """Put each medoid, a row of the input, into its own cluster, even if it has a duplicate."""
        for label in np.flatnonzero(self._curves.is_local(medoids)):
            index = medoids[label] - self._curves.start
            self._sizes[self.labels[index]] -= 1
            self._sizes[label] += 1
            self.labels[index] = label

    def count_members(self) -> Array:
        """Return the size of each cluster. Collective."""
        return self._curves.communicator.allreduce_sum(self._sizes.copy())

    def renumber_clusters(self, new_labels: Array) -> None:
        """Replace each label by its entry in `new_labels`."""
        label_map = np.append(new_labels, -1).astype(np.int32)

        def renumber_slice(rows: slice) -> None:
            self.labels[rows] = label_map.take(self.labels[rows])

        self._curves.map_local_slices(renumber_slice)
        self._sizes[new_labels] = self._sizes.copy()

    def compute_distortion(self) -> float:
        """Return the sum of the distances, as `sum_reproducibly` computes it. Collective."""
        communicator = self._curves.communicator
        bound = math.pi * sum(communicator.allgather(self._distortion))
        sums = self._curves.map_local_slices(lambda rows: self._sum_distances(rows, bound)[0])
        return float(sum(communicator.allgather(sum(sums))))

    def _sum_distances(self, rows: slice, bound: float = 0) -> tuple[float, Array]:
        """Return the sum of the valid distances of the local `rows`, and the cluster sizes."""
        distances, labels = self.distances[rows, None], self.labels[rows]
        sums, sizes = sum_by_label(distances, labels, len(self._sizes), bound)
        return sums.sum(), sizes
