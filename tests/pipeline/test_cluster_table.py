import numpy as np
import pandas as pd
import pytest

import wavemedoids as wm
from wavemedoids.exceptions import OptionError

SEASON_NAMES = np.array(["winter", "spring", "summer", "autumn"])


def create_curves(values, times, **fields):
    grid = wm.TimeGrid(times[0].to_pydatetime(), (times[1] - times[0]).to_pytimedelta())
    return wm.Curves(values, grid=grid, **fields)


def compute_typical_profiles(values, times):
    """Return the mean of readings at `times` by season, day type and time of day."""
    seasons = SEASON_NAMES[times.month % 12 // 3]
    day_types = np.where(times.day_of_week < 5, "weekday", times.day_name().str.lower())
    return pd.Series(values).groupby([seasons, day_types, times.strftime("%H:%M:%S")]).mean()


@pytest.mark.parametrize(
    ("unit", "consumption", "consumption_factor", "peak", "peak_factor"),
    [
        ("kWh", "consumption_per_meter_kWh", 1, "peak_kW", 2),
        ("MW", "consumption_per_meter_MWh", 0.5, "peak_MW", 1),
        ("m³", "consumption_per_meter_m³", 1, "peak_m³/h", 2),
        (None, "consumption_per_meter", 1, "peak", 1),
    ],
)
def test_groups_csv_matches_pandas(
    rng, tmp_path, unit, consumption, consumption_factor, peak, peak_factor
):
    times = pd.date_range("2024-02-21 07:30", periods=16 * 48, freq="30min")
    values = rng.lognormal(size=(40, len(times)))
    result = wm.cluster_curves(create_curves(values, times, unit=unit), 3, by="profile")
    result.save(tmp_path)
    actual = pd.read_csv(tmp_path / "groups.csv", index_col="cluster")
    sums = pd.DataFrame(values).groupby(result.labels).sum().T.set_axis(times)
    hours, is_weekend = times.hour + times.minute / 60, times.day_of_week >= 5
    weekend, weekday = (sums[m].groupby(hours[m]).mean().mean() for m in (is_weekend, ~is_weekend))
    expected = {
        "meters": result.sizes,
        consumption: consumption_factor * sums.sum() / result.sizes,
        peak: peak_factor * sums.max(),
        "peak_hour": sums.groupby(hours).mean().idxmax(),
        "load_factor": sums.mean() / sums.max(),
        "night_share": sums[(hours >= 22) | (hours < 6)].sum() / sums.sum(),
        "day_share": sums[(hours >= 6) & (hours < 17)].sum() / sums.sum(),
        "evening_share": sums[(hours >= 17) & (hours < 21)].sum() / sums.sum(),
        "weekend_ratio": weekend / weekday,
        "share_of_total": sums.sum() / values.sum(),
        "share_of_system_peak": sums.loc[sums.sum(axis=1).idxmax()] / sums.sum(axis=1).max(),
    }
    assert list(actual) == [*expected, "description"]
    for name, column in expected.items():
        np.testing.assert_allclose(actual[name], column, rtol=1e-10, err_msg=name)
    pd.testing.assert_frame_equal(result.group_table(), actual, check_index_type=False)
    report = (tmp_path / "report.html").read_text()
    assert all(text in report for text in [*actual["description"], unit or "--unit"])


@pytest.mark.parametrize("start", ["2024-01-01", "2024-01-01 01:30"])
def test_shares_count_long_slots_by_overlap(start):
    times = pd.date_range(start, periods=8, freq="6h")
    table = wm.cluster_curves(create_curves(np.ones((1, 8)), times), 1).group_table()
    shares = table.loc[0, ["night_share", "day_share", "evening_share"]].tolist()
    assert shares == pytest.approx([8 / 24, 11 / 24, 4 / 24])


def test_descriptions_name_time_of_day_day_type_season_and_size(rng):
    times = pd.date_range("2023-01-01", "2023-12-31 23:00", freq="h")
    hours, is_winter = times.hour.to_numpy(), np.isin(times.month, [12, 1, 2])
    shapes = np.array(
        [
            (1 + 3 * ((hours >= 9) & (hours < 17))) * np.where(times.day_of_week < 5, 3, 1),
            1 + 0.8 * ((hours >= 17) & (hours < 21)),
            (1 + 0.8 * ((hours >= 22) | (hours < 6))) * (1 + is_winter),
        ]
    )
    shapes *= np.array([[0.5], [1], [2]]) / shapes.mean(axis=1, keepdims=True)
    values = shapes.repeat([4, 3, 2], axis=0) * rng.uniform(0.99, 1.01, (9, len(times)))
    result = wm.cluster_curves(create_curves(values, times), 3, by="profile")
    assert [cluster["description"] for cluster in result.summary()["groups"]] == [
        "strongly daytime-heavy, higher on weekdays, half the mean size",
        "evening-heavy, average size",
        "night-heavy, winter peak, twice the mean size",
    ]


def test_figures_that_need_times_or_amounts_are_empty(rng, tmp_path):
    undated = wm.cluster_curves(rng.random((20, 48)), 2, points_per_day=24)
    assert undated.group_table().columns[undated.group_table().isna().any()].tolist() == [
        "weekend_ratio"
    ]
    undated.save(tmp_path)
    assert not (tmp_path / "typical_profiles.csv").exists()
    with pytest.raises(OptionError, match="dates"):
        undated.typical_profiles()
    values = rng.normal(size=(20, 48))
    table = wm.cluster_curves(values - values.mean(), 2).group_table()
    assert list(table.dropna(axis=1)) == ["meters", "description"]
    assert table["description"].str.fullmatch(r"highest at point \d+").all()


@pytest.mark.parametrize("days", [None, "weekends"])
@pytest.mark.parametrize("per", [None, "day", "week"])
def test_typical_profiles_match_pandas(rng, tmp_path, per, days):
    times = pd.date_range("2024-02-12", periods=5 * 7 * 12, freq="2h")
    values = rng.lognormal(size=(12, len(times)))
    values[3] = 0
    curves = create_curves(values, times, unit="kWh")
    result = wm.cluster_curves(curves, 3, by="profile", per=per, days=days, random_state=0)
    if days:
        times, values = times[times.day_of_week >= 5], values[:, times.day_of_week >= 5]
    result.save(tmp_path)
    keys = ["cluster", "season", "day_type", "time"]
    actual = pd.read_csv(tmp_path / "typical_profiles.csv", index_col=keys)
    point_labels = result.labels.repeat(values.size // len(result.labels))
    all_times = pd.DatetimeIndex(np.tile(times, len(values)))
    assert actual["n_readings"].sum() == (point_labels >= 0).sum()
    for cluster in range(3):
        mask = point_labels == cluster
        expected = compute_typical_profiles(values.ravel()[mask], all_times[mask])
        assert actual["mean_kWh"][cluster].to_dict() == pytest.approx(expected.to_dict())
        key = expected.index[0][:2]
        np.testing.assert_allclose(result.typical_profiles()[cluster, *key], expected[key])
    assert f"{per or 'meter'}s" in result.group_table()


@pytest.mark.parametrize(
    ("lowest_points", "expected"),
    [((2, 5), ["lowest at point 2", "lowest at point 5"]), ((2, 2), ["", ""])],
)
def test_shared_peak_is_not_described(lowest_points, expected, tmp_path):
    curves = np.zeros((5, 8))
    curves[:, 0] = [1, 1, 1, 5, 5]
    curves[np.arange(5), np.repeat(lowest_points, [3, 2])] = -curves[:, 0]
    result = wm.cluster_curves(curves, 2, by="raw", random_state=0)
    assert result.group_table()["description"].tolist() == expected
    result.save(tmp_path)
    assert "highest at" not in (tmp_path / "report.html").read_text("utf-8")
