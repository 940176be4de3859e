import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import wavemedoids as wm

EXPECTED_FAILURES = {
    "check_clustering": "a curve of two points has one energy, which does not separate its blobs",
}


@pytest.mark.parametrize(("by", "expected_failures"), [("energy", EXPECTED_FAILURES), ("raw", {})])
def test_wave_medoids_passes_estimator_checks(by, expected_failures):
    estimator = wm.WaveMedoids(2, by=by, n_init=1)
    check_estimator(estimator, expected_failed_checks=expected_failures, on_skip=None)


@pytest.mark.parametrize("by", ["rhythm", "shape"])
def test_wave_medoids_matches_cluster_curves(households, by):
    options = {"by": by, "points_per_day": 48, "random_state": 3}
    result = wm.cluster_curves(households.values, 4, **options)
    fitted = wm.WaveMedoids(4, **options).fit(households.values)
    pickled = pickle.dumps(fitted)
    assert len(pickled) < households.values.nbytes / 10  # The input is not retained.
    np.testing.assert_array_equal(fitted.labels_, result.labels)
    np.testing.assert_array_equal(fitted.medoid_indices_, result.medoids)
    np.testing.assert_array_equal(pickle.loads(pickled).predict(households.values), result.labels)
    assert fitted.predict(fitted.cluster_centers_).tolist() == [0, 1, 2, 3]
    assert fitted.score(households.values) == pytest.approx(-fitted.inertia_)


@pytest.mark.parametrize("channel_shape", [(), (2,)])
def test_single_curve_of_other_length_is_assigned_as_in_batch(rng, channel_shape):
    curves = rng.normal(size=(30, *channel_shape, 40)).cumsum(axis=-1)
    queries = [rng.normal(size=(*channel_shape, n)).cumsum(axis=-1) for n in range(30, 50, 2)]
    estimator = wm.WaveMedoids(4, by="raw", metric="dtw", random_state=0).fit(curves)
    labels = [estimator.predict([query])[0] for query in queries]
    np.testing.assert_array_equal(labels, estimator.predict(queries))
