"""The forecaster of one series: a seasonal baseline, corrected by a regression with KWF."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.forecasting.kwf import forecast_kwf
from wavemedoids.forecasting.regression import predict_online
from wavemedoids.forecasting.smoothing import (
    HOURS_PER_DAY,
    build_slot_kernel,
    compute_discount,
    compute_discounted_means,
    compute_trailing_means,
    shift_rows,
)
from wavemedoids.utils.types import Array

DAYS_PER_WEEK, SATURDAY, SUNDAY = 7, 5, 6
LONG_WINDOW_DAYS = 28
SEASONAL_LAGS = (7, 364)  # days; both keep the weekday
WEEKLY_DISCOUNT = 0.85
WEEKDAY_SETS = [[weekday] for weekday in range(DAYS_PER_WEEK)]
DAY_TYPE_SETS = [list(range(SATURDAY)), [SATURDAY], [SUNDAY]]
EDGE_HOURS = 4  # at the start and the end of the origin day
ANOMALY_HALF_LIFE_DAYS = 21
RANGE_MARGIN = 0.1  # a fraction of the range
MAX_TYPICAL_ANOMALY = 1.5  # times the mean absolute anomaly


@dataclass(frozen=True)
class Calendar:
    """What is known in advance about the days of the history and of the horizon.

    `weekdays` counts from Monday. `covariates` has shape (n_covariates, n_days, points_per_day).
    """

    weekdays: Array
    is_holiday: Array
    covariates: Array

    @property
    def effective_weekdays(self) -> Array:
        """The weekdays, with holidays as Sundays."""
        return np.where(self.is_holiday, SUNDAY, self.weekdays)


def forecast_series(loads: Array, is_observed: Array, calendar: Calendar, horizon: int) -> Array:
    """Return, for each origin, the forecast of day `origin + horizon` from the days up to it.

    `loads` is finite. The regression is fitted only to the points where `is_observed` is True.
    """
    n_days, weekdays = len(loads), calendar.effective_weekdays
    # Scaling by a power of two is exact, and keeps the squares of extreme loads finite.
    scale = 2.0 ** np.frexp(np.abs(loads).max())[1]
    loads = loads / scale
    origins, targets = slice(n_days), slice(horizon, n_days + horizon)
    level = compute_trailing_means(loads, DAYS_PER_WEEK)
    residuals = loads - shift_rows(level, 1)
    by_weekday, by_type = (
        _compute_seasonal_means(residuals, weekdays[origins], weekday_sets)
        for weekday_sets in (WEEKDAY_SETS, DAY_TYPE_SETS)
    )
    at_origin, at_target = ((weekdays[days], np.arange(n_days)) for days in (origins, targets))
    anomaly = loads - level - (by_type[at_origin] + by_weekday[at_origin]) / 2
    baseline = level + (by_type[at_target] + by_weekday[at_target] + anomaly) / 2
    errors, weights = np.zeros_like(loads), np.zeros_like(loads)
    errors[:-horizon], weights[:-horizon] = (
        loads[horizon:] - baseline[:-horizon],
        is_observed[horizon:],
    )
    weights[:DAYS_PER_WEEK] = 0  # The baseline needs one occurrence of each weekday.

    is_weekend = weekdays >= SATURDAY
    local_errors = errors @ _build_local_kernel(loads.shape[1])
    kwf = _clip_to_recent_range(forecast_kwf(loads, weekdays, horizon), loads)
    regressors = [
        *_describe_anomaly(anomaly, is_weekend[origins] != is_weekend[targets]),
        *(by_type[days] for days in (at_origin, at_target)),
        *(by_weekday[days] - by_type[days] for days in (at_origin, at_target)),
        compute_trailing_means(loads, LONG_WINDOW_DAYS) - level,
        np.nan_to_num(kwf - baseline),
        *(shift_rows(local_errors, lag) for lag in SEASONAL_LAGS),
    ]
    if calendar.is_holiday.any():
        sunday_effect = by_type[SUNDAY] - by_type[0]
        is_weekday_holiday = calendar.is_holiday & (calendar.weekdays < SATURDAY)
        regressors += [
            sunday_effect * is_weekday_holiday[days, None] for days in (origins, targets)
        ]
    for covariate in calendar.covariates:
        regressors += _describe_covariate(covariate, origins, targets)
    stacked = np.stack(np.broadcast_arrays(*regressors), axis=2)
    return scale * clip_negative(
        baseline + predict_online(stacked, errors, weights, horizon), loads
    )


def clip_negative(forecasts: Array, loads: Array) -> Array:
    """Raise negative `forecasts` to 0 at the origins up to which `loads` is never negative."""
    is_nonnegative = np.minimum.accumulate(loads.min(axis=1)) >= 0
    return np.where(is_nonnegative[:, None], np.maximum(forecasts, 0), forecasts)


def _clip_to_recent_range(forecasts: Array, loads: Array) -> Array:
    """Limit each origin's forecast to the range of its last weeks, plus a margin.

    KWF repeats the change after a similar day, even if that was a level shift.
    """
    indices = (np.arange(len(loads))[:, None] - np.arange(LONG_WINDOW_DAYS)).clip(0)
    lower = loads.min(axis=1)[indices].min(axis=1, keepdims=True)
    upper = loads.max(axis=1)[indices].max(axis=1, keepdims=True)
    margin = RANGE_MARGIN * (upper - lower)
    return forecasts.clip(lower - margin, upper + margin)


def _compute_seasonal_means(
    residuals: Array, weekdays: Array, weekday_sets: list[list[int]]
) -> Array:
    """Return, by weekday and origin, the discounted mean residual of that weekday's set."""
    means = np.zeros((DAYS_PER_WEEK, *residuals.shape))
    for weekday_set in weekday_sets:
        is_member = np.isin(weekdays, weekday_set)
        is_member[0] = False  # The first day has no residual.
        discount = WEEKLY_DISCOUNT ** (1 / len(weekday_set))
        running_means = compute_discounted_means(residuals[is_member], discount)
        means[weekday_set] = np.pad(running_means, ((1, 0), (0, 0)))[np.cumsum(is_member)]
    return means - means.mean(axis=0)


def _describe_anomaly(anomaly: Array, crosses_weekend: Array) -> list[Array]:
    """Return the regressors that tell how much of the origin day's anomaly persists."""
    n_slots = anomaly.shape[1]
    n_edge_slots = max(1, n_slots * EDGE_HOURS // HOURS_PER_DAY)
    late_mean = anomaly[:, -n_edge_slots:].mean(axis=1, keepdims=True)
    magnitudes = compute_discounted_means(np.abs(anomaly), compute_discount(ANOMALY_HALF_LIFE_DAYS))
    limits = MAX_TYPICAL_ANOMALY * magnitudes @ build_slot_kernel(n_slots).T
    return [
        anomaly,
        anomaly.clip(-limits, limits),
        anomaly.mean(axis=1, keepdims=True),
        anomaly[:, :n_edge_slots].mean(axis=1, keepdims=True),
        late_mean,
        anomaly[:, -1:],
        anomaly * crosses_weekend[:, None],
        late_mean * crosses_weekend[:, None],
    ]


def _describe_covariate(covariate: Array, origins: slice, targets: slice) -> list[Array]:
    """Return its deviations from the last week on both days, by time of day and as daily means."""
    level = compute_trailing_means(covariate[origins], DAYS_PER_WEEK)
    deviations = [covariate[origins] - level, covariate[targets] - covariate[origins]]
    return [*deviations, *(each.mean(axis=1, keepdims=True) for each in deviations)]


def _build_local_kernel(n_slots: int) -> Array:
    """Return a Gaussian smoother with a standard deviation of one hour, applied from the right."""
    hours = np.arange(n_slots) * HOURS_PER_DAY / n_slots
    kernel = np.exp(-0.5 * (hours[:, None] - hours) ** 2)
    return kernel / kernel.sum(axis=0)
