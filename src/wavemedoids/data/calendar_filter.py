"""A selection of days by weekday and month."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wavemedoids.exceptions import InputError
from wavemedoids.utils.types import Array

WEEKDAY_SETS = {"weekdays": (0, 1, 2, 3, 4), "weekends": (5, 6)}
ALL_WEEKDAYS, ALL_MONTHS = tuple(range(7)), tuple(range(1, 13))
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday


@dataclass(frozen=True)
class CalendarFilter:
    """The selected `weekdays` (0 is Monday) and `months` (1 is January), in ascending order."""

    weekdays: tuple[int, ...] = ALL_WEEKDAYS
    months: tuple[int, ...] = ALL_MONTHS

    def __post_init__(self) -> None:
        for selected, valid in ((self.weekdays, ALL_WEEKDAYS), (self.months, ALL_MONTHS)):
            if not selected or not set(selected) <= set(valid):
                raise InputError("The calendar filter selects no valid weekday or month.")

    def contains(self, times: Array) -> Array:
        """Return a mask of the `datetime64` values that fall on a selected day."""
        return np.isin(get_weekdays(times), self.weekdays) & np.isin(get_months(times), self.months)

    def intersect(self, other: CalendarFilter) -> CalendarFilter:
        """Return the filter of the days that both select."""
        return CalendarFilter(
            tuple(day for day in self.weekdays if day in other.weekdays),
            tuple(month for month in self.months if month in other.months),
        )

    def list_dates(self, first_date: np.datetime64, n_days: int) -> Array:
        """Return the first `n_days` selected dates from `first_date` on."""
        n_candidates = n_days
        dates = np.empty(0, "M8[D]")
        while len(dates) < n_days:
            candidates = first_date + np.arange(n_candidates).astype("timedelta64[D]")
            dates = candidates[self.contains(candidates)]
            n_candidates = 2 * n_candidates
        return dates[:n_days]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Rebuild a filter from its fields as lists."""
        return cls(tuple(data["weekdays"]), tuple(data["months"]))


def get_weekdays(times: Array) -> Array:
    """Return the weekday of each `datetime64` value; 0 is Monday."""
    return (times.astype("M8[D]").astype(np.int64) + EPOCH_WEEKDAY) % len(ALL_WEEKDAYS)


def get_months(times: Array) -> Array:
    """Return the month of each `datetime64` value; 1 is January."""
    return times.astype("M8[M]").astype(np.int64) % len(ALL_MONTHS) + 1
