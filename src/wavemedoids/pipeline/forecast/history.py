"""The meters' readings as whole days, split into training days and backtest days."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from wavemedoids.data import CurveBatch, CurveSource, TimeGrid
from wavemedoids.data.time_grid import DAY, format_duration
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.forecasting.imputation import find_observed_points
from wavemedoids.pipeline.compatibility import check_single_channel
from wavemedoids.preprocessing.base import get_period_offset
from wavemedoids.utils.formatting import format_count
from wavemedoids.utils.types import Array

MIN_HISTORY_DAYS, MIN_TRAINING_DAYS = 14, 7
DEFAULT_BACKTEST_FRACTION = 0.25
MIN_COMPLETE_FRACTION = 0.9  # of the points of the first and the last day
MIN_STEP = timedelta(minutes=1)


@dataclass(frozen=True)
class DaySpan:
    """`n_days` whole days on `grid`, the first at index `first_point` of the input's grid.

    The span may extend beyond the input at both ends.
    """

    grid: TimeGrid
    first_point: int
    n_days: int

    @property
    def points_per_day(self) -> int:
        """The number of points in a day."""
        return DAY // self.grid.step

    def select_days(self, first_day: int, n_days: int) -> DaySpan:
        """Return the span of `n_days` days from the day with index `first_day` on."""
        offset = first_day * self.points_per_day
        return DaySpan(self.grid.shift_start(offset), self.first_point + offset, n_days)

    def get_times(self) -> Array:
        """Return the time of each point, with shape (n_days, points_per_day)."""
        times = self.grid.get_times(self.n_days * self.points_per_day)
        return times.reshape(self.n_days, self.points_per_day)

    def extract_readings(self, batch: CurveBatch) -> Array:
        """Return float64 readings of shape (n_meters, n_days, points_per_day), NaN at gaps."""
        first, stop = self.first_point, self.first_point + self.n_days * self.points_per_day
        available = batch.readings[:, 0, max(0, first) : stop]
        readings = np.full((len(available), stop - first), np.nan)
        readings[:, max(0, -first) :][:, : available.shape[1]] = available
        return readings.reshape(len(readings), self.n_days, self.points_per_day)


def find_whole_days(source: CurveSource, sample: CurveBatch) -> DaySpan:
    """Return the span from the first to the last day that the meters of `sample` nearly cover."""
    grid = _check_schema(source)
    offset = get_period_offset(grid, DAY)
    n_days = -(-(offset + source.schema.n_points) // (DAY // grid.step))
    span = DaySpan(grid.shift_start(-offset), -offset, n_days)
    is_observed = find_observed_points(np.isfinite(span.extract_readings(sample)).sum(axis=0))
    days = np.flatnonzero(is_observed.mean(axis=1) >= MIN_COMPLETE_FRACTION).tolist()
    if len(days) < MIN_HISTORY_DAYS:
        raise InputError(
            f"A forecast needs at least {MIN_HISTORY_DAYS} days of history, but the input has "
            f"{format_count(len(days), 'whole day')}: {grid.format_span(source.schema.n_points)}."
        )
    return span.select_days(days[0], days[-1] + 1 - days[0])


def count_training_days(n_days: int, backtest_days: int | None, n_model_days: int | None) -> int:
    """Return the number of days before the backtest. They include a model's `n_model_days`."""
    if backtest_days is None:
        backtest_days = int(n_days * DEFAULT_BACKTEST_FRACTION)
    elif n_days - backtest_days < MIN_TRAINING_DAYS:
        raise OptionError(
            t"{Option('backtest_days', backtest_days)} must leave {MIN_TRAINING_DAYS} days before "
            t"the backtest; with {n_days:,} whole days, the maximum is "
            t"{n_days - MIN_TRAINING_DAYS:,}."
        )
    return min(n_days, max(n_days - backtest_days, n_model_days or 0))


def _check_schema(source: CurveSource) -> TimeGrid:
    schema, grid = source.schema, source.schema.grid
    if grid is None or not grid.has_dates:
        raise InputError(
            t"A forecast needs timestamps, and the input has no dates. Date "
            t"its points with {Option('grid_start')} and {Option('grid_step')}."
        )
    if grid.calendar or schema.has_unequal_lengths:
        raise InputError("A forecast needs consecutive days, which all curves share.")
    if DAY % grid.step or grid.step < MIN_STEP:
        raise InputError(
            t"A forecast needs a step of at least a minute that divides a day; the input's is "
            t"{format_duration(grid.step)}. Aggregate shorter steps with {Option('step')}."
        )
    check_single_channel(schema, "A forecast")
    return grid
