"""The input and output arrays of one search, and their distribution over threads."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from wavemedoids._kernels.neighbors import QUERY_BATCH_SIZE
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import get_thread_count, run_ranges
from wavemedoids.utils.memory import check_memory
from wavemedoids.utils.tuning import MIN_PARALLEL_SECONDS
from wavemedoids.utils.types import Array

SECONDS_PER_NEIGHBOR = 4e-8  # to insert and sort one, per bit of n_neighbors
MAX_BATCH_SECONDS = 0.25  # if nothing is pruned
INDEX_BYTES = 8


class NeighborQuery:
    """Prepared query rows and their results.

    `excluded_rows` is None, or has for each query the start and stop of rows it must not return.
    A backend may omit the rows beyond `max_distance`; their results then have that distance.
    """

    def __init__(
        self,
        rows: Array,
        n_neighbors: int,
        excluded_rows: Array | None,
        n_threads: int | None,
        max_distance: float = math.inf,
    ) -> None:
        self.rows, self.n_neighbors, self.excluded_rows = rows, n_neighbors, excluded_rows
        self.n_threads = n_threads
        shape = (len(rows), n_neighbors)
        n_bytes = len(rows) * n_neighbors * (rows.itemsize + INDEX_BYTES)
        check_memory(n_bytes, f"the neighbors of shape {shape}")
        self.distances, self.indices = np.empty(shape, rows.dtype), np.empty(shape, np.int64)
        # The fields of `struct neighbor_query`.
        self.arrays = (rows, excluded_rows, self.distances, self.indices, max_distance)

    def get_query_indices(self) -> Array:
        """Return the indices of all queries."""
        return np.arange(len(self.rows), dtype=np.int32)

    def get_excluded_rows(self, selection: Array | slice, first_row: int = 0) -> Array | None:
        """Return the excluded rows of some queries, counted from `first_row`."""
        return None if self.excluded_rows is None else self.excluded_rows[selection] - first_row

    def map_batches[T](
        self,
        search_batch: Callable[[Array], T],
        seconds_per_query: float,
        query_indices: Array | None = None,
        max_batch_size: int = QUERY_BATCH_SIZE,
    ) -> list[T]:
        """Call `search_batch` on slices of `query_indices` (default: all), on threads."""
        indices = self.get_query_indices() if query_indices is None else query_indices
        n_queries = len(indices)
        seconds_per_query += self.n_neighbors * self.n_neighbors.bit_length() * SECONDS_PER_NEIGHBOR
        is_small = n_queries * seconds_per_query < MIN_PARALLEL_SECONDS and self.n_threads is None
        if is_small or n_queries <= 1:
            return [search_batch(indices)]
        n_threads = get_thread_count(self.n_threads)
        n_batches = n_threads * math.ceil(n_queries / n_threads / max_batch_size)
        size = min(math.ceil(n_queries / n_batches), int(MAX_BATCH_SECONDS / seconds_per_query))
        with track_progress("Searching", n_queries) as update_progress:

            def search_range(start: int, stop: int) -> T:
                result = search_batch(indices[start:stop])
                update_progress(stop - start)
                return result

            return run_ranges(
                search_range, n_queries, seconds_per_query, self.n_threads, max(1, size)
            )


class SearchBackend(Protocol):
    """A search algorithm over fixed rows."""

    def search(self, query: NeighborQuery) -> None:
        """Fill `query.distances` and `query.indices`."""
