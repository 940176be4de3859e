"""Summing to a coarser step."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from tests.support.meter_exports import simulate_table, to_long
from wavemedoids.exceptions import InputError, OptionError
from wavemedoids.readers import read_curves


@pytest.mark.parametrize("minutes", [(15, 30), (30, 60), (10, 15), (60, 5)])
def test_downsample_unifies_different_steps(minutes):
    tables = [simulate_table([f"m{m}"], 2880 // m, step=f"{m}min") for m in minutes]
    readings = pd.concat(map(to_long, tables))
    with pytest.raises(InputError, match=r"different steps.*step"):
        read_curves(readings)
    curves = read_curves(readings, step="1h")
    expected = [table.to_numpy().reshape(48, -1).sum(axis=1) for table in tables]
    length = 47 if minutes == (10, 15) else 48  # neither has a reading at 23:55
    np.testing.assert_allclose(curves.values, np.array(expected)[:, :length])
    with pytest.raises(OptionError, match="not a multiple"):
        read_curves(readings, step="7min")


def test_downsample_handles_step_change_within_meter():
    early, late = (
        simulate_table(["a"], 48, step="1h"),
        simulate_table(["a"], 960, start="2021-01-14"),
    )
    readings = pd.concat([to_long(early), to_long(late)])
    with pytest.raises(InputError, match="step='1 hour'"):
        read_curves(readings)
    expected = [*early.to_numpy()[0], *late.to_numpy().reshape(-1, 2).sum(axis=1)]
    np.testing.assert_allclose(read_curves(readings, step="1h", unit="kWh").values[0], expected)


def test_downsample_aligns_to_hour_and_imputes_gaps():
    table = simulate_table(start="2021-01-12 00:30", n_points=97) * 0 + 1
    table.iloc[0, 11] = np.nan
    curves = read_curves(table, step=timedelta(hours=1))
    assert (curves.values == 2).all() and curves.grid.start == datetime(2021, 1, 12, 1)
    assert (curves.faults["dropped"], curves.faults["filled"]) == (3, 1)
