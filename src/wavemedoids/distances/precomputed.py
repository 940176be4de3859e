"""Distance matrices as input: `matrix[i, j]` is the distance from row i to row or medoid j."""

import numpy as np

from wavemedoids._kernels.distances import find_first_out_of_range
from wavemedoids.distances.base import MAX_MAGNITUDE, Metric
from wavemedoids.distances.metrics.callable import ROUNDING_TOLERANCE, CallableMetric
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_finite, convert_to_float, get_float_dtype

PRECOMPUTED = "precomputed"
# Relative to the first row's maximum. The dot-product form of the Euclidean distance leaves the
# square root of a rounding error on the diagonal.
DIAGONAL_TOLERANCE = 0.05
CONTIGUOUS_SECONDS_PER_VALUE = 1e-10
STRIDED_SECONDS_PER_VALUE = 1e-8


def check_distance_matrix(
    matrix: Array,
    n_threads: int | None = 1,
    *,
    name: str = "X",
    square: bool = True,
    zero_diagonal: bool = True,
) -> Array:
    """Validate a result of `check_matrix` as distances, and return it as float32 or float64.

    A float matrix of any layout is copied only to set its negative rounding errors to zero.
    `zero_diagonal` applies only if `square`.
    """
    if square and matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"Precomputed distances must be square; got shape {matrix.shape}.")
    if matrix.dtype != get_float_dtype(matrix.dtype) or not matrix.flags.aligned:
        matrix = convert_to_float(matrix)
    if not _is_in_range(matrix, n_threads):
        _check_rows(matrix, name)
        matrix = np.maximum(matrix, 0, out=allocate_output(matrix.shape, matrix.dtype, name))
    if square and zero_diagonal:
        invalid_rows = np.flatnonzero(matrix.diagonal() > DIAGONAL_TOLERANCE * matrix[0].max())
        if len(invalid_rows):
            row = invalid_rows[0]
            raise InputError(
                f"The diagonal of precomputed distances must be zero; row {row} has "
                f"{matrix[row, row]:g}. Is {name} a similarity matrix?"
            )
    return matrix


def _is_in_range(matrix: Array, n_threads: int | None) -> bool:
    """Scan in memory order for values that are negative, too large or not finite."""
    limit = MAX_MAGNITUDE[matrix.itemsize]
    lines = matrix.T if matrix.flags.f_contiguous else matrix

    def is_in_range(start: int, stop: int) -> bool:
        return find_first_out_of_range(np.ascontiguousarray(lines[start:stop]), 0, limit) is None

    is_contiguous = lines.flags.c_contiguous
    seconds = CONTIGUOUS_SECONDS_PER_VALUE if is_contiguous else STRIDED_SECONDS_PER_VALUE
    return all(run_ranges(is_in_range, len(lines), lines.shape[1] * seconds, n_threads))


def _check_rows(matrix: Array, name: str) -> None:
    """Reject the first value that is out of range by more than a rounding error."""
    limit, scale = MAX_MAGNITUDE[matrix.itemsize], float(np.nan_to_num(matrix[0]).max(initial=0))
    tolerance = min(ROUNDING_TOLERANCE * max(scale, 1), DIAGONAL_TOLERANCE * scale)
    for row, values in enumerate(map(np.ascontiguousarray, matrix)):
        check_finite(values[None], name, first_row=row, max_magnitude=limit)
        column = find_first_out_of_range(values, -tolerance, limit)
        if column is not None:
            raise InputError(  # scikit-learn's estimator checks match the first four words
                f"Negative values in data: row {row}, column {column} of {name} contains "
                f"{values[column]:g}; precomputed distances must be >= 0."
            )


def create_lookup_metric(matrix: Array) -> tuple[Metric, Array]:
    """Return a metric that indexes `matrix`, and its prepared rows: a column of row indices.

    Algorithms that subsample rows then also work on a distance matrix.
    """

    def look_up_distances(X: Array, Y: Array) -> Array:
        return matrix[X.astype(np.intp), Y.T.astype(np.intp)]

    return CallableMetric(look_up_distances), np.arange(len(matrix), dtype=matrix.dtype)[:, None]
