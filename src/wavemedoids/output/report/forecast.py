"""The report of a forecast: its charts, and the page that holds them."""

import math

import numpy as np

from wavemedoids.output.report.axes import Ticks, compute_time_ticks
from wavemedoids.output.report.charts import (
    BLACK,
    CLUSTER_COLORS,
    Chart,
    Mark,
    build_band,
    build_bar,
    get_cluster_color,
)
from wavemedoids.output.report.day_type_charts import WEEKDAY_NAMES
from wavemedoids.output.report.html import render_template
from wavemedoids.pipeline.forecast.history import DaySpan
from wavemedoids.pipeline.forecast.results import METHOD_NAMES, Backtest, ForecastData
from wavemedoids.pipeline.timeline import Timeline, View
from wavemedoids.utils.formatting import format_count
from wavemedoids.utils.types import Array

FORECAST_COLOR, BAND_OPACITY = CLUSTER_COLORS[0], 0.2
LEGEND = "Dark: the readings. Color: the forecast, with its prediction interval."
MAX_DRAWN_BACKTEST_DAYS, MAX_DATE_TICKS = 14, 4
MAX_DRAWN_CLUSTERS, MAX_BAR_TICKS = 24, 8


def render_forecast_report(data: ForecastData) -> str:
    """Return the content of report.html."""
    backtest, unit = data.backtest, data.value_unit
    return render_template(
        "forecast.html",
        data=data,
        summary=data.to_json(),
        method_names=METHOD_NAMES,
        total_chart=_build_total_chart(data),
        cluster_charts=_build_cluster_charts(data),
        backtest_chart=backtest and _build_backtest_chart(backtest, unit),
        error_charts=backtest and _build_error_charts(backtest, unit),
    )


def build_figure_rows(data: ForecastData) -> list[tuple[str, list[Chart]]]:
    """Return the headings and the charts of `Forecast.plot`."""
    if not data.backtest:
        return [("Forecast", [_build_total_chart(data)])]
    unit = data.value_unit
    return [
        ("Forecast", [_build_total_chart(data), _build_backtest_chart(data.backtest, unit)]),
        ("Backtest", _build_error_charts(data.backtest, unit)),
    ]


def _build_total_chart(data: ForecastData) -> Chart:
    """Return the last days of the total, followed by its forecast and interval."""
    recent = data.recent_total.ravel()
    n_recent_days = len(data.recent_total)
    marks = _build_marks(data.forecast[-1], data.lower[-1], data.upper[-1], first_x=len(recent))
    marks.append(Mark(np.arange(len(recent)), recent, BLACK, line_width=1.1))
    span = data.span.select_days(-n_recent_days, n_recent_days + data.span.n_days)
    return Chart("Total", marks, _compute_ticks(span), data.value_unit)


def _build_backtest_chart(backtest: Backtest, unit: str) -> Chart:
    """Return the last days of the backtest."""
    n_days = min(backtest.span.n_days, MAX_DRAWN_BACKTEST_DAYS)
    days = slice(-n_days, None)
    span = backtest.span
    marks = _build_marks(backtest.forecast[days], backtest.lower[days], backtest.upper[days])
    actual = backtest.actual[days].ravel()
    x = np.flatnonzero(np.isfinite(actual))
    runs = np.split(x, np.flatnonzero(np.diff(x) > 1) + 1)
    marks += [Mark(run, actual[run], BLACK, line_width=1.1) for run in runs]
    ticks = _compute_ticks(span.select_days(span.n_days - n_days, n_days))
    return Chart(f"The last {format_count(n_days, 'day')}, one day ahead", marks, ticks, unit)


def _build_error_charts(backtest: Backtest, unit: str) -> list[Chart]:
    """Return bar charts of the mean absolute error by cluster, hour and weekday."""
    n_clusters = len(backtest.cluster_errors)
    hours = range(len(backtest.hour_errors))
    charts = []
    for key, errors, names in (
        ("cluster", backtest.cluster_errors, list(map(str, range(n_clusters)))),
        ("hour", backtest.hour_errors, [f"{hour:02}" for hour in hours]),
        ("weekday", backtest.weekday_errors, list(WEEKDAY_NAMES)),
    ):
        bars = [
            build_bar(x, error, get_cluster_color(x) if key == "cluster" else FORECAST_COLOR)
            for x, error in enumerate(errors)
        ]
        ticks: Ticks = list(enumerate(names))
        ticks = ticks[:: math.ceil(len(ticks) / MAX_BAR_TICKS)]
        charts.append(Chart(f"Mean absolute error by {key}", bars, ticks, unit))
    return charts


def _build_cluster_charts(data: ForecastData) -> list[Chart]:
    charts = []
    ticks = _compute_ticks(data.span)
    for i, size in enumerate(data.sizes[:MAX_DRAWN_CLUSTERS].tolist()):
        marks = _build_marks(data.forecast[i], data.lower[i], data.upper[i], get_cluster_color(i))
        title = f"Cluster {i}: {format_count(size, 'meter')}"
        charts.append(Chart(title, marks, ticks, data.value_unit))
    return charts


def _build_marks(
    forecast: Array, lower: Array, upper: Array, color: str = FORECAST_COLOR, first_x: int = 0
) -> list[Mark]:
    x = first_x + np.arange(forecast.size, dtype=float)
    if forecast.size == 1:  # A line needs two points.
        x, forecast, lower, upper = (
            x + np.arange(2),
            *(np.repeat(y, 2) for y in (forecast, lower, upper)),
        )
    band = build_band(x, lower.ravel(), upper.ravel(), color, BAND_OPACITY)
    return [band, Mark(x, forecast.ravel(), color, line_width=1.7)]


def _compute_ticks(span: DaySpan) -> Ticks:
    n_points = span.n_days * span.points_per_day
    if span.n_days > MAX_DATE_TICKS:
        days = range(0, span.n_days, math.ceil(span.n_days / MAX_DATE_TICKS))
        points = [day * span.points_per_day for day in days]
        return [(point, f"{span.grid.get_time(point):%a %d %b}") for point in points]
    return compute_time_ticks(Timeline(n_points, span.grid), View("", n_points, span.grid.start))
