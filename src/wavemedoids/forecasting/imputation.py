"""Causal imputation: a meter's mean week, scaled by the fleet's level on that day.

Readings have shape (n_meters, n_days, points_per_day), with NaN at gaps. Mean weeks come from the
first `n_training_days`, and a day's level from that day and earlier ones, so no imputed value after
the training days depends on a later day.
"""

import numpy as np

from wavemedoids.forecasting.model import DAYS_PER_WEEK, LONG_WINDOW_DAYS
from wavemedoids.forecasting.smoothing import compute_trailing_means
from wavemedoids.utils.types import Array

N_ALTERNATIONS = 3
PREVIOUS_LEVEL_WEIGHT = 0.05  # in days of readings; it carries the level through an outage
MIN_REPORTING_FRACTION = 0.25  # of the meters that usually report


def estimate_fleet_levels(readings: Array, n_training_days: int) -> Array:
    """Return each day's level, in a multiplicative model of meters' mean weeks and days."""
    n_days, is_known = readings.shape[1], np.isfinite(readings)
    magnitudes, levels = np.abs(readings), np.ones(n_days)
    observed_sums = magnitudes.sum(axis=(0, 2), where=is_known)
    for _ in range(N_ALTERNATIONS):
        weeks = _compute_mean_weeks(magnitudes, levels, n_training_days)
        expected_sums = _repeat_weeks(weeks, n_days).sum(axis=(0, 2), where=is_known)
        weight, level = PREVIOUS_LEVEL_WEIGHT * expected_sums[:n_training_days].mean() or 1, 1
        for day in range(n_days):
            level = (observed_sums[day] + weight * level) / (expected_sums[day] + weight)
            levels[day] = level
    return levels


def impute_gaps(readings: Array, levels: Array, n_training_days: int) -> None:
    """Impute the gaps in place. A meter without readings in the training days gets 0."""
    is_missing = np.isnan(readings)
    meters = np.flatnonzero(is_missing.any(axis=(1, 2)))
    incomplete = readings[meters]
    weeks = _compute_mean_weeks(incomplete, levels, n_training_days)
    expected = _repeat_weeks(weeks, len(levels)) * levels[:, None]
    readings[meters] = np.where(is_missing[meters], expected, incomplete)


def find_observed_points(reading_counts: Array) -> Array:
    """Return where enough meters report for their imputed sum to count as an observation."""
    usual_counts = compute_trailing_means(reading_counts.max(axis=1), LONG_WINDOW_DAYS)
    return reading_counts > MIN_REPORTING_FRACTION * usual_counts[:, None]


def _compute_mean_weeks(readings: Array, levels: Array, n_training_days: int) -> Array:
    """Return each meter's mean week at level 1, starting on the weekday of day 0.

    A time of the week without readings takes the mean of that time of day, or else of the meter.
    """
    shape = (len(readings), DAYS_PER_WEEK, readings.shape[2])
    sums, weights, weeks = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for weekday in range(DAYS_PER_WEEK):
        days = slice(weekday, n_training_days, DAYS_PER_WEEK)
        is_known = np.isfinite(readings[:, days])
        sums[:, weekday] = readings[:, days].sum(axis=1, where=is_known)
        weights[:, weekday] = (is_known * levels[days, None]).sum(axis=1)
    for axes in (1, 2), (1,), ():
        weight = weights.sum(axis=axes, keepdims=True)
        np.divide(sums.sum(axis=axes, keepdims=True), weight, out=weeks, where=weight > 0)
    return weeks


def _repeat_weeks(weeks: Array, n_days: int) -> Array:
    return weeks[:, np.arange(n_days) % DAYS_PER_WEEK]
