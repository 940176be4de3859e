import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import wavemedoids as wm
from tests.support.patterns import simulate_waveforms
from wavemedoids.datasets import simulate_households


@pytest.mark.parametrize("by", ["pattern", "raw"])
def test_curve_classifier_passes_estimator_checks(by):
    check_estimator(wm.CurveClassifier(by), on_skip=None)


@pytest.mark.parametrize("by", ["pattern", "shape"])
def test_curve_classifier_matches_classify_curves(rng, by):
    curves, _ = simulate_waveforms(rng, 150)
    classes = rng.integers(12, size=100)  # As text, 10 and 11 sort before 2.
    classifier = pickle.loads(pickle.dumps(wm.CurveClassifier(by).fit(curves[:100], classes)))
    expected = wm.classify_curves(curves[:100], curves[100:], classes=classes, by=by)
    np.testing.assert_array_equal(classifier.predict(curves[100:]), expected.labels, strict=True)
    shares = classifier.predict_proba(curves[100:]).max(axis=1)
    np.testing.assert_allclose(shares, expected.vote_shares)
    assert classifier.n_neighbors_ == expected.n_neighbors


def test_excluded_curve_gets_class_frequencies():
    curves = [[0, 0], [1, 2], [1, 3], [9, 9]]
    classifier = wm.CurveClassifier("raw", n_neighbors=1).fit(curves, ["a", "c", "c", "b"])
    np.testing.assert_allclose(classifier.predict_proba([[0, 0]]), [[0, 1 / 3, 2 / 3]])
    assert classifier.predict([[0, 0], [0, 0.1], [8, 8]]).tolist() == ["c", "c", "b"]


def test_resampling_keeps_curves_with_gaps_or_padding(rng):
    curves, classes = simulate_waveforms(rng, 60)
    curves[::2, 20] = curves[1::3, -9:] = np.nan
    classifier = wm.CurveClassifier("raw", resample=32).fit(curves[:40], classes[:40])
    expected = wm.classify_curves(curves[:40], curves[40:], classes=classes[:40], resample=32)
    np.testing.assert_array_equal(classifier.predict(curves[40:]), expected.labels)
    assert classifier.n_features_in_ == 32


@pytest.mark.parametrize("options", [{"resample": 16}, {"by": "shape"}])
def test_queries_of_unequal_length_need_the_training_channels(rng, options):
    curves = [rng.normal(size=(2, length)) for length in range(20, 30)]
    classifier = wm.CurveClassifier(**options).fit(curves, np.arange(10) % 2)
    with pytest.raises(wm.InputError, match="n_channels=2"):
        classifier.predict([curve[0] for curve in curves])


@pytest.mark.parametrize("channel_shape", [(), (2,)])
@pytest.mark.parametrize(("by", "metric"), [("raw", "dtw"), ("raw", "msm"), ("shape", None)])
def test_fit_on_equal_lengths_predicts_other_lengths(rng, by, metric, channel_shape):
    curves, classes = rng.normal(size=(30, *channel_shape, 150)).cumsum(axis=-1), np.arange(30) % 3
    queries = [rng.normal(size=(*channel_shape, n)).cumsum(axis=-1) for n in range(100, 200, 10)]
    options = {"by": by, "metric": metric, "window": 0.2, "n_neighbors": 3, "weights": "distance"}
    classifier = pickle.loads(pickle.dumps(wm.CurveClassifier(**options).fit(curves, classes)))
    expected = wm.classify_curves(curves, queries, classes=classes, **options)
    np.testing.assert_array_equal(classifier.predict(queries), expected.labels)
    fractions = classifier.predict_proba(queries)
    np.testing.assert_allclose(fractions.max(axis=1), expected.vote_shares)
    singles = [classifier.predict_proba([query])[0] for query in queries]
    np.testing.assert_allclose(singles, fractions)


def test_inelastic_metric_rejects_other_lengths(rng):
    classifier = wm.CurveClassifier("raw").fit(rng.normal(size=(10, 20)), np.arange(10) % 2)
    with pytest.raises(wm.InputError, match="resample"):
        classifier.predict([np.arange(20), np.arange(15)])


@pytest.mark.parametrize("as_frame", [False, True])
def test_curve_classifier_uses_timestamps(as_frame):
    meters = simulate_households(30, 7 * 48)
    X = meters.to_frame() if as_frame else meters
    options = {"by": "profile", "n_neighbors": 3}
    fractions = wm.CurveClassifier(**options).fit(X, meters.labels).predict_proba(X).max(axis=1)
    expected = wm.classify_curves(meters, meters, **options).vote_shares
    is_valid = ~np.isnan(expected)
    np.testing.assert_allclose(fractions[is_valid], expected[is_valid])
