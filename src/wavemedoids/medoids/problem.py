"""A k-medoids problem, its subproblems and its solution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from wavemedoids.distances import Metric
from wavemedoids.medoids.options import KMedoidsOptions
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.distributed import DistributedRows, WeightedSample, concatenate_samples
from wavemedoids.utils.types import Array


class RandomStream(IntEnum):
    """The keys of a seed's independent random streams. The full search uses the seed alone."""

    SUBSAMPLES = 1
    OUTLIERS = 2
    CLUSTER_MEMBERS = 3
    REFINEMENT_SAMPLE = 4
    PRIORITIES = 5


class Solution(NamedTuple):
    """The ascending row indices of the medoids, and how the search ended."""

    medoids: Array
    n_iter: int
    converged: bool


class Assignment(NamedTuple):
    """The ascending row indices of the medoids, each row's cluster and distance, and their sum."""

    medoids: Array
    labels: Array
    distances: Array
    distortion: float


@dataclass(slots=True)
class KMedoidsProblem:
    """Prepared rows with everything that determines their medoids."""

    data: DistributedRows
    n_clusters: int
    metric: Metric
    options: KMedoidsOptions
    seed: int

    @property
    def n_threads(self) -> int | None:
        """The thread count, or 1 if the metric is not thread-safe."""
        return self.data.context.n_threads if self.metric.is_thread_safe else 1

    @property
    def pair_cost(self) -> float:
        """The nominal cost of one distance."""
        return self.metric.estimate_pair_cost(self.data.rows.shape[1])

    def create_rng(self, *keys: int) -> np.random.Generator:
        """Return a generator that depends only on the seed and `keys`."""
        return np.random.default_rng([self.seed, *keys])

    def replace_options(self, **changes: Any) -> Self:
        """Return a copy with other options."""
        return replace(self, options=replace(self.options, **changes))

    def create_subproblem(self, rows: Array, weights: Array | None, **changes: Any) -> Self:
        """Return a copy on `rows`, which this process solves alone."""
        context = ExecutionContext(n_threads=self.data.context.n_threads)
        return replace(self, data=DistributedRows(rows, weights, context), **changes)

    def solve_sample(self, sample: WeightedSample, solve: Callable[[Self], Solution]) -> Solution:
        """Call `solve` on rank 0 for `sample` plus the `init` and `fixed` rows. Collective."""
        options, start_rows = self.options, np.array(self.options.start_rows, np.int64)
        start_sample = WeightedSample(start_rows, np.zeros(len(start_rows)))
        sample = concatenate_samples([sample, start_sample])
        rows = self.data.gather_rows(self.data.rows, sample.indices)
        options = replace(options, fixed=sample.indices.searchsorted(options.fixed_rows))
        if options.is_warm_start:
            options = replace(options, init=sample.indices.searchsorted(options.init_rows))
        solution = self.data.communicator.run_on_root(
            lambda: solve(self.create_subproblem(rows, sample.weights, options=options))
        )
        return solution._replace(medoids=sample.indices[solution.medoids])
