"""The regular times that readings follow, and the window that most meters cover."""

from datetime import timedelta

import numpy as np

from wavemedoids.data.time_grid import format_duration
from wavemedoids.exceptions import InputError, Option
from wavemedoids.preprocessing.resampling import CONSTANT_RUN_LENGTH, find_constant_intervals
from wavemedoids.readers.timestamps import DAY, HOUR, MINUTE, NO_TIME, SECOND, sort_distinct
from wavemedoids.utils.types import Array

# The points of timestamps that are not on the grid. The kernels skip all negative points.
STRAY, OFF_GRID, OUTSIDE = -1, -2, -3

MAX_OFF_GRID_FRACTION = 0.05
JITTER_RESOLUTIONS = (1, 10, 100, SECOND, MINUTE, 5 * MINUTE)  # to which timestamps are rounded
MIN_STEP_TO_JITTER_RATIO = 6
MAX_STRAY_FRACTION = 0.05
MIN_STRAY_DISTANCE = 100  # in usual intervals per stray timestamp
MIN_USUAL_INTERVAL = 15 * MINUTE
MAX_STEADY_STEP_RATIO = 60  # of the usual interval to a finer one that sets the step
MAX_WINDOW_METERS = 10_000
N_WINDOW_QUANTILES = 41


class IrregularTimesError(InputError):
    """The readings follow no common regular step."""


def infer_time_grid(times: Array, counts: Array) -> tuple[int, int, Array]:
    """Return the start and step of the finest grid that the readings fit, and each time's point.

    `counts` has the number of readings at each time, which serve as weights.
    """
    is_used = (counts > 0) & (times > NO_TIME)
    if not is_used.any() or np.ptp(times[is_used]) == 0:
        raise InputError("a curve needs readings at two times or more.")
    is_used[is_used] = find_timestamp_inliers(times[is_used])
    intervals = np.diff(sort_distinct(times[is_used]))
    if is_monthly(intervals):
        raise InputError(
            t"months are no regular step. Use a row per meter, and {Option('layout', 'wide')}."
        )
    for resolution in JITTER_RESOLUTIONS:
        rounded = (times + resolution // 2) // resolution * resolution
        if not (step := find_finest_step(rounded[is_used], counts[is_used])):
            continue
        phases, inverse_indices = np.unique(rounded[is_used] % step, return_inverse=True)
        is_on_grid = (
            rounded % step == phases[np.bincount(inverse_indices, counts[is_used]).argmax()]
        )
        is_on_grid &= MIN_STEP_TO_JITTER_RATIO * np.abs(rounded - times) <= step
        n_off_grid = counts[is_used & ~is_on_grid].sum()
        if n_off_grid <= max(1, MAX_OFF_GRID_FRACTION * counts[is_used].sum()):
            start = int(rounded[is_used & is_on_grid].min())
            points = np.where(is_on_grid, (rounded - start) // step, OFF_GRID)
            return start, step, np.where(is_used, points, STRAY)
    interval = int(np.median(intervals))
    unit = next(unit for unit in (DAY, HOUR, MINUTE, SECOND, 1) if unit <= interval)
    median = format_duration(timedelta(milliseconds=round(interval / unit) * unit))
    raise IrregularTimesError(
        t"the timestamps are irregular: they have no regular step (the median interval is "
        t"about {median}). Pass {Option('bin')} to average them over equal intervals, "
        t"{Option('periods')} to fold light curves, or {Option('registers', 'diff')} and "
        t"{Option('step')} for a register. Or check {Option('date_order')}."
    )


def is_monthly(intervals: Array) -> bool:
    """Return True if the intervals between distinct times are calendar months."""
    return bool(27 * DAY < intervals.min() < 32 * DAY and (intervals % intervals.min()).any())


def find_timestamp_inliers(times: Array) -> Array:
    """Mark the times to keep: all but the few that lie far before or after the others."""
    distinct = sort_distinct(times)
    intervals = np.diff(distinct)
    usual = max(int(np.quantile(intervals, 0.5, method="lower")), MIN_USUAL_INTERVAL)
    max_strays = min(max(3, int(len(distinct) * MAX_STRAY_FRACTION)), (len(distinct) - 1) // 2)
    n_beyond = np.arange(1, max_strays + 1)

    def count_strays(outer_intervals: Array) -> int:
        is_far = outer_intervals[:max_strays] > MIN_STRAY_DISTANCE * usual * n_beyond
        return int(n_beyond[is_far].max(initial=0))

    first, last = distinct[count_strays(intervals)], distinct[-1 - count_strays(intervals[::-1])]
    return (times >= first) & (times <= last)


def find_finest_step(times: Array, counts: Array) -> int:
    """Return the greatest common divisor of the intervals that are frequent or steady, or 0."""
    distinct, inverse_indices = np.unique(times, return_inverse=True)
    weights, intervals = np.bincount(inverse_indices, counts), np.diff(distinct)
    if not len(intervals):
        return 0
    lengths, inverse_indices = np.unique(intervals, return_inverse=True)
    length_weights = np.bincount(inverse_indices, np.minimum(weights[:-1], weights[1:]))
    usual = lengths[length_weights.argmax()]
    is_frequent = (length_weights >= length_weights.max() / 4) & (np.bincount(inverse_indices) > 2)
    is_steady = find_constant_intervals(intervals, CONSTANT_RUN_LENGTH)
    is_steady &= intervals * MAX_STEADY_STEP_RATIO >= usual
    step = int(np.gcd.reduce([usual, *lengths[is_frequent], *np.unique(intervals[is_steady])]))
    return 0 if is_jittered(intervals, step) else step


def is_jittered(intervals: Array, step: int) -> bool:
    """Return True if a short `step` only comes from timestamp jitter around a coarser grid."""
    n_pauses = np.count_nonzero(intervals > 10 * step)
    is_sparse = n_pauses >= min(10, len(intervals) / 4) and intervals.mean() > 4 * step
    return bool(step < JITTER_RESOLUTIONS[-1] and is_sparse)


def find_common_window(firsts: Array, lasts: Array, max_gap: int) -> tuple[int, int]:
    """Return the ends of the window that keeps the most readings of the meters that cover it.

    At least half of the meters must cover it, but for `max_gap` points at either end.
    """
    sample = slice(None, None, len(firsts) // MAX_WINDOW_METERS + 1)
    quantiles = np.linspace(0, 1, N_WINDOW_QUANTILES)
    starts = np.unique(np.quantile(firsts, quantiles, method="nearest"))
    ends = np.unique(np.quantile(lasts, quantiles, method="nearest"))
    has_started = firsts[sample] <= starts[:, None] + max_gap
    has_not_ended = lasts[sample] >= ends[:, None] - max_gap
    n_covering = np.einsum("sm,em->se", has_started, has_not_ended, dtype=np.int64)
    n_readings = n_covering * (ends - starts[:, None]) * (2 * n_covering >= has_started.shape[1])
    if n_readings.max() <= 0:
        raise InputError(
            t"the meters have no window in common that half of them cover. Choose one with "
            t"{Option('start')} and {Option('end')}, or compare days with {Option('per', 'day')}."
        )
    start, end = np.unravel_index(n_readings.argmax(), n_readings.shape)
    return int(starts[start]), int(ends[end])
