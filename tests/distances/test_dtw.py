import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import reference
from wavemedoids.exceptions import OptionError

TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}


@given(length=st.integers(1, 21), radius=st.integers(0, 21), seed=st.integers(0, 99))
def test_dtw_matches_reference(isa, dtype, length, radius, seed):
    X, Y = np.split(np.random.default_rng(seed).normal(size=(38, length)).astype(dtype), [3])
    window = min(1, radius / length)
    actual = wm.pairwise_distances(X, Y, metric="dtw", window=window)
    np.testing.assert_allclose(actual, reference.compute_dtw(X, Y, window), TOLERANCE[dtype])
    assert np.array_equal(actual.T, wm.pairwise_distances(Y, X, metric="dtw", window=window))


def test_dtw_allocates_wide_band_on_heap(dtype, rng):
    X = rng.normal(size=(3, 259)).cumsum(axis=1).astype(dtype)
    actual = wm.pairwise_distances(X, metric="dtw", window=0.5)
    np.testing.assert_allclose(actual, reference.compute_dtw(X, X, 0.5), TOLERANCE[dtype])


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float32, 1e-30), (np.float32, 1e25), (np.float64, 1e-200), (np.float64, 1e200)],
)
def test_dtw_rescales_on_underflow_and_overflow(isa, rng, dtype, scale):
    X = rng.normal(size=(40, 11))
    actual = wm.pairwise_distances((X * scale).astype(dtype), metric="dtw", window=0.3)
    np.testing.assert_allclose(actual / scale, reference.compute_dtw(X, X, 0.3), TOLERANCE[dtype])


def test_dtw_with_zero_window_is_euclidean(dtype, rng):
    X = rng.normal(size=(40, 30)).astype(dtype)
    actual = wm.pairwise_distances(X, metric="dtw", window=0)
    assert np.array_equal(actual, wm.pairwise_distances(X))


@pytest.mark.parametrize(
    ("window", "radius"), [(0.07, 7), (np.float32(0.1), 10), (0.071, 8), (1e-9, 1), (None, 10)]
)
def test_dtw_rounds_radius_up(window, radius):
    peaks = np.eye(100)[[20, 20 + radius, 21 + radius]]
    actual = wm.pairwise_distances(peaks, metric="dtw", window=window)
    assert actual[0].tolist() == [0, 0, np.sqrt(2)]


def test_dtw_is_accurate_for_long_float32_curves():
    X = np.repeat(np.float32([[0], [0.3]]), 100_000, axis=1)
    actual = wm.pairwise_distances(X, metric="dtw", window=1e-5)
    assert actual.dtype == np.float32
    assert actual[0, 1] == pytest.approx(0.3 * 100_000**0.5, rel=1e-6)


@pytest.mark.parametrize("window", [-0.1, 10, np.nan, "wide"])
def test_dtw_rejects_window_outside_unit_interval(window):
    with pytest.raises(OptionError, match="fraction of n_points") as error:
        wm.pairwise_distances([[0, 1]], metric="dtw", window=window)
    assert error.value.parameter == "window"
