"""The quality rules, through `check_curves`, and their kernel."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.meter_faults import FAULT_RULES, inject_fault
from wavemedoids._kernels.day_statistics import summarize_days
from wavemedoids.datasets import simulate_households

DAY = 48


@pytest.fixture(scope="module")
def meters():
    """Return 30 simulated meters of four weeks, without gaps or faults."""
    curves = simulate_households(32, 28 * DAY)
    rows = np.nanmax(curves.values, axis=1) > 0
    values = np.nan_to_num(curves.values[rows], nan=0.1)
    return replace(curves, values=values, ids=curves.ids[rows], labels=None)


@pytest.mark.parametrize(("day_length", "offset"), [(1, 0), (7, 3), (48, 0), (48, 47), (500, 9)])
def test_summarize_days_matches_pandas(isa, dtype, rng, day_length, offset):
    values = rng.normal(size=(3, 200)).astype(dtype)
    values[rng.random(values.shape) < 0.2] = np.nan
    frame, days = pd.DataFrame(values.T), (np.arange(200) + offset) // day_length
    groups = frame.groupby(days)
    expected = [
        groups.min().fillna(np.inf),
        groups.max().fillna(-np.inf),
        groups.sum(),
        groups.count(),
        (frame.diff() < 0).groupby(days).sum(),
    ]
    np.testing.assert_allclose(summarize_days(values, day_length, offset), expected, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"per": "day"}, {"per": "week"}, {"dtype": "float32"}])
def test_each_fault_triggers_only_its_rule(meters, rng, options):
    values = meters.values.copy()
    for row, fault in enumerate(FAULT_RULES):
        values[row] = inject_fault(values[row], fault, DAY, rng)
    values[6, 5], values[7, 100:106] = -0.1, np.nan
    quality = wm.check_curves(replace(meters, values=values), **options)

    assert quality.index.tolist() == meters.ids.tolist()
    assert quality["is_suspect"].dtype == bool
    assert np.flatnonzero(quality["is_suspect"]).tolist() == list(range(len(FAULT_RULES)))
    np.testing.assert_array_equal(quality[list(FAULT_RULES.values())][:6], np.eye(6, dtype=bool))
    assert np.flatnonzero(quality["negative"]).tolist() == [4, 6]
    np.testing.assert_allclose(quality["share_filled"], np.eye(30)[7] * 6 / (28 * DAY))


def test_shift_of_whole_fleet_is_no_fault(meters):
    values = meters.values * np.repeat([1, 0.2], 14 * DAY)
    assert not wm.check_curves(replace(meters, values=values))["is_suspect"].any()


def test_gaps_are_not_zero_days(meters):
    values = meters.values.copy()
    values[0, : 20 * DAY], values[1] = np.nan, np.nan
    quality = wm.check_curves(replace(meters, values=values))
    assert not quality["is_suspect"].any()
    np.testing.assert_allclose(quality["share_filled"][:2], [20 / 28, 1])


def test_mostly_idle_meter_is_not_cumulative():
    days = np.zeros((10, 288))
    days[:, 100:110] = np.arange(1, 11)[:, None]
    assert not wm.check_curves(days.reshape(1, -1), points_per_day=288)["cumulative"].any()


def test_short_curves_get_rules_that_need_no_days():
    quality = wm.check_curves([[1, 2, 3], [-1, -2, 0]])
    assert quality["reversed"].tolist() == quality["is_suspect"].tolist() == [False, True]


def test_detection_rates_on_swiss_households(data_directory, rng):
    values = wm.read_curves(data_directory / "meters/swiss/households.csv.gz").values
    is_suspect = wm.check_curves(values, points_per_day=96)["is_suspect"].to_numpy()
    assert is_suspect.mean() <= 0.06
    for fault in FAULT_RULES:
        is_found = []
        for rows in np.array_split(rng.permutation(np.flatnonzero(~is_suspect)), 10):
            faulty = values.copy()
            faulty[rows] = [inject_fault(values[row], fault, 96, rng) for row in rows]
            is_found += wm.check_curves(faulty, points_per_day=96)["is_suspect"].iloc[rows].tolist()
        print(fault, f"{np.mean(is_found):.3f}")
        assert np.mean(is_found) >= (0.85 if fault == "drop" else 0.95)
