"""Imputation of gaps: short ones by interpolation, long ones from other weeks."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.data.time_grid import WEEK
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.utils.types import Array

SHORT_GAP = timedelta(hours=2)
MIN_SHORT_GAP_POINTS = 2
SHORT_GAP_POINTS = 8  # if the step is unknown


@dataclass(frozen=True)
class GapImputer:
    """The rules for imputing gaps, and for excluding curves."""

    max_gap: int
    max_missing: float
    points_per_week: int | None

    @classmethod
    def from_options(cls, options: PreprocessingOptions, grid: TimeGrid | None) -> Self:
        """Return the imputer for curves on `grid`."""
        max_gap = options.max_gap
        if max_gap is None:
            max_gap = (
                max(MIN_SHORT_GAP_POINTS, SHORT_GAP // grid.step) if grid else SHORT_GAP_POINTS
            )
        return cls(max_gap, options.max_missing, grid.points_per_week if grid else None)

    def fill_gaps(self, curves: Array, grid: TimeGrid | None = None) -> Array:
        """Return an imputed copy of `curves`. Gaps that cannot be imputed stay NaN."""
        result = np.array(curves, order="C")
        missing = _interpolate_short_gaps(result, self.max_gap)
        if not len(missing):
            return result
        period = self.points_per_week
        steps = np.arange(curves.shape[1])
        if grid and grid.calendar:  # The points skip days, so index them on the full time axis.
            period = WEEK // grid.step
            steps = grid.get_step_counts(curves.shape[1])
        if period and period <= steps[-1]:
            result.put(missing, _compute_weekly_medians(curves, missing, steps, period))
        return result

    def impute_curves(
        self, curves: Array, grid: TimeGrid | None = None
    ) -> tuple[Array, Array, dict[int, str]]:
        """Return the imputed curves, the points imputed in each, and the rows to exclude."""
        n_points = curves.shape[1]
        missing_counts = np.count_nonzero(np.isnan(curves), axis=1)
        result = self.fill_gaps(curves, grid)
        is_too_sparse = missing_counts > self.max_missing * n_points
        reasons = {}
        for row in np.flatnonzero(is_too_sparse | np.isnan(result).any(axis=1)).tolist():
            if missing_counts[row] == n_points:
                reasons[row] = "no readings"
            elif is_too_sparse[row]:
                reasons[row] = f"lacks more than {self.max_missing:.0%} of its points"
            else:
                reasons[row] = "a long gap, and no other week to fill it from"
            missing_counts[row] = 0
        return result, missing_counts, reasons


def interpolate_linear(left: Array, right: Array, fraction: Array) -> Array:
    """Interpolate without overflow, and exactly where `left == right`."""
    half_increment = fraction * (right / 2 - left / 2)
    return left + half_increment + half_increment


def _interpolate_short_gaps(curves: Array, max_gap: int) -> Array:
    """Fill short gaps in place, with a constant at a curve's ends.

    Return the flat indices of the points that are still missing.
    """
    n_points = curves.shape[1]
    values = curves.reshape(-1)
    missing = np.flatnonzero(np.isnan(values))
    starts_gap = (np.diff(missing, prepend=-2) > 1) | (missing % n_points == 0)
    gap_starts = missing[starts_gap]
    gap_lengths = np.diff(np.flatnonzero(starts_gap), append=len(missing))
    is_short = gap_lengths <= min(max_gap, n_points - 1)

    is_filled = np.repeat(is_short, gap_lengths)
    filled = missing[is_filled]
    start = np.repeat(gap_starts[is_short], gap_lengths[is_short])
    length = np.repeat(gap_lengths[is_short], gap_lengths[is_short])
    left = np.where(start % n_points == 0, start + length, start - 1)
    right = np.where((start + length) % n_points == 0, left, start + length)
    fraction = (filled - start + 1) / (length + 1)
    values[filled] = interpolate_linear(values[left], values[right], fraction)
    return missing[~is_filled]


def _compute_weekly_medians(curves: Array, indices: Array, steps: Array, period: int) -> Array:
    """Return the median of the same curve and time of the week for each of the flat `indices`.

    `steps` has each point's position on the time axis. A median of no readings is NaN.
    """
    weeks = np.unique_inverse(steps // period).inverse_indices
    points_by_slot = np.full((period, weeks[-1] + 1), -1)
    points_by_slot[steps % period, weeks] = np.arange(len(steps))
    rows, points = np.divmod(indices, len(steps))
    cells, inverse_indices = np.unique_inverse(rows * period + steps[points] % period)
    rows, slots = np.divmod(cells, period)
    points = points_by_slot[slots]
    readings = np.where(points < 0, np.nan, curves[rows[:, None], points])
    readings.sort(axis=1)  # NaN sorts last. np.nanmedian is far slower, and warns.
    counts = np.count_nonzero(~np.isnan(readings), axis=1)
    middles = np.take_along_axis(readings, np.column_stack([(counts - 1) // 2, counts // 2]), 1)
    return (middles[:, 0] / 2 + middles[:, 1] / 2)[inverse_indices]
