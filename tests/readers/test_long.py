"""Pivoting readings: daylight saving, duplicates, outlying timestamps and windows."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from tests.support.meter_exports import assert_curves_equal, simulate_table, to_long, write_export
from wavemedoids.data import TimeGrid
from wavemedoids.exceptions import InputError, OptionError
from wavemedoids.readers import context, read_curves

WEEK = 336


@pytest.mark.parametrize("written", ["local", "with offsets", "utc", "naive utc"])
@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Zurich", "America/New_York"])
def test_pivot_keeps_wall_clock_time_across_daylight_saving(tmp_path, zone, written):
    local = pd.date_range("2020-03-01", "2020-11-08", freq="30min", tz=zone, inclusive="left")
    utc, wall = local.tz_convert("UTC"), local.tz_localize(None)
    times = {"local": wall, "with offsets": local, "utc": utc, "naive utc": utc.tz_localize(None)}
    values = wall.hour * 2 + wall.minute // 30 + 10.0 * wall.duplicated()
    path = write_export(
        tmp_path, pd.DataFrame({"meter": "a", "time": times[written], "kwh": values})
    )
    options = {"timezone": zone} if "utc" in written else {}
    curves = read_curves(path, **options, input_timezone="UTC" if written == "naive utc" else None)

    expected = np.tile(np.arange(48.0), len(wall) // 48)
    expected[(wall[wall.duplicated()] - wall[0]) // pd.Timedelta("30min")] += 5
    np.testing.assert_allclose(curves.values[0], expected)
    assert curves.grid == TimeGrid(datetime(2020, 3, 1), timedelta(minutes=30))
    assert curves.faults == {"filled": 2, "repeated_hour": 2, "dropped": 0, "duplicates": 0}


@pytest.mark.parametrize("start", ["2021-01-12", "2020-10-25", "2020-10-18"])
def test_pivot_counts_duplicates_and_rejects_conflicts(start):
    table = simulate_table(start=start)
    readings = to_long(table)
    curves = read_curves(pd.concat([readings, readings.iloc[10:27]]))
    assert_curves_equal(curves, table)
    assert curves.faults["duplicates"] == 17
    conflicts = [readings.iloc[[98]].assign(kwh=value) for value in (9.0, 8.0)]
    with pytest.raises(InputError, match=f"'NA' has conflicting readings at {start} 01:00"):
        read_curves(pd.concat([readings, *conflicts[: 1 + (start == "2020-10-25")]]))


@pytest.mark.parametrize("timestamp", ["1970-01-01 00:00", "9999-12-31 23:59", "0001-01-01 00:00"])
@pytest.mark.parametrize(
    "options", [{}, {"per": "day"}, {"timezone": "UTC", "input_timezone": "UTC"}]
)
def test_pivot_drops_and_counts_outlying_timestamps(tmp_path, timestamp, options):
    table = simulate_table(["a"])
    content = to_long(table).to_csv(index=False) + f"a,{timestamp}:00,1\na,2021-01-12 07:13:27,5\n"
    curves = read_curves(write_export(tmp_path, content), **options)
    np.testing.assert_array_equal(curves.values.ravel(), table.to_numpy().ravel())
    assert [curves.faults[name] for name in ("stray", "off_grid", "dropped")] == [1, 1, 2]


def test_pivot_rejects_sparse_grid():
    readings = to_long(
        pd.concat([simulate_table(start="1900"), simulate_table(start="2100")], axis=1)
    )
    with pytest.raises(InputError, match=r"1900-01-01 00:00 to 2100.*start and end"):
        read_curves(readings)
    assert read_curves(readings, start="2100-01-01").values.shape == (3, 96)


def test_pivot_rounds_timestamp_jitter(rng):
    readings = to_long(simulate_table())
    readings["time"] += pd.to_timedelta(rng.integers(-3, 9, len(readings)), "s")
    assert_curves_equal(read_curves(readings), simulate_table())
    readings["time"] += pd.to_timedelta(rng.integers(0, 1500, len(readings)), "s")
    with pytest.raises(InputError, match="no regular step"):
        read_curves(readings)


def test_pivot_selects_common_window():
    table = simulate_table([f"m{i}" for i in range(10)], 4 * WEEK)
    table.iloc[1:, :100] = np.nan  # one starts early
    table.iloc[2, 300:] = np.nan  # one ends early
    table.iloc[3, -1] = np.nan
    curves = read_curves(to_long(table))
    assert curves.grid.start == table.columns[100] and curves.values.shape[1] == 4 * WEEK - 100
    assert curves.set_aside == {2: "lacks more than 25% of its points"}
    assert curves.faults["dropped"] == curves.faults["outside_window"] == 100
    np.testing.assert_array_equal(curves.values[2], table.iloc[2, 100:])

    days = read_curves(to_long(table), start="2021-01-15", end="2021-01-16")
    assert_curves_equal(days, table.iloc[:, 144:240])
    assert_curves_equal(
        read_curves(curves, start="2021-01-15", end="2021-01-17 00:00"), table.iloc[:, 144:240]
    )
    with pytest.raises(OptionError, match=r"leave fewer than 2 points.*2021-01-12"):
        read_curves(to_long(table), start="2022-01-01")


def test_pivot_rejects_disjoint_spans():
    readings = pd.concat(
        to_long(simulate_table([f"m{i}"], start=f"2021-0{i}-01")) for i in (1, 2, 3)
    )
    with pytest.raises(InputError, match=r"no window in common.*per='day'"):
        read_curves(readings)
    assert read_curves(readings, per="day").values.shape == (6, 48)


def test_read_curves_spills_readings_to_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(context, "MAX_RETAINED_BYTES", 2000)
    paths = [
        write_export(tmp_path, to_long(simulate_table().iloc[[i]]), f"{i}.csv") for i in range(3)
    ]
    assert_curves_equal(read_curves(paths), simulate_table())
