"""`kmedoids`: determinism, degenerate inputs and validation."""

import numpy as np
import pytest

import wavemedoids as wm
from tests.medoids.helpers import POINTS, make_column
from wavemedoids.exceptions import InputError, OptionError
from wavemedoids.medoids import KMedoidsOptions

METHODS = ["pam", "fasterpam", "subsample"]


@pytest.mark.parametrize("method", METHODS)
def test_kmedoids_is_independent_of_thread_count(rng, method):
    X = rng.lognormal(size=(2500 if method == "pam" else 9000, 6)).astype(np.float32)
    first, *others = (
        wm.kmedoids(X, 15, method=method, random_state=3, n_threads=n) for n in (1, 2, 3)
    )
    for other in others:
        np.testing.assert_array_equal(other.medoids, first.medoids)
        np.testing.assert_array_equal(other.labels, first.labels)
        assert other.distortion == first.distortion


@pytest.mark.parametrize("method", METHODS)
class TestEdgeCases:
    def test_kmedoids_allows_more_medoids_than_distinct_rows(self, method):
        result = wm.kmedoids(make_column([0, 0, 0, 5]), 3, method=method)
        assert result.labels[result.medoids].tolist() == [0, 1, 2]
        assert result.distortion == 0

    @pytest.mark.parametrize("seed", range(3))
    def test_kmedoids_selects_all_rows_if_k_equals_n_rows(self, method, seed):
        result = wm.kmedoids(make_column(POINTS[:5]), 5, method=method, random_state=seed)
        assert result.medoids.tolist() == [0, 1, 2, 3, 4]

    def test_kmedoids_converges_on_ties(self, method):
        result = wm.kmedoids(make_column(POINTS), 1, method=method)
        assert (result.distortion, result.converged) == (30, True)

    def test_kmedoids_escapes_optimum_of_alternating_algorithm(self, method):
        result = wm.kmedoids(make_column([*POINTS, 20, 21, 22]), 3, method=method, init=[0, 1, 2])
        assert (result.medoids.tolist(), result.distortion) == ([1, 4, 7], 6)

    def test_kmedoids_sample_weight_moves_medoid(self, method):
        for weights, row in ([1, 5, 1], 1), ([5, 1, 1], 0), ([1, 0, 2], 2):
            result = wm.kmedoids(make_column([0, 1, 2]), 1, method=method, sample_weight=weights)
            assert result.medoids.tolist() == [row]

    def test_kmedoids_assigns_tied_row_to_lower_medoid(self, method):
        result = wm.kmedoids(make_column([2, 1, 0]), 2, method=method, fixed=[2, 0])
        assert result.labels.tolist() == [0, 0, 1]


def test_kmedoids_integer_weight_equals_repeated_row(rng):
    X, weights = rng.normal(size=(80, 3)), rng.integers(4, size=80)
    weighted = wm.kmedoids(X, 4, method="pam", sample_weight=weights)
    repeated = wm.kmedoids(np.repeat(X, weights, axis=0), 4, method="pam")
    np.testing.assert_array_equal(weighted.centers, repeated.centers)
    assert weighted.distortion == pytest.approx(repeated.distortion)


def test_kmedoids_recorded_seed_reproduces_result(rng):
    X = rng.random((300, 5))
    first = wm.kmedoids(X, 20, n_init=1)
    second = wm.kmedoids(X, 20, n_init=1, random_state=first.seed)
    np.testing.assert_array_equal(second.medoids, first.medoids)


def test_kmedoids_is_independent_of_array_layout(rng):
    X = rng.integers(1000, size=(90, 4))
    expected = wm.kmedoids(X.astype(float), 4, method="pam").medoids
    for variant in X, X.astype(">f8"), np.asfortranarray(X, float), X.tolist():
        np.testing.assert_array_equal(wm.kmedoids(variant, 4, method="pam").medoids, expected)


@pytest.mark.parametrize(
    ("options", "parameter", "message"),
    [
        ({"init": [0, 6]}, "init", "row 6"),
        ({"init": [1, 1]}, "init", "repeats row 1"),
        ({"init": [1]}, "init", "initial medoids 1"),
        ({"init": [0.5, 1]}, "init", "list of row indices"),
        ({"init": "best"}, "init", "'best'"),
        ({"fixed": [0, 1, 2]}, "fixed", "initial medoids 3"),
        ({"n_clusters": 0}, "n_clusters", "got 0"),
        ({"n_clusters": 7}, "n_clusters", r"n_clusters=7 .* rows \(6\)"),
        ({"sample_weight": [1, 0, 0, 0, 0, 0]}, "n_clusters", r"nonzero sample_weight \(1\)"),
        ({"method": "alternate"}, "method", "'alternate'"),
        ({"merge": "mean", "metric": "manhattan"}, "merge", "euclidean"),
        ({"subsample_size": 1}, "subsample_size", ">= 2"),
        ({"metric": "precomputed", "p": 3}, "p", "precomputed"),
    ],
)
def test_kmedoids_rejects_invalid_option(options, parameter, message):
    X = make_column(POINTS)
    X.flags.writeable = False
    with pytest.raises(OptionError, match=message) as raised:
        wm.kmedoids(X, **{"n_clusters": 2, **options})
    assert raised.value.parameter == parameter


@pytest.mark.parametrize(
    "options",
    [{"method": "bogus"}, {"n_init": 0}, {"max_iter": -1}, {"merge": "mean", "fixed": [0]}],
)
def test_options_are_validated_on_construction(options):
    with pytest.raises(OptionError) as raised:
        KMedoidsOptions(**options)
    assert raised.value.parameter == next(iter(options))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (make_column(POINTS), {"sample_weight": [1, 1, -2, 1, 1, 1]}, "row 2 has -2"),
        (make_column(POINTS), {"metric": "precomputed"}, "square"),
        (np.eye(3), {"metric": "precomputed"}, "diagonal.*similarity"),
        ([[0, 1], [-1, 0]], {"metric": "precomputed"}, "row 1, column 0 .* -1"),
        ([[0, 1], [np.inf, 0]], {"metric": "precomputed"}, "Row 1 .* infinity"),
        ([[0], [1], [np.nan], [np.nan]], {}, "Row 2 of X"),
        (np.empty((0, 3)), {}, "no rows"),
    ],
)
def test_kmedoids_locates_invalid_input(X, options, message):
    with pytest.raises(InputError, match=message):
        wm.kmedoids(X, 1, **options)
