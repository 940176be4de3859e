"""Metrics of the angle between two rows."""

from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids._kernels import distances as kernel
from wavemedoids.distances.base import KernelMetric, Pruning
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

NORMALIZE_SECONDS_PER_ROW = 1.6e-8
NORMALIZE_SECONDS_PER_VALUE = 5e-10


def compute_unit_rows(
    rows: Array, subtract_mean: bool, dtype: DTypeLike = np.float64, n_threads: int | None = 1
) -> Array:
    """Return unit vectors, with an extra column that is 1 for a zero vector, else 0."""
    unit_rows = np.empty((len(rows), rows.shape[1] + 1), dtype)

    def normalize_range(start: int, stop: int) -> None:
        batch = convert_to_float(rows[start:stop])
        kernel.normalize_rows(batch, subtract_mean, unit_rows[start:stop])

    seconds_per_row = NORMALIZE_SECONDS_PER_ROW + rows.shape[1] * NORMALIZE_SECONDS_PER_VALUE
    run_ranges(normalize_range, len(rows), seconds_per_row, n_threads)
    return unit_rows


class CosineMetric(KernelMetric):
    """1 - cos, as half the squared distance between unit vectors, which avoids cancellation."""

    name = "cosine"
    kernel_kind = "half_squared"
    pruning = Pruning.BOUNDING_BOX | Pruning.EUCLIDEAN_PROJECTION
    min_float32_distance = 2e-5  # the relative error is then below 4e-5
    subtracts_mean: ClassVar[bool] = False

    def transform_rows(self, rows: Array, n_threads: int | None) -> Array:
        """Return unit vectors in float64, since float32 cannot separate nearly parallel rows.

        A zero vector maps to an extra axis: its distance is 0 to zero vectors and 1 to all others.
        """
        return compute_unit_rows(rows, self.subtracts_mean, np.float64, n_threads)

    def transform_rows_to_float32(self, rows: Array, n_threads: int | None) -> Array:
        """Round each unit vector while it is in the cache."""
        return compute_unit_rows(rows, self.subtracts_mean, np.float32, n_threads)


class CorrelationMetric(CosineMetric):
    """1 - Pearson's r: the cosine distance between centered rows."""

    name = "correlation"
    subtracts_mean = True
