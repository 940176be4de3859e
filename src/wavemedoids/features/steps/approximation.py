"""The normalized wavelet approximation coefficients of a curve, or of its mean day or week."""

import functools
import itertools
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

import numpy as np

from wavemedoids._kernels import wavelets as kernels
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.features.plan import TransformPlan, WaveletStep
from wavemedoids.features.scale_names import check_point_count, format_span
from wavemedoids.features.wavelet_filters import get_low_pass_filter
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_choice, check_integer

MIN_POINTS_PER_DAY = 4  # with fewer, the whole curve is used in place of the mean day
PERIOD_DAYS = {"day": 1, "week": 7}
MAX_POINTS = kernels.MAX_FEATURES // PERIOD_DAYS["week"]
MAX_MIN_LEVELS = 20  # The filter has 2**n_levels taps.
SECONDS_PER_BYTE = 3e-11


@dataclass(frozen=True)
class Approximation(WaveletStep):
    """Low-pass filters and decimates a curve to at most `max_points` points, and z-normalizes it.

    A curve of at least two days is first averaged over its days. With `period="week"` it is
    averaged over its weeks, and `max_points` applies to each day. A curve counts as constant if
    its approximation is constant; its features are then 0.
    """

    name = "approximation"
    is_relative: ClassVar[bool] = False

    wavelet: str = "haar"
    max_points: int = 24
    points_per_day: int | None = None
    period: str = "day"
    min_levels: int = 0
    days_per_week: int = PERIOD_DAYS["week"]  # fewer if the curves skip some weekdays

    def __post_init__(self) -> None:
        super().__post_init__()
        if check_integer("max_points", self.max_points) > MAX_POINTS:
            raise OptionError(t"{Option('max_points')} must be <= {MAX_POINTS}.")
        if check_integer("min_levels", self.min_levels, 0) > MAX_MIN_LEVELS:
            raise OptionError(t"{Option('min_levels')} must be <= {MAX_MIN_LEVELS}.")
        check_choice("period", self.period, PERIOD_DAYS)
        if check_integer("days_per_week", self.days_per_week) > PERIOD_DAYS["week"]:
            raise OptionError(t"{Option('days_per_week')} must be <= {PERIOD_DAYS['week']}.")
        if self.points_per_day is not None:
            check_integer("points_per_day", self.points_per_day)

    @property
    def is_scale_invariant(self) -> bool:
        """True, because of the normalization."""
        return True

    @property
    def n_period_days(self) -> int:
        """The number of days in the period."""
        return self.days_per_week if self.period == "week" else 1

    def get_plan(self, n_points: int, dtype: np.dtype[Any]) -> TransformPlan:
        """Return the plan that applies all levels as one weighted mean per feature."""
        period, n_levels = self._get_period_and_levels(n_points)
        return _build_plan(self.wavelet, n_points, period, n_levels, self.is_relative, dtype)

    def get_period_length(self, n_points: int) -> int | None:
        """Return the points in the mean day or week, or None if the whole curve is used instead."""
        day = self.points_per_day
        if self.period == "day":
            is_averaged = day and day >= MIN_POINTS_PER_DAY and n_points >= 2 * day
            return day if is_averaged or n_points == day else None
        if day is None:
            raise OptionError(
                t"{Option('period', self.period)} needs timestamps with a step that divides a day, "
                t"or {Option('points_per_day')}."
            )
        if n_points < (week := self.days_per_week * day):
            raise OptionError(
                t"{Option('period', self.period)} needs curves of at least a week ({week:,} "
                t"points); got {n_points:,} points."
            )
        return week

    def get_max_feature_count(self, n_points: int) -> int:
        """Return a bound on the features of a curve of at most `n_points` points."""
        return min(n_points, self.max_points * self.n_period_days)

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Name each coefficient by the span of the curve, day or week that it covers."""
        period, n_levels = self._get_period_and_levels(len(input_names))
        edges = [*range(0, period, 2**n_levels), period]
        day_length, names = period // self.n_period_days, []
        for start, stop in itertools.pairwise(edges):
            day, offset = divmod(start, day_length)
            span = format_span(offset, offset + stop - start, time_step, day_length)
            names.append(f"at {span}" if self.period == "day" else f"day {day + 1} at {span}")
        return names

    def _get_period_and_levels(self, n_points: int) -> tuple[int, int]:
        """Return the length of the signal that is decimated, and the number of decimations."""
        check_point_count(n_points)
        period = self.get_period_length(n_points) or n_points
        n_levels = ((period - 1) // (self.max_points * self.n_period_days)).bit_length()
        return period, max(n_levels, self.min_levels if period == n_points else 0)


@dataclass(frozen=True)
class Profile(Approximation):
    """The approximation divided by the curve's mean absolute value, in place of z-normalization.

    It keeps the depth of the daily cycle. Only a curve whose points are all equal is constant.
    """

    name = "profile"
    is_relative = True


@dataclass(frozen=True, eq=False)
class ApproximationPlan(TransformPlan):
    """Feature j applies `weights[j]` to the mean period of a row, from point `starts[j]` on."""

    starts: Array
    period: int
    is_relative: bool

    def run_kernel(self, rows: Array, features: Array, states: Array) -> None:
        """Compute the normalized coefficients."""
        kernels.compute_approximations(
            rows, self.weights, self.starts, self.period, features, states, self.is_relative
        )


@functools.lru_cache(8)
def _build_plan(
    wavelet: str, n_points: int, period: int, n_levels: int, is_relative: bool, dtype: np.dtype[Any]
) -> ApproximationPlan:
    scaling_filter = _compute_scaling_filter(wavelet, n_levels)
    tap_indices = np.arange(len(scaling_filter))
    width = min(len(scaling_filter), period)
    spacing = 2**n_levels
    # Align each filter's centroid with the middle of the span that its feature covers.
    delay = round(scaling_filter @ tap_indices - (spacing - 1) / 2)
    offsets = np.arange(0, period, spacing, dtype=np.int64) - delay
    starts = offsets.clip(0, period - width)
    weights = np.empty((len(offsets), width), dtype)
    for row, offset, start in zip(weights, offsets, starts, strict=True):
        points = (offset + tap_indices) % (2 * period)
        reflected_points = np.minimum(points, 2 * period - 1 - points)  # symmetric extension
        row[:] = np.bincount(reflected_points - start, scaling_filter, width)
    seconds_per_row = (n_points + weights.size) * dtype.itemsize * SECONDS_PER_BYTE
    return ApproximationPlan(weights, len(weights), seconds_per_row, starts, period, is_relative)


def _compute_scaling_filter(wavelet: str, n_levels: int) -> Array:
    """Return the filter, with sum 1, that is equivalent to `n_levels` low-pass steps."""
    taps = np.array(get_low_pass_filter(wavelet)[::-1])
    weights = np.ones(1)
    for _ in range(n_levels):
        upsampled = np.zeros(2 * len(weights) - 1)
        upsampled[::2] = weights
        weights = np.convolve(upsampled, taps / taps.sum())
    return weights
