"""The number of time scales in a wavelet transform, and the names of scales and spans."""

import math
from datetime import timedelta

from wavemedoids.data.time_grid import UNIT_SECONDS
from wavemedoids.exceptions import InputError

# The longest span, in seconds, that is formatted in each unit.
MAX_SPAN_SECONDS = {"second": 120, "minute": 7_199, "hour": 172_800, "day": math.inf}


def check_point_count(n_points: int) -> None:
    """Reject curves that are too short for a wavelet transform."""
    if n_points < 2:
        raise InputError(f"Each row is a curve, and needs at least 2 points; got {n_points=}.")


def count_scales(n_points: int) -> int:
    """Return ceil(log2(n_points))."""
    check_point_count(n_points)
    return (int(n_points) - 1).bit_length()


def get_scale_names(n_points: int, step: timedelta | None = None) -> list[str]:
    """Name each scale, from coarse to fine, by its range of periods.

    `step` is the time between points. Without it, periods are counted in points.

    Examples
    --------
    >>> get_scale_names(8, timedelta(minutes=30))
    ['4-8 hours', '2-4 hours', '1-2 hours']
    """
    return [format_span(2**j, 2 ** (j + 1), step) for j in range(count_scales(n_points), 0, -1)]


def format_span(start: int, stop: int, step: timedelta | None, n_points: int | None = None) -> str:
    """Format a range of points, in the time unit that suits `n_points` (by default, `stop`)."""
    if step is None:
        return f"{start}-{stop} points"
    step_seconds = step.total_seconds()
    total_seconds = (n_points or stop) * step_seconds
    unit = next(unit for unit, limit in MAX_SPAN_SECONDS.items() if total_seconds <= limit)
    bounds = (point * step_seconds / UNIT_SECONDS[unit] for point in (start, stop))
    text = "-".join(f"{bound:.0f}" if bound >= 100 else f"{bound:.3g}" for bound in bounds)
    return f"{text} {unit}s"
