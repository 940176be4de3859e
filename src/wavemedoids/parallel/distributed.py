"""Rows distributed over ranks.

Samples are drawn by global row index and sums are exact, so no result depends on the partition.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from wavemedoids._kernels.reductions import sum_columns
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.sampling import draw_sorted_indices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array


@dataclass
class WeightedSample:
    """Global row indices, each with the total weight of the rows that it represents."""

    indices: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, selection: Array) -> WeightedSample:
        return WeightedSample(self.indices[selection], self.weights[selection])


def concatenate_samples(samples: list[WeightedSample]) -> WeightedSample:
    """Return the union of `samples` in ascending order, summing a repeated row's weights."""
    indices, inverse = np.unique(np.concatenate([s.indices for s in samples]), return_inverse=True)
    weights = np.bincount(inverse, np.concatenate([s.weights for s in samples]))
    return WeightedSample(indices, weights)


class RowPartition:
    """The contiguous range of global row indices that each rank holds.

    A `local_values` argument has one entry per row of `local_range`. Methods that take one are
    collective.
    """

    def __init__(self, row_counts: Sequence[int], communicator: Communicator) -> None:
        self.row_counts = row_counts
        self.communicator = communicator
        self.n_rows = sum(row_counts)
        self.start = sum(row_counts[: communicator.rank])
        self.local_range = range(self.start, self.start + row_counts[communicator.rank])

    @classmethod
    def split_evenly(cls, n_rows: int, communicator: Communicator) -> Self:
        """Return the partition of `n_rows` rows into ranges of nearly equal length."""
        bounds = [n_rows * rank // communicator.size for rank in range(communicator.size + 1)]
        return cls([stop - start for start, stop in pairwise(bounds)], communicator)

    def iter_local_slices(self, size: int = ROW_BATCH_SIZE) -> Iterator[slice]:
        """Yield slices of the local arrays with at most `size` rows."""
        return iter_slices(0, len(self.local_range), size)

    def get_global_slice(self, local_slice: slice) -> slice:
        """Return the global rows of a slice from `iter_local_slices`."""
        return slice(self.start + local_slice.start, self.start + local_slice.stop)

    def is_local(self, indices: Array) -> Array:
        """Return a mask of the global `indices` that this rank holds."""
        return (indices >= self.start) & (indices < self.local_range.stop)

    def gather_rows(self, local_values: Array, indices: Array) -> Array:
        """Return the values at the global `indices` on rank 0, and no rows on the others."""
        selected = self._select_local(local_values, indices)
        parts = self.communicator.gather(selected)
        return self._restore_order(parts, indices) if parts else selected[:0]

    def allgather_rows(self, local_values: Array, indices: Array) -> Array:
        """Return the values at the global `indices` on all ranks."""
        return self.communicator.broadcast(self.gather_rows(local_values, indices))

    def exchange_rows(self, local_values: Array, indices_by_rank: list[Array]) -> Array:
        """Return the values at `indices_by_rank[r]` on each rank r."""
        selected = [self._select_local(local_values, indices) for indices in indices_by_rank]
        parts = self.communicator.alltoall(selected)
        return self._restore_order(parts, indices_by_rank[self.communicator.rank])

    def sum_reproducibly(self, local_values: Array, weights: Array | None = None) -> float:
        """Return the weighted sum of non-negative values, with the same bits on any partition."""
        column = local_values.reshape(-1, 1)
        estimate = self.communicator.allreduce_sum(sum_columns(column, weights, 0))[0]
        # The last bits of the estimate depend on the partition. They change its exponent only at
        # a power of two, which round sums often equal, but not after multiplication by pi.
        sums = sum_columns(column, weights, estimate * math.pi)
        return float(self.communicator.allreduce_sum(sums)[0])

    def _select_local(self, local_values: Array, indices: Array) -> Array:
        if self.communicator.size == 1:
            return local_values[indices]
        return local_values[indices[self.is_local(indices)] - self.start]

    def _restore_order(self, parts: list[Array], indices: Array) -> Array:
        """Concatenate the ranks' `parts` in the order of `indices`."""
        if len(parts) == 1:
            return parts[0]
        owners = np.searchsorted(np.cumsum(self.row_counts), indices, side="right")
        return np.concatenate(parts)[np.argsort(np.argsort(owners, kind="stable"))]


class DistributedRows(RowPartition):
    """The local `rows` and `weights` (None for ones), with their partition. Collective."""

    def __init__(self, rows: Array, weights: Array | None, context: ExecutionContext) -> None:
        self.rows, self.weights, self.context = rows, weights, context
        n_weighted = len(rows) if weights is None else int(np.count_nonzero(weights))
        counts = context.communicator.allgather((len(rows), n_weighted))
        row_counts, weighted_counts = zip(*counts, strict=True)
        super().__init__(row_counts, context.communicator)
        self.n_weighted = sum(weighted_counts)

    @cached_property
    def total_weight(self) -> float:
        """The sum of all ranks' weights."""
        return self.n_rows if self.weights is None else self.sum_reproducibly(self.weights)

    def get_weights(self, local_indices: Array | slice) -> Array | None:
        """Return the weights of some local rows, or None if the rows are unweighted."""
        return None if self.weights is None else self.weights[local_indices]

    def gather_all(self) -> tuple[Array, Array | None]:
        """Return all rows and weights on rank 0, and no rows on the others."""
        if self.communicator.size == 1:
            return self.rows, self.weights
        indices = np.arange(self.n_rows)
        weights = None if self.weights is None else self.gather_rows(self.weights, indices)
        return self.gather_rows(self.rows, indices), weights

    def draw_sample(
        self, size: int, rng: np.random.Generator, scores: Array | None = None
    ) -> WeightedSample:
        """Draw about `size` rows, with probability proportional to weight times score.

        Without weights and scores, the sample is uniform and has exactly `size` rows.
        """
        if self.weights is None and scores is None:
            indices = draw_sorted_indices(self.n_rows, size, rng)
            return WeightedSample(indices, np.full(len(indices), self.n_rows / len(indices)))
        total = self.total_weight if scores is None else self.sum_reproducibly(scores, self.weights)
        local_rng = np.random.Generator(np.random.PCG64(rng.integers(2**63)).advance(self.start))
        samples = [WeightedSample(np.empty(0, np.int64), np.empty(0))]
        for rows in self.iter_local_slices() if total else []:
            weights = (
                np.ones(rows.stop - rows.start) if self.weights is None else self.weights[rows]
            )
            probabilities = (weights if scores is None else weights * scores[rows]) / total * size
            drawn = np.flatnonzero(local_rng.random(len(probabilities)) < probabilities)
            sample_weights = weights[drawn] / np.minimum(probabilities[drawn], 1)
            samples.append(WeightedSample(self.start + rows.start + drawn, sample_weights))
        gathered_samples = self.communicator.gather(concatenate_samples(samples))
        return self.communicator.run_on_root(lambda: concatenate_samples(gathered_samples))
