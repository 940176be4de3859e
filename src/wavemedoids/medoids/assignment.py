"""Assignment of rows to their nearest centers."""

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids._kernels.medoids import SCREENED_BATCH_ROWS, assign_rows
from wavemedoids.distances import Metric, compute_distance_matrix
from wavemedoids.distances.base import KernelSpec
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.progress import track_progress
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.tuning import MAX_TASK_SECONDS
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_matrix, get_float_dtype

PACKING_PAIRS = 4  # packing a row takes about as long as this many distances
# The limits within which 16-bit bounds of DTW pay. Their error grows with the number of points.
MIN_SCREENED_ROWS, MIN_SCREENED_CENTERS_PER_RESULT, MAX_SCREENED_POINTS = 256, 3, 512
MIN_CODE_SCALE, MAX_CODE_SCALE = 1e-15, 1e15


def assign_to_nearest(
    X: ArrayLike, centers: ArrayLike, metric: Metric, n_threads: int | None = None
) -> tuple[Array, Array]:
    """Return each row's nearest center (the lowest index on ties) and its distance."""
    X, centers = check_matrix(X, allow_empty=True), check_matrix(centers, "centers")
    n_features = max(X.shape[1], centers.shape[1])
    X, centers = (metric.layout.pad_rows(rows, n_features) for rows in (X, centers))
    if X.shape[1] != centers.shape[1]:
        raise InputError(f"X has {X.shape[1]} columns, but centers has {centers.shape[1]}.")
    dtype = np.promote_types(get_float_dtype(X.dtype), get_float_dtype(centers.dtype))
    rows = metric.prepare_rows(X, "X", dtype)
    centers = metric.prepare_rows(centers, "centers", dtype)
    labels, distances = assign_prepared_rows(metric, rows, centers, n_threads)
    return labels[0].astype(np.int64), distances[0].astype(dtype, copy=False)


def assign_prepared_rows(
    metric: Metric, rows: Array, centers: Array, n_threads: int | None, n_nearest: int = 1
) -> tuple[Array, Array]:
    """Return labels and distances of shape (n_nearest, n_rows), where `n_nearest` is 1 or 2."""
    labels = np.empty((n_nearest, len(rows)), np.int32)
    distances = np.empty(labels.shape, rows.dtype)
    spec, quantizer = metric.get_kernel_spec(rows.shape[1]), None
    has_many_centers = len(centers) >= MIN_SCREENED_CENTERS_PER_RESULT * n_nearest
    if spec is not None and has_many_centers and len(rows) >= MIN_SCREENED_ROWS:
        quantizer = _create_quantizer(spec, centers)

    def assign_range(start: int, stop: int) -> None:
        batch = slice(start, stop)
        if spec is not None:
            assign_rows(
                spec, rows[batch], centers, labels[:, batch], distances[:, batch], quantizer
            )
        else:
            matrix = compute_distance_matrix(metric, rows[batch], centers, 1)
            for order in range(n_nearest):
                labels[order, batch], distances[order, batch] = matrix.argmin(1), matrix.min(1)
                matrix[np.arange(len(matrix)), labels[order, batch]] = np.inf
        update_progress(stop - start)

    if len(rows):
        seconds = (len(centers) + PACKING_PAIRS) * metric.estimate_pair_seconds(rows.shape[1])
        n_threads = n_threads if metric.is_thread_safe else 1
        multiple = PANEL_ROWS
        if quantizer:
            multiple = min(max(multiple, int(2 * MAX_TASK_SECONDS / seconds)), SCREENED_BATCH_ROWS)
        with track_progress("Labeling", len(rows)) as update_progress:
            run_ranges(assign_range, len(rows), seconds, n_threads, multiple)
    return labels, distances


def _create_quantizer(spec: KernelSpec, centers: Array) -> tuple[float, float] | None:
    """Return the offset and scale that give a typical center the largest 16-bit norm, under DTW."""
    is_plain_dtw = spec.kind == "dtw" and spec.n_channels == 1 and not spec.has_lengths
    if not is_plain_dtw or spec.n_features > MAX_SCREENED_POINTS:
        return None
    middle = len(centers) // 2
    offset = float(np.sort(centers.mean(axis=1))[middle])
    with np.errstate(all="ignore"):
        norm = np.sort(np.linalg.norm(centers - np.float64(offset), axis=1))[middle]
        scale = float(np.iinfo(np.int16).max / norm)
    return (offset, scale) if MIN_CODE_SCALE < scale < MAX_CODE_SCALE else None
