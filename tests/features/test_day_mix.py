"""The recipe "day-mix"."""

import numpy as np
import pytest

import wavemedoids as wm
from wavemedoids.datasets import GRID


@pytest.fixture
def meters(rng):
    """Return simulated meters with 0%, 50% or 100% of their days peaking in the evening."""
    classes, hours = np.repeat(np.arange(3), 12), np.arange(48) / 2
    is_evening = rng.permuted(np.arange(14) < 7 * classes[:, None], axis=1)
    peaks = np.where(is_evening, 19, 7) + rng.normal(0, 0.3, (36, 1))
    days = 0.2 + np.exp(-(((hours - peaks[..., None]) / 2) ** 2))
    values = days.reshape(36, -1) * rng.lognormal(0, 0.1, (36, 14 * 48))
    return wm.Curves(values * rng.lognormal(size=(36, 1)), grid=GRID), classes


@pytest.mark.parametrize("per", [None, "day"])
def test_day_mix_finds_mixes_of_whole_meters(meters, tmp_path, per):
    curves, classes = meters
    result = wm.cluster_curves(curves, 3, by="day-mix", per=per, random_state=0)
    assert wm.adequacy(result.labels, classes) == 1
    np.testing.assert_allclose(result.model.centers.sum(axis=1), 1)
    result.save(tmp_path)
    np.testing.assert_array_equal(wm.load(tmp_path).assign(curves), result.labels)


def test_day_mix_needs_whole_meters_with_days(meters):
    with pytest.raises(wm.OptionError, match="points_per_day"):
        wm.cluster_curves(meters[0].values, 3, by="day-mix")
    with pytest.raises(wm.OptionError, match="whole meters"):
        wm.cluster_curves(wm.read_curves(meters[0], per="day"), 3, by="day-mix")
