"""The stages of a forecast, from an input to plain results."""

from dataclasses import replace
from typing import Any

import numpy as np

from wavemedoids.forecasting.intervals import compute_intervals
from wavemedoids.forecasting.model import DAYS_PER_WEEK, Calendar
from wavemedoids.parallel.blas import limit_blas_threads
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.forecast.backtest import forecast_sums, run_backtest
from wavemedoids.pipeline.forecast.calendar import CalendarInputs
from wavemedoids.pipeline.forecast.notes import describe_backtest, describe_clocks, describe_history
from wavemedoids.pipeline.forecast.options import ForecastOptions
from wavemedoids.pipeline.forecast.results import ForecastData
from wavemedoids.pipeline.forecast.sums import ClusterLoadReader, ClusterLoads
from wavemedoids.readers import open_curves
from wavemedoids.utils.json_values import convert_options_to_json
from wavemedoids.utils.types import Array


def run_forecast(inputs: Any, options: ForecastOptions, context: ExecutionContext) -> ForecastData:
    """Cluster the meters, forecast each cluster's sum, and backtest the total. Collective."""
    communicator, model = context.communicator, options.model
    options = replace(options, seed=communicator.broadcast(options.seed))
    read_options = replace(options.read, keeps_full_span=True)
    source = open_curves(inputs, read_options, context, model.read_options if model else None)
    calendar_inputs = communicator.run_on_root(lambda: CalendarInputs(options, source.raw_curves))
    with context.timer.measure_stage("medoids"):
        reader = ClusterLoadReader(source, options, context)
    calendar = calendar_inputs.build_calendar(reader.span)
    with context.timer.measure_stage("labels"):
        loads = reader.sum_clusters()

    # On matrices this small, synchronization outweighs the gain from BLAS threads.
    with limit_blas_threads(), context.timer.measure_stage("forecast"):
        day_ahead = forecast_sums(
            loads.backtest_sums, loads.is_backtest_observed, calendar, 1, context
        )
        backtest = run_backtest(loads, day_ahead, calendar, options, context)
        days = [
            _forecast_day(loads, day_ahead, calendar, horizon, options.coverage, context)
            for horizon in range(1, options.horizon_days + 1)
        ]
    forecast, lower, upper = np.stack(days, axis=2)
    covariates = calendar_inputs.covariates
    settings = {
        "by": loads.by,
        "level": options.coverage,
        "seed": options.seed,
        "n_holidays": int(calendar.is_holiday.sum()),
        "covariates": covariates and ", ".join(map(str, np.asarray(covariates.ids))),
    }
    return ForecastData(
        span=loads.span.select_days(loads.span.n_days, options.horizon_days),
        forecast=forecast,
        lower=lower,
        upper=upper,
        recent_total=loads.sums[:, -DAYS_PER_WEEK:].sum(axis=0),
        backtest=backtest,
        sizes=loads.sizes,
        labels=loads.labels,
        rows=reader.curves.local_range,
        metadata=source.metadata,
        input_description=source.description,
        unit=source.schema.unit,
        is_energy=source.schema.quantity == "energy",
        options=convert_options_to_json(settings | source.options),
        notes=[
            *describe_backtest(backtest, options),
            *describe_clocks(source.raw_curves, covariates),
            *describe_history(loads, source.schema, options),
        ],
    )


def _forecast_day(
    loads: ClusterLoads,
    backtest_forecasts: Array,
    calendar: Calendar,
    horizon: int,
    level: float,
    context: ExecutionContext,
) -> Array:
    """Return the forecast and its bounds, with shape (3, n_clusters + 1, points_per_day)."""
    forecasts = backtest_forecasts
    if horizon > 1 or loads.n_late:
        forecasts = forecast_sums(loads.sums, loads.is_observed, calendar, horizon, context)
    results = []
    for predicted, actual in zip(
        [*forecasts, forecasts.sum(axis=0)], [*loads.sums, loads.sums.sum(axis=0)], strict=True
    ):
        lower, upper = compute_intervals(
            predicted, actual, loads.is_observed, horizon, level, len(actual) - 1
        )
        results.append([predicted[-1], lower[0], upper[0]])
    return np.stack(results, axis=1)
