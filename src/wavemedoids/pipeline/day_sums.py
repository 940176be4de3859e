"""Each cluster's sums by season, day type and time of day."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.data.calendar_filter import get_months, get_weekdays
from wavemedoids.data.time_grid import DAY, MONDAY
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.utils.types import Array

SEASONS = ("winter", "spring", "summer", "autumn")  # three months each
WINTER_MONTHS = {"north": "December to February", "south": "June to August"}
DAY_TYPES = ("weekday", "saturday", "sunday")
N_DAY_CLASSES = len(SEASONS) * len(DAY_TYPES)
MONTHS_PER_SEASON, FRIDAY = 3, 4


@dataclass(frozen=True)
class DaySums:
    """Sums and counts of readings for each day class, a pair of a season and a day type.

    `day_classes` has the results of `classify_days` that occur. It is None for curves without
    dates, which have one class. Slot `i` of a day starts at `offset + i * step`.
    """

    sums: Array  # (n_clusters, n_channels, n_classes, n_slots)
    counts: Array  # (n_clusters, n_classes, n_slots)
    day_classes: Array | None
    step: timedelta
    offset: timedelta

    @classmethod
    def from_curve_sums(
        cls, curve_sums: Array, sizes: Array, grid: TimeGrid, hemisphere: str | None
    ) -> Self | None:
        """Fold sums of shape (n_clusters, n_channels, n_points); None if they span no whole day."""
        n_slots, n_points = grid.points_per_day, curve_sums.shape[2]
        if n_slots is None or n_points < n_slots:
            return None
        first_slot, offset = divmod((grid.start - MONDAY) % DAY, grid.step)
        cells = (first_slot + np.arange(n_points)) % n_slots
        day_classes = None
        if grid.has_dates:
            point_classes = classify_days(grid.get_times(n_points), hemisphere)
            day_classes, class_indices = np.unique(point_classes, return_inverse=True)
            cells += n_slots * class_indices
        n_cells = n_slots * (1 if day_classes is None else len(day_classes))
        sums = np.apply_along_axis(lambda row: np.bincount(cells, row, n_cells), 2, curve_sums)
        counts = sizes[:, None, None] * np.bincount(cells, minlength=n_cells).reshape(-1, n_slots)
        return cls(
            sums.reshape(*sums.shape[:2], -1, n_slots), counts, day_classes, grid.step, offset
        )

    @property
    def slot_hours(self) -> Array:
        """The start of each slot, in hours since midnight."""
        seconds = np.arange(self.counts.shape[2]) * self.step.total_seconds()
        return (self.offset.total_seconds() + seconds) / 3600

    @property
    def timeline(self) -> Timeline:
        """The times of the slots."""
        grid = TimeGrid(MONDAY + self.offset, self.step, has_dates=False)
        return Timeline(self.counts.shape[2], grid)

    @property
    def seasons(self) -> Array:
        """The index in `SEASONS` of each day class, for curves with dates."""
        assert self.day_classes is not None
        return self.day_classes // len(DAY_TYPES)

    @property
    def day_types(self) -> Array:
        """The index in `DAY_TYPES` of each day class, for curves with dates."""
        assert self.day_classes is not None
        return self.day_classes % len(DAY_TYPES)

    def get_mean_days(self, class_mask: Array | slice = slice(None)) -> Array:
        """Return means of shape (n_clusters, n_channels, n_slots), with NaN for no readings."""
        counts = self.counts[:, None, class_mask].sum(axis=2)
        return self.sums[:, :, class_mask].sum(axis=2) / np.where(counts, counts, np.nan)

    def count_days(self, class_mask: Array) -> Array:
        """Return the days of readings, summed over each cluster's curves."""
        return self.counts[:, class_mask].mean(axis=2).sum(axis=1)


def classify_days(times: Array, hemisphere: str | None) -> Array:
    """Return `season * len(DAY_TYPES) + day_type` for each `datetime64` value."""
    december_season = SEASONS.index("summer" if hemisphere == "south" else "winter")
    seasons = (december_season + get_months(times) // MONTHS_PER_SEASON) % len(SEASONS)
    return seasons * len(DAY_TYPES) + np.maximum(get_weekdays(times) - FRIDAY, 0)
