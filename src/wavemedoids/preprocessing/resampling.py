"""Changes of the time step or the length, and detection of meters with a coarser step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.data.curves import add_decision
from wavemedoids.data.time_grid import format_duration
from wavemedoids.data.units import get_quantity
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.preprocessing.base import (
    PreprocessingState,
    count_readings_outside,
    get_period_offset,
)
from wavemedoids.preprocessing.cumulative import is_cumulative
from wavemedoids.preprocessing.imputation import GapImputer, interpolate_linear
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.formatting import quote_text
from wavemedoids.utils.types import Array

CONSTANT_RUN_LENGTH = 24  # consecutive equal intervals that establish a step
MIN_CONSTANT_RUN_LENGTH = 3  # the same, for a meter with few readings
MAX_COMBINED_STEPS = 3  # in the step that an error message suggests


def get_curve_lengths(curves: Array) -> Array:
    """Return each curve's number of points up to its last reading."""
    is_present = ~np.isnan(curves)
    return (curves.shape[1] - is_present[:, ::-1].argmax(axis=1)) * is_present.any(axis=1)


def resample_curves(curves: Array, n_points: int, n_channels: int = 1) -> Array:
    """Interpolate each curve of `n_channels` rows, up to its last reading, at `n_points` points."""
    lengths = get_curve_lengths(curves).reshape(-1, n_channels).max(axis=1)
    last_points = np.maximum(lengths.repeat(n_channels) - 1, 0)
    positions = np.arange(n_points) * last_points[:, None] / (n_points - 1)
    left = np.take_along_axis(curves, np.floor(positions).astype(np.intp), axis=1)
    right = np.take_along_axis(curves, np.ceil(positions).astype(np.intp), axis=1)
    return interpolate_linear(left, right, positions % 1).astype(curves.dtype)


def downsample_curves(state: PreprocessingState, step: timedelta) -> None:
    """Sum energy or average power over intervals of `step`; of registers, keep one reading each."""
    option = Option("step", format_duration(step))
    grid = state.require_grid(option, needs_dates=False)
    factor, remainder = divmod(step, grid.step)
    if remainder:
        raise OptionError(
            t"{option} is not a multiple of the readings' step, {format_duration(grid.step)}."
        )
    first = -get_period_offset(grid, step) % factor
    new_grid = replace(grid.shift_start(first), step=step)
    if state.options.registers == "diff" or (
        state.options.registers and is_cumulative(state.curves)
    ):
        n_points = len(range(first, state.n_points, factor))
        state.transform_curves(lambda batch: batch[:, first::factor], n_points, new_grid, "thinned")
        return
    n_points = (state.n_points - first) // factor
    stop = first + n_points * factor
    short_gap_imputer = replace(GapImputer.from_options(state.options, grid), points_per_week=None)
    quantity = state.curves.quantity or get_quantity(state.curves.unit)

    def aggregate_intervals(batch: Array) -> Array:
        batch, shape = _distribute_coarse_readings(batch, quantity), (len(batch), n_points, factor)
        sums = short_gap_imputer.fill_gaps(batch)[:, first:stop].reshape(shape).sum(axis=2)
        state.count_dropped("outside_window", count_readings_outside(batch, first, stop))
        n_missing = np.isnan(batch[:, first:stop]).reshape(shape).sum(axis=2)
        sums[2 * n_missing > factor] = np.nan  # A mostly missing interval stays a gap.
        state.counts["filled"] += int(n_missing[~np.isnan(sums)].sum())
        state.count_dropped("beside_gap", (factor - n_missing)[np.isnan(sums)].sum())
        return sums / factor if quantity == "power" else sums

    verb, other = ("averaged", "energy") if quantity == "power" else ("summed", "power")
    state.transform_curves(aggregate_intervals, n_points, new_grid, verb)
    text = f"Readings are {verb} over {format_duration(step)}, as {quantity or 'energy'}"
    text += "." if quantity else ": their unit is unknown."
    state.curves = add_decision(
        state.curves, text, Option("quantity", other), is_notice=not quantity
    )


def check_uniform_step(curves: Curves, grid: TimeGrid) -> None:
    """Reject a meter whose step is coarser than that of `grid`, in all or part of its span."""
    n_points = curves.values.shape[-1]
    n_channels = math.prod(curves.values.shape[1:-1])
    for rows in iter_row_batches(0, len(curves), n_channels * n_points):
        if coarse_row := next(iter_coarse_rows(curves.values[rows].reshape(-1, n_points)), None):
            row = rows.start + coarse_row[0] // n_channels
            strides = np.unique(coarse_row[2]).tolist()
            name = f"row {row}" if curves.ids is None else quote_text(curves.ids[row])
            common_step = format_duration(grid.step * math.lcm(*strides[:MAX_COMBINED_STEPS]))
            raise InputError(
                t"the meters have different steps: {name} is read every "
                t"{format_duration(grid.step * strides[-1])}, and the finest step is "
                t"{format_duration(grid.step)}. Pass {Option('step', common_step)} to unify them."
            )


def find_constant_intervals(intervals: Array, min_run_length: int) -> Array:
    """Return a mask of the intervals in runs of at least `min_run_length` equal ones."""
    run_lengths = np.diff(np.flatnonzero(np.diff(intervals, prepend=-1)), append=len(intervals))
    return np.repeat(run_lengths >= min_run_length, run_lengths)


def _distribute_coarse_readings(batch: Array, quantity: str | None) -> Array:
    """Divide each coarse reading among the points that it covers or, if it is power, repeat it."""
    result = np.array(batch)
    for row, points, strides in iter_coarse_rows(batch):
        if quantity is None and strides.min() < strides.max():
            raise OptionError(
                t"{Option('quantity')} is required: a meter changes its step, and the unit of its "
                t"readings is unknown. Pass {Option('quantity', 'energy')} to sum them, or "
                t"{Option('quantity', 'power')} to average them."
            )
        widths = np.minimum(strides, np.diff(points, append=batch.shape[1]))
        offsets = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths, widths)
        values = np.repeat(batch[row, points] / (1 if quantity == "power" else strides), widths)
        result[row, np.repeat(points, widths) + offsets] = values
    return result


def iter_coarse_rows(batch: Array) -> Iterator[tuple[int, Array, Array]]:
    """Yield each row with a coarser step, its readings' indices, and the stride at each."""
    is_missing = np.isnan(batch)
    if not is_missing.any():
        return
    is_isolated = is_missing[:, :-2] & ~is_missing[:, 1:-1] & is_missing[:, 2:]
    for row in np.flatnonzero(np.count_nonzero(is_isolated, axis=1) >= 2).tolist():
        points = np.flatnonzero(~is_missing[row])
        intervals = np.diff(points)
        run_length = min(max(len(intervals) // 2, MIN_CONSTANT_RUN_LENGTH), CONSTANT_RUN_LENGTH)
        regular = np.flatnonzero(find_constant_intervals(intervals, run_length))
        if len(regular) and intervals[regular].max() > 1:
            latest = np.searchsorted(regular, np.arange(len(points)), side="right") - 1
            yield row, points, intervals[regular[np.maximum(latest, 0)]]
