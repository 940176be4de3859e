"""Regular time grids, and the parsing and formatting of durations."""

import re
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Self

import numpy as np

from wavemedoids.data.calendar_filter import ALL_MONTHS, CalendarFilter
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.utils.types import Array

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
EPOCH = datetime(1970, 1, 1)
MONDAY = datetime(1970, 1, 5)
MILLISECOND = timedelta(milliseconds=1)
MAX_DURATION = timedelta(days=100_000)
UNIT_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
DURATION_UNITS = {name: timedelta(seconds=seconds) for name, seconds in UNIT_SECONDS.items()}
DURATION_UNITS["millisecond"] = MILLISECOND


@dataclass(frozen=True)
class TimeGrid:
    """The times of the points: point ``i`` is at the wall-clock time ``start + i * step``.

    Parameters
    ----------
    start : datetime
        The local time of the first point, with no time zone.
    step : timedelta
        The time between points.
    has_dates : bool, default=True
        False if the curves share a time of day but no date: columns named by times of day, or
        curves segmented per day or week. Weekly curves start on a Monday, and so does `start`.
    calendar : CalendarFilter, optional
        Set by the options `days` and `months`: the points skip the days that it does not select.
        `get_times` then gives their times.

    Examples
    --------
    >>> from datetime import datetime, timedelta
    >>> from wavemedoids.data import TimeGrid
    >>> grid = TimeGrid(datetime(2024, 1, 1), timedelta(minutes=30))
    >>> grid.points_per_day, str(grid.get_time(3))
    (48, '2024-01-01 01:30:00')
    """

    start: datetime
    step: timedelta
    has_dates: bool = True
    calendar: CalendarFilter | None = None

    @property
    def points_per_day(self) -> int | None:
        """The number of points in a day, or None if `step` does not divide a day."""
        return None if DAY % self.step else DAY // self.step

    @property
    def points_per_week(self) -> int | None:
        """The number of points in a week, or None if the points do not repeat weekly."""
        if self.calendar:
            is_periodic = self.calendar.months == ALL_MONTHS
            return len(self.calendar.weekdays) * (DAY // self.step) if is_periodic else None
        return None if WEEK % self.step else WEEK // self.step

    def get_time(self, point: int) -> datetime:
        """Return the time of the point with index `point`."""
        if self.calendar:
            return self._compute_times(np.array([point]))[0].item()
        return self.start + int(point) * self.step

    def get_times(self, n_points: int) -> Array:
        """Return the times of the first `n_points` points, as `datetime64`."""
        return self._compute_times(np.arange(n_points))

    def get_step_counts(self, n_points: int) -> Array:
        """Return the number of steps from `start` to each of the first `n_points` points."""
        return (self.get_times(n_points) - np.datetime64(self.start)) // np.timedelta64(self.step)

    def get_point_index(self, time: datetime) -> int:
        """Return the index of the first point at or after `time`; negative before `start`."""
        if self.calendar and time > self.start:
            n_unfiltered = replace(self, calendar=None).get_point_index(time)
            return int(np.searchsorted(self.get_times(n_unfiltered), np.datetime64(time)))
        return -((self.start - time) // self.step)

    def shift_start(self, point: int) -> Self:
        """Return the grid that starts at the point with index `point`."""
        return replace(self, start=self.get_time(point))

    def format_span(self, n_points: int) -> str:
        """Return "FIRST to LAST", the times of the first and the last of `n_points` points."""
        return f"{format_time(self.start)} to {format_time(self.get_time(n_points - 1))}"

    def to_json(self) -> dict[str, Any]:
        """Return the grid as JSON values."""
        seconds = self.step.total_seconds()
        seconds = int(seconds) if seconds.is_integer() else seconds
        data = {"start": self.start.isoformat(), "step_seconds": seconds, "dated": self.has_dates}
        return data | {"calendar": asdict(self.calendar)} if self.calendar else data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Rebuild a grid from the result of `to_json`."""
        start = datetime.fromisoformat(data["start"])
        step = timedelta(seconds=data["step_seconds"])
        if step <= timedelta(0) or start.tzinfo:
            raise InputError("A grid needs step_seconds > 0 and a start with no time zone.")
        calendar = CalendarFilter.from_json(data["calendar"]) if "calendar" in data else None
        if calendar and DAY % step:
            raise InputError("A grid with a calendar needs a step that divides a day.")
        return cls(start, step, bool(data["dated"]), calendar)

    def _compute_times(self, points: Array) -> Array:
        unit: Any = "ms" if self.step.microseconds or self.start.microsecond else "s"
        start = np.datetime64(self.start, unit)
        step = np.timedelta64(self.step, unit)
        if self.calendar is None:
            return start + points * step
        first_date = start.astype("M8[D]")
        days, times_of_day = np.divmod(start - first_date + points * step, np.timedelta64(1, "D"))
        return self.calendar.list_dates(first_date, days.max(initial=0) + 1)[days] + times_of_day


def parse_duration(text: str | timedelta, name: str = "step") -> timedelta:
    """Parse the option `name`, such as ``30min``, ``2 days``, ``1.25s`` or ``100ms``."""
    duration = text if isinstance(text, timedelta) else timedelta(0)
    if match := re.fullmatch(r"\s*(\d{1,8}(?:\.\d+)?)?\s*([a-z]+)\s*", str(text).lower()):
        prefix = "milli" if match[2] == "ms" else match[2].removesuffix("s") or "s"
        if unit := next((unit for unit in DURATION_UNITS if unit.startswith(prefix)), None):
            duration = float(match[1] or 1) * DURATION_UNITS[unit]
    if not MILLISECOND <= duration <= MAX_DURATION or duration % MILLISECOND:
        raise OptionError(
            t"{Option(name)} must be a duration in whole milliseconds, such as 30min, 1h, 1d or "
            t"100ms; got {str(text)!r}."
        )
    return duration


def format_duration(duration: timedelta) -> str:
    """Format a duration in the largest unit that divides it, as `parse_duration` accepts it."""
    unit = next((u for u, size in DURATION_UNITS.items() if not duration % size), "millisecond")
    count = duration // DURATION_UNITS[unit]
    return f"1 {unit}" if count == 1 else f"{count} {unit}s"


def format_time(time: datetime) -> str:
    """Format a time to the minute, or to the second or millisecond if it has any."""
    precision = "milliseconds" if time.microsecond else "seconds" if time.second else "minutes"
    return time.isoformat(" ", precision)
