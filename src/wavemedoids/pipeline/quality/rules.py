"""The quality rules, evaluated on the statistics of each meter's days."""

from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property
from typing import Self

import numpy as np

from wavemedoids._kernels.day_statistics import summarize_days
from wavemedoids.utils.types import Array

MIN_DAY_COVERAGE = 0.5  # the fraction of its points that a day needs to be evaluated
MIN_ZERO_DAYS = 3
MIN_STUCK_DAYS, MIN_STUCK_DAY_LENGTH = 2, 4
SPIKE_FACTOR, SPIKE_QUANTILE = 10, 0.8
MIN_SHIFT_FACTOR, MIN_SHIFT_VARIANCE_FRACTION, MIN_LEVEL_DAYS = 2.5, 0.6, 3
MAX_FALL_FRACTION, MIN_CUMULATIVE_READINGS = 0.01, 12
MIN_FLEET_SIZE = 3  # the median trend of fewer meters would contain their own shifts
PREFIX_DIVISOR = 16  # an interval meter exceeds MAX_FALL_FRACTION within this part of its curve


class Flag(IntFlag):
    """The rules. The names in lower case are the columns of quality.csv."""

    ZERO_DAYS = auto()
    STUCK = auto()
    SPIKE = auto()
    LEVEL_SHIFT = auto()
    NEGATIVE = auto()
    REVERSED = auto()
    CUMULATIVE = auto()


FLAG_COLUMNS = {str(flag.name).lower(): flag for flag in Flag}
SUSPECT_FLAGS = ~Flag.NEGATIVE  # Net meters have negative readings.


@dataclass(frozen=True)
class DayStatistics:
    """The result of `summarize_days`: arrays of shape (n_days, n_meters)."""

    minima: Array
    maxima: Array
    sums: Array
    reading_counts: Array
    fall_counts: Array
    day_length: int

    @classmethod
    def from_readings(cls, readings: Array, day_length: int, offset: int) -> Self:
        """Summarize `readings` of shape (n_meters, n_points), which start `offset` into a day."""
        minima, maxima, sums, counts, falls = summarize_days(
            np.ascontiguousarray(readings), day_length, offset
        )
        return cls(minima, maxima, sums, counts, falls, day_length)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join the meters of several results."""
        arrays = [(p.minima, p.maxima, p.sums, p.reading_counts, p.fall_counts) for p in parts]
        minima, maxima, sums, counts, falls = np.concatenate(arrays, axis=2)
        return cls(minima, maxima, sums, counts, falls, parts[0].day_length)

    @cached_property
    def is_covered(self) -> Array:
        """A mask of the days with enough readings."""
        return self.reading_counts >= MIN_DAY_COVERAGE * self.day_length

    @cached_property
    def reading_totals(self) -> Array:
        """The number of readings of each meter."""
        return self.reading_counts.sum(axis=0, dtype=np.float64)

    def compute_log_loads(self) -> Array:
        """Return the logarithm of each day's mean reading, or NaN where there is none."""
        is_valid = self.is_covered & (self.sums > 0) & (self.sums < np.inf)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.log(np.where(is_valid, self.sums / self.reading_counts, np.nan))


def evaluate_rules(days: DayStatistics, fleet_trend: Array) -> tuple[Array, Array]:
    """Return each meter's `Flag` bits, and a severity that orders the suspect meters.

    The severity is the number of suspect flags plus the fraction of the days without valid load.
    """
    is_constant = days.is_covered & (days.minima == days.maxima)
    n_zero_days = (is_constant & (days.maxima == 0)).sum(axis=0)
    n_constant_days = is_constant.sum(axis=0)
    n_stuck_days = (n_constant_days - n_zero_days) * (days.day_length >= MIN_STUCK_DAY_LENGTH)
    is_negative = days.minima.min(axis=0) < 0
    masks = {
        Flag.ZERO_DAYS: n_zero_days >= MIN_ZERO_DAYS,
        Flag.STUCK: n_stuck_days >= MIN_STUCK_DAYS,
        Flag.SPIKE: _find_spikes(days),
        # The logarithm of a net load near 0 does not measure its level.
        Flag.LEVEL_SHIFT: _find_level_shifts(days, fleet_trend) & ~is_negative,
        Flag.NEGATIVE: is_negative,
        Flag.REVERSED: is_negative & (days.maxima.max(axis=0) <= 0),
        Flag.CUMULATIVE: find_cumulative(days),
    }
    masks[Flag.LEVEL_SHIFT] &= ~masks[Flag.CUMULATIVE]
    flags = np.zeros(len(is_negative), np.uint8)
    for flag, mask in masks.items():
        flags[mask] |= flag.value
    invalid_fractions = (n_zero_days + n_stuck_days) / len(days.sums)
    invalid_fractions[masks[Flag.REVERSED] | masks[Flag.CUMULATIVE]] = 1
    n_flags = np.bitwise_count(flags & SUSPECT_FLAGS.value)
    return flags, np.where(n_flags, n_flags + invalid_fractions, 0)


def find_cumulative(days: DayStatistics) -> Array:
    """Return a mask of the meters that almost never fall, and that rise on most days."""
    n_readings = days.reading_totals
    mask = days.fall_counts.sum(axis=0) < MAX_FALL_FRACTION * (n_readings - 1)
    mask &= n_readings >= MIN_CUMULATIVE_READINGS
    minima, maxima = days.minima[:, mask], days.maxima[:, mask]
    is_pair = (minima[1:] <= maxima[1:]) & (minima[:-1] <= maxima[:-1])  # both have readings
    is_rise = is_pair & (minima[1:] >= maxima[:-1]) & (maxima[1:] > maxima[:-1])
    mask[mask] = 2 * is_rise.sum(axis=0) > is_pair.sum(axis=0)
    return mask


def find_cumulative_candidates(readings: Array) -> Array:
    """Return the rows of `readings` whose first points do not rule out `find_cumulative`."""
    n_points = readings.shape[1]
    prefix = readings[:, : n_points // PREFIX_DIVISOR + MIN_CUMULATIVE_READINGS]
    fall_counts = DayStatistics.from_readings(prefix, n_points, 0).fall_counts[0]
    return np.flatnonzero(fall_counts < MAX_FALL_FRACTION * n_points)


def compute_fleet_trend(sample: DayStatistics) -> Array:
    """Return each day's median, over the meters, of the log load minus the meter's mean of it."""
    loads = np.ma.masked_invalid(sample.compute_log_loads())
    if np.count_nonzero(loads.count(axis=0)) < MIN_FLEET_SIZE:
        return np.zeros(len(loads), loads.dtype)
    return np.ma.median(loads - loads.mean(axis=0), axis=1).filled(0).astype(loads.dtype)


def format_flags(flags: int) -> str:
    """Return the names of the suspect flags among `flags`, such as "zero days, spike"."""
    names = (name for name, flag in FLAG_COLUMNS.items() if flag & SUSPECT_FLAGS & flags)
    return ", ".join(names).replace("_", " ")


def _find_spikes(days: DayStatistics) -> Array:
    """Compare the largest magnitude with a quantile of the daily ones, by counting, not sorting."""
    peaks = np.maximum(days.maxima, -days.minima)
    is_active = days.is_covered & (peaks > 0)
    n_far_below = (is_active & (peaks < peaks.max(axis=0) / SPIKE_FACTOR)).sum(axis=0)
    return n_far_below > SPIKE_QUANTILE * np.maximum(is_active.sum(axis=0) - 1, 0)


def _find_level_shifts(days: DayStatistics, fleet_trend: Array) -> Array:
    """Test the least-squares change point of the log loads, relative to `fleet_trend`."""
    loads = days.compute_log_loads() - fleet_trend[:, np.newaxis]
    mask = np.fmax.reduce(loads) - np.fmin.reduce(loads) > np.log(MIN_SHIFT_FACTOR)
    loads = np.asfortranarray(loads[:, mask], np.float64)  # Sums then ignore the batch's width.
    is_valid = ~np.isnan(loads)
    n_before = is_valid.cumsum(axis=0)
    n_days = is_valid.sum(axis=0)
    residuals = np.where(is_valid, loads - np.nansum(loads, axis=0) / n_days, 0)
    is_split = np.minimum(n_before, n_days - n_before) >= MIN_LEVEL_DAYS
    partial_sums = residuals.cumsum(axis=0)
    shifts = partial_sums * n_days / np.where(is_split, n_before * (n_days - n_before), np.inf)
    explained = shifts * partial_sums
    best = explained.argmax(axis=0), np.arange(loads.shape[1])
    is_dominant = explained[best] > MIN_SHIFT_VARIANCE_FRACTION * (residuals**2).sum(axis=0)
    mask[mask] = is_dominant & (np.abs(shifts[best]) > np.log(MIN_SHIFT_FACTOR))
    return mask
