import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wavemedoids as wm
from wavemedoids.exceptions import OptionError
from wavemedoids.features import resolve_recipe

PERIODIC_RECIPES = ["profile", "timing", "shape"]


def compute_mean_period(curves, period, bin_size):
    means = pd.DataFrame(curves.T).groupby(np.arange(curves.shape[1]) % period).mean()
    return means.groupby(np.arange(period) // bin_size).mean().to_numpy().T


def simulate_weekday_and_weekend_users(rng, n_weeks):
    """Return hourly curves whose classes have the same mean day, as a frame, and the classes."""
    times = pd.date_range("2024-01-01", periods=168 * n_weeks, freq="h")
    classes = np.arange(40) % 2
    levels = np.where(times.day_of_week < 5, [[7 / 5], [0]], [[0], [7 / 2]])[classes]
    curves = 0.2 + levels * (abs(times.hour.to_numpy() - 13) < 5) + 0.1 * rng.random(levels.shape)
    return pd.DataFrame(curves.T, times, [f"m{i}" for i in range(40)]), classes


@given(
    n_days=st.floats(7, 30),
    n_curves=st.integers(1, 35),
    day_and_bin=st.sampled_from([(4, 1), (24, 1), (48, 2), (96, 4), (144, 8), (384, 16)]),
    period=st.sampled_from(["day", "week"]),
)
def test_profile_matches_reference(isa, dtype, n_days, n_curves, day_and_bin, period):
    points_per_day, bin_size = day_and_bin
    rng = np.random.default_rng(n_curves)
    curves = rng.normal(1, 1, (n_curves, int(n_days * points_per_day))).astype(dtype)
    recipe = resolve_recipe("profile", points_per_day=points_per_day, period=period)
    actual, is_constant = recipe.transform(curves[:, None])
    length, curves = points_per_day * (7 if period == "week" else 1), curves.astype(float)
    expected = compute_mean_period(curves, length, bin_size) / abs(curves).mean(1, keepdims=True)
    np.testing.assert_allclose(actual, expected, atol=1e-5 if dtype == np.float32 else 1e-12)
    assert recipe.get_period_length(curves.shape[1]) == length
    assert len(set(recipe.get_feature_names(curves.shape[1]))) == actual.shape[1]
    assert not is_constant.any()


@pytest.mark.parametrize("factor", [1e-40, 1e-20, 1e25, 3e37])
def test_profile_is_scale_invariant_at_extreme_magnitudes(rng, factor):
    values = (1 + rng.random((3, 1, 480))).astype(np.float32)
    values[2] = 2
    recipe = resolve_recipe("profile", points_per_day=48)
    actual, is_constant = recipe.transform(values * np.float32(factor))
    np.testing.assert_allclose(actual[:2], recipe.transform(values)[0][:2], atol=1e-4)
    assert is_constant.tolist() == [False, False, True]
    assert np.isfinite(actual).all()


def test_profile_separates_depths_of_one_daily_shape(rng):
    classes, is_night = np.arange(60) % 2, np.arange(24 * 7) % 24 < 6
    curves = 1 + np.array([0.15, 5])[classes, None] * is_night + 0.01 * rng.random((60, 168))
    curves *= 10 ** rng.random((60, 1))
    curves[0] = 0
    labels = wm.cluster_curves(curves, 2, by="profile", points_per_day=24, random_state=0).labels
    assert labels[0] == -1
    assert wm.adequacy(labels[1:], classes[1:]) == 1


@pytest.mark.parametrize("by", PERIODIC_RECIPES)
def test_week_period_separates_weekday_and_weekend_users(rng, by, tmp_path):
    frame, classes = simulate_weekday_and_weekend_users(rng, 3)
    result = wm.cluster_curves(frame, 2, by=by, period="week", random_state=0)
    assert wm.adequacy(result.labels, classes) == 1
    result.model.save(tmp_path / "model.json")
    assignment = wm.load(tmp_path / "model.json").assign(frame)
    np.testing.assert_allclose(assignment.distances, result.distances, atol=1e-9)
    estimator = wm.WaveMedoids(2, by=by, period="week", points_per_day=24, random_state=0)
    np.testing.assert_array_equal(estimator.fit_predict(frame.to_numpy().T), result.labels)


@pytest.mark.parametrize("by", [None, *PERIODIC_RECIPES])
def test_period_defaults_to_week_for_weekly_curves(rng, by):
    frame, classes = simulate_weekday_and_weekend_users(rng, 2)
    result = wm.cluster_curves(frame, 2, by=by, per="week", random_state=0)
    assert result.summary()["options"]["period"] == "week"
    assert wm.adequacy(result.labels, classes.repeat(2)) == 1
    daily = wm.cluster_curves(frame, 2, by=by, per="week", period="day")
    assert daily.model.centers.shape == (2, 24)


@pytest.mark.parametrize("per", [None, "week"])
def test_week_period_has_only_selected_weekdays(rng, per):
    frame, _ = simulate_weekday_and_weekend_users(rng, 3)
    result = wm.cluster_curves(frame, 2, by="profile", period="week", days="weekdays", per=per)
    assert result.model.centers.shape == (2, 5 * 24)


def test_week_period_keeps_duration_of_default_warping_window():
    day, week = (resolve_recipe("shape", period=p).default_metric for p in ("day", "week"))
    assert 7 * week.get_parameters()["window"] == pytest.approx(day.get_parameters()["window"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "energy", "period": "week"}, "only valid with the recipes profile, timing, shape"),
        ({"by": "profile", "period": "month"}, "period"),
        ({"by": "profile", "period": "week"}, "points_per_day"),
        ({"by": "profile", "period": "week", "points_per_day": 24}, "at least a week"),
    ],
)
def test_invalid_period_names_cause(rng, options, message):
    with pytest.raises(OptionError, match=message):
        wm.cluster_curves(rng.random((5, 96)), 2, **options)
