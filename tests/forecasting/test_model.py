import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavemedoids.forecasting.intervals import compute_intervals
from wavemedoids.forecasting.model import Calendar, forecast_series
from wavemedoids.forecasting.regression import predict_online
from wavemedoids.forecasting.scores import score_methods
from wavemedoids.forecasting.smoothing import compute_discounted_means, compute_trailing_means


def create_calendar(n_days, n_slots):
    return Calendar(np.arange(n_days) % 7, np.zeros(n_days, bool), np.empty((0, n_days, n_slots)))


def forecast_with_intervals(loads, horizon, level=0.9):
    is_observed = np.ones(loads.shape, bool)
    calendar = create_calendar(len(loads) + horizon, loads.shape[1])
    forecasts = forecast_series(loads, is_observed, calendar, horizon)
    return np.array(
        [forecasts, *compute_intervals(forecasts, loads, is_observed, horizon, level, 0)]
    )


@given(st.integers(1, 300), st.floats(0.1, 0.999))
def test_running_means_match_pandas(n_rows, discount):
    values = np.random.default_rng(n_rows).normal(size=(n_rows, 3))
    expected = pd.DataFrame(values).ewm(alpha=1 - discount).mean()
    np.testing.assert_allclose(compute_discounted_means(values, discount), expected, atol=1e-12)
    expected = pd.DataFrame(values).rolling(7, min_periods=1).mean()
    np.testing.assert_allclose(compute_trailing_means(values, 7), expected, atol=1e-12)


@given(st.integers(1, 7), st.sampled_from([1, 2, 24]), st.integers(8, 58))
def test_forecasts_and_intervals_ignore_later_days(horizon, n_slots, n_known):
    rng = np.random.default_rng(n_known)
    loads = rng.random((60, n_slots))
    changed = np.vstack([loads[:n_known], rng.normal(0, 1000, (60 - n_known, n_slots))])
    expected, actual = (forecast_with_intervals(y, horizon)[:, :n_known] for y in (loads, changed))
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e200])
def test_forecast_series_scales_with_loads(scale, rng):
    loads = rng.random((40, 24))
    expected = forecast_with_intervals(loads, 1)
    np.testing.assert_allclose(
        forecast_with_intervals(scale * loads, 1) / scale, expected, atol=1e-6
    )


@pytest.mark.parametrize("horizon", [1, 4, 7])
def test_forecast_series_continues_weekly_pattern(horizon, rng):
    loads = np.tile(1 + rng.random((7, 24)), (21, 1))
    forecasts = forecast_with_intervals(loads[:140], horizon)[0]
    np.testing.assert_allclose(forecasts[-1], loads[139 + horizon], rtol=0.02)


@pytest.mark.parametrize(("horizon", "level"), [(1, 0.9), (1, 0.6), (3, 0.9)])
def test_intervals_reach_nominal_coverage(horizon, level, rng):
    noise = rng.standard_t(4, (500, 24)) * np.linspace(1, 4, 500)[:, None]
    loads = 100 + rng.normal(size=(500, 1)).cumsum(axis=0) + noise
    _, lower, upper = forecast_with_intervals(loads, horizon, level)[:, 100:-horizon]
    actual = loads[100 + horizon :]
    assert ((lower <= actual) & (actual <= upper)).mean() == pytest.approx(level, abs=0.02)


def test_predict_online_recovers_coefficients_despite_outliers(rng):
    regressors = rng.normal(size=(400, 24, 2))
    expected = regressors @ [2, -1]
    targets = expected + 50 * (rng.random(expected.shape) < 0.005)
    predictions = predict_online(regressors, targets, np.ones(targets.shape), 1)
    np.testing.assert_allclose(predictions[-30:], expected[-30:], rtol=0.06, atol=0.05)


def test_score_methods_brackets_ratio_and_skips_missing_points(rng):
    actual = np.full((200, 24), 10.0)
    forecasts = {
        name: actual + rng.normal(0, sd, actual.shape) for name, sd in [("a", 1), ("b", 2)]
    }
    actual[3] = np.nan
    first, second = score_methods(actual, forecasts, seed=0)
    assert first.mae == pytest.approx(np.nanmean(np.abs(actual - forecasts["a"])))
    assert first.mae_percent == pytest.approx(10 * first.mae)
    assert 0.45 < second.ratio_interval[0] < 0.5 < second.ratio_interval[1] < 0.55


def test_earlier_level_shift_is_not_repeated(monkeypatch):
    loads = 50 + np.random.default_rng(0).normal(size=(120, 24)).cumsum(axis=1)
    kwf = np.roll(loads, -1, axis=0)  # so accurate that the regression relies on it
    kwf[-1] -= 200
    monkeypatch.setattr("wavemedoids.forecasting.model.forecast_kwf", lambda *_: kwf / 128)
    loads[0, 0] = 100  # sets the scale to 128
    forecasts = forecast_series(loads, np.ones(loads.shape, bool), create_calendar(121, 24), 1)
    assert forecasts[-1].min() > 25
