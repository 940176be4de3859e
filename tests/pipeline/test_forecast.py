import json
import pickle

import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from tests.support.mpi import run_python

BOUNDS = ["forecast", "lower", "upper"]


def simulate_meters(n_days=70, n_meters=12, seed=0):
    """Return hourly loads with a column per meter: offices and homes, under a rising trend."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=24 * n_days, freq="h", name="time")
    office = 1 + 2 * ((times.hour >= 8) & (times.hour < 18) & (times.day_of_week < 5))
    home = 1.5 + np.sin(2 * np.pi * times.hour.to_numpy() / 12)
    trend = 1 + np.arange(len(times))[:, None] / (24 * 200)
    loads = np.column_stack([(office, home)[i % 2] * rng.uniform(1, 2) for i in range(n_meters)])
    loads = loads * trend * rng.normal(1, 0.05, loads.shape)
    return pd.DataFrame(loads, times, [f"m{i}" for i in range(n_meters)])


def convert_to_long(meters):
    return meters.rename_axis(columns="meter").unstack().dropna().rename("kWh").reset_index()


def compute_error(result, expected):
    total = result.to_frame()["total"]
    return (total - expected[total.index]).abs().mean() / expected.mean()


def test_forecast_curves_predicts_next_days():
    meters = simulate_meters(77)
    result = wm.forecast_curves(meters[: 24 * 70], 2, horizon_days=7)
    frame = result.to_frame()
    assert list(result.forecast) == ["time", "group", *BOUNDS]
    assert list(frame) == ["0", "1", "total"]
    assert frame.index.equals(meters.index[24 * 70 :])
    np.testing.assert_allclose(frame["0"] + frame["1"], frame["total"])
    assert wm.adjusted_rand_index(result.labels, np.arange(12) % 2) == 1
    assert compute_error(result, meters.sum(axis=1)) < 0.03
    assert result.forecast.eval("lower < forecast < upper").all()


def test_backtest_scores_match_its_table():
    meters = simulate_meters()
    result, total = wm.forecast_curves(meters, 2), meters.sum(axis=1)
    table, summary = result.backtest.set_index("time"), result.summary()["backtest"]
    assert len(table) == 24 * (70 // 4)
    np.testing.assert_allclose(table["actual"], total[table.index])
    expected = {
        "clustered": table["forecast"],
        "naive_day": total.shift(24),
        "naive_week": total.shift(168),
    }
    expected["ungrouped"] = wm.forecast_curves(total).backtest.set_index("time")["forecast"]
    for method, forecast in expected.items():
        assert summary["methods"][method]["mae"] == pytest.approx(
            (table.actual - forecast).abs().mean()
        )
    assert summary["coverage"] == table.eval("lower <= actual <= upper").mean()
    errors = (table.actual - table.forecast).abs()
    np.testing.assert_allclose(summary["mae_by_hour"], errors.groupby(table.index.hour).mean())
    np.testing.assert_allclose(
        summary["mae_by_weekday"], errors.groupby(table.index.day_of_week).mean()
    )


@pytest.mark.parametrize("by", ["rhythm", "profile", "pattern"])
@pytest.mark.parametrize("n_unchanged", [0, 9])
def test_backtest_ignores_later_days(by, n_unchanged, rng):
    meters = simulate_meters()
    first_changed = 24 * (50 + n_unchanged)
    meters.iloc[first_changed - 2 : first_changed + 1, 0] = np.nan  # an interpolation would leak
    meters.iloc[24 * 20 : 24 * 30, 1] = meters.iloc[: 24 * 55, 2] = meters.iloc[24 * 45 :, 3] = (
        np.nan
    )
    changed = meters.copy()
    changed.iloc[first_changed:] *= rng.uniform(0, 30, changed[first_changed:].shape)
    expected, actual = (
        wm.forecast_curves(convert_to_long(each), 3, by=by, backtest_days=20).backtest[BOUNDS]
        for each in (meters, changed)
    )
    n_rows = 24 * (n_unchanged + 1)
    np.testing.assert_allclose(actual[:n_rows], expected[:n_rows], rtol=1e-9)
    assert not np.allclose(actual[n_rows:], expected[n_rows:])


@pytest.mark.parametrize(
    ("days", "n_meters"),
    [((0, 30), 5), ((0, 60), 5), ((40, 70), 5), ((60, 70), 8), ((55, 58), 12), ((69, 69.4), 6)],
    ids=["join", "join-late", "leave", "most-leave", "outage", "gap"],
)
def test_missing_meters_do_not_change_load(days, n_meters):
    meters = simulate_meters(71)
    history = meters[: 24 * 70].copy()
    history.iloc[int(24 * days[0]) : int(24 * days[1]), :n_meters] = np.nan
    result = wm.forecast_curves(convert_to_long(history), 2)
    assert compute_error(result, meters.sum(axis=1)) < 0.035
    assert result.summary()["backtest"]["mae_percent"] < 3.5
    assert result.backtest["actual"].isna().sum() == (72 if n_meters == 12 else 0)


@pytest.mark.parametrize("n_hours", [1, 14])
def test_partial_days_are_not_used(n_hours):
    meters = simulate_meters(31)
    result = wm.forecast_curves(meters[9 : 24 * 30 + n_hours], 2)
    expected = wm.forecast_curves(meters[24 : 24 * 30], 2)
    pd.testing.assert_frame_equal(result.forecast, expected.forecast)
    assert any("2024-01-31" in note for note in result.summary()["notes"])


@pytest.mark.parametrize("start", ["2024-03-04", "2024-09-30"])
def test_clock_change_does_not_change_load(start):
    times = pd.date_range(start, periods=24 * 29 + 2, freq="h", tz="Europe/Zurich")
    table = pd.DataFrame({"time": times.tz_convert("UTC"), "kWh": 2 + (times.hour == 7)})
    result = wm.forecast_curves(table, timezone="Europe/Zurich")
    np.testing.assert_allclose(result.to_frame()["total"], 2 + (np.arange(24) == 7), atol=0.01)


def test_register_is_left_out():
    meters = simulate_meters()
    result = wm.forecast_curves(meters.assign(m0=meters["m0"].cumsum()), 2)
    assert result.labels[0] == -1
    expected = meters.drop(columns="m0").sum(axis=1)
    np.testing.assert_allclose(result.backtest["actual"], expected[result.backtest["time"]])


@pytest.mark.parametrize("value", [0, 2.5, -1])
def test_constant_meters_give_constant_forecast(value):
    result = wm.forecast_curves(
        np.full((3, 14 * 24), value), grid_start="2024-01-01", grid_step="1h"
    )
    np.testing.assert_allclose(result.forecast[BOUNDS], 3 * value, atol=1e-9)
    json.dumps(result.summary(), allow_nan=False)


@pytest.mark.parametrize("by", ["energy", "profile"])
def test_model_limits_backtest_to_later_days(by, tmp_path):
    meters = simulate_meters()
    clustering = wm.cluster_curves(meters[: 24 * 63], 2, by=by, random_state=0)
    clustering.save(tmp_path)
    result = wm.forecast_curves(meters, model=tmp_path, backtest_days=20)
    np.testing.assert_array_equal(result.labels, clustering.labels)
    assert result.backtest["time"].min() == meters.index[24 * 63]
    result = wm.forecast_curves(meters[: 24 * 63], model=clustering)
    assert (len(result.backtest), len(result.forecast)) == (0, 3 * 24)
    assert "No backtest" in result.summary()["notes"][0]


def test_holidays_lower_error(tmp_path):
    meters = simulate_meters(150)
    dates = ["2024-01-01", "2024-03-29", "2024-04-01", "2024-05-01", "2024-05-09", "2024-05-20"]
    for date in dates:
        meters.loc[date, meters.columns[::2]] = meters.loc[f"{date} 00:00"].to_numpy()[::2]
    path = tmp_path / "holidays.csv"
    path.write_text(
        "Feiertage\n\nDatum;Name\n" + "".join(f"{pd.Timestamp(d):%d.%m.%Y};x\n" for d in dates)
    )
    plain, *results = (wm.forecast_curves(meters, 2, holidays=h) for h in (None, "de", path, dates))
    for result in results:
        pd.testing.assert_frame_equal(result.backtest, results[0].backtest)
    assert results[0].summary()["backtest"]["mae"] < 0.6 * plain.summary()["backtest"]["mae"]


def test_covariate_lowers_error_and_must_cover_horizon(rng):
    meters = simulate_meters(71)
    temperature = pd.DataFrame({"temperature": rng.normal(5, 3, 71).repeat(24)}, meters.index)
    history = meters.sub(temperature["temperature"] / 10 - 2, axis=0)[: 24 * 70]
    plain, result = (wm.forecast_curves(history, 2, covariates=c) for c in (None, temperature))
    assert result.summary()["backtest"]["mae"] < 0.5 * plain.summary()["backtest"]["mae"]
    assert any("understates the error" in note for note in result.summary()["notes"])
    with pytest.raises(wm.InputError, match="'temperature' has no value at 2024-03-12 00:00"):
        wm.forecast_curves(history, covariates=temperature, horizon_days=2)


@pytest.mark.parametrize(
    "options",
    [
        {"horizon_days": 8},
        {"horizon_days": 0},
        {"backtest_days": 14},
        {"level": 100},
        {"level": "high"},
        {"per": "day"},
        {"holidays": "XX"},
        {"n_clusters": 0},
    ],
    ids=str,
)
def test_forecast_curves_rejects_invalid_option(options):
    with pytest.raises(wm.OptionError) as error:
        wm.forecast_curves(simulate_meters(20), **options)
    assert [error.value.parameter] == list(options)


def test_forecast_curves_rejects_short_or_undated_input():
    with pytest.raises(wm.InputError, match=r"14 days.*13 whole days"):
        wm.forecast_curves(simulate_meters(14)[:-12])
    with pytest.raises(wm.InputError, match=r"timestamps.*grid_start"):
        wm.forecast_curves(simulate_meters().to_numpy().T)


def test_result_is_picklable_and_has_views(tmp_path):
    result = pickle.loads(pickle.dumps(wm.forecast_curves(simulate_meters(28), 2)))
    assert repr(result).startswith("<Forecast: 1 day from 2024-01-29 in 2 clusters")
    assert "2024-01-29 00:00" in result._repr_html_()
    assert len(result.plot().axes) == 5
    result.save(tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["n_meters"] == 12


@pytest.mark.mpi
def test_command_matches_function_on_any_ranks(tmp_path):
    meters = simulate_meters().add_prefix("=<b>").round(3)
    convert_to_long(meters).to_csv(tmp_path / "export.csv", index=False)
    expected = wm.forecast_curves(tmp_path / "export.csv", 3, horizon_days=2, level=0.8)
    for n_ranks in None, 3:
        arguments = [
            "forecast",
            "export.csv",
            "-k",
            "3",
            "--horizon-days",
            "2",
            "--level",
            "80",
            "-o",
            "out",
        ]
        process = run_python("-m", "wavemedoids", *arguments, n_ranks=n_ranks, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        assert "the same model on random clusters" in process.stdout
        for name in "forecast", "backtest":
            table = pd.read_csv(tmp_path / f"out/{name}.csv", parse_dates=["time"])
            pd.testing.assert_frame_equal(table, getattr(expected, name), check_dtype=False)
        labels = pd.read_csv(tmp_path / "out/labels.csv")
        assert labels["cluster"].tolist() == expected.labels.tolist()
        assert labels["id"][0] == "'=<b>m0"
        assert "error by weekday" in (tmp_path / "out/report.html").read_text()


def test_model_in_another_unit_gives_same_clusters():
    table = convert_to_long(simulate_meters(28, 24))
    clustering = wm.cluster_curves(table, 3, by="energy", end="2024-01-14", random_state=0)
    table["kWh"] *= 1000
    result = wm.forecast_curves(table.rename(columns={"kWh": "Wh"}), model=clustering)
    np.testing.assert_array_equal(result.labels, clustering.labels)
    np.testing.assert_allclose(
        result.backtest["actual"].iloc[-1], table.groupby("time")["kWh"].sum().iloc[-1]
    )
    with pytest.raises(wm.InputError, match="units seem to differ"):
        wm.forecast_curves(table.rename(columns={"kWh": "value"}), model=clustering)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("route", ["frame", "text", "curves", "input_timezone"])
def test_covariates_are_converted_to_clock_of_meters(tmp_path, zone, route):
    times = pd.date_range("2024-02-26", periods=24 * 23, freq="h", tz=zone, name="time")
    temperature = pd.Series(np.random.default_rng(0).normal(size=len(times)), times, name="temp")
    source, options = (10 - temperature[: 24 * 21 - 1]).rename("m1").to_frame(), {}
    if route == "text":
        source.to_csv(source := tmp_path / "meters.csv")
    elif route == "curves":
        source = wm.read_curves(source)
    elif route == "input_timezone":
        source, options = source.tz_localize(None), {"input_timezone": zone}
    local, utc = (
        wm.forecast_curves(source, covariates=each, **options).forecast
        for each in (temperature.tz_localize(None), temperature.tz_convert("UTC"))
    )
    pd.testing.assert_frame_equal(utc, local)


@pytest.mark.parametrize("function", [wm.forecast_curves, wm.select_representative_days])
def test_error_on_several_channels_says_how_to_select_one(function):
    meters = simulate_meters(n_days=14, n_meters=2)
    readings = meters.rename_axis(index="time", columns="meter").stack().rename("import")
    table = readings.reset_index().assign(export=0.5 * readings.to_numpy())
    with pytest.raises(wm.InputError, match=r"channel='import'.*channel='import-export'"):
        function(table, 2, channel="import,export")
    function(table, 2, channel="import-export")
    with pytest.raises(wm.InputError, match=r"array\[:, 0\]"):
        function(np.ones((3, 2, 28)), 2, grid_start="2024-01-01", grid_step="12h")


@pytest.mark.parametrize("holidays", ["England", "XX", "GB-XYZ", "missing.csv", "MON", ""])
def test_unknown_holidays_are_rejected(holidays):
    with pytest.raises(wm.OptionError, match="neither a file of dates nor a code"):
        wm.forecast_curves(simulate_meters(n_days=14), holidays=holidays)


def test_covariates_need_timestamps():
    with pytest.raises(wm.InputError, match="covariates must have a column of timestamps"):
        wm.forecast_curves(simulate_meters(n_days=14), covariates=np.ones(10))


def test_table_of_holidays_is_rejected():
    holidays = pd.DataFrame({"date": ["2024-01-01"]})
    with pytest.raises(wm.OptionError, match="pass its column of dates"):
        wm.forecast_curves(simulate_meters(n_days=14), holidays=holidays)
