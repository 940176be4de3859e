"""Holidays and covariates, on the days of the history and the horizon."""

import os
from collections.abc import Container
from dataclasses import replace
from datetime import date

import numpy as np

from wavemedoids.data import Curves
from wavemedoids.data.calendar_filter import get_weekdays
from wavemedoids.data.time_grid import format_time
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.forecasting.model import Calendar
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.forecast.history import DaySpan
from wavemedoids.pipeline.forecast.options import ForecastOptions, HolidaysLike
from wavemedoids.readers import ReadOptions, open_curves
from wavemedoids.readers.options import AS_WRITTEN
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.types import Array

MAX_COVARIATES = 16
MAX_COVARIATE_GAP = np.timedelta64(6, "h")  # that is interpolated within the horizon
MIN_COVARIATE_DAYS = 14


class CalendarInputs:
    """The holidays and covariates of `options`, on the clock of `meters`."""

    def __init__(self, options: ForecastOptions, meters: Curves) -> None:
        self._holidays = _resolve_holidays(options.holidays, options.read.format.date_order)
        self._horizon_days, self.covariates = options.horizon_days, None
        if options.covariates is not None:
            self.covariates = _read_covariates(options.covariates, options.read, meters)

    def build_calendar(self, history: DaySpan) -> Calendar:
        """Return the calendar of `history` and the horizon after it."""
        span = history.select_days(0, history.n_days + self._horizon_days)
        times = span.get_times()
        dates = times[:, 0].astype("datetime64[D]")
        is_holiday = np.array([day in self._holidays for day in dates.tolist()])
        covariates = np.empty((0, *times.shape))
        if self.covariates is not None:
            covariates = _interpolate_covariates(self.covariates, span, self._horizon_days)
        return Calendar(get_weekdays(dates), is_holiday, covariates)


def _resolve_holidays(holidays: HolidaysLike | None, date_order: str | None) -> Container[date]:
    if holidays is None:
        return set()
    from wavemedoids.readers.dates import parse_dates, read_dates  # pyarrow is slow to import.

    if not isinstance(holidays, str | os.PathLike):
        # A calendar of the holidays package lists only the years that were looked up.
        if isinstance(holidays, Container) and hasattr(holidays, "years"):
            return holidays
        if getattr(holidays, "ndim", 1) != 1:
            raise OptionError(t"{Option('holidays')} is a table; pass its column of dates.")
        return set(parse_dates(holidays, date_order))
    if not isinstance(holidays, str) or os.path.isfile(holidays):
        return set(read_dates(holidays, date_order))
    from holidays import country_holidays

    country, _, subdivision = holidays.upper().replace("_", "-").partition("-")
    try:
        return country_holidays(country, subdiv=subdivision or None)
    except NotImplementedError, TypeError:  # TypeError: a constant of the package, such as MON
        raise OptionError(
            t"{Option('holidays', holidays)} is neither a file of dates nor a code such as CH or "
            t"GB-ENG."
        ) from None


def _read_covariates(source: object, meter_options: ReadOptions, meters: Curves) -> Curves:
    """Read a table of series, with the meters' conventions for dates and time zones."""
    requirement = (
        t"{Option('covariates')} must have a column of timestamps and 1 to {MAX_COVARIATES} "
        t"columns of numbers"
    )
    if isinstance(source, np.ndarray):
        raise InputError(t"{requirement}; got an array.")
    keywords = meter_options.explicit_keywords
    shared = {
        name: keywords[name]
        for name in keywords.keys() & {"date_order", "timezone", "input_timezone"}
    }
    options = replace(ReadOptions.from_keywords(**shared), is_covariate_table=True)
    defaults = {"timezone": meters.timezone or meters.read_options.get("timezone")}
    if defaults["timezone"] and not shared.get("timezone"):
        defaults["input_timezone"] = meters.read_options.get("input_timezone", AS_WRITTEN)
    opened = open_curves(source, options, ExecutionContext(), defaults)
    grid, n_series = opened.schema.grid, opened.schema.n_curves
    if grid is None or not grid.has_dates or n_series > MAX_COVARIATES:
        raise InputError(t"{requirement}; got {opened.description}.")
    rows = slice(0, n_series)
    values = opened.read_batch(rows).readings[:, 0]
    names = opened.metadata.get_ids(rows)
    return Curves(values, names, grid=grid, timezone=opened.raw_curves.timezone)


def _interpolate_covariates(covariates: Curves, span: DaySpan, horizon_days: int) -> Array:
    """Return the covariates at the points of `span`, scaled to magnitudes of at most 1."""
    grid = covariates.grid
    times = span.get_times()
    assert grid is not None and covariates.ids is not None
    covariate_times = grid.get_times(covariates.values.shape[1])
    step = np.timedelta64(grid.step)
    horizon = times[-horizon_days:].ravel()
    series = []
    for name, values in zip(covariates.ids, covariates.values, strict=True):
        known_times = covariate_times[np.isfinite(values)]
        values = values[np.isfinite(values)]
        previous = np.searchsorted(known_times, times, side="right") - 1
        is_covered = np.zeros(times.shape, bool)
        if len(values):
            gaps = np.append(np.diff(known_times), np.timedelta64(2**62, "us"))[previous]
            is_covered = (previous >= 0) & (
                (times < known_times[previous] + step) | (gaps <= MAX_COVARIATE_GAP)
            )
        if len(missing := horizon[~is_covered[-horizon_days:].ravel()]):
            raise InputError(
                t"{Option('covariates')} must cover the horizon, up to "
                t"{format_time(horizon[-1].item())}, but {quote_text(str(name))} has no value at "
                t"{format_time(missing[0].item())}."
            )
        if is_covered[:-horizon_days].mean(axis=1).sum() < MIN_COVARIATE_DAYS - 1:
            raise InputError(
                t"{Option('covariates')} must cover {MIN_COVARIATE_DAYS} days of the history too, "
                t"and {quote_text(str(name))} does not."
            )
        # A value stands for its interval, so the series are matched at the midpoints.
        x = (times - times[0, 0]) / step + (span.grid.step / grid.step - 1) / 2
        interpolated = np.interp(x, (known_times - times[0, 0]) / step, values)
        series.append(np.ldexp(interpolated, -np.frexp(np.abs(interpolated).max())[1]))
    return np.array(series)
