"""The refinement's candidates: for each cluster, its medoid and then its most central rows."""

import threading

import numpy as np

from wavemedoids._kernels.medoids import compute_target_scores, insert_lowest_scores
from wavemedoids._kernels.reductions import sum_columns
from wavemedoids.distances import compute_distance_matrix
from wavemedoids.medoids import defaults
from wavemedoids.medoids.subsampling.partition import Partition
from wavemedoids.parallel.distributed import WeightedSample, concatenate_samples
from wavemedoids.utils.types import Array


class ShortlistBuilder:
    """Keeps each cluster's rows with the lowest scores. Ties go to the lower row."""

    def __init__(self, partition: Partition) -> None:
        self._partition, self._lock = partition, threading.Lock()
        self._indices = np.repeat(partition.medoids[:, None], defaults.SHORTLIST_SIZE, axis=1)
        self._scores = np.full(self._indices.shape, np.inf)
        self._scores[:, 0] = -np.inf  # The medoid stays first, and also fills unused columns.

    def add_scores(self, local_indices: Array, labels: Array, scores: Array) -> None:
        """Add local rows, except those of weight 0. Thread-safe."""
        data = self._partition.problem.data
        if data.weights is not None:
            scores = np.where(data.weights[local_indices] > 0, scores, np.inf)
        indices = local_indices + data.start
        with self._lock:
            insert_lowest_scores(self._scores, self._indices, labels, scores, indices)

    def allgather_shortlists(self) -> Array:
        """Return the row indices, of shape (n_clusters, SHORTLIST_SIZE). Collective."""
        communicator = self._partition.problem.data.communicator
        entries = self._scores[:, 1:].ravel(), self._indices[:, 1:].ravel()
        labels = np.arange(len(self._scores), dtype=np.int32).repeat(defaults.SHORTLIST_SIZE - 1)
        for scores, indices in communicator.gather(entries)[1:]:
            insert_lowest_scores(self._scores, self._indices, labels, scores, indices)
        return communicator.broadcast(self._indices)


def find_rows_near_targets(partition: Partition, targets: Array) -> Array:
    """Return shortlists of the rows nearest to their cluster's point in `targets` (Euclidean)."""
    data, builder = partition.problem.data, ShortlistBuilder(partition)
    scale = data.total_weight / partition.distortion  # keeps the squares in range

    def score_rows(rows: slice) -> None:
        labels = partition.labels[rows]
        scores = compute_target_scores(data.rows[rows], labels, targets, scale)
        builder.add_scores(np.arange(rows.start, rows.stop), labels, scores)

    partition.map_slices(score_rows)
    return builder.allgather_shortlists()


def find_central_rows(partition: Partition, rng: np.random.Generator) -> Array:
    """Return shortlists of the rows with the lowest sums of distances to sampled members."""
    problem, builder = partition.problem, ShortlistBuilder(partition)
    samples = _sample_members(partition, rng)

    def score_rows(cluster: int, indices: Array) -> None:
        (members, weights), rows = samples[cluster], problem.data.rows.take(indices, axis=0)
        scores = sum_columns(compute_distance_matrix(problem.metric, members, rows, 1), weights, 0)
        builder.add_scores(indices, partition.labels[indices], scores)

    partition.map_batches(score_rows, n_pairs=len(samples[0][0]))
    return builder.allgather_shortlists()


def _sample_members(partition: Partition, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Draw about equally many rows from each cluster, and return them with their weights."""
    data, k, size = partition.problem.data, len(partition.medoids), defaults.MEMBERS_PER_CLUSTER
    if partition.problem.metric.is_expensive:
        size = defaults.EXPENSIVE_MEMBERS_PER_CLUSTER
    weights = partition.compute_cluster_weights()
    scores = np.divide(1, weights, out=np.zeros(k), where=weights > 0)[partition.labels]
    sample = data.draw_sample(k * size, rng, scores)
    sample = concatenate_samples([sample, WeightedSample(partition.medoids, np.zeros(k))])
    rows = data.allgather_rows(data.rows, sample.indices)
    labels = data.allgather_rows(partition.labels, sample.indices)
    clusters = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [(rows[members], sample.weights[members]) for members in clusters]
