"""Assignment of rows to their nearest centers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from wavemedoids.distances import resolve_metric
from wavemedoids.exceptions import InputError
from wavemedoids.medoids import assign_to_nearest
from wavemedoids.medoids.assignment import assign_prepared_rows


@given(
    n=st.sampled_from([1, 31, 32, 33, 70]),
    k=st.sampled_from([1, 2, 7, 8, 9, 32, 33, 70]),
    n_features=st.sampled_from([1, 3, 4, 8, 15, 16, 17, 35]),
    seed=st.integers(0, 2**32),
)
def test_assign_to_nearest_selects_first_nearest_center(isa, dtype, n, k, n_features, seed):
    rng = np.random.default_rng(seed)
    X, centers = (rng.integers(3, size=(count, n_features)).astype(dtype) for count in (n, k))
    labels, distances = assign_to_nearest(X, centers, resolve_metric("euclidean"))
    matrix = reference.compute_distances(X, centers)
    np.testing.assert_array_equal(labels, matrix.argmin(axis=1))
    np.testing.assert_allclose(distances, matrix.min(axis=1), 1e-6)


@pytest.mark.parametrize("metric", ["euclidean", reference.compute_distances])
def test_assign_prepared_rows_returns_two_nearest(rng, metric):
    X, centers = rng.normal(size=(70, 3)), rng.normal(size=(40, 3))
    labels, distances = assign_prepared_rows(resolve_metric(metric), X, centers, 1, n_nearest=2)
    matrix = reference.compute_distances(X, centers)
    np.testing.assert_array_equal(labels.T, matrix.argsort(axis=1)[:, :2])
    np.testing.assert_allclose(distances.T, np.sort(matrix, axis=1)[:, :2])


def test_assign_to_nearest_rejects_different_widths():
    with pytest.raises(InputError, match="3 columns"):
        assign_to_nearest(np.eye(3), np.eye(2), resolve_metric("euclidean"))


@pytest.mark.parametrize("n_nearest", [1, 2])
@pytest.mark.parametrize(("n_points", "window"), [(2, 1), (7, 0.1), (7, 1), (48, 0.1), (65, 0.3)])
@pytest.mark.parametrize("kind", ["normal", "ties", "heavy", "offset", "near"])
def test_screened_dtw_assignment_equals_exhaustive(rng, dtype, kind, n_points, window, n_nearest):
    shape = (4500, n_points)
    rows = {
        "normal": lambda: rng.normal(size=shape).cumsum(axis=1),
        "ties": lambda: rng.integers(2, size=shape),
        "heavy": lambda: rng.standard_t(0.7, shape),
        "offset": lambda: 1e5 + rng.random(shape),
        "near": lambda: rng.normal(size=n_points) + 1e-4 * rng.normal(size=shape),
    }[kind]().astype(dtype)
    metric = resolve_metric("dtw", window=window)
    labels, distances = assign_prepared_rows(metric, rows, rows[:9], 1, n_nearest)
    matrix = wm.pairwise_distances(rows[:9], rows, metric="dtw", window=window)
    np.testing.assert_array_equal(labels, np.argsort(matrix, axis=0, kind="stable")[:n_nearest])
    np.testing.assert_array_equal(distances, np.sort(matrix, axis=0)[:n_nearest])
