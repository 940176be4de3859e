"""PAM and FasterPAM against the reference implementation and brute force."""

import kmedoids as baseline
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.medoids.helpers import assert_local_optimum
from tests.support import reference
from wavemedoids.distances.registry import resolve_metric
from wavemedoids.medoids.assignment import assign_to_nearest


@pytest.mark.parametrize("metric", reference.METRICS, ids=str)
def test_fasterpam_reaches_local_optimum(isa, dtype, rng, metric):
    X = rng.lognormal(size=(500, 4)).astype(dtype)
    result = wm.kmedoids(X, 12, method="fasterpam", n_init=1, random_state=1, **metric)
    matrix = reference.compute_distances(X, X, **metric)
    assert_local_optimum(result, matrix)
    np.testing.assert_array_equal(result.labels, matrix[:, result.medoids].argmin(axis=1))
    np.testing.assert_array_equal(result.centers, X[result.medoids])


@given(
    n=st.sampled_from([1, 2, 7, 8, 9, 31, 32, 33, 63, 64, 65, 97, 257]),
    n_features=st.sampled_from([1, 2, 7, 8, 9, 15, 16, 17, 33, 70]),
    k_fraction=st.floats(0, 1),
    distribution=st.sampled_from(["normal", "ties", "heavy", "far"]),
    weighted=st.booleans(),
    method=st.sampled_from(["pam", "fasterpam"]),
    seed=st.integers(0, 2**32),
)
def test_local_search_reaches_local_optimum_for_any_shape(
    isa, dtype, n, n_features, k_fraction, distribution, weighted, method, seed
):
    rng = np.random.default_rng(seed)
    X = {
        "normal": rng.normal(size=(n, n_features)),
        "ties": rng.integers(3, size=(n, n_features)),
        "heavy": rng.standard_cauchy((n, n_features)),
        "far": rng.normal(size=(n, n_features)) + 1e6 * rng.integers(3, size=(n, 1)),
    }[distribution].astype(dtype)
    weights = rng.lognormal(0, 2, n) if weighted else None
    k = 1 + int(k_fraction**3 * (min(n, 70) - 1))
    result = wm.kmedoids(X, k, method=method, sample_weight=weights, random_state=seed)
    assert len(set(result.medoids)) == k
    assert_local_optimum(result, reference.compute_distances(X, X), weights)


@pytest.mark.parametrize("k", [1, 2, 7])
@pytest.mark.parametrize("metric", reference.METRICS[::2], ids=str)
def test_pam_matches_reference(isa, rng, k, metric):
    X = rng.normal(size=(150, 5))
    matrix = reference.compute_distances(X, X, **metric)
    actual = wm.kmedoids(X, k, method="pam", **metric)
    assert actual.medoids.tolist() == reference.run_pam(matrix, k)


@pytest.mark.parametrize("k", [3, 20])
def test_pam_matches_kmedoids_package(rng, k):
    X = rng.lognormal(size=(1200, 6))
    expected = baseline.fastpam1(reference.compute_distances(X, X), k, init="build", max_iter=1000)
    actual = wm.kmedoids(X, k, method="pam")
    assert actual.medoids.tolist() == sorted(expected.medoids)
    assert actual.n_iter == expected.n_swap


def test_fasterpam_threaded_rounds_reach_local_optimum(isa, rng):
    X = rng.lognormal(size=(4010, 12)).astype(np.float32)
    assert_local_optimum(
        wm.kmedoids(X, 6, n_init=1, random_state=0), reference.compute_distances(X, X)
    )


@pytest.mark.parametrize("method", ["pam", "fasterpam"])
def test_local_search_keeps_fixed_medoids(rng, method):
    X = rng.normal(size=(200, 2))
    result = wm.kmedoids(X, 6, method=method, fixed=[17, 3], random_state=0)
    assert {3, 17} <= set(result.medoids)
    assert_local_optimum(result, reference.compute_distances(X, X), fixed=[3, 17])


@pytest.mark.parametrize("method", ["pam", "fasterpam"])
def test_local_search_reports_max_iter(rng, method):
    X = rng.normal(size=(600, 2))
    start = wm.kmedoids(X, 9, method=method, init=range(9), max_iter=0)
    one = wm.kmedoids(X, 9, method=method, init=range(9), max_iter=1)
    assert (start.medoids.tolist(), start.converged) == (list(range(9)), False)
    assert (one.method, one.n_iter, one.converged) == (method, 1, False)
    assert one.distortion < start.distortion


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_fasterpam_handles_extreme_float32_magnitudes(isa, rng, scale):
    X = (rng.normal(size=(200, 3)) * scale).astype(np.float32)
    result, matrix = wm.kmedoids(X, 5, n_init=1), reference.compute_distances(X, X)
    assert reference.find_best_swap(matrix, result.medoids)[0] >= result.distortion * (1 - 1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1000, 1), (0, 1e25), (0, 1e-25)])
def test_wide_rows_reach_local_optimum_with_exact_labels(isa, dtype, rng, metric, offset, scale):
    X = (rng.lognormal(size=(200, 300)) * scale + offset).astype(dtype)
    X[150:] = X[:50]
    result = wm.kmedoids(X, 7, metric=metric, n_init=1, random_state=0)
    assert_local_optimum(result, reference.compute_distances(X, X, metric=metric))
    labels, distances = assign_to_nearest(X, result.centers, resolve_metric(metric))
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(result.distances, distances)
