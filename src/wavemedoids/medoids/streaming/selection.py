"""The bounded selection of the rows that a uniform sample lacks, from batches in any order."""

import threading

import numpy as np

from wavemedoids.distances import resolve_metric
from wavemedoids.medoids import defaults
from wavemedoids.medoids.assignment import assign_prepared_rows
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.distributed import WeightedSample
from wavemedoids.utils.hashing import hash_to_uniform
from wavemedoids.utils.types import Array

ENTRY_DTYPE = np.dtype([("key", np.int64), ("score", np.float64), ("row", np.int64)])
EUCLIDEAN = resolve_metric("euclidean")


class LowestScores:
    """For each key, the `capacity` rows with the lowest scores. Ties go to the lower row.

    A score above the key's entry in `cutoffs` cannot be among them, and need not be added.
    """

    def __init__(self, cutoffs: Array, capacity: int) -> None:
        self.cutoffs, self._capacity = cutoffs.astype(np.float64), capacity
        self._parts, self._n_added = [np.empty(0, ENTRY_DTYPE)], 0
        self._lock = threading.Lock()

    def add_rows(self, keys: Array, scores: Array, rows: Array) -> None:
        """Add the rows whose scores are within their key's cutoff. Thread-safe."""
        indices = np.flatnonzero(scores <= self.cutoffs[keys])
        if not len(indices):
            return
        entries = np.rec.fromarrays([keys[indices], scores[indices], rows[indices]], ENTRY_DTYPE)
        with self._lock:
            self._parts.append(entries)
            self._n_added += len(entries)
            if self._n_added > self._capacity * len(self.cutoffs):
                self._parts, self._n_added = [self._merge_entries(self._parts)], 0

    def allgather_entries(self, communicator: Communicator) -> Array:
        """Return the entries of all ranks, sorted by key and then by score. Collective."""
        parts = communicator.gather(self._merge_entries(self._parts))
        return communicator.run_on_root(lambda: self._merge_entries(parts))

    def _merge_entries(self, parts: list[Array]) -> Array:
        entries = np.concatenate(parts)
        entries = entries[np.lexsort([entries["row"], entries["score"], entries["key"]])]
        positions = np.arange(len(entries)) - np.searchsorted(entries["key"], entries["key"])
        last_entries = entries[positions == self._capacity - 1]
        self.cutoffs[last_entries["key"]] = last_entries["score"]
        return entries[positions < self._capacity]


class RowSelector:
    """Collects a sample of the rows beyond `threshold`, and the rows nearest to `targets`.

    The outliers are a priority sample: a row's priority is its distance over a uniform random
    number, so that the costliest rows are all kept. `targets` has a prepared point per cluster,
    or is None. Only a row that is nearer to it than the cluster's medoid in `centers` is kept.
    """

    def __init__(self, centers: Array, targets: Array | None, threshold: float, key: int) -> None:
        self.threshold, self._targets, self._key = np.float64(threshold), targets, key
        size = defaults.OUTLIER_SAMPLES_PER_CLUSTER * len(centers)
        size = max(size, defaults.MIN_OUTLIER_SAMPLE_SIZE) * defaults.STREAMED_OUTLIER_FACTOR
        self._outliers, self._outlier_capacity = LowestScores(np.array([np.inf]), size), size
        offsets = np.zeros_like(centers) if targets is None else targets - centers
        radii = np.linalg.norm(offsets.astype(np.float64), axis=1)
        self._candidates = LowestScores(radii, defaults.SHORTLIST_SIZE)
        self._outlier_counts, self._lock = np.zeros(len(centers), np.int64), threading.Lock()

    def add_batch(self, start: int, rows: Array, labels: Array, distances: Array) -> None:
        """Add the prepared rows from `start` on. An excluded row has distance NaN. Thread-safe."""
        indices = np.flatnonzero(distances > self.threshold)
        scores = hash_to_uniform(start + indices, self._key) / distances[indices]
        self._outliers.add_rows(np.zeros_like(indices), scores, start + indices)
        counts = np.bincount(labels[indices], minlength=len(self._outlier_counts))
        with self._lock:
            self._outlier_counts += counts
        if self._targets is not None:
            (nearest,), (offsets,) = assign_prepared_rows(EUCLIDEAN, rows, self._targets, 1)
            indices = np.flatnonzero(offsets <= self._candidates.cutoffs.take(nearest, mode="clip"))
            indices = indices[labels[indices] >= 0]
            self._candidates.add_rows(nearest[indices], offsets[indices], start + indices)

    def count_outliers(self, communicator: Communicator) -> Array:
        """Return the number of rows beyond the threshold in each cluster. Collective."""
        return communicator.allreduce_sum(self._outlier_counts)

    def get_outliers(self, communicator: Communicator) -> WeightedSample:
        """Return the sampled outliers, weighted by inverse inclusion probability. Collective."""
        entries = self._outliers.allgather_entries(communicator)
        if len(entries) < self._outlier_capacity:
            return WeightedSample(entries["row"], np.ones(len(entries)))
        entries, max_score = entries[:-1], entries["score"][-1]
        probabilities = hash_to_uniform(entries["row"], self._key) * max_score / entries["score"]
        return WeightedSample(entries["row"], 1 / np.minimum(probabilities, 1))

    def get_candidates(self, communicator: Communicator) -> Array:
        """Return the indices of the rows nearest to the targets. Collective."""
        return self._candidates.allgather_entries(communicator)["row"]
