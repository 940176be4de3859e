"""The figures of groups.csv, which derive from the cluster sums."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from wavemedoids.data import CurveSchema
from wavemedoids.data.units import UNITS
from wavemedoids.pipeline.day_sums import DaySums
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.utils.types import Array

HOUR, HOURS_PER_DAY = timedelta(hours=1), 24
NIGHT_HOURS, DAY_HOURS, EVENING_HOURS = (22, 6), (6, 17), (17, 21)
MIN_SLOTS_PER_DAY = 4  # for figures by time of day
ELECTRIC_BASE_UNITS = ("W", "var", "VA", "A", "Wh", "varh", "VAh")


@dataclass(frozen=True)
class LoadUnits:
    """The units of consumption and peak, and the factors from a sum or a maximum of readings."""

    consumption: str | None
    peak: str | None
    consumption_factor: float = 1
    peak_factor: float = 1

    @staticmethod
    def from_schema(schema: CurveSchema, step: timedelta | None) -> LoadUnits:
        """Integrate power over time, and divide energy by time. Other values are not converted."""
        unit = schema.unit
        hours = step / HOUR if step else math.nan
        is_electric = unit in UNITS and UNITS[unit].base in ELECTRIC_BASE_UNITS
        if schema.quantity == "power":
            return LoadUnits(unit and unit + ("h" if is_electric else "·h"), unit, hours)
        if unit is None or schema.quantity is None or step is None:
            return LoadUnits(unit, unit)
        peak_unit = unit[:-1] if is_electric and unit.endswith("h") else f"{unit}/h"
        return LoadUnits(unit, peak_unit, peak_factor=1 / hours)


@dataclass(frozen=True)
class LoadStatistics:
    """Figures with a value per cluster, for one channel. NaN marks one that is undefined."""

    consumption: Array  # per curve
    peak: Array  # of the cluster's sum; for curves cut per day or week, of its mean
    peak_point: Array
    peak_hour: Array  # the start of the mean day's highest slot
    load_factor: Array
    night_share: Array
    day_share: Array
    evening_share: Array
    weekend_ratio: Array
    share_of_total: Array
    share_of_system_peak: Array


def compute_load_statistics(
    sums: Array,
    sizes: Array,
    day_sums: DaySums | None,
    timeline: Timeline,
    units: LoadUnits,
) -> LoadStatistics:
    """Compute the figures from `sums` of shape (n_clusters, n_points), and their `day_sums`."""
    totals = sums.sum(axis=1)
    peaks = np.where(sizes, sums.max(axis=1), np.nan)
    system_load = sums.sum(axis=0)
    undefined = np.full(len(sums), np.nan)
    statistics = LoadStatistics(
        consumption=units.consumption_factor * divide_by_positive(totals, sizes),
        peak=units.peak_factor * (divide_by_positive(peaks, sizes) if timeline.per else peaks),
        peak_point=sums.argmax(axis=1),
        peak_hour=undefined,
        load_factor=divide_by_positive(sums.mean(axis=1), peaks),
        night_share=undefined,
        day_share=undefined,
        evening_share=undefined,
        weekend_ratio=undefined,
        share_of_total=divide_by_positive(totals, totals.sum()),
        share_of_system_peak=divide_by_positive(sums[:, system_load.argmax()], system_load.max()),
    )
    if day_sums is None:
        return statistics
    if day_sums.day_classes is not None:
        is_weekend = day_sums.day_types > 0
        weekend, weekday = (get_mean_levels(day_sums, mask) for mask in (is_weekend, ~is_weekend))
        statistics = replace(statistics, weekend_ratio=divide_by_positive(weekend, weekday))
    if len(day_sums.slot_hours) < MIN_SLOTS_PER_DAY:
        return statistics
    mean_days = day_sums.get_mean_days()[:, 0]
    has_peak = np.ptp(mean_days, axis=1) > 0
    return replace(
        statistics,
        peak_hour=np.where(has_peak, day_sums.slot_hours[mean_days.argmax(axis=1)], np.nan),
        night_share=compute_window_fractions(day_sums, NIGHT_HOURS),
        day_share=compute_window_fractions(day_sums, DAY_HOURS),
        evening_share=compute_window_fractions(day_sums, EVENING_HOURS),
    )


def get_mean_levels(day_sums: DaySums, class_mask: Array) -> Array:
    """Return each cluster's mean reading of the first channel, in the selected day classes."""
    return day_sums.get_mean_days(class_mask)[:, 0].mean(axis=1)


def compute_window_fractions(day_sums: DaySums, hours: tuple[int, int]) -> Array:
    """Return the fraction of each mean day between two `hours`. A slot counts by its overlap."""
    slot_length = day_sums.step / HOUR
    length = get_window_length(hours)
    # A slot that starts `starts` hours after the window may also reach the next day's window.
    starts = (day_sums.slot_hours - hours[0]) % HOURS_PER_DAY
    overlaps = np.clip(length - starts, 0, slot_length)
    overlaps += np.clip(starts + slot_length - HOURS_PER_DAY, 0, length)
    mean_days = day_sums.get_mean_days()[:, 0]
    window_sums = (mean_days * (overlaps / slot_length)).sum(axis=1)
    return divide_by_positive(window_sums, mean_days.sum(axis=1))


def get_window_length(hours: tuple[int, int]) -> int:
    """Return the hours from the first time of day to the second, which may be on the next day."""
    return (hours[1] - hours[0]) % HOURS_PER_DAY


def divide_by_positive(numerators: Array, denominators: Array | float) -> Array:
    """Return the quotients, with NaN where the denominator is not positive."""
    return numerators / np.where(np.greater(denominators, 0), denominators, np.nan)
