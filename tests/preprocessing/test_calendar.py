"""The options `days` and `months`, and the dates of daily curves."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import wavemedoids as wm
from tests.support.cli import run_command
from tests.support.meter_exports import simulate_table, to_dated_wide, write_export

IDS = [f"a/{index}" for index in range(8)]
FILTERS = [
    {"days": "weekdays"},
    {"days": "weekends"},
    {"months": [2]},
    {"months": "3,1"},
    {"days": "weekends", "months": (1, 3)},
]


@pytest.fixture(scope="module")
def table():
    """Return ten weeks of readings every four hours, from a Wednesday at 08:00."""
    return simulate_table(IDS, 70 * 6, "2021-01-13 08:00", "4h")


def select_columns(table, days=None, months=range(1, 13)):
    months = map(int, months.split(",")) if isinstance(months, str) else months
    is_selected = table.columns.month.isin(list(months))
    if days:
        is_selected &= (table.columns.day_of_week >= 5) == (days == "weekends")
    return table.loc[:, is_selected]


@pytest.mark.parametrize("options", FILTERS)
def test_filter_keeps_selected_readings_without_gaps(table, options):
    expected, curves = (
        select_columns(table, **options),
        wm.read_curves(to_dated_wide(table), **options),
    )
    np.testing.assert_array_equal(curves.values, expected)
    np.testing.assert_array_equal(curves.grid.get_times(expected.shape[1]), expected.columns)
    assert not curves.set_aside and curves.faults["filled"] == 0
    assert curves.faults["dropped"] == 0


@pytest.mark.parametrize("options", FILTERS)
def test_filter_keeps_selected_daily_curves(table, options):
    table = table.loc[:, "2021-01-14":"2021-03-23 20:00"]
    expected = select_columns(table, **options)
    dates = expected.columns[::6].strftime("%Y-%m-%d")
    for curves in (
        wm.read_curves(to_dated_wide(table), per="day", **options),
        wm.read_curves(wm.read_curves(to_dated_wide(table), per="day"), **options),
        wm.read_curves(wm.read_curves(to_dated_wide(table), **options), per="day"),
    ):
        np.testing.assert_array_equal(curves.values, expected.to_numpy().reshape(-1, 6))
        assert curves.ids.tolist() == [f"{meter}/{date}" for meter in IDS for date in dates]
        assert not curves.set_aside and curves.faults["filled"] == 0


@pytest.mark.parametrize("days", ["weekdays", "weekends"])
def test_weekly_curves_keep_selected_days_of_whole_weeks(table, days):
    options = {"per": "week", "days": days, "months": [2]}
    curves = wm.read_curves(to_dated_wide(table), **options)
    expected = select_columns(table, days, [2]).to_numpy()
    np.testing.assert_array_equal(curves.values, expected.reshape(4 * len(IDS), -1))
    assert (wm.cluster_curves(to_dated_wide(table), 2, **options).labels >= 0).all()


@pytest.mark.parametrize("options", FILTERS)
def test_long_gap_is_filled_from_same_weekday(table, options):
    weekly = table * 0 + (table.columns.day_of_week * 24 + table.columns.hour).to_numpy()
    expected = select_columns(weekly, **options)
    weekly.loc[IDS[0], expected.columns[-9:-4]] = np.nan
    np.testing.assert_array_equal(wm.read_curves(to_dated_wide(weekly), **options).values, expected)


@pytest.mark.parametrize("by", ["energy", "profile"])
@pytest.mark.parametrize("flags", ["--days weekdays", "--months 1,3", "--days weekends --per day"])
def test_every_route_gives_same_labels(table, tmp_path, flags, by):
    table = table.copy()
    table.iloc[0, 20:26] = np.nan
    export, flags = write_export(tmp_path, to_dated_wide(table)), flags.split()
    run_command("convert", export, "-o", tmp_path / "all.npy")
    run_command("convert", export, "-o", tmp_path / "filtered.npy", *flags)
    for name, arguments in {
        "direct": [export, *flags],
        "all": [tmp_path / "all.npy", *flags],
        "filtered": [tmp_path / "filtered.npy"],
    }.items():
        run_command("cluster", *arguments, "-k", 3, "--by", by, "-o", tmp_path / name)
        labels = pd.read_csv(tmp_path / name / "labels.csv")
        pd.testing.assert_frame_equal(labels, pd.read_csv(tmp_path / "direct/labels.csv"))
        np.testing.assert_array_equal(wm.load(tmp_path / name).assign(export), labels["cluster"])


@pytest.mark.parametrize("days", [None, "weekdays"])
def test_mean_week_of_separate_months_is_by_weekday(table, tmp_path, days):
    selected = select_columns(table, days, [1, 3]).T
    times = selected.index
    weeks = selected.groupby([times.day_of_week, times.hour]).mean().T.to_numpy()
    expected = pdist(weeks / weeks.mean(axis=1, keepdims=True))
    options = {"by": "profile", "period": "week", "days": days, "months": [1, 3]}
    result = wm.cluster_curves(to_dated_wide(table), len(IDS), **options)
    np.testing.assert_allclose(pdist(result.model.centers[result.labels]), expected)
    result.save(tmp_path)
    np.testing.assert_allclose(wm.load(tmp_path).assign(to_dated_wide(table)).distances, 0)


def test_daily_labels_have_meter_and_date(table, tmp_path):
    wm.cluster_curves(to_dated_wide(table), 2, per="day").save(tmp_path)
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert labels.columns.tolist() == ["id", "cluster", "distance", "meter", "date"]
    assert (labels["meter"] + "/" + labels["date"] == labels["id"]).all()
    report = (tmp_path / "report.html").read_text()
    assert "By weekday" in report and "By month" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": "mondays"}, "weekdays"),
        ({"months": [13]}, "from 1 to 12"),
        ({"months": "1,,2"}, "from 1 to 12"),
        ({"months": []}, "from 1 to 12"),
        ({"months": [7]}, "select no readings"),
        ({"months": [7], "per": "day"}, "select no readings"),
    ],
)
def test_invalid_filter_is_rejected(table, options, message):
    with pytest.raises(wm.OptionError, match=message):
        wm.read_curves(to_dated_wide(table), **options)


def test_filter_needs_timestamps(table):
    with pytest.raises(wm.OptionError, match="needs timestamps"):
        wm.read_curves(table.to_numpy(), days="weekends")
