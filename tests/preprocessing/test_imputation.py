"""Imputation of gaps."""

from datetime import datetime, timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support import reference
from tests.support.meter_exports import simulate_table, to_long
from wavemedoids.data import Curves, TimeGrid
from wavemedoids.readers import read_curves

WEEK = 336


@given(st.integers(0, 10_000), st.integers(2, 60), st.floats(0, 0.6), st.integers(0, 4))
def test_imputation_matches_reference(seed, n_points, missing_fraction, max_gap):
    rng = np.random.default_rng(seed)
    values = np.where(
        rng.random((6, n_points)) < missing_fraction, np.nan, rng.normal(size=(6, n_points))
    )
    daily = Curves(values, grid=TimeGrid(datetime(2021, 1, 1), timedelta(days=1)))
    curves = read_curves(daily, max_gap=max_gap, max_missing=0.4)
    for row, curve in enumerate(values):
        expected = reference.impute_gaps(curve, max_gap, week=7)
        is_excluded = np.isnan(expected).any() or np.isnan(curve).mean() > 0.4
        assert (row in curves.set_aside) == is_excluded
        np.testing.assert_allclose(
            curves.values[row], curve if is_excluded else expected, atol=1e-12
        )
    assert curves.faults["filled"] == np.isnan(values).sum() - np.isnan(curves.values).sum()


def test_imputation_fills_long_gap_with_weekly_medians(rng):
    expected = np.tile(rng.gamma(2, 1, WEEK), 52)
    table = simulate_table(["a"], len(expected)) * 0 + expected
    table.iloc[0, 5000 : 5000 + 2 * WEEK] = np.nan
    curves = read_curves(to_long(table))
    np.testing.assert_array_equal(curves.values[0], expected)
    assert curves.faults["filled"] == 2 * WEEK
