"""Sentences on what a forecast assumed, and on whether its clusters helped."""

import math

from wavemedoids.data import Curves, CurveSchema
from wavemedoids.pipeline.forecast.options import ForecastOptions
from wavemedoids.pipeline.forecast.results import METHOD_NAMES, Backtest
from wavemedoids.pipeline.forecast.sums import ClusterLoads
from wavemedoids.utils.formatting import format_count, format_percent


def describe_backtest(backtest: Backtest | None, options: ForecastOptions) -> list[str]:
    """Return notes on whether clustering lowered the error, or on why there is no backtest."""
    if backtest is None:
        if options.model and options.backtest_days != 0:
            return ["No backtest: the input has no days after those that the model's clusters use."]
        return ["No backtest was run."]
    scores, notes = {score.method: score for score in backtest.scores}, []
    if ungrouped := scores.get("ungrouped"):
        direction = "lower" if ungrouped.ratio < 1 else "higher"
        change = f"{format_percent(abs(1 - ungrouped.ratio))} {direction}"
        comparison = f"the error is {change} than that of {METHOD_NAMES['ungrouped']}"
        if math.isnan(ungrouped.ratio) or ungrouped.ratio >= 1:
            notes.append(f"Clustering does not help here: {comparison}.")
        elif not ungrouped.ratio_interval[1] < 1:
            notes.append(f"Clustering does not help measurably: {comparison}, which may be chance.")
        elif not scores["random_groups"].ratio_interval[1] < 1:
            notes.append(f"Clustering helps: {comparison}. Random clusters do about as well.")
        else:
            notes.append(f"Clustering helps: {comparison}, and lower than with random clusters.")
    for method in "naive_day", "naive_week":
        if scores[method].ratio > 1:
            notes.append(f"A simpler method had a lower error ({METHOD_NAMES[method]}).")
    if options.model and backtest.span.n_days < (options.backtest_days or 0):
        days = format_count(backtest.span.n_days, "day")
        notes.append(f"The backtest has only the {days} after those that the model's clusters use.")
    if options.covariates is not None:
        notes.append(
            "The backtest uses the covariates as given. Observed weather understates the error, "
            "since a real forecast has only a weather forecast."
        )
    return notes


def describe_clocks(meters: Curves, covariates: Curves | None) -> list[str]:
    """Return a note if the covariates have a time zone, but could not be converted from it."""
    if covariates is None or meters.timezone or not covariates.timezone:
        return []
    return [
        "The covariates have a time zone and the meters have none, so their times are matched as "
        "written. --input-timezone (input_timezone) gives the meters' zone."
    ]


def describe_history(
    loads: ClusterLoads, schema: CurveSchema, options: ForecastOptions
) -> list[str]:
    """Return a note on each way in which the summed meters differ from the input."""
    span = loads.span
    n_meters = int(loads.sizes.sum())
    n_clusters = len(loads.sizes)
    notes = []
    if span.first_point + span.n_days * span.points_per_day < schema.n_points:
        first_day = span.select_days(span.n_days, 1).grid.start
        notes.append(
            f"The readings from {first_day:%Y-%m-%d} on do not make a whole day, so they are not "
            "used, and the forecast starts with that day."
        )
    if not options.model and n_clusters < options.n_clusters and n_meters > 1:
        notes.append(f"The meters allow only {format_count(n_clusters, 'distinct cluster')}.")
    if missing_fraction := 1 - loads.mean_reading_count / n_meters:
        notes.append(
            f"{format_percent(missing_fraction)} of the points are missing. They are imputed from "
            "each meter's mean week and the other meters' level."
        )
    if loads.n_departed:
        notes.append(
            f"The total includes estimates for {format_count(loads.n_departed, 'meter')} without a "
            "reading in the last week. Remove meters from the input to forecast without them."
        )
    if loads.n_late:
        notes.append(
            f"The forecast includes {format_count(loads.n_late, 'meter')} that joined too late for "
            "the backtest."
        )
    if n_excluded := schema.n_curves - n_meters:
        notes.append(
            f"Left out, as cumulative registers or without readings: "
            f"{format_count(n_excluded, 'meter')} (cluster -1 in labels.csv)."
        )
    return notes
