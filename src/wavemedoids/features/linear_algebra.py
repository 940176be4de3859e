"""Linear algebra whose results do not depend on the threads or on the batch."""

import numpy as np

from wavemedoids._kernels import patterns as kernels
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.types import Array

SECONDS_PER_PRODUCT = 3e-11
MIN_RELATIVE_EIGENVALUE = 1e-6  # of a float32 Gram matrix; below it lies rounding error


def multiply_rows(rows: Array, weights: Array, n_threads: int | None) -> Array:
    """Return `rows @ weights` in float32. A row has the same bits in any batch."""
    rows, weights = (np.ascontiguousarray(matrix, np.float32) for matrix in (rows, weights))
    products = np.empty((len(rows), weights.shape[1]), rows.dtype)

    def multiply_range(start: int, stop: int) -> None:
        kernels.multiply_rows(rows[start:stop], weights, products[start:stop])

    run_ranges(multiply_range, len(rows), weights.size * SECONDS_PER_PRODUCT, n_threads)
    return products


def normalize_rows(values: Array) -> Array:
    """Scale the last axis of `values` to unit length in place, and return it. 0 stays 0."""
    norms = np.sqrt(np.square(values).sum(axis=-1, keepdims=True))
    values /= np.maximum(norms, np.finfo(values.dtype).tiny)
    return values


def orthonormalize_columns(matrix: Array) -> Array:
    """Return an orthonormal basis of a tall matrix's columns. Dependent ones become 0.

    It goes through the float64 Gram matrix, which is several times faster than a QR decomposition.
    """
    columns = matrix.astype(np.float64)
    eigenvalues, rotation = np.linalg.eigh(columns.T @ columns)
    is_independent = eigenvalues > eigenvalues[-1] * MIN_RELATIVE_EIGENVALUE**2
    factors = np.where(is_independent, eigenvalues, np.inf) ** -0.5
    return (columns @ (rotation * factors)).astype(matrix.dtype)
