"""Distances from rows rounded to float32, with the small ones recomputed in float64."""

import math
from collections.abc import Callable
from itertools import chain

import numpy as np

from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids.distances.base import Metric
from wavemedoids.distances.matrix import compute_distance_matrix
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

MIN_FEATURES = 32  # in narrower rows, the search for small distances costs more than it saves
BATCH_ROWS = 4 * PANEL_ROWS
SCAN_SECONDS_PER_VALUE = 1e-10


def should_use_mixed_precision(metric: Metric, X: Array) -> bool:
    """Return True if the input `X` is float32, and `metric` would compare it in float64."""
    is_wide_float32 = X.dtype == np.float32 and X.shape[1] >= MIN_FEATURES
    return is_wide_float32 and metric.min_float32_distance < math.inf


def compute_in_mixed_precision(
    metric: Metric,
    X: Array,
    Y: Array,
    compute_exact: Callable[[slice, Array], Array],
    n_threads: int | None,
) -> Array:
    """Compute the distances between prepared rows that were rounded to float32.

    `compute_exact(rows, columns)` returns a part of the matrix from the float64 rows. It replaces
    the distances below `metric.min_float32_distance`.
    """
    out = compute_distance_matrix(metric, X, Y, n_threads, allow_products=True)
    threshold, diagonal = metric.min_float32_distance, np.diag_indices(len(X) if Y is X else 0)
    out[diagonal] = np.inf  # A row's distance to itself needs no recomputation.

    def find_columns(start: int, stop: int) -> list[tuple[slice, Array]]:
        batches = iter_slices(start, stop, BATCH_ROWS)
        return [(rows, np.flatnonzero(out[rows].min(axis=0) < threshold)) for rows in batches]

    parts = run_ranges(find_columns, len(X), len(Y) * SCAN_SECONDS_PER_VALUE, n_threads, BATCH_ROWS)
    for rows, columns in chain.from_iterable(parts):
        if len(columns):
            rounded, exact = out[rows, columns], compute_exact(rows, columns)
            out[rows, columns] = np.where(rounded < threshold, exact, rounded)
    out[diagonal] = 0
    return out
