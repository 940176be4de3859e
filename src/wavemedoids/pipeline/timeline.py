"""The time axis of a set of curves, and the views that reduce a long curve to a chart's width."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.data.time_grid import DAY, MONDAY, WEEK, format_duration
from wavemedoids.utils.types import Array

MAX_VIEW_POINTS = 200
MIN_PERIOD_POINTS = 4  # in a mean day or week
MIN_DETAIL_POINTS_PER_DAY = 12
MAX_DAYS_WITH_SUBDAILY_BINS = 14
PHASE_TOLERANCE = 1e-9  # prevents truncation of a phase that rounded to just below an integer


@dataclass(frozen=True)
class View:
    """A mean over repetitions of `period` points, averaged in bins of `bin_size` points.

    The view's axis begins at `start`, and a curve's first point has the index `phase` on it.
    """

    title: str
    period: int
    start: datetime
    phase: int = 0
    bin_size: int = 1

    @property
    def x(self) -> Array:
        """The center of each bin, in points."""
        return self._average_bins(np.arange(self.period, dtype=float))

    def reduce_curves(self, curves: Array) -> Array:
        """Return the view of each row of `curves`, which has shape (n_curves, n_points)."""
        n_periods, remainder = divmod(curves.shape[1], self.period)
        periods = curves[:, : n_periods * self.period].reshape(len(curves), n_periods, self.period)
        sums = periods.sum(axis=1, dtype=np.float64)
        sums[:, :remainder] += curves[:, n_periods * self.period :]
        means = sums / (n_periods + (np.arange(self.period) < remainder))
        return self._average_bins(np.roll(means, self.phase, axis=1))

    def _average_bins(self, values: Array) -> Array:
        if self.bin_size == 1:
            return values
        starts = np.arange(0, self.period, self.bin_size)
        return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=self.period)


@dataclass(frozen=True)
class Timeline:
    """The known times of the points. Without a grid, a day starts at the first point."""

    n_points: int
    grid: TimeGrid | None = None
    points_per_day: int | None = None
    per: str | None = None

    @property
    def step(self) -> timedelta | None:
        """The time between two points, if known."""
        if self.grid:
            return self.grid.step
        return DAY / self.points_per_day if self.points_per_day else None

    @property
    def start(self) -> datetime:
        """The time of the first point; without a grid, the start of a Monday."""
        return self.grid.start if self.grid else MONDAY

    def get_views(self) -> list[View]:
        """Return the mean day if there is one, then the mean week or else the full curve."""
        day, week = self._get_mean_view(DAY, "Mean day"), self._get_mean_view(WEEK, "Mean week")
        return [view for view in (day, week or self.get_full_view()) if view]

    def get_full_view(self) -> View:
        """Return the view of all points, binned if there are more than `MAX_VIEW_POINTS`."""
        bin_size = math.ceil(self.n_points / MAX_VIEW_POINTS)
        day = self._count_points(DAY)
        if day and self.n_points > MAX_DAYS_WITH_SUBDAILY_BINS * day:
            bin_size = day * math.ceil(bin_size / day)  # Prevent aliasing of the daily cycle.
        title = f"The {self.per}" if self.per else "Whole curve"
        if bin_size > 1:
            span = f"{bin_size} points"
            if self.step and not (bin_size * self.step).microseconds:
                span = format_duration(bin_size * self.step)
            title += f", in means of {span}"
        return View(title, self.n_points, self.start, bin_size=bin_size)

    def get_detail_view(self) -> View | None:
        """Return the first points, unbinned, of curves that the other views show as means."""
        if self.n_points <= 2 * MAX_VIEW_POINTS:
            return None
        day = self._count_points(DAY)
        if day and MIN_DETAIL_POINTS_PER_DAY <= day <= MAX_VIEW_POINTS:
            return View("first two days", 2 * day, self.start)
        return View(f"first {MAX_VIEW_POINTS} points", MAX_VIEW_POINTS, self.start)

    def get_point_names(self) -> Array:
        """Return each point's time as text or, without a grid, its index."""
        if self.grid is None:
            return np.arange(self.n_points)
        times = self.grid.get_times(self.n_points)
        names = np.datetime_as_string(times)
        if self.grid.has_dates:
            return np.strings.replace(names, "T", " ")
        pairs = zip(times.tolist(), names.tolist(), strict=True)
        prefix = "%a " if self.per == "week" else ""
        return np.array([time.strftime(prefix) + name.partition("T")[2] for time, name in pairs])

    def _count_points(self, span: timedelta) -> int | None:
        if self.grid:
            return self.grid.points_per_week if span == WEEK else self.grid.points_per_day
        return self.points_per_day and self.points_per_day * span.days

    def _get_mean_view(self, span: timedelta, title: str) -> View | None:
        period = self._count_points(span)
        if not period or not MIN_PERIOD_POINTS <= period <= self.n_points // 2:
            return None
        start = MONDAY
        calendar = self.grid and self.grid.calendar
        if calendar and span == WEEK:  # The selected weekdays are consecutive.
            start += calendar.weekdays[0] * DAY
        assert self.step is not None
        phase = int((self.start - start) % span / self.step + PHASE_TOLERANCE)
        return View(title, period, start, phase, math.ceil(period / MAX_VIEW_POINTS))
