"""DTW, ADTW and MSM with channels, unequal lengths and parameters."""

import signal
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavemedoids as wm
from tests.support import curve_metrics, reference

TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}
PENALTY_NAMES = {"adtw": "penalty", "msm": "c"}
ELASTIC_METRICS = ("dtw", "adtw", "msm")


@pytest.mark.parametrize("metric", ELASTIC_METRICS)
@settings(max_examples=20)
@given(
    lengths=st.lists(st.integers(1, 14), min_size=2, max_size=2).map(sorted),
    is_ragged=st.booleans(),
    n_channels=st.sampled_from([1, 1, 2, 5]),
    band=st.sampled_from([{}, {"window": 0}, {"window": 0.3}, {"window": 1}])
    | st.integers(0, 15).map(lambda radius: {"radius": radius}),
    penalty=st.sampled_from([0, 0.05, 1, 30]),
    seed=st.integers(0, 99),
)
def test_elastic_metric_matches_reference(
    isa, dtype, metric, lengths, is_ragged, n_channels, band, penalty, seed
):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(lengths[0] if is_ragged else lengths[1], lengths[1] + 1, 21)
    sizes[0] += lengths[1] == 1  # One point of several channels would be read as one channel.
    sizes[:] = sizes if is_ragged else sizes[0]
    sizes[2] = sizes[0]
    curves = [rng.normal(size=(n_channels, size)).astype(dtype) for size in sizes]
    X, Y = curves[:2], curves[2:]
    parameters = band | ({PENALTY_NAMES[metric]: penalty} if metric in PENALTY_NAMES else {})
    actual = wm.pairwise_distances(X, Y, metric=metric, metric_params=parameters)
    expected = curve_metrics.compute_matrix(X, Y, metric, **parameters)
    assert actual.dtype == dtype
    np.testing.assert_allclose(actual, expected, TOLERANCE[dtype])
    transposed = wm.pairwise_distances(Y, X, metric=metric, metric_params=parameters)
    assert np.array_equal(actual.T, transposed)


@pytest.mark.parametrize("metric", ELASTIC_METRICS)
def test_unequal_length_distance_is_independent_of_other_curves(metric, dtype, rng):
    X = [rng.normal(size=size).astype(dtype) for size in rng.integers(20, 150, 70)]
    matrix = wm.pairwise_distances(X, metric=metric, window=0.1)
    for i, j in rng.integers(70, size=(20, 2)):
        assert matrix[i, j] == wm.pairwise_distances([X[i]], [X[j]], metric=metric, window=0.1)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_adtw_rescales_ragged_channels_on_underflow_and_overflow(rng, scale):
    X = [rng.normal(size=(2, size)) for size in (5, 9, 7, 9)]
    scaled, penalty = [np.float32(x * scale) for x in X], min(scale**2, 1e30)
    parameters = {"penalty": penalty, "radius": 1}
    actual = wm.pairwise_distances(scaled, metric="adtw", metric_params=parameters)
    expected = curve_metrics.compute_matrix(X, X, "adtw", penalty=penalty / scale**2, radius=1)
    np.testing.assert_allclose(actual / scale, expected, 1e-5)


@pytest.mark.parametrize("parameters", [{"penalty": 0.01}, {"penalty": 2, "radius": 3}])
def test_adtw_search_with_pruning_is_exact(dtype, rng, parameters):
    X = rng.normal(size=(300, 50)).cumsum(axis=1).astype(dtype)
    options = {"metric": "adtw", "metric_params": parameters}
    expected = reference.find_nearest(wm.pairwise_distances(X, **options), 2, leave_out=True)
    np.testing.assert_array_equal(wm.nearest_neighbors(X, None, 2, **options), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "msm", "metric_params": {"c": -1}}, "metric_params: c must be a number"),
        ({"metric": "adtw", "metric_params": {"penalty": np.nan}}, "penalty must be a number"),
        ({"metric": "dtw", "metric_params": {"radius": 0.5}}, "radius must be an integer >= 0"),
        ({"metric": "dtw", "window": 0.1, "metric_params": {"radius": 2}}, "exclude each other"),
        ({"metric": "dtw", "metric_params": {"c": 1}}, "It applies to metric='msm'"),
        ({"metric": "msm", "metric_params": {"layout": 1}}, "are: window, radius, c"),
        ({"metric": "msm", "metric_params": "c=1"}, "must map parameter names to values"),
    ],
)
def test_invalid_metric_params_are_rejected(options, message):
    with pytest.raises(wm.OptionError, match=message) as error:
        wm.pairwise_distances([[0, 1]], **options)
    assert error.value.parameter == "metric_params"


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize(
    ("function", "arguments", "metric", "n_curves"),
    [
        (wm.pairwise_distances, (), "dtw", 2),
        (wm.kmedoids, (2,), "msm", 3),
        (wm.nearest_neighbors, (None, 1), "adtw", 20),
        (wm.nearest_neighbors, (None, 1), "msm", 2),
        (wm.distortion, (np.zeros((1, 200_000)),), "dtw", 2),
    ],
)
def test_sigint_ends_one_long_pair(rng, function, arguments, metric, n_curves, n_threads):
    X, signal_times = rng.normal(size=(n_curves, 200_000)), []

    def send_sigint():
        signal_times.append(time.process_time())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, send_sigint)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            function(X, *arguments, metric=metric, n_threads=n_threads)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    assert time.process_time() - signal_times[0] < 1
    assert wm.pairwise_distances([[0, 1]], [[0, 2]], metric=metric) == 1
