import numpy as np
import pandas as pd
import pytest

from wavemedoids.exceptions import InputError
from wavemedoids.utils.labels import compute_contingency_matrix, count_labels, encode_labels
from wavemedoids.utils.tuning import ROW_BATCH_SIZE


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, -1, 3, 0, 0, 3]),
        np.array([10**15, -(10**15), 7]),
        np.array([-(2**63), -(2**63) + 1, -(2**63)]),
        np.int8([-128, 127, 0] * 100),
        np.uint8([255, 0, 255]),
        np.array([0.5, -2, 0.5]),
        np.array([True, False, True]),
        np.array(["b", "a", "b"]),
        np.array(["b", "a", "b"], object),
        np.array([], int),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_encode_labels_matches_numpy_unique(labels):
    expected = np.unique(labels, return_inverse=True)
    for actual_array, expected_array in zip(encode_labels(labels), expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[0, 1]], r"y must have one label per row; got shape \(1, 2\)"),
        ([0, 1, np.nan], "Row 2 of y has no label"),
        (["a", None], "Row 1 of y has no label"),
        (np.array(["a", np.nan], object), "Row 1 of y has no label"),
        (np.array(["a", pd.NA], object), "none missing"),
        (np.array(["a", 1], object), "all numbers or all text"),
    ],
)
def test_encode_labels_rejects_invalid_labels(labels, message):
    with pytest.raises(InputError, match=message):
        encode_labels(labels, "y")


def test_compute_contingency_matrix_does_not_overflow_narrow_codes():
    matrix = compute_contingency_matrix(np.int8([0, 99, 99]), np.int8([1, 2, 2]), (101, 4))
    assert (matrix.shape, matrix.sum(), matrix[0, 1], matrix[99, 2]) == ((101, 4), 3, 1, 2)


def test_count_labels_ignores_excluded_rows_in_all_batches():
    labels = np.tile(np.int8([-1, 0, 127, 127]), ROW_BATCH_SIZE // 3)
    expected = np.bincount(labels[labels >= 0], minlength=129)
    np.testing.assert_array_equal(count_labels(labels, 129), expected)
