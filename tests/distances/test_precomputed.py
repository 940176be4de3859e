import numpy as np
import pytest

from wavemedoids.distances import check_distance_matrix, compute_distance_matrix
from wavemedoids.distances.precomputed import create_lookup_metric
from wavemedoids.exceptions import InputError


def test_check_distance_matrix_never_copies_floats(dtype):
    matrix = 1 - np.eye(6, dtype=dtype)
    for view in (matrix, matrix.T, matrix[::2, ::2]):
        assert check_distance_matrix(view) is view


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1, 2], [1, 0, 3]], "square"),
        ([[1, 0], [0, 1]], "diagonal.*similarity"),
        ([[0, -2], [-1, 0]], "row 0, column 1 of X contains -2"),
        ([[0, 1], [np.inf, 0]], "Row 1 of X contains NaN or infinity"),
        ([[0, 1], [1e300, 0]], r"Row 1 of X contains 1e\+300"),
    ],
)
def test_check_distance_matrix_locates_first_error(matrix, message, order):
    with pytest.raises(InputError, match=message):
        check_distance_matrix(np.array(matrix, order=order))


@pytest.mark.parametrize("order", ["C", "F"])
def test_check_distance_matrix_scans_all_of_rectangular_matrix(order):
    matrix = np.ones((2, 5), order=order)
    check_distance_matrix(matrix, square=False)
    matrix[1, 4] = -1
    with pytest.raises(InputError, match="row 1, column 4"):
        check_distance_matrix(matrix, square=False)


def test_lookup_metric_indexes_matrix(rng):
    matrix = rng.random((5, 5))
    metric, rows = create_lookup_metric(matrix)
    actual = compute_distance_matrix(metric, rows[[3, 1]], rows[2:], 1)
    assert np.array_equal(actual, matrix[[3, 1], 2:])
