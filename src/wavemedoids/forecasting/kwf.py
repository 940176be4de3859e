"""The kernel wavelet functional (KWF) forecaster: what followed the most similar earlier days."""

import numpy as np
import pywt

from wavemedoids.forecasting.smoothing import compute_discount, compute_discounted_means, shift_rows
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

WAVELET = "sym6"
# By weekday from Monday: Tuesday to Thursday are one type.
DAY_TYPES = np.array([0, 1, 1, 1, 2, 3, 4])
MAX_ANALOGS = 104  # earlier days of the same type, which keeps the cost linear in the days
ORIGIN_BATCH_SIZE = 64
RELATIVE_BANDWIDTHS = 2.0 ** np.arange(-4, 1.5, 0.5)
BANDWIDTH_HALF_LIFE_DAYS = 56


def forecast_kwf(loads: Array, weekdays: Array, horizon: int) -> Array:
    """Return, for each origin, the forecast of day `origin + horizon`, or NaN without an analog.

    `weekdays` covers the days of `loads` and the horizon.
    """
    n_days = len(loads)
    details, levels = _compute_details(loads), loads.mean(axis=1, keepdims=True)
    changes = np.zeros_like(loads)  # what followed each day, relative to its level
    changes[:-horizon] = loads[horizon:] - levels[:-horizon]
    day_types = DAY_TYPES[weekdays]
    transitions = day_types[:n_days] * len(DAY_TYPES) + day_types[horizon : n_days + horizon]

    candidates = np.full((n_days, len(RELATIVE_BANDWIDTHS), loads.shape[1]), np.nan)
    for transition in np.unique(transitions):
        days = np.flatnonzero(transitions == transition)
        for batch in iter_slices(0, len(days), ORIGIN_BATCH_SIZE):
            first = max(0, batch.start - MAX_ANALOGS)
            origins, analogs = days[batch], days[first : batch.stop]
            ages = np.arange(batch.start, batch.stop)[:, None] - np.arange(first, batch.stop)
            is_usable = (analogs + horizon <= origins[:, None]) & (ages <= MAX_ANALOGS)
            has_analog = is_usable.any(axis=1)
            distances = _compute_dissimilarities(details, origins[has_analog], analogs)
            weights = _compute_kernel_weights(distances, is_usable[has_analog])
            candidates[origins[has_analog]] = weights @ changes[analogs]

    squared_errors = np.nan_to_num(np.square(candidates - changes[:, None]).mean(axis=2))
    past_errors = compute_discounted_means(
        shift_rows(squared_errors, horizon), compute_discount(BANDWIDTH_HALF_LIFE_DAYS)
    )
    widest_best = -1 - past_errors[:, ::-1].argmin(axis=1)
    return levels + candidates[np.arange(n_days), widest_best]


def _compute_details(loads: Array) -> list[Array]:
    """Return the detail coefficients of each day, resampled to a power of two, fine to coarse."""
    n_points = loads.shape[1]
    n_resampled = 1 << (n_points - 1).bit_length()
    positions = np.linspace(0, n_points - 1, n_resampled)
    interpolation = np.maximum(0, 1 - np.abs(np.arange(n_points)[:, None] - positions))
    approximation, details = loads @ interpolation, []
    while approximation.shape[1] > 1:
        approximation, detail = pywt.dwt(approximation, WAVELET, mode="periodization")
        details.append(detail)
    return details


def _compute_dissimilarities(details: list[Array], origins: Array, analogs: Array) -> Array:
    """Sum the Euclidean distances at each scale, weighted by 2^(-j/2) for 2^j coefficients."""
    distances = np.zeros((len(origins), len(analogs)))
    for detail in details:
        left, right = detail[origins], detail[analogs]
        squares = np.square(left).sum(axis=1)[:, None] + np.square(right).sum(axis=1)
        distances += np.sqrt(np.maximum(squares - 2 * left @ right.T, 0) / detail.shape[1])
    return distances


def _compute_kernel_weights(distances: Array, is_usable: Array) -> Array:
    """Return Gaussian weights of shape (n_origins, n_bandwidths, n_analogs) that sum to 1."""
    mean_distances = distances.mean(axis=1, where=is_usable, keepdims=True)
    squares = np.square(distances / np.where(mean_distances > 0, mean_distances, 1))
    squares[~is_usable] = np.inf
    squares -= squares.min(axis=1, keepdims=True)
    weights = np.exp(squares[:, None] / (-2 * RELATIVE_BANDWIDTHS[:, None] ** 2))
    return weights / weights.sum(axis=2, keepdims=True)
