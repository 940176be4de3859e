"""Columns that may be meters, channels, periods or days."""

import numpy as np
import pandas as pd
import pytest

from tests.support.meter_exports import (
    assert_curves_equal,
    simulate_table,
    to_columns,
    to_days,
    to_long,
    write_export,
)
from wavemedoids.exceptions import InputError
from wavemedoids.readers import read_curves

PAIR, ONE = simulate_table(["jeden", "dwa"]), simulate_table(["export"])


def to_unnamed_long(table):
    return to_long(table).rename(columns={"meter": "x"})


def get_notices(curves):
    return " ".join(decision.text for decision in curves.decisions if decision.is_notice)


@pytest.mark.parametrize(
    ("layout", "option"),
    [(to_columns, {"layout": "columns"}), (to_unnamed_long, {"meter_column": "x"})],
)
def test_few_series_with_unknown_names_get_a_notice(tmp_path, layout, option):
    path = write_export(tmp_path, layout(PAIR))
    curves = read_curves(path)
    assert_curves_equal(curves, PAIR)
    assert "'jeden', 'dwa' are read as 2 meters, but may be channels" in get_notices(curves)
    assert not get_notices(read_curves(path, **option))
    np.testing.assert_array_equal(read_curves(path, channel="dwa").values, PAIR[1:])


@pytest.mark.parametrize("ids", [["Meter A", "Meter B"], ["MAC001", "MAC002"], list("abcde")])
def test_series_named_like_meters_get_no_notice(ids):
    assert not get_notices(read_curves(to_columns(simulate_table(ids))))


@pytest.mark.parametrize("layout", [to_columns, to_unnamed_long])
def test_names_that_files_share_at_the_same_times_are_channels(tmp_path, layout):
    for factor in (1, 2):
        write_export(tmp_path, layout(PAIR * factor), f"m{factor}.csv")
    with pytest.raises(InputError, match="channel"):
        read_curves(tmp_path)
    curves = read_curves(tmp_path, channel="jeden")
    assert_curves_equal(curves, pd.concat([PAIR[:1], PAIR[:1] * 2]).set_axis(["m1", "m2"]))


@pytest.mark.parametrize("names", [["x1 (kWh)", "x2 (m3)"], ["Kanal 1", "Kanal 2"], ["min", "max"]])
def test_columns_of_unlike_quantities_are_channels(names):
    with pytest.raises(InputError, match="channel"):
        read_curves(to_columns(PAIR.set_axis(names)))


def test_names_that_differ_in_a_letter_are_meters():
    table = PAIR.set_axis(["Haus A (kWh)", "Haus B (kWh)"])
    assert_curves_equal(read_curves(to_columns(table)), table)


@pytest.mark.parametrize("names", [range(48), range(1, 49), [f"H{n:02}" for n in range(1, 49)]])
def test_counted_columns_beside_a_date_are_periods(tmp_path, names):
    path = write_export(tmp_path, to_days(ONE, names).drop(columns="meter"))
    curves = read_curves(path)
    assert_curves_equal(curves, ONE)
    assert "periods of a day" in get_notices(curves)
    assert len(read_curves(path, layout="columns")) == 48


@pytest.mark.parametrize("meter", [{}, {"POD": "export"}])
def test_spare_column_holds_the_hour_of_the_long_day(tmp_path, meter):
    starts = pd.date_range("2021-03-27", "2021-11-02", freq="h", tz="Europe/Rome")[:-1]
    frame = pd.DataFrame({"Data": starts.date, "value": starts.hour + 0.5})
    frame["hour"] = frame.groupby("Data").cumcount() + 1
    days = frame.pivot(index="Data", columns="hour", values="value").reset_index()
    curves = read_curves(write_export(tmp_path, days.assign(**meter)))
    np.testing.assert_allclose(curves.values, [np.tile(np.arange(24) + 0.5, 220)])


@pytest.mark.parametrize("flag", ["A", 0])
def test_numbered_flags_are_no_periods(tmp_path, flag):
    frame = to_days(ONE, [f"kWh_{number}" for number in range(1, 49)])
    for number in range(1, 49):
        frame.insert(2 * number + 1, f"Status_{number}", flag)
    assert_curves_equal(read_curves(write_export(tmp_path, frame)), ONE)


@pytest.mark.parametrize("names", [None, range(1, 49)])
def test_columns_under_dates_beside_times_of_day_are_days(tmp_path, names):
    frame = to_days(ONE, names).drop(columns="meter").set_index("day").T.rename_axis("Period")
    curves = read_curves(write_export(tmp_path, frame.reset_index()))
    assert_curves_equal(curves, ONE)
    assert curves.grid.start == ONE.columns[0]


def test_day_that_starts_in_the_morning_has_start_times():
    table = simulate_table(["a"], start="2021-01-12 06:00")
    names = table.columns[:48].strftime("%R")
    frame = pd.DataFrame(table.to_numpy().reshape(2, 48), ["2021-01-12", "2021-01-13"], names)
    assert read_curves(frame).grid.start == table.columns[0]


def test_files_that_follow_each_other_are_explained(tmp_path):
    for day, readings in to_long(simulate_table(["a"], 144)).groupby(lambda row: row // 48):
        write_export(tmp_path, readings.drop(columns="meter"), f"day{day}.csv")
    with pytest.raises(InputError, match=r"no window in common.*each file is one"):
        read_curves(tmp_path)


@pytest.mark.parametrize(
    "columns",
    [
        {"oid": 7, "expid": 500 + 7 * np.arange(60), "ccdid": 9},
        {"source_id": 7, "transit_id": 500 + 7 * np.arange(60)},
        {"limiting_mag": 20.5, "mag_err": 0.1},
        {"diffmaglim": 20.5},
        {"UT Date": [f"2015-01-01.{n:05}" for n in range(60)], "Camera": ["ba", "bb"] * 30},
    ],
)
def test_columns_of_sky_surveys_are_neither_stars_nor_magnitudes(tmp_path, columns):
    frame = pd.DataFrame({"mjd": 58_000.5 + np.arange(60) ** 1.1, **columns, "magpsf": 15.25})
    curves = read_curves(write_export(tmp_path, frame), bin=10)
    assert len(curves) == 1 and (curves.values == 15.25).all()


@pytest.mark.parametrize("name", ["fid", "passband"])
def test_numbered_bands_are_channels(name):
    frame = pd.DataFrame({"oid": ["a", "b"] * 30, "mjd": 58_000.5 + np.arange(60) ** 1.1})
    frame = frame.assign(mag=[15.5, 15.5, 17.5, 17.5] * 15, **{name: [1, 1, 2, 2] * 15})
    with pytest.raises(InputError, match="several channels"):
        read_curves(frame, bin=20)
    curves = read_curves(frame, bin=20, channel="2")
    assert curves.ids.tolist() == ["a", "b"] and (curves.values == 17.5).all()
