"""Errors of a backtest, and their comparison with other methods on the same points."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.utils.types import Array

N_RESAMPLES = 2000
MAX_BLOCK_DAYS = 7  # Errors of neighboring days are correlated, so they are resampled together.
MIN_BLOCKS = 4
CONFIDENCE_QUANTILES = (0.025, 0.975)


@dataclass(frozen=True)
class MethodScore:
    """A method's mean absolute error, also as a percentage of the mean absolute load.

    `ratio` is the error of the reported forecast divided by this one, and `ratio_interval` its 95%
    bootstrap interval. Undefined values are NaN.
    """

    method: str
    mae: float
    mae_percent: float
    ratio: float
    ratio_interval: tuple[float, float]


def score_methods(actual: Array, forecasts: dict[str, Array], seed: int) -> list[MethodScore]:
    """Score each of `forecasts`, the first being the reported one, where `actual` is not NaN."""
    n_days, n_observed = len(actual), np.count_nonzero(np.isfinite(actual))
    daily_errors = np.array(
        [np.nansum(np.abs(actual - each), axis=1) for each in forecasts.values()]
    )
    block_days = int(np.clip(n_days // MIN_BLOCKS, 1, MAX_BLOCK_DAYS))
    block_sums = sum(np.roll(daily_errors, -lag, axis=1) for lag in range(block_days))
    starts = np.random.default_rng(seed).integers(n_days, size=(N_RESAMPLES, n_days // block_days))
    resampled, totals = np.asarray(block_sums)[:, starts].sum(axis=2), daily_errors.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        percentages, ratios = 100 * totals / np.nansum(np.abs(actual)), totals[0] / totals
        intervals = np.quantile(resampled[0] / resampled, CONFIDENCE_QUANTILES, axis=1).T
    if n_days < MIN_BLOCKS:
        intervals[:] = np.nan
    columns = (totals / n_observed).tolist(), percentages.tolist(), ratios.tolist()
    return list(map(MethodScore, forecasts, *columns, map(tuple, intervals.tolist()), strict=True))


def compute_mean_errors(errors: Array, keys: Array, n_keys: int) -> Array:
    """Return the mean absolute error by key, ignoring NaN. `keys` broadcasts to `errors`."""
    is_valid = np.isfinite(errors)
    keys = np.broadcast_to(keys, errors.shape)[is_valid]
    counts = np.bincount(keys, minlength=n_keys)
    return np.bincount(keys, np.abs(errors[is_valid]), n_keys) / np.maximum(counts, 1)
