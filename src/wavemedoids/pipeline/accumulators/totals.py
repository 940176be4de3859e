"""The sums of each cluster's curves and distances."""

import math
from dataclasses import dataclass

import numpy as np

from wavemedoids._kernels.reductions import count_negative_rows, sum_by_label
from wavemedoids.data.source import resample_to_longest
from wavemedoids.data.units import MAGNITUDE_UNITS
from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.utils.types import Array

MIN_ADDITIVE_RATIO = 0.25  # of the signed sum to the sum of magnitudes

type Partial = tuple[Array, Array, Array, int]


@dataclass(frozen=True)
class ClusterTotals:
    """Sums over each cluster's members, and the count of curves with a negative value."""

    curve_sums: Array  # (n_clusters, n_channels * n_points); shorter curves are stretched
    distance_sums: Array
    n_negative: int
    unit: str | None = None

    @property
    def is_additive(self) -> bool:
        """Whether the curves are amounts, such as loads. Standardized curves sum to about 0."""
        if self.unit and self.unit.lower() in MAGNITUDE_UNITS:
            return False
        sums = self.curve_sums
        return bool(MIN_ADDITIVE_RATIO * np.abs(sums).sum() < sums.sum() < np.inf)


class TotalsAccumulator(Accumulator[LabeledBatch, Partial]):
    """Builds `ClusterTotals`."""

    def __init__(self, curves: DistributedCurves, data: AssignmentData) -> None:
        self._communicator, self._n_clusters = curves.communicator, len(data.sizes)
        self._curve_sums = np.zeros((self._n_clusters, math.prod(curves.schema.curve_shape)))
        self._distance_sums = np.zeros(self._n_clusters)
        self._n_negative, self._unit = 0, curves.schema.unit

    def compute_partial(self, batch: LabeledBatch) -> Partial:
        """Return the clusters present, their curve sums, all distance sums and `n_negative`."""
        values = resample_to_longest(batch.curves)
        n_clusters = self._n_clusters
        values = values.reshape(len(values), -1)
        values = np.ascontiguousarray(values)
        clusters = np.arange(n_clusters)
        labels = batch.labels
        if n_clusters > len(labels):  # Sum only the clusters that are present, to bound the memory.
            clusters = np.unique(labels[labels >= 0])
            labels = np.where(labels < 0, -1, clusters.searchsorted(labels)).astype(np.int32)
        sums, _ = sum_by_label(values, labels, len(clusters))
        distance_sums = sum_by_label(batch.distances[:, None], batch.labels, n_clusters)[0][:, 0]
        n_negative = count_negative_rows(values) if batch.minimum < 0 else 0
        return clusters, sums, distance_sums, n_negative

    def add_partial(self, partial: Partial) -> None:
        """Add one batch's sums."""
        clusters, curve_sums, distance_sums, n_negative = partial
        self._curve_sums[clusters] += curve_sums
        self._distance_sums += distance_sums
        self._n_negative += n_negative

    def finalize(self) -> ClusterTotals:
        """Sum over the ranks."""
        return ClusterTotals(
            self._communicator.allreduce_sum(self._curve_sums),
            self._communicator.allreduce_sum(self._distance_sums),
            sum(self._communicator.allgather(self._n_negative)),
            self._unit,
        )
