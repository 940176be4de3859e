import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.pipeline.accumulators import variance


def compute_r_squared(values, labels):
    frame = pd.DataFrame(values)
    residuals = frame - frame.groupby(labels).transform("mean")
    return 1 - (residuals**2).sum().sum() / ((frame - frame.mean()) ** 2).sum().sum()


def simulate_curves(rng, n_curves):
    shapes = 0.2 + rng.random((4, 48))
    curves = np.tile(shapes[rng.integers(4, size=n_curves)], 2) * rng.uniform(0.5, 2, (n_curves, 1))
    return curves * rng.uniform(0.3, 1.7, curves.shape)


@pytest.mark.parametrize("by", ["energy", "profile"])
def test_explained_variance_matches_pandas(rng, by):
    curves = simulate_curves(rng, 200)
    curves[5] = 0
    result = wm.cluster_curves(curves, 3, by=by, points_per_day=48, random_state=0)
    is_labeled, has_shape = result.labels >= 0, curves.any(axis=1)
    sizes, hourly = curves.mean(axis=1), curves.reshape(-1, 2, 24, 2).mean(axis=(1, 3))
    shapes = hourly[has_shape] / sizes[has_shape, None]
    expected = {
        "size": compute_r_squared(sizes[is_labeled], result.labels[is_labeled]),
        "shape": compute_r_squared(shapes, result.labels[has_shape]),
        "is_daily": True,
        "n_curves": is_labeled.sum(),
    }
    for each in (result, result.assign(curves)):
        assert each.summary()["explained_variance"] == pytest.approx(expected)


@pytest.mark.parametrize(("by", "n_clusters"), [("energy", 4), ("profile", 60)])
def test_sampled_explained_variance_is_close_to_exact(rng, monkeypatch, by, n_clusters):
    curves = simulate_curves(rng, 4000)
    curves[17] *= 500  # Under energy it has its own cluster, which a uniform sample would miss.
    options = {"by": by, "points_per_day": 48, "random_state": 0, "n_init": 1}
    exact = wm.cluster_curves(curves, n_clusters, **options).summary()["explained_variance"]
    monkeypatch.setattr(variance, "MAX_SAMPLE_SIZE", 600)
    sampled = wm.cluster_curves(curves, n_clusters, **options).summary()["explained_variance"]
    assert sampled.pop("n_curves") < 700 < exact.pop("n_curves")
    assert sampled == pytest.approx(exact, abs=0.05)


def test_explained_variance_is_none_without_variance(rng):
    curves = rng.random((30, 24))
    summary = wm.cluster_curves(curves / curves.mean(axis=1, keepdims=True), 2).summary()
    assert summary["explained_variance"]["size"] is None


@pytest.mark.parametrize("by", ["energy", "profile", "timing", "shape"])
def test_output_says_when_no_day_is_known(rng, tmp_path, by):
    np.save(tmp_path / "curves.npy", simulate_curves(rng, 30))
    arguments = ["cluster", tmp_path / "curves.npy", "-k", 2, "--by", by, "-o", tmp_path / "out"]
    for day_arguments in ([], ["--points-per-day", 48]):
        output = run_command(*arguments, *day_arguments)
        for text in (output, (tmp_path / "out/report.html").read_text()):
            assert "of the variance of size" in text
            assert ("of the variance of daily shape" in text) == bool(day_arguments)
            assert ("segments of the whole curve, not times of day" in text) != bool(day_arguments)


@pytest.mark.real_data
def test_profile_explains_night_share_of_swiss_households(data_directory):
    curves = wm.read_curves(data_directory / "meters/swiss/households.csv.gz").values
    labels = wm.cluster_curves(curves, 5, by="profile", points_per_day=96, random_state=0).labels
    curves, hours = curves[labels >= 0], np.arange(curves.shape[1]) % 96 / 4
    night_shares = curves[:, (hours >= 22) | (hours < 6)].sum(axis=1) / curves.sum(axis=1)
    assert compute_r_squared(night_shares, labels[labels >= 0]) >= 0.80
