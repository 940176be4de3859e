import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import InputError, NonFiniteError, OptionError, ResourceError

METRICS = [*reference.METRICS, {"metric": "dtw", "window": 0.2}]
TOLERANCE = {np.float32: 1e-5, np.float64: 1e-10}
ROW_COUNTS = st.sampled_from([1, 2, 3, 7, 8, 9, 15, 17, 31, 32, 33, 64, 65, 100])
FEATURE_COUNTS = st.sampled_from([3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 511, 512, 513, 1030])


@pytest.mark.parametrize("metric", reference.METRICS, ids=str)
@given(n=ROW_COUNTS, m=ROW_COUNTS, n_features=FEATURE_COUNTS)
def test_pairwise_distances_match_scipy(isa, dtype, metric, n, m, n_features):
    n_features = n_features % 128 + 3 if "p" in metric else n_features  # SciPy's powers are slow
    X, Y = np.split(
        np.random.default_rng(n_features).normal(size=(n + m, n_features)).astype(dtype), [n]
    )
    actual = wm.pairwise_distances(X, Y, **metric)
    assert actual.dtype == dtype
    np.testing.assert_allclose(
        actual, reference.compute_distances(X, Y, **metric), TOLERANCE[dtype], 1e-15
    )


@pytest.mark.parametrize(
    ("metric", "n_features"),
    [*itertools.product(METRICS, [5, 90]), ({}, 530), ({"metric": "cosine"}, 530)],
    ids=str,
)
def test_pairwise_distances_are_bitwise_independent_of_blocks_and_threads(
    isa, dtype, rng, metric, n_features
):
    X = rng.normal(size=(140, n_features)).astype(dtype)
    full_matrix = wm.pairwise_distances(X, X.copy(), **metric, n_threads=1)
    assert np.array_equal(full_matrix, full_matrix.T)
    assert np.array_equal(wm.pairwise_distances(X, **metric, n_threads=3), full_matrix)
    assert np.array_equal(wm.pairwise_distances(X[7:9], X[5:], **metric), full_matrix[7:9, 5:])
    assert np.array_equal(
        wm.pairwise_distances(X, X[4:7], **metric, n_threads=2), full_matrix[:, 4:7]
    )


@pytest.mark.parametrize(
    ("n", "m", "n_features"),
    [(700, 700, 300), (300, 300, 1100), (200, 330, 1100), (3, 9000, 80), (9000, 3, 80)],
)
def test_pairwise_distances_fill_every_block(rng, n, m, n_features):
    X = rng.normal(size=(n, n_features))
    Y = None if n == m else rng.normal(size=(m, n_features))
    expected = reference.compute_distances(X, X if Y is None else Y)
    np.testing.assert_allclose(wm.pairwise_distances(X, Y, n_threads=3), expected, 1e-12)


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_pairwise_distances_are_exactly_zero_for_identical_rows(isa, dtype, rng, metric):
    X = rng.normal(1e4, 1, (40, 37)).astype(dtype)
    actual = wm.pairwise_distances(X, X[::-1], **metric)
    assert np.array_equal(actual == 0, np.eye(40)[::-1])
    assert actual.min() == 0


def test_euclidean_is_exact_for_large_adjacent_float32_values():
    assert wm.pairwise_distances(np.float32([[100_000]]), np.float32([[100_001]])) == 1


@pytest.mark.parametrize("n_features", [10, 20_000])
def test_euclidean_is_accurate_within_distant_clusters(isa, dtype, rng, n_features):
    X = (rng.normal(size=(10, n_features)) + 1e5 * (np.arange(10) % 2)[:, None]).astype(dtype)
    np.testing.assert_allclose(
        wm.pairwise_distances(X), reference.compute_distances(X, X), TOLERANCE[dtype]
    )


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angular_metrics_are_accurate_for_nearly_parallel_float32_rows(rng, metric):
    X = (np.arange(50) * 100 + rng.normal(size=(9, 50))).astype(np.float32)
    expected = reference.compute_distances(X[:4], X[4:], metric)
    np.testing.assert_allclose(wm.pairwise_distances(X[:4], X[4:], metric=metric), expected, 1e-6)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angular_metrics_are_accurate_in_mixed_precision(isa, rng, metric):
    noise = rng.normal(size=(300, 200)) * np.geomspace(1e-4, 3, 300)[:, None]
    X, Y = np.split((rng.normal(size=200) + rng.permutation(noise)).astype(np.float32), [140])
    actual = wm.pairwise_distances(X, Y, metric=metric)
    np.testing.assert_allclose(actual, reference.compute_distances(X, Y, metric), 1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e25])
def test_euclidean_rescales_on_underflow_and_overflow(isa, rng, scale):
    X = (rng.normal(size=(40, 5)) * scale).astype(np.float32)
    np.testing.assert_allclose(wm.pairwise_distances(X), reference.compute_distances(X, X), 1e-5)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e150, 1e285])
def test_angular_metrics_are_scale_invariant(isa, rng, metric, scale):
    X = rng.normal(size=(9, 35))
    actual = wm.pairwise_distances(X * scale, X, metric=metric)
    np.testing.assert_allclose(actual, reference.compute_distances(X, X, metric), 1e-10, 1e-15)


@pytest.mark.parametrize(("metric", "level"), [("cosine", 0), ("correlation", 0.1)])
def test_angular_metrics_define_distances_of_zero_vectors(dtype, metric, level):
    X = np.array([[level] * 3, [-7 * level] * 3, [1, 2, 4]], dtype)
    expected = [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    np.testing.assert_allclose(wm.pairwise_distances(X, metric=metric), expected, 1e-15)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_pairwise_distances_report_first_non_finite_row(isa, dtype, value):
    Y = np.zeros((60_000, 70), dtype)
    Y[[41_234, 59_999], 69] = value
    with pytest.raises(NonFiniteError) as error:
        wm.pairwise_distances(Y[:1], Y, n_threads=3)
    assert (error.value.row, error.value.name) == (41_234, "Y")


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ({"X": np.float32([[0], [1e35]])}, InputError, r"Row 1 of X contains 1e\+35"),
        ({"X": np.zeros((10**6, 1))}, ResourceError, r"needs 8,000\.0 GB"),
        ({"Y": np.eye(3)}, InputError, "X has 2 columns, but Y has 3"),
    ],
)
def test_pairwise_distances_reject_invalid_input(arguments, error_type, message):
    with pytest.raises(error_type, match=message):
        wm.pairwise_distances(**{"X": np.eye(2), **arguments})


@pytest.mark.parametrize(
    ("options", "parameter", "message"),
    [
        ({"metric": "hamming"}, "metric", "must be one of"),
        ({"metric": ["euclidean"]}, "metric", "must be one of"),
        ({"metric": "precomputed"}, "metric", "input is a distance matrix"),
        ({"metric": "minkowski", "p": 0.5}, "p", ">= 1"),
        ({"p": 3}, "p", "metric='minkowski'"),
        ({"metric": np.dot, "window": 0.1}, "window", "metric='dtw'"),
        ({"metric": lambda X, Y: np.abs(X - Y)}, "metric", r"shape \(2, 2\); got"),
        (
            {"metric": lambda X, Y: -(X @ Y.T)},
            "metric",
            r"returned -1 for the rows \[1. 0.\] and \[1. 0.\]",
        ),
        ({"metric": lambda X, Y: X @ Y.T * np.nan}, "metric", "returned nan"),
    ],
)
def test_pairwise_distances_reject_invalid_options(options, parameter, message):
    with pytest.raises(OptionError, match=message) as error:
        wm.pairwise_distances(np.eye(2), **options)
    assert error.value.parameter == parameter


def test_callable_metric_cannot_modify_rows():
    with pytest.raises(ValueError, match="read-only"):
        wm.pairwise_distances(np.eye(2), metric=lambda X, Y: X.fill(0))


def test_callable_metric_receives_bounded_blocks(rng):
    def sum_increases(X, Y):
        assert len(X) * Y.size <= 2**21
        return np.maximum(Y - X[:, None], 0).sum(axis=2)

    X, Y = rng.normal(size=(300, 50)), rng.normal(size=(420, 50))
    expected = np.vstack([sum_increases(row[None], Y) for row in X])
    np.testing.assert_allclose(wm.pairwise_distances(X, Y, metric=sum_increases), expected)


def test_pairwise_distances_support_row_indices_above_16_bits():
    X = np.arange(70_000, dtype=np.float32)[:, None]
    assert np.array_equal(wm.pairwise_distances(X, X[[0, -1]]), np.hstack([X, X[::-1]]))


def test_pairwise_distances_do_not_depend_on_memory_layout(dtype, rng):
    X = rng.normal(size=(1500, 100)).astype(dtype)
    expected = wm.pairwise_distances(X, X[:3])
    for strided in np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]:
        assert np.array_equal(wm.pairwise_distances(strided, X[:3], n_threads=3), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("n_features", [4, 33, 512, 513, 1024, 20_003])
def test_few_pairs_have_the_bits_of_the_full_matrix(isa, dtype, rng, metric, n_features):
    X = rng.normal(size=(45, n_features)).astype(dtype)
    X[40:42] *= np.finfo(dtype).tiny ** 0.7  # their squared differences underflow
    expected = wm.pairwise_distances(X, metric=metric)
    parts = [slice(0, 1), slice(2, 5), slice(40, 41), slice(39, 44), slice(None)]
    for rows, columns in itertools.product(parts, repeat=2):
        actual = wm.pairwise_distances(X[rows], X[columns], metric=metric)
        np.testing.assert_array_equal(actual, expected[rows, columns])
    for n_rows in 5, 33:
        actual = wm.pairwise_distances(X[:n_rows], metric=metric, n_threads=2)
        np.testing.assert_array_equal(actual, expected[:n_rows, :n_rows])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, None])
@pytest.mark.parametrize("shape", [(1, 3), (1, 600), (3, 3), (3, 600)], ids=str)
def test_invalid_values_are_rejected_against_few_rows(isa, dtype, rng, metric, value, shape):
    few_rows, many_rows = (rng.random((n, shape[1])).astype(dtype) for n in (shape[0], 70))
    many_rows[37, 1] = value or {np.float32: 1.1e30, np.float64: 1.1e290}[dtype]
    with pytest.raises(InputError, match="37"):
        wm.pairwise_distances(few_rows, many_rows, metric=metric)
    with pytest.raises(InputError, match="37"):
        wm.pairwise_distances(many_rows, few_rows, metric=metric)
    with pytest.raises(InputError):
        wm.pairwise_distances(many_rows[37:38], metric=metric)


@pytest.mark.parametrize("metric", ["chebyshev", "correlation"])
def test_batches_against_few_rows_keep_bits_and_row_indices(dtype, rng, metric):
    X = rng.normal(size=(700, 2000)).astype(dtype)
    expected = wm.pairwise_distances(X[:40], X, metric=metric)[:3]
    np.testing.assert_array_equal(wm.pairwise_distances(X[:3], X, metric=metric), expected)
    np.testing.assert_array_equal(wm.pairwise_distances(X, X[:3], metric=metric), expected.T)
    X[[456, 699], 5] = np.nan
    with pytest.raises(NonFiniteError, match="456"):
        wm.pairwise_distances(X[:3], X, metric=metric)
