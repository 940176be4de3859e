"""The backtest: day-ahead forecasts of the last days, beside those of simpler methods."""

import numpy as np

from wavemedoids.forecasting.intervals import compute_intervals
from wavemedoids.forecasting.model import DAYS_PER_WEEK, Calendar, forecast_series
from wavemedoids.forecasting.scores import compute_mean_errors, score_methods
from wavemedoids.forecasting.smoothing import HOURS_PER_DAY, shift_rows
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.distributed import RowPartition
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.pipeline.forecast.options import ForecastOptions
from wavemedoids.pipeline.forecast.results import Backtest
from wavemedoids.pipeline.forecast.sums import ClusterLoads
from wavemedoids.utils.types import Array


def forecast_sums(
    sums: Array, is_observed: Array, calendar: Calendar, horizon: int, context: ExecutionContext
) -> Array:
    """Return `forecast_series` of each row of `sums`, dividing them among the ranks. Collective."""
    rows = RowPartition.split_evenly(len(sums), context.communicator).local_range

    def forecast_row(index: int) -> Array:
        return forecast_series(sums[rows[index]], is_observed, calendar, horizon)

    local = run_tasks(forecast_row, len(rows), context.n_threads)
    return np.array([each for part in context.communicator.allgather(local) for each in part])


def run_backtest(
    loads: ClusterLoads,
    forecasts: Array,
    calendar: Calendar,
    options: ForecastOptions,
    context: ExecutionContext,
) -> Backtest | None:
    """Score the day-ahead `forecasts` of `loads.backtest_sums`, or return None. Collective."""
    days, origins = slice(loads.n_training_days, None), slice(loads.n_training_days - 1, -1)
    is_observed = loads.is_backtest_observed
    if not is_observed[days].any():
        return None
    span = loads.span.select_days(days.start, loads.span.n_days - days.start)
    total = loads.backtest_sums.sum(axis=0)
    methods = {"clustered": forecasts.sum(axis=0)}
    if len(forecasts) > 1:
        sums = np.concatenate([total[np.newaxis], loads.random_sums])
        ungrouped, *random = forecast_sums(sums, is_observed, calendar, 1, context)
        methods |= {"ungrouped": ungrouped, "random_groups": np.sum(random, axis=0)}
    methods |= {"naive_day": total, "naive_week": shift_rows(total, DAYS_PER_WEEK - 1)}
    lower, upper = compute_intervals(
        methods["clustered"], total, is_observed, 1, options.coverage, origins.start
    )
    methods = {name: values[origins] for name, values in methods.items()}
    actual = np.where(is_observed, total, np.nan)[days]
    errors, cluster_sums = actual - methods["clustered"], loads.backtest_sums[:, days]
    hours = np.arange(span.points_per_day) * HOURS_PER_DAY // span.points_per_day
    weekdays = calendar.weekdays[days][: span.n_days, np.newaxis]
    return Backtest(
        span=span,
        actual=actual,
        forecast=methods["clustered"],
        lower=lower[:-1],
        upper=upper[:-1],
        scores=score_methods(actual, methods, options.seed),
        cluster_errors=np.abs(cluster_sums - forecasts[:, origins])[:, is_observed[days]].mean(1),
        cluster_loads=np.abs(cluster_sums)[:, is_observed[days]].mean(axis=1),
        hour_errors=compute_mean_errors(errors, hours, HOURS_PER_DAY),
        weekday_errors=compute_mean_errors(errors, weekdays, DAYS_PER_WEEK),
    )
