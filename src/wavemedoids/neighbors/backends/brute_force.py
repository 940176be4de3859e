"""Searches without pruning: with the C kernel, through `compute_block`, or in a given matrix."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wavemedoids._kernels import neighbors as kernels
from wavemedoids.distances import KernelSpec, Metric, compute_distance_matrix
from wavemedoids.neighbors.query import NeighborQuery
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

READ_SECONDS_PER_VALUE = 3e-10
MAX_BLOCK_VALUES = 2**23
# With so few queries and neighbors, reading the rows dominates, so threads split the rows.
MAX_ROW_SPLIT_QUERIES = 32
MIN_ROW_SPLIT_ROWS_PER_NEIGHBOR = 1000


@dataclass
class BruteForceSearch:
    """Evaluates the C kernel on every pair."""

    rows: Array
    spec: KernelSpec
    pair_seconds: float

    @property
    def relative_cost(self) -> int:
        """The cost of a pair relative to float32, of which a vector holds twice as many values."""
        return 1 if self.rows.itemsize == 4 else 2

    def search(self, query: NeighborQuery, query_indices: Array | None = None) -> None:
        """Fill the results of `query_indices` (default: all)."""
        indices = query.get_query_indices() if query_indices is None else query_indices
        min_rows = query.n_neighbors * MIN_ROW_SPLIT_ROWS_PER_NEIGHBOR
        if len(indices) <= MAX_ROW_SPLIT_QUERIES and len(self.rows) >= min_rows:
            self._search_row_ranges(query, indices)
        else:
            search_batch = partial(kernels.search_brute_force, self.spec, self.rows, query.arrays)
            query.map_batches(search_batch, len(self.rows) * self.pair_seconds, indices)

    def _search_row_ranges(self, query: NeighborQuery, query_indices: Array) -> None:
        def search_range(start: int, stop: int) -> tuple[Array, Array]:
            excluded_rows = query.get_excluded_rows(query_indices, first_row=start)
            part = NeighborQuery(query.rows[query_indices], query.n_neighbors, excluded_rows, 1)
            rows = self.rows[start:stop]
            kernels.search_brute_force(self.spec, rows, part.arrays, part.get_query_indices())
            return part.distances, part.indices + start

        read_seconds = self.rows.shape[1] * READ_SECONDS_PER_VALUE
        seconds_per_row = len(query_indices) * self.pair_seconds + read_seconds
        parts = run_ranges(search_range, len(self.rows), seconds_per_row, query.n_threads)
        # A range of fewer than n_neighbors rows is padded with infinite distances.
        distances, indices = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        nearest = distances.argsort(kind="stable")[:, : query.n_neighbors]
        query.distances[query_indices] = np.take_along_axis(distances, nearest, axis=1)
        query.indices[query_indices] = np.take_along_axis(indices, nearest, axis=1)


class PrecomputedSearch:
    """Selects the smallest values of queries that are their own distances to all rows."""

    def search(self, query: NeighborQuery) -> None:
        """Fill the results of `query`."""
        seconds = query.rows.shape[1] * READ_SECONDS_PER_VALUE
        query.map_batches(partial(kernels.select_nearest, query.arrays), seconds, max_batch_size=1)


@dataclass
class BlockwiseSearch:
    """Computes the distance matrix in blocks of queries, for a metric without a C kernel."""

    rows: Array
    metric: Metric

    def search(self, query: NeighborQuery) -> None:
        """Fill the results of `query`."""
        n_rows, n_features = self.rows.shape
        block_size = max(1, min(self.metric.get_block_size(n_features), MAX_BLOCK_VALUES // n_rows))
        for block in iter_slices(0, len(query.rows), block_size):
            n_threads, excluded_rows = query.n_threads, query.get_excluded_rows(block)
            matrix = compute_distance_matrix(self.metric, query.rows[block], self.rows, n_threads)
            part = NeighborQuery(matrix, query.n_neighbors, excluded_rows, n_threads)
            PrecomputedSearch().search(part)
            query.distances[block], query.indices[block] = part.distances, part.indices
