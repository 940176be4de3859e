import numpy as np
import pytest

import wavemedoids as wm
from tests.support import curve_metrics
from wavemedoids.distances.metrics import wer

TOLERANCE = {np.float32: 1e-5, np.float64: 1e-10}

pytestmark = pytest.mark.parametrize("metric", ["sbd", "wer"])


@pytest.mark.parametrize("shape", [(3,), (4,), (8,), (9,), (24,), (33,), (146,), (3, 20), (1201,)])
def test_distances_match_reference(isa, dtype, rng, metric, shape):
    X, Y = np.split((5 + rng.normal(size=(7, *shape)).cumsum(axis=-1)).astype(dtype), [2])
    actual = wm.pairwise_distances(X, Y, metric=metric)
    assert actual.dtype == dtype
    expected = curve_metrics.compute_matrix(X, Y, metric)
    np.testing.assert_allclose(actual, expected, atol=TOLERANCE[dtype] if shape > (3,) else 1e-5)


def test_distance_is_bitwise_independent_of_order_and_blocks(dtype, rng, metric, monkeypatch):
    X = rng.normal(size=(70, 292)).astype(dtype)
    matrix = wm.pairwise_distances(X, metric=metric, n_threads=2)
    assert np.array_equal(matrix, matrix.T)
    assert not matrix.diagonal().any()
    assert np.array_equal(matrix[:, 5:8], wm.pairwise_distances(X, X[5:8], metric=metric))
    monkeypatch.setattr(wer, "MAX_BLOCK_ROWS", 27)
    assert np.array_equal(matrix, wm.pairwise_distances(X, metric=metric, n_threads=1))


@pytest.mark.parametrize("scale", [1e-200, 3, 1e200])
def test_distance_ignores_level_and_size(rng, metric, scale):
    X = rng.normal(size=(4, 32))
    actual = wm.pairwise_distances((X + 7) * scale, X, metric=metric)
    np.testing.assert_allclose(actual, wm.pairwise_distances(X, metric=metric), atol=1e-12)


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_similar_curves_have_accurate_distances(dtype, rng, metric, noise):
    t = np.arange(730)
    bases = [np.sin(t / 9) + np.sin(t / 10), 1.0 * (t % 300 == 5), np.sin(2 * np.pi * t / 73)]
    X = (np.repeat(bases, 2, axis=0) + noise * rng.normal(size=(6, 730))).astype(dtype)
    expected = curve_metrics.compute_matrix(X, X, metric) * (1 - np.eye(6))
    atol = 2e-6 if dtype == np.float32 else 1e-10
    np.testing.assert_allclose(wm.pairwise_distances(X, metric=metric), expected, atol=atol)


def test_constant_curves_are_at_distance_one_from_others(metric):
    X = [[0.1] * 6, [0] * 6, [0, 1, 0, 3, 0, 1]]
    assert wm.pairwise_distances(X, metric=metric).tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert wm.pairwise_distances([[1], [2]], metric=metric).tolist() == [[0, 0], [0, 0]]
