"""The leading eigenvectors of a random walk on a graph of nearest neighbors."""

import math

import numpy as np

from wavemedoids._kernels import patterns as kernels
from wavemedoids.features.linear_algebra import orthonormalize_columns
from wavemedoids.utils.types import Array

UNIFORM_AFFINITY = 0.01  # of the mean affinity; added to every pair, it connects the graph
# The eigensolver applies Chebyshev polynomials of the matrix to more vectors than it returns.
MIN_EXTRA_VECTORS, FILTER_DEGREE, FILTER_ROUNDS = 4, 10, 3
MIN_FILTER_CUTOFF, MAX_FILTER_CUTOFF = 0.5, 0.92
MIN_ROWS_PER_VECTOR = 5  # with fewer, a dense decomposition is faster


class RandomWalk:
    """The matrix D^-1/2 W D^-1/2, where D holds the row sums of W.

    W is a constant plus the symmetric part of the matrix that has `weights[i]` in row i, in the
    columns `indices[i]`.
    """

    def __init__(self, weights: Array, indices: Array) -> None:
        self._n_rows, self._indices = len(weights), indices
        column_sums = np.bincount(indices.ravel(), weights.ravel(), self._n_rows)
        degrees = (weights.sum(axis=1) + column_sums) / 2
        constant = UNIFORM_AFFINITY * degrees.sum() / self._n_rows**2
        factors = ((degrees + constant * self._n_rows) ** -0.5).astype(np.float32)
        self._weights = weights * factors[:, None] * factors[indices] / 2
        self._rank_one_part = factors[:, None] * math.sqrt(constant)

    def find_eigenpairs(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the `count` largest eigenvalues in descending order, and their eigenvectors.

        Separate clusters give repeated eigenvalues, which a block iteration finds reliably.
        """
        width = get_padded_width(count + MIN_EXTRA_VECTORS)
        if self._n_rows < MIN_ROWS_PER_VECTOR * width:
            identity = np.eye(self._n_rows, get_padded_width(self._n_rows), dtype=np.float32)
            matrix = self._multiply_vectors(identity)[:, : self._n_rows]
            eigenvalues, vectors = np.linalg.eigh(matrix)
        else:
            vectors = rng.standard_normal((self._n_rows, width), np.float32)
            cutoff = MIN_FILTER_CUTOFF
            for _ in range(FILTER_ROUNDS):
                basis = orthonormalize_columns(self._filter_vectors(vectors, cutoff))
                eigenvalues, rotation = np.linalg.eigh(basis.T @ self._multiply_vectors(basis))
                vectors = basis @ rotation
                cutoff = min(max(cutoff, float(eigenvalues[0])), MAX_FILTER_CUTOFF)
        return eigenvalues[::-1][:count], np.ascontiguousarray(vectors[:, ::-1][:, :count])

    def _multiply_vectors(self, vectors: Array) -> Array:
        products = self._rank_one_part * (self._rank_one_part.T @ vectors)
        kernels.sum_neighbors(self._weights, self._indices, vectors, products, adds_transpose=True)
        return products

    def _filter_vectors(self, vectors: Array, cutoff: float) -> Array:
        """Apply the Chebyshev polynomial that damps the eigenvalues in [-1, cutoff]."""
        center, half_width = (cutoff - 1) / 2, (cutoff + 1) / 2
        previous = vectors
        current = (self._multiply_vectors(vectors) - center * vectors) / half_width
        for _ in range(FILTER_DEGREE - 1):
            following = (self._multiply_vectors(current) - center * current) * (2 / half_width)
            previous, current = current, following - previous
        return current


def get_padded_width(n_columns: int) -> int:
    """Return the least width of at least `n_columns` that `kernels.sum_neighbors` accepts."""
    return n_columns + -n_columns % kernels.TABLE_COLUMN_MULTIPLE
