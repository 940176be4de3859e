"""Initialization, restarts, perturbation and distance matrices."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import wavemedoids as wm
from tests.medoids.helpers import assert_local_optimum, make_column
from tests.support import reference


@pytest.mark.parametrize("method", ["pam", "fasterpam"])
@pytest.mark.parametrize("layout", ["C", "F", "strided", "reversed"])
def test_full_search_supports_asymmetric_matrix(isa, dtype, rng, method, layout):
    matrix = (rng.random((150, 150)) * rng.lognormal(size=150)).astype(dtype)
    np.fill_diagonal(matrix, 0)
    X = {
        "C": matrix,
        "F": np.asfortranarray(matrix),
        "strided": np.repeat(matrix, 2, axis=1)[:, ::2],
        "reversed": matrix[::-1, ::-1].copy()[::-1, ::-1],
    }[layout]
    assert_local_optimum(
        wm.kmedoids(X, 6, metric="precomputed", method=method), matrix.astype(float)
    )


@pytest.mark.parametrize("order", ["C", "F"])
def test_full_search_does_not_copy_matrix(rng, order):
    matrix = np.asarray(wm.pairwise_distances(rng.random((1500, 3))), order=order)
    tracemalloc.start()
    wm.kmedoids(matrix, 4, metric="precomputed")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes / 10


def test_full_search_on_computed_matrix_reaches_local_optimum(rng):
    X = rng.normal(size=(120, 200)).cumsum(axis=1)

    def asymmetric_metric(rows, medoids):
        return np.maximum(rows[:, None] - medoids, 0).sum(axis=2)

    assert_local_optimum(wm.kmedoids(X, 5), reference.compute_distances(X, X))
    assert_local_optimum(wm.kmedoids(X, 5, metric=asymmetric_metric), asymmetric_metric(X, X))
    assert_local_optimum(wm.kmedoids(X, 5, metric="dtw"), wm.pairwise_distances(X, metric="dtw"))


def test_full_search_labels_rows_that_are_ordered_in_several_subtrees(rng):
    X = rng.normal(size=(120_000, 20)).astype(np.float32)
    result = wm.kmedoids(X, 3, method="fasterpam", max_iter=0, random_state=0)
    expected = reference.compute_distances(X, result.centers)
    np.testing.assert_allclose(result.distances, expected.min(axis=1), rtol=1e-5)
    np.testing.assert_allclose(expected[range(len(X)), result.labels], result.distances, rtol=1e-5)


def test_build_selects_row_with_lowest_distance_sum():
    result = wm.kmedoids(make_column([2, 0, 1, 3, 10]), 1, method="pam", max_iter=0)
    assert (result.medoids.tolist(), result.distortion) == ([0], 12)


def test_heuristic_init_selects_central_rows(rng):
    X = rng.normal(size=(300, 2))
    central = np.argsort(reference.compute_distances(X, X).sum(axis=0))[:4]
    assert set(wm.kmedoids(X, 4, init="heuristic", max_iter=0).medoids) == set(central)


def test_restarts_and_perturbation_reduce_distortion(rng):
    X = rng.random((400, 2))
    one, ten, auto = (
        np.mean([wm.kmedoids(X, 30, n_init=n, random_state=s).distortion for s in range(5)])
        for n in (1, 10, "auto")
    )
    assert auto < ten < one


def test_full_search_finds_most_p_median_optima(data_directory):
    """OR-Library's instances 1 to 15; `bench/` runs all 40."""
    optima = np.loadtxt(data_directory / "pmed/pmedopt.txt", skiprows=1, usecols=1)[:15]
    actual = []
    for instance in range(1, 16):
        (n, _, k), *edges = np.loadtxt(data_directory / f"pmed/pmed{instance}.txt", int)
        lengths = np.zeros((n, n))
        for i, j, length in edges:
            lengths[i - 1, j - 1] = lengths[j - 1, i - 1] = length
        matrix = shortest_path(lengths)
        actual.append(wm.kmedoids(matrix, k, metric="precomputed", random_state=0).distortion)
    assert (actual >= optima).all()
    assert (actual == optima).sum() >= 13
