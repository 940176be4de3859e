"""Ridge regression from features to classes, whose scores a neighbor vote then compares."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.features.base import FeatureStep
from wavemedoids.features.linear_algebra import multiply_rows
from wavemedoids.parallel.blas import limit_blas_threads
from wavemedoids.utils.types import Array

PENALTIES = np.logspace(-3, 2, 11)  # in units of the mean squared norm of the centered rows
MIN_RELATIVE_EIGENVALUE = 1e-12


@dataclass(frozen=True, eq=False)
class RidgeScores(FeatureStep):
    """Maps features to a score per class. It is fitted with classes, so no recipe lists it."""

    name = "ridge_scores"

    weights: Array

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return the scores without the intercept, which does not change their distances."""
        return multiply_rows(values[:, 0], self.weights, n_threads)[:, np.newaxis]


def fit_ridge(features: Array, codes: Array, n_classes: int) -> RidgeScores:
    """Regress the one-hot `codes` on `features`, minimizing the leave-one-out squared error."""
    n_rows = len(features)
    rows = features - features.mean(axis=0, dtype=np.float64)
    targets = (codes[:, None] == np.arange(n_classes)).astype(np.float64)
    targets -= targets.mean(axis=0)
    with limit_blas_threads():
        eigenvalues, basis = _decompose_rows(rows)
        if not len(eigenvalues):  # All rows are equal.
            return RidgeScores(np.zeros((features.shape[1], n_classes)))
        projected_targets = basis.T @ targets
        squared_basis = np.square(basis)

        def compute_error(penalty: float) -> float:
            shrinkage = eigenvalues / (eigenvalues + penalty)
            residuals = targets - basis @ (shrinkage[:, None] * projected_targets)
            leverages = squared_basis @ shrinkage + 1 / n_rows
            return float(np.square(residuals / (1 - leverages)[:, None]).sum())

        penalty = min(PENALTIES * eigenvalues.sum() / n_rows, key=compute_error)
        return RidgeScores(
            rows.T @ (basis @ (projected_targets / (eigenvalues + penalty)[:, None]))
        )


def _decompose_rows(rows: Array) -> tuple[Array, Array]:
    """Return the nonzero eigenvalues of `rows @ rows.T` and their eigenvectors.

    They come from the smaller of the two Gram matrices.
    """
    is_wide = len(rows) <= rows.shape[1]
    eigenvalues, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    is_nonzero = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]
    eigenvalues, vectors = eigenvalues[is_nonzero], vectors[:, is_nonzero]
    return eigenvalues, vectors if is_wide else rows @ (vectors / np.sqrt(eigenvalues))
