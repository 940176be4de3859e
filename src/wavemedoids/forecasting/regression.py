"""Online robust ridge regression, with coefficients that vary smoothly over the day."""

import numpy as np

from wavemedoids.forecasting.smoothing import build_slot_kernel, compute_discount
from wavemedoids.utils.types import Array

HALF_LIFE_DAYS = 90
HUBER_THRESHOLD = 1.5  # times the mean absolute error
RIDGE_DAYS = 5  # The penalty equals the information in this many days.
MAX_REFIT_INTERVAL_DAYS = 3
REFITS_PER_HISTORY = 14  # A short history changes quickly, so it is refitted more often.


def predict_online(regressors: Array, targets: Array, weights: Array, horizon: int) -> Array:
    """Predict each origin's target from a fit to the origins whose targets are known by then.

    `regressors` has shape (n_origins, points_per_day, n_regressors). `targets` and `weights` have
    shape (n_origins, points_per_day); row `origin` becomes known at `origin + horizon`.
    """
    n_origins, n_slots, n_regressors = regressors.shape
    by_slot = np.concatenate([regressors, targets[..., None]], axis=2).transpose(1, 0, 2).copy()
    moments = np.zeros((n_slots, n_regressors, n_regressors + 1))  # X'WX beside X'Wy
    error_sums, weight_sums = np.zeros(n_slots), np.zeros(n_slots)
    day_counts = np.zeros(n_regressors)  # discounted, of the days on which a regressor is not 0
    is_active = regressors.any(axis=1) & weights.any(axis=1, keepdims=True)
    kernel, discount = build_slot_kernel(n_slots), compute_discount(HALF_LIFE_DAYS)
    predictions, n_known, start = np.zeros((n_slots, n_origins)), 0, horizon
    while start < n_origins:
        known = slice(n_known, start - horizon + 1)
        n_new, n_known = known.stop - known.start, known.stop
        day_weights = discount ** np.arange(n_new)[::-1]
        day_counts = discount**n_new * day_counts + day_weights @ is_active[known]
        new_weights = weights[known].T * day_weights
        errors = np.abs(targets[known].T - predictions[:, known])
        error_sums = discount**n_new * error_sums + (new_weights * errors).sum(axis=1)
        weight_sums = discount**n_new * weight_sums + new_weights.sum(axis=1)
        limits = HUBER_THRESHOLD * _divide(kernel @ error_sums, kernel @ weight_sums)[:, None]
        new_weights *= np.where(errors > limits, _divide(limits, errors), 1)
        rows = by_slot[:, known]
        moments = discount**n_new * moments + (rows[..., :-1] * new_weights[..., None]).mT @ rows

        smoothed = (kernel @ moments.reshape(n_slots, -1)).reshape(moments.shape)
        coefficients = _solve_ridge(smoothed, RIDGE_DAYS / np.maximum(day_counts, 1))
        stop = start + np.clip(start // REFITS_PER_HISTORY, 1, MAX_REFIT_INTERVAL_DAYS)
        predictions[:, start:stop] = (by_slot[:, start:stop, :-1] @ coefficients)[..., 0]
        start = stop
    return predictions.T


def _solve_ridge(moments: Array, relative_penalties: Array) -> Array:
    """Solve each slot's normal equations. A regressor that was always 0 gets the coefficient 0."""
    gram, products = moments[..., :-1], moments[..., -1:]
    index = np.arange(gram.shape[1])
    diagonal = gram[:, index, index]
    gram[:, index, index] = np.where(diagonal > 0, diagonal * (1 + relative_penalties), 1)
    return np.linalg.solve(gram, products)


def _divide(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 0, denominator, 1)
