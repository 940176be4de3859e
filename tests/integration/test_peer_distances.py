"""The values of aeon and tslearn, which are not in the test extra, and a published accuracy."""

import numpy as np
import pytest

import wavemedoids as wm

aeon_distances = pytest.importorskip("aeon.distances")
aeon_datasets = pytest.importorskip("aeon.datasets")

pytestmark = pytest.mark.slow

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-10}


@pytest.mark.parametrize(
    ("metric", "metric_params", "peer_params", "power"),
    [
        ("dtw", {"window": 1}, {}, 2),
        ("adtw", {"penalty": 0.3}, {"warp_penalty": 0.3}, 2),
        ("msm", {"c": 0.5}, {"c": 0.5}, 1),
        ("sbd", {}, {}, 1),
    ],
)
def test_distances_equal_aeon(rng, dtype, metric, metric_params, peer_params, power):
    inputs = [rng.normal(size=(6, n_channels, 40)).cumsum(axis=2) for n_channels in (1, 3)]
    if metric != "sbd":
        inputs.append([rng.normal(size=(2, length)) for length in (9, 30, 17)])
    for curves in inputs:
        X = [curve.astype(dtype) for curve in curves]
        function = getattr(aeon_distances, f"{metric}_distance")
        expected = [
            [function(x.astype(float), y.astype(float), **peer_params) for y in X] for x in X
        ]
        actual = wm.pairwise_distances(X, metric=metric, metric_params=metric_params)
        np.testing.assert_allclose(actual**power, expected, TOLERANCE[dtype], atol=1e-14)


def test_dependent_dtw_gives_published_accuracy_on_basic_motions():
    train, test = (aeon_datasets.load_basic_motions(split) for split in ("train", "test"))
    classifier = wm.KNeighborsClassifier(1, metric="dtw", window=1).fit(*train)
    assert classifier.score(*test) == 0.975


@pytest.mark.parametrize("window", [0.01, 0.13, 0.5])
def test_radius_reproduces_aeon_window(rng, window):
    X = rng.normal(size=(5, 2, 30))
    actual = wm.pairwise_distances(X, metric="dtw", metric_params={"radius": int(window * 30)})
    np.testing.assert_allclose(actual**2, aeon_distances.dtw_pairwise_distance(X, window=window))


def test_radius_reproduces_tslearn_band(rng):
    cdist_dtw = pytest.importorskip("tslearn.metrics").cdist_dtw
    X = [rng.normal(size=(length, 2)) for length in (9, 30, 17, 17)]
    actual = wm.pairwise_distances(X, metric="dtw", metric_params={"radius": 2}, channel_axis=-1)
    expected = cdist_dtw(X, global_constraint="sakoe_chiba", sakoe_chiba_radius=2)
    np.testing.assert_allclose(actual, expected)
