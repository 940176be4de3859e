"""A diffusion embedding of landmarks, extended to any row by its nearest landmarks."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

import numpy as np

from wavemedoids._kernels import patterns as kernels
from wavemedoids.exceptions import InputError
from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.features.linear_algebra import SECONDS_PER_PRODUCT, normalize_rows
from wavemedoids.features.random_walk import UNIFORM_AFFINITY, RandomWalk, get_padded_width
from wavemedoids.parallel.blas import limit_blas_threads
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.types import Array

MIN_NEIGHBORS, MAX_NEIGHBORS = 2, 10
EXTRA_DIMENSIONS = 10  # beyond n_clusters
# The walk lasts until eigenvector n_clusters + 1 has decayed by exp(-DECAY), within these steps.
DECAY, MIN_STEPS, MAX_STEPS = 0.3, 10, 300
MIN_RADIUS = 1e-6


@dataclass(frozen=True, eq=False)
class DiffusionEmbedding(FeatureStep):
    """Maps rows to unit vectors that are close if many short paths of neighbors join the rows.

    The `landmarks` are the distinct rows of the sample. Each has a radius, the distance to its
    `n_neighbors`-th nearest other landmark, and a row of `coordinates`.
    """

    name = "diffusion_embedding"
    fit_sample_size = 1500
    is_embedding = True

    n_neighbors: int = MAX_NEIGHBORS
    landmarks: Array | None = None
    radii: Array | None = None
    coordinates: Array | None = None

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Return a copy with the embedding of the sample, for `context.n_clusters` clusters."""
        landmarks = _drop_duplicate_rows(sample.reshape(-1, sample.shape[2]).astype(np.float32))
        n_landmarks, n_clusters = len(landmarks), context.n_clusters
        n_neighbors = min(max(n_landmarks // (2 * n_clusters), MIN_NEIGHBORS), MAX_NEIGHBORS)
        count = min(n_neighbors + 1, n_landmarks)  # A landmark is its own first neighbor.
        squares, indices = _find_nearest_landmarks(landmarks, landmarks, count, context.n_threads)
        radii = _compute_radii(squares)
        walk = RandomWalk(np.exp(-squares / (radii[:, None] * radii[indices])), indices)
        with limit_blas_threads():
            n_dimensions = min(n_clusters + EXTRA_DIMENSIONS, n_landmarks)
            eigenvalues, eigenvectors = walk.find_eigenpairs(n_dimensions, context.rng)
        return replace(
            self,
            n_neighbors=min(n_neighbors, n_landmarks),
            landmarks=landmarks,
            radii=radii,
            coordinates=normalize_rows(eigenvectors * _compute_weights(eigenvalues, n_clusters)),
        )

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return the normalized, weighted mean of each row's nearest landmarks' coordinates."""
        state = self.landmarks, self.radii, self.coordinates
        landmarks, radii, coordinates = (np.ascontiguousarray(array, np.float32) for array in state)
        if not len(landmarks) == len(radii) == len(coordinates) or not radii.min() > 0:
            raise InputError("Each landmark must have a positive radius and a row of coordinates.")
        rows = values.reshape(-1, values.shape[2]).astype(np.float32, copy=False)
        squares, indices = _find_nearest_landmarks(rows, landmarks, self.n_neighbors, n_threads)
        # Transposed, since NumPy reduces a short last axis slowly.
        exponents = np.ascontiguousarray((squares / radii[indices]).T) / -_compute_radii(squares)
        weights = np.exp(exponents - exponents.max(axis=0))  # The shift prevents underflow.
        n_dimensions = coordinates.shape[1]
        table = np.zeros((len(coordinates), get_padded_width(n_dimensions)), np.float32)
        table[:, :n_dimensions] = coordinates
        sums = np.zeros((len(rows), table.shape[1]), np.float32)
        kernels.sum_neighbors(np.ascontiguousarray(weights.T), indices, table, sums)
        return normalize_rows(sums)[:, :n_dimensions].reshape(*values.shape[:2], n_dimensions)

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Name the coordinates by the rank of their eigenvalue."""
        return [f"diffusion {i + 1}" for i in range(np.asarray(self.coordinates).shape[1])]


def _compute_weights(eigenvalues: Array, n_clusters: int) -> Array:
    """Raise the eigenvalues to the number of steps. An elongated cluster mixes only after many."""
    rates = (eigenvalues * (1 + UNIFORM_AFFINITY)).clip(0, 1)  # without the uniform affinity
    gap = 1 - float(rates[min(n_clusters, len(rates) - 1)])
    return rates ** max(DECAY / max(gap, DECAY / MAX_STEPS), MIN_STEPS)


def _find_nearest_landmarks(
    rows: Array, landmarks: Array, count: int, n_threads: int | None
) -> tuple[Array, Array]:
    """Return the squared distances and the indices of each row's `count` nearest landmarks."""
    squares = np.empty((len(rows), count), np.float32)
    indices = np.empty((len(rows), count), np.int64)

    def search_range(start: int, stop: int) -> None:
        batch = slice(start, stop)
        kernels.find_nearest_landmarks(rows[batch], landmarks, squares[batch], indices[batch])

    run_ranges(search_range, len(rows), landmarks.size * SECONDS_PER_PRODUCT, n_threads)
    return squares, indices


def _compute_radii(squared_distances: Array) -> Array:
    return np.maximum(np.sqrt(squared_distances[:, -1]), MIN_RADIUS)


def _drop_duplicate_rows(rows: Array) -> Array:
    """Return the first occurrence of each row. Duplicates would be each other's only neighbors."""
    keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize)))[:, 0]
    return rows[np.sort(np.unique(keys, return_index=True)[1])]
