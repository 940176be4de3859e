"""The contract of `Metric`. Registering a metric in `METRICS` runs these tests on it."""

import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import wavemedoids as wm
from tests.support import reference
from wavemedoids.distances import METRICS, Metric, Pruning, resolve_metric
from wavemedoids.distances.base import UNEQUAL_LENGTH_METRICS

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-10}
N_FEATURES = 24
TEST_PARAMETERS = {"minkowski": {"p": 3}}  # its default resolves to "euclidean"


@dataclass(frozen=True)
class AsymmetricMetric(Metric):
    """The minimum that a new metric defines."""

    name = "asymmetric"

    decrease_weight: float = 0.5

    def compute_block(self, X, Y, out):
        differences = Y - X[:, None]
        out[:] = np.maximum(differences, -self.decrease_weight * differences).sum(axis=2)


class ThreadSafeMetric(Metric):
    """A metric without a C kernel that transforms its rows and declares capabilities."""

    name = "thread_safe"
    is_expensive = False
    is_symmetric = True
    is_thread_safe = True

    def transform_rows(self, rows, n_threads):
        return rows.cumsum(axis=1)

    def compute_block(self, X, Y, out):
        out[:] = np.abs(Y - X[:, None]).sum(axis=2)


TEST_METRICS = {metric.name: metric for metric in (AsymmetricMetric, ThreadSafeMetric)}


@pytest.fixture(params=[*METRICS, *TEST_METRICS])
def options(request, monkeypatch):
    """Return the keyword arguments that select one metric."""
    name = request.param
    if name in TEST_METRICS:
        monkeypatch.setitem(METRICS, name, TEST_METRICS[name])
    return {"metric": name, **TEST_PARAMETERS.get(name, {})}


@pytest.fixture
def metric(options):
    return resolve_metric(**options)


def generate_rows(rng, n_rows, n_features=N_FEATURES):
    return rng.normal(size=(n_rows, n_features)).cumsum(axis=1)


def compute_single_block(metric, X, Y):
    out = np.full((len(X), len(Y)), np.nan)
    metric.compute_block(metric.prepare_rows(X), metric.prepare_rows(Y), out)
    return out


def test_metric_is_registered_under_its_name(options, metric):
    assert metric.name == options["metric"]
    assert type(metric) is METRICS[metric.name]


def test_metric_round_trips_through_pickle_and_json(metric):
    assert pickle.loads(pickle.dumps(metric)) == metric
    parameters = json.loads(json.dumps(metric.get_parameters()))
    assert resolve_metric(metric.name, **parameters) == metric


def test_metric_is_listed_if_it_supports_unequal_lengths(metric):
    assert metric.supports_unequal_length == (metric.name in UNEQUAL_LENGTH_METRICS)


def test_metric_has_positive_cost_estimates(metric):
    for n_features in (1, N_FEATURES, 10_000):
        assert metric.estimate_pair_cost(n_features) > 0
        assert metric.estimate_pair_seconds(n_features) > 0


def test_metric_satisfies_declared_capabilities(metric, rng):
    X = generate_rows(rng, 30)
    rows, matrix = metric.prepare_rows(X), compute_single_block(metric, X, X)
    euclidean = reference.compute_distances(rows, rows)
    pruning = metric.get_pruning(rows.shape[1])
    assert rows.ndim == 2 and rows.flags.c_contiguous
    assert matrix.min() >= 0
    np.testing.assert_allclose(matrix.diagonal(), 0, atol=1e-6)
    if metric.is_symmetric:
        np.testing.assert_allclose(matrix, matrix.T, 1e-10, 1e-12)
    if metric.is_euclidean:
        np.testing.assert_allclose(matrix, reference.compute_distances(X, X), 1e-10)
    if pruning != Pruning.NONE:
        assert metric.get_kernel_spec(rows.shape[1]) is not None
    if Pruning.EUCLIDEAN_PROJECTION in pruning:
        assert np.array_equal(matrix.argsort(), euclidean.argsort())


def test_pairwise_distances_match_compute_block(options, metric, dtype, rng):
    X, Y = np.split(generate_rows(rng, 350).astype(dtype), [310])
    actual = wm.pairwise_distances(X, Y, **options, n_threads=3)
    assert actual.dtype == dtype
    np.testing.assert_allclose(actual, compute_single_block(metric, X, Y), TOLERANCE[dtype])
    assert np.array_equal(actual, wm.pairwise_distances(X, Y, **options, n_threads=1))


def test_pairwise_distances_reject_non_finite_rows(options, rng):
    X = generate_rows(rng, 5)
    X[3, 2] = np.nan
    with pytest.raises(wm.InputError, match="Row 3 of X"):
        wm.pairwise_distances(X, **options)


def test_kmedoids_converges_to_local_optimum(options, rng):
    X = generate_rows(rng, 80)
    matrix = wm.pairwise_distances(X, **options)
    result = wm.kmedoids(X, 4, **options, random_state=0)
    assert np.array_equal(result.labels, matrix[:, result.medoids].argmin(axis=1))
    assert result.distortion == pytest.approx(reference.compute_distortion(matrix, result.medoids))
    best_distortion, _, _ = reference.find_best_swap(matrix, result.medoids)
    assert best_distortion >= result.distortion * (1 - 1e-9)


def test_subsampled_kmedoids_assigns_nearest_medoid(options, rng):
    X = generate_rows(rng, 400)
    result = wm.kmedoids(X, 3, **options, method="subsample", subsample_size=60, random_state=0)
    matrix = wm.pairwise_distances(X, X[result.medoids], **options)
    assert np.array_equal(result.labels, matrix.argmin(axis=1))
    assert result.distortion == pytest.approx(matrix.min(axis=1).sum())


# The larger sizes select the backends that rely on the declared pruning.
@pytest.mark.parametrize(("n_rows", "n_features"), [(50, N_FEATURES), (1200, 6), (1200, 32)])
def test_nearest_neighbors_match_brute_force(options, rng, n_rows, n_features):
    X = generate_rows(rng, n_rows, n_features)
    matrix = wm.pairwise_distances(X, **options)
    expected_distances, expected_indices = reference.find_nearest(matrix, 3, leave_out=True)
    distances, indices = wm.nearest_neighbors(X, None, 3, **options)
    assert np.array_equal(indices, expected_indices)
    np.testing.assert_allclose(distances, expected_distances, 1e-10)


def test_silhouette_matches_reference(options, rng):
    X, labels = generate_rows(rng, 70), rng.integers(3, size=70)
    expected = reference.compute_silhouette(wm.pairwise_distances(X, **options), labels)
    assert wm.silhouette(X, labels, **options) == pytest.approx(expected)
