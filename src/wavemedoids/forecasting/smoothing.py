"""Causal averages over days, and smoothing over the times of day."""

import numpy as np

from wavemedoids.utils.types import Array

HOURS_PER_DAY = 24
HOUR_OFFSET = 0.5  # keeps the logarithm of the hour finite at midnight
LOG_HOUR_WIDTH = 0.3
UNIFORM_FRACTION = 0.1


def compute_discount(half_life: float) -> float:
    """Return the factor per step that halves a weight in `half_life` steps."""
    return 0.5 ** (1 / half_life)


def compute_discounted_means(values: Array, discount: float) -> Array:
    """Return the exponentially weighted mean of `values[: i + 1]` for each i."""
    sums = np.array(values, np.float64)
    lag = 1
    while lag < len(sums) and discount**lag > np.finfo(np.float64).eps:  # a parallel prefix scan
        sums[lag:] += discount**lag * sums[:-lag]
        lag *= 2
    total_weights = np.cumsum(discount ** np.arange(len(sums)))
    return (sums.T / total_weights).T


def compute_trailing_means(values: Array, window: int) -> Array:
    """Return the mean of the at most `window` rows that end with row i, for each i."""
    sums = np.cumsum(values, axis=0)
    sums[window:] -= sums[:-window].copy()
    return (sums.T / np.minimum(np.arange(1, len(sums) + 1), window)).T


def shift_rows(values: Array, lag: int) -> Array:
    """Return an array whose row i is `values[i - lag]`, or 0 for i < lag."""
    shifted = np.zeros_like(values)
    shifted[lag:] = values[: max(0, len(values) - lag)]
    return shifted


def build_slot_kernel(points_per_day: int) -> Array:
    """Return a matrix whose rows average over similar times of day.

    It is narrow after midnight, where the effect of the last readings decays quickly.
    """
    log_hours = np.log(HOUR_OFFSET + np.arange(points_per_day) * HOURS_PER_DAY / points_per_day)
    kernel = np.exp(-0.5 * ((log_hours[:, None] - log_hours) / LOG_HOUR_WIDTH) ** 2)
    kernel /= kernel.sum(axis=1, keepdims=True)
    return (1 - UNIFORM_FRACTION) * kernel + UNIFORM_FRACTION / points_per_day
