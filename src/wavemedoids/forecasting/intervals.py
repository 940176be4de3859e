"""Prediction intervals from a forecaster's own past errors, by adaptive conformal inference."""

import numpy as np

from wavemedoids.forecasting.model import clip_negative
from wavemedoids.forecasting.smoothing import (
    build_slot_kernel,
    compute_discount,
    compute_discounted_means,
    shift_rows,
)
from wavemedoids.utils.types import Array

SCALE_HALF_LIFE_DAYS = 7
CALIBRATION_DAYS = 91
ADAPTATION_RATE = 0.05


def compute_intervals(
    forecasts: Array,
    loads: Array,
    is_observed: Array,
    horizon: int,
    level: float,
    first_origin: int,
) -> tuple[Array, Array]:
    """Return the lower and upper bounds of `forecasts[first_origin:]`, with coverage `level`."""
    errors = np.full(loads.shape, np.nan)
    errors[:-horizon] = np.where(is_observed, loads, np.nan)[horizon:] - forecasts[:-horizon]
    errors = np.abs(errors)
    error_sums, counts = (
        compute_discounted_means(shift_rows(each, horizon), compute_discount(SCALE_HALF_LIFE_DAYS))
        @ build_slot_kernel(loads.shape[1]).T
        for each in (np.nan_to_num(errors), np.isfinite(errors))
    )
    scales = error_sums / np.where(counts > 0, counts, np.inf)
    scores = errors / np.where(scales > 0, scales, np.nan)
    multipliers = _calibrate_multipliers(scores, horizon, level, first_origin)
    half_widths = multipliers[:, None] * scales
    lower = clip_negative(forecasts - half_widths, loads)
    return lower[first_origin:], (forecasts + half_widths)[first_origin:]


def _calibrate_multipliers(scores: Array, horizon: int, level: float, first_origin: int) -> Array:
    """Return a quantile of the recent scores for each origin, steering its coverage to `level`."""
    is_valid = np.isfinite(scores)
    valid_scores, offsets = scores[is_valid], np.append(0, np.cumsum(is_valid.sum(axis=1)))
    # Without scores, assume Laplace errors: their absolute value is exponential with mean 1.
    multipliers, probability = np.full(len(scores), -np.log1p(-level)), level
    start = max(horizon, first_origin - CALIBRATION_DAYS)
    for origin in range(start, len(scores)):
        latest = origin - horizon
        latest_scores = valid_scores[offsets[latest] : offsets[latest + 1]]
        if len(latest_scores) and latest >= start:
            coverage = np.count_nonzero(latest_scores <= multipliers[latest]) / len(latest_scores)
            probability = min(1, max(0, probability + ADAPTATION_RATE * (level - coverage)))
        recent = valid_scores[offsets[max(0, latest + 1 - CALIBRATION_DAYS)] : offsets[latest + 1]]
        if len(recent):
            rank = min(len(recent) - 1, int(probability * len(recent)))
            multipliers[origin] = np.partition(recent, rank)[rank]
    return multipliers
