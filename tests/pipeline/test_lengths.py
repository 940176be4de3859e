"""Queries of other lengths, under a fit on curves of one length."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import wavemedoids as wm

CLASSES = np.arange(12) % 3


@pytest.mark.parametrize("n_points", [100, 190])
@pytest.mark.parametrize(("by", "metric"), [("raw", "dtw"), ("raw", "msm"), ("shape", None)])
def test_one_other_length_gives_the_results_of_unequal_lengths(rng, by, metric, n_points):
    curves = rng.normal(size=(12, 150)).cumsum(axis=1)
    queries = rng.normal(size=(5, n_points)).cumsum(axis=1)
    unequal = [*queries, curves[0]]
    model = wm.cluster_curves(curves, 3, by=by, metric=metric, random_state=0).model
    np.testing.assert_allclose(model.assign(queries).distances, model.assign(unequal).distances[:5])
    options = {"classes": CLASSES, "by": by, "metric": metric, "window": 0.2, "n_neighbors": 1}
    actual, expected = (wm.classify_curves(curves, each, **options) for each in (queries, unequal))
    np.testing.assert_allclose(actual.distances, expected.distances[:5])


def test_curves_with_timestamps_keep_their_checks(rng):
    hourly, half_hourly = (
        wm.Curves(rng.random((12, n)), grid=wm.TimeGrid(datetime(2024, 1, 1), timedelta(1) / n))
        for n in (24, 48)
    )
    options = {"by": "raw", "metric": "dtw"}
    for predict in (
        wm.cluster_curves(hourly, 2, **options).assign,
        wm.CurveClassifier(**options).fit(hourly, CLASSES).predict,
        lambda queries: wm.classify_curves(hourly, queries, classes=CLASSES, **options),
    ):
        with pytest.raises(wm.InputError, match="needs a reading every 1 hour"):
            predict(half_hourly)
        with pytest.raises(wm.InputError, match="needs curves of 24 points"):
            predict(half_hourly.values)
