"""Alignment of new curves to the length and phase of a model's training curves."""

from datetime import datetime, timedelta

from wavemedoids.data import CurveSource, TimeGrid
from wavemedoids.data.time_grid import DAY, WEEK, format_duration, format_time
from wavemedoids.exceptions import InputError, Message, Option


def align_to_model(
    source: CurveSource, n_points: int, grid: TimeGrid | None, points_per_day: int | None
) -> CurveSource:
    """Return the points of `source` that match a model of `n_points` points on `grid`."""
    input_grid, n_available = source.schema.grid, source.schema.n_points
    check_step(input_grid, grid, points_per_day)
    if input_grid and grid and input_grid.has_dates and grid.has_dates:
        check_phase(input_grid, grid.start)
        first = find_fitted_period(input_grid, n_available, grid, n_points)
        if first is None:
            first = _find_same_weekday(input_grid, n_available, grid.start, n_points)
        return source if n_available == n_points else source.select_points(first, n_points)
    hint: Message = ""
    if n_available != n_points:
        if input_grid and input_grid.has_dates and n_available > n_points:
            hint = t" Shorten them with {Option('per')}, or {Option('start')} and {Option('end')}."
        raise InputError(
            t"The model needs curves of {n_points:,} points, but the input's have "
            t"{n_available:,}.{hint}"
        )
    if input_grid and grid and (input_grid.start - grid.start) % DAY:
        raise InputError(
            f"The model needs curves that start at {grid.start:%H:%M}, but the input's start at "
            f"{input_grid.start:%H:%M}."
        )
    return source


def check_step(
    grid: TimeGrid | None, model_grid: TimeGrid | None, points_per_day: int | None
) -> None:
    """Reject an input on `grid` whose step differs from the model's, if both are known."""
    step = DAY / points_per_day if points_per_day else None
    if model_grid:
        step = model_grid.step
    if grid and step and grid.step != step:
        hint: Message = ""
        if not step % grid.step:
            hint = t" Pass {Option('step', format_duration(step))} to sum the readings."
        raise InputError(
            t"The model needs a reading every {format_duration(step)}, but the input has one every "
            t"{format_duration(grid.step)}.{hint}"
        )


def check_phase(grid: TimeGrid, start: datetime) -> None:
    """Reject an input on `grid` whose points fall between those of a model from `start` on."""
    if (start - grid.start) % grid.step:
        raise InputError(
            f"The model needs readings in phase with {format_time(start)}, but the input's start "
            f"at {format_time(grid.start)}."
        )


def find_fitted_period(
    grid: TimeGrid, n_available: int, model_grid: TimeGrid, n_points: int
) -> int | None:
    """Return the index of the model's first point, if the input covers all its `n_points`."""
    if not (grid.has_dates and model_grid.has_dates):
        return None
    first = grid.get_point_index(min(model_grid.start, grid.get_time(n_available)))
    is_covered = 0 <= first <= n_available - n_points and grid.get_time(first) == model_grid.start
    return first if is_covered else None


def _find_same_weekday(grid: TimeGrid, n_available: int, start: datetime, n_points: int) -> int:
    """Return the index of the first point with the weekday and the time of day of `start`."""
    # A step that does not divide a week has no weekly phase.
    delay = timedelta(0) if WEEK % grid.step else (start - grid.start) % WEEK
    first = grid.get_point_index(grid.start + delay)
    if first + n_points > n_available:
        raise InputError(
            f"The model needs {format_duration(n_points * grid.step)} of readings from a "
            f"{start:%A at %H:%M}, such as {grid.shift_start(first).format_span(n_points)}, but "
            f"the input covers {grid.format_span(n_available)}."
        )
    return first
