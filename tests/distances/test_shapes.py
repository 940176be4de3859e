"""Channels and unequal lengths in the array functions and their estimators."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import wavemedoids as wm
from tests.support import curve_metrics, reference
from tests.support.mpi import run_python
from wavemedoids.distances import METRICS

N_CURVES = 40
LABELS = np.arange(N_CURVES) % 3


def get_results(X, **options):
    """Return the numeric results of every function and estimator."""
    fit = wm.kmedoids(X, 3, random_state=0, **options)
    estimator = wm.KMedoids(3, random_state=0, **options).fit(X)
    classifier = wm.KNeighborsClassifier(3, **{"metric": "euclidean"} | options).fit(X, LABELS)
    regressor = wm.KNeighborsRegressor(3, **{"metric": "euclidean"} | options).fit(X, LABELS)
    matrix = wm.pairwise_distances(X, **options)
    for centers in (fit.centers, estimator.cluster_centers_):
        assert type(centers) is type(X)
        assert all(map(np.array_equal, centers, [X[row] for row in fit.medoids], strict=True))
    return [
        matrix,
        fit.labels,
        wm.distortion(X, fit.centers, **options),
        wm.silhouette(X, LABELS, **options),
        wm.choose_k(X, [2, 3], random_state=0, **options).table[1].distortion,
        wm.leave_one_out_accuracy(X, LABELS, 3, **options),
        wm.nearest_neighbors(X, X[:3], 4, **options),
        np.concatenate(wm.radius_neighbors(X, None, np.median(matrix) * 1.001, **options)[1]),
        estimator.predict(X[:5]),
        estimator.transform(X[:1]),
        pickle.loads(pickle.dumps(classifier)).kneighbors(X[:1]),
        classifier.predict(None),
        regressor.predict(X[:7]),
    ]


def assert_same_results(actual, expected):
    for actual_result, expected_result in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_result, expected_result, 1e-12, 1e-12)


def generate_ragged(rng, *channel_shape, n_curves=N_CURVES):
    return [rng.normal(size=(*channel_shape, size)) for size in rng.integers(8, 20, n_curves)]


@pytest.mark.parametrize("channel_axis", [1, -1])
@pytest.mark.parametrize("metric", ["euclidean", "dtw", "sbd"])
def test_one_channel_equals_matrix(rng, metric, channel_axis):
    X = rng.normal(size=(N_CURVES, 12))
    expected = get_results(X, metric=metric)
    for curves in (X[:, None], X[:, :, None]):
        assert_same_results(get_results(curves, metric=metric, channel_axis=channel_axis), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_channels_agree_in_all_functions_and_both_orders(rng, metric):
    X = rng.normal(size=(N_CURVES, 3, 12))
    results = get_results(X, metric=metric)
    assert_same_results(get_results(X.transpose(0, 2, 1), metric=metric, channel_axis=-1), results)
    assert_consistent_with_matrix(results)
    if metric not in curve_metrics.FUNCTIONS:
        assert_same_results(results, get_results(X.reshape(N_CURVES, -1), metric=metric))


def assert_consistent_with_matrix(results):
    matrix = results[0]
    fit = wm.kmedoids(matrix, 3, metric="precomputed", random_state=0)
    assert results[2] == pytest.approx(fit.distortion)
    assert results[3] == pytest.approx(reference.compute_silhouette(matrix, LABELS))
    np.testing.assert_allclose(results[6], reference.find_nearest(matrix[:3], 4))
    np.testing.assert_allclose(results[9], matrix[:1, fit.medoids])
    np.testing.assert_allclose(results[10], reference.find_nearest(matrix[:1], 3))


@pytest.mark.parametrize("channel_shape", [(), (2,)])
@pytest.mark.parametrize("metric", ["dtw", "adtw", "msm"])
def test_unequal_lengths_agree_in_all_functions(rng, metric, channel_shape):
    X = generate_ragged(rng, *channel_shape)
    options = {"metric": metric, "metric_params": {"radius": 2}}
    results = get_results(X, **options)
    assert_consistent_with_matrix(results)
    np.testing.assert_allclose(
        results[0][:2], curve_metrics.compute_matrix(X[:2], X, metric, radius=2)
    )
    assert_same_results(get_results([x.T for x in X], channel_axis=-1, **options), results)


@pytest.mark.parametrize("metric", ["euclidean", "dtw", "wer"])
def test_resample_equals_linear_interpolation(rng, metric):
    X = generate_ragged(rng)
    resampled = np.array([np.interp(np.linspace(0, len(x) - 1, 16), range(len(x)), x) for x in X])
    expected = get_results(resampled, metric=metric)
    assert_same_results(get_results(X, metric=metric, resample=16), expected)


@pytest.mark.parametrize("is_ragged", [False, True])
@pytest.mark.parametrize("channel_shape", [(), (2,)])
def test_estimators_take_queries_of_other_lengths(rng, dtype, is_ragged, channel_shape):
    X = generate_ragged(rng, *channel_shape)
    X = X if is_ragged else np.array([x[..., :8] for x in X], dtype)
    classifier = wm.KNeighborsClassifier(2, metric="dtw").fit(X, LABELS)
    estimator = wm.KMedoids(2, metric="dtw", random_state=0).fit(X)
    for lengths in ([30, 30], [4, 4], [5, 40]):
        queries = [rng.normal(size=(*channel_shape, length)) for length in lengths]
        matrix = curve_metrics.compute_matrix(queries, X, "dtw")
        np.testing.assert_allclose(
            classifier.kneighbors(queries), reference.find_nearest(matrix, 2)
        )
        np.testing.assert_allclose(
            estimator.transform(queries), matrix[:, estimator.medoid_indices_]
        )


def test_subsampling_takes_unequal_lengths(rng):
    X = generate_ragged(rng, 2, n_curves=300)
    fit = wm.kmedoids(X, 3, metric="msm", method="subsample", subsample_size=50, random_state=0)
    matrix = wm.pairwise_distances(X, fit.centers, metric="msm")
    assert np.array_equal(fit.distances, matrix.min(axis=1))


def test_estimators_work_with_model_selection_and_initial_curves(rng):
    X = generate_ragged(rng)
    classifier = clone(wm.KNeighborsClassifier(1, metric="msm", metric_params={"c": 0.5}))
    assert cross_val_score(classifier, X, LABELS, cv=2, error_score="raise").shape == (2,)
    estimator = wm.KMedoids(metric="dtw", init=[X[4], X[9]], max_iter=0).fit(X)
    assert estimator.medoid_indices_.tolist() == [4, 9]


def test_library_metric_and_function_take_channels(rng):
    X = rng.normal(size=(N_CURVES, 2, 5))
    for estimator in (
        wm.KMedoids(2, "canberra", random_state=0),
        wm.KNeighborsRegressor(metric="canberra"),
    ):
        expected = clone(estimator).fit(X.reshape(-1, 10), LABELS).predict(X.reshape(-1, 10))
        assert np.array_equal(estimator.fit(X, LABELS).predict(X), expected)
    actual = wm.pairwise_distances(
        X[:4], metric=curve_metrics.compute_dtw, metric_params={"radius": 1}
    )
    np.testing.assert_allclose(actual, wm.pairwise_distances(X[:4], metric="dtw"))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "sbd", "wer", lambda a, b: 0])
def test_unequal_lengths_error_names_the_remedies(rng, metric):
    X = generate_ragged(rng)
    calls = [
        lambda: wm.pairwise_distances(X, metric=metric),
        lambda: wm.KMedoids(2, metric).fit(X),
        lambda: wm.KNeighborsClassifier(metric=metric).fit(X, LABELS),
        lambda: wm.KNeighborsClassifier(metric=metric).fit(np.eye(N_CURVES), LABELS).predict(X),
    ]
    for call in calls:
        with pytest.raises(wm.InputError, match=r"equal length\. Pass resample.*dtw, adtw, msm"):
            call()


@pytest.mark.parametrize(
    ("X", "Y", "options", "message"),
    [
        ([[1, 2], [1, np.nan, 3]], None, {}, "Row 1 of X contains NaN"),
        ([[1, 2], [1, np.inf, 3, 4]], None, {"resample": 2}, "Row 1 of X contains NaN"),
        ([[1, 2], np.ma.masked_equal([1, 2, 3], 2)], None, {}, "Row 1 of X contains NaN"),
        (np.ma.masked_equal(np.arange(8).reshape(2, 2, 2), 5), None, {}, "Row 1 of X contains NaN"),
        ([[1, 2], []], None, {}, "Curve 1 of X must have"),
        ([[1, 2], ["a"]], None, {}, "Curve 1 of X must contain numbers"),
        ([np.ones((5, 2)), np.ones((6, 2))], None, {}, "channel_axis=-1"),
        (np.ones((2, 2, 5)), np.ones((2, 3, 5)), {}, "n_channels=2, but Y has n_channels=3"),
        (np.ones((2, 2, 2, 2)), None, {}, "2 dimensions, or 3"),
        (np.ones((2, 2, 5)), None, {"channel_axis": 0}, "channel_axis must be"),
        (np.ones((2, 5)), None, {"resample": 1}, "resample must be"),
    ],
)
def test_invalid_curves_are_rejected(X, Y, options, message):
    with pytest.raises(wm.WavemedoidsError, match=message):
        wm.pairwise_distances(X, Y, metric="dtw", **options)


MPI_SCRIPT = """
import numpy as np
from mpi4py import MPI
import wavemedoids as wm

rng, comm = np.random.default_rng(0), MPI.COMM_WORLD
X = [rng.normal(size=(2, length)) for length in [9] * 20 + list(rng.integers(5, 30, 40))]
local_curves = X[20:] if comm.rank else X[:20]  # Those of rank 0 have one length.
actual = wm.kmedoids(local_curves, 6, metric="dtw", comm=comm, random_state=0)
expected = wm.kmedoids(X, 6, metric="dtw", random_state=0)
assert actual.distortion == expected.distortion
assert all(map(np.array_equal, actual.centers, expected.centers))
"""


@pytest.mark.mpi
def test_ranks_agree_on_layout_of_unequal_lengths():
    process = run_python("-c", MPI_SCRIPT, n_ranks=2)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize("options", [{"metric": "msm"}, {"metric": "sbd", "resample": 16}])
def test_arrays_padded_as_in_tslearn_equal_lists(n_channels, options):
    rng = np.random.default_rng(0)
    curves = [rng.normal(size=(n_channels, 12 + index % 5)) for index in range(N_CURVES)]
    padded = np.full((N_CURVES, 18, n_channels), np.nan)
    for row, curve in zip(padded, curves, strict=True):
        row[: curve.shape[1]] = curve.T
    for rows in (slice(None), slice(1)):
        actual = wm.pairwise_distances(padded[rows], padded, channel_axis=-1, **options)
        np.testing.assert_array_equal(
            actual, wm.pairwise_distances(curves[rows], curves, **options)
        )
    estimator = wm.KMedoids(3, random_state=0, channel_axis=-1, **options).fit(padded)
    np.testing.assert_array_equal(estimator.cluster_centers_, padded[estimator.medoid_indices_])
    np.testing.assert_array_equal(estimator.predict(padded), estimator.labels_)
    for points in (3, slice(None)):  # a gap, then a curve without readings
        padded[5, points] = np.nan
        with pytest.raises(wm.InputError, match="Row 5 "):
            wm.pairwise_distances(padded, channel_axis=-1, **options)


@pytest.mark.parametrize("transformer", [wm.WaveletFeatures, wm.PatternFeatures])
def test_transformers_name_what_takes_unequal_lengths(transformer):
    curves = [np.ones((length, 3)) for length in (20, 30)]
    with pytest.raises(wm.InputError, match=r"20 to 30 points.*resample=30.*dtw, adtw, msm"):
        transformer(channel_axis=-1).fit(curves)
