"""Daily and weekly curves."""

import numpy as np

from tests.support.meter_exports import simulate_table, to_long
from wavemedoids.readers import read_curves

WEEK = 336


def test_segment_curves_splits_days_and_weeks():
    table = simulate_table(["a", "b"], 3 * WEEK, start="2021-01-04")
    days = table.to_numpy().reshape(42, 48).copy()
    table.iloc[0, :20] = table.iloc[0, 96:144] = table.iloc[1, -48:] = table.iloc[1, 7] = np.nan
    curves = read_curves(to_long(table), per="day")
    assert (curves.per, len(curves), curves.grid.points_per_day) == ("day", 41, 48)
    assert curves.ids[[0, 21]].tolist() == ["a/2021-01-04", "b/2021-01-04"]
    assert curves.meters.tolist() == ["a"] * 21 + ["b"] * 20
    assert curves.set_aside == {0: "lacks more than 25% of its points", 2: "no readings"}
    days[21, 7] = (days[21, 6] + days[21, 8]) / 2
    np.testing.assert_allclose(curves.values[3:], days[3:41])
    assert curves.faults["filled"] == 1

    weeks = read_curves(to_long(table.iloc[:, 48 * 4 :]), per="week")
    assert weeks.ids[1] == "a/2021-01-11" and list(weeks.set_aside) == [0, 3]
    np.testing.assert_array_equal(weeks.values[1], table.iloc[0, WEEK : 2 * WEEK])
