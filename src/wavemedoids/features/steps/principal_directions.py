"""The principal components of the features."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

import numpy as np

from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.features.linear_algebra import (
    multiply_rows,
    normalize_rows,
    orthonormalize_columns,
)
from wavemedoids.parallel.blas import limit_blas_threads
from wavemedoids.utils.types import Array

EXTRA_COMPONENTS, POWER_ITERATIONS = 8, 3  # of the randomized decomposition


@dataclass(frozen=True, eq=False)
class PrincipalDirections(FeatureStep):
    """Projects centered features on their principal components, and scales rows to unit length.

    `components` has shape (n_inputs, at most n_components).
    """

    name = "principal_directions"
    fit_sample_size = 1500
    is_embedding = True

    n_components: int = 24
    components: Array | None = None

    @property
    def is_scale_invariant(self) -> bool:
        """True, because of the unit length."""
        return True

    @property
    def excludes_constant_curves(self) -> bool:
        """False: constant inputs are projected like any others."""
        return False

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Return a copy with the components of the sample, which must be centered."""
        rows = sample.reshape(-1, sample.shape[2])
        return replace(self, components=find_components(rows, self.n_components, context.rng))

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return the unit vector of each row's scores."""
        rows = values.reshape(-1, values.shape[2])
        components = np.asarray(self.components)
        scores = normalize_rows(multiply_rows(rows, components, n_threads))
        return scores.reshape(*values.shape[:2], scores.shape[1])

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Name the components by their rank in variance."""
        return [f"component {i + 1}" for i in range(np.asarray(self.components).shape[1])]


def find_components(rows: Array, n_components: int, rng: np.random.Generator) -> Array:
    """Return the principal axes of centered `rows` as float32 columns, by subspace iteration."""
    rows = rows.astype(np.float32, copy=False)
    width = min(n_components + EXTRA_COMPONENTS, *rows.shape)
    scores = rng.standard_normal((len(rows), width), np.float32)
    with limit_blas_threads():
        for _ in range(POWER_ITERATIONS):
            basis = orthonormalize_columns(rows.T @ scores)
            scores = rows @ basis
        rotation = np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
        return basis @ rotation[:, :n_components]
