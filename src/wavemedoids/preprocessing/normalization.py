"""The options that interpret parsed curves without copying them: axes, times, unit and lengths."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np

from wavemedoids.data import Curves, TimeGrid
from wavemedoids.data.curves import add_decision
from wavemedoids.data.time_grid import MONDAY, format_duration, format_time
from wavemedoids.data.units import get_quantity
from wavemedoids.data.views import RowView, is_cheap_to_sample, read_rows
from wavemedoids.distances.shapes import CHANNELS_LAST_AXES
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.preprocessing.imputation import SHORT_GAP_POINTS
from wavemedoids.preprocessing.options import PreprocessingOptions, parse_time
from wavemedoids.preprocessing.resampling import get_curve_lengths
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import convert_to_float

PADDING_SAMPLE_SIZE = 64  # rows that are read before all are scanned for padding


def normalize_curves(curves: Curves, options: PreprocessingOptions) -> Curves:
    """Return curves with channels before points, and `lengths` only if they differ."""
    curves = _set_grid(_order_axes(curves, options.channel_axis), options)
    if curves.unit and options.unit not in (None, curves.unit):
        text = (
            f"The input's unit is {curves.unit}; its values are read, unscaled, as {options.unit}."
        )
        curves = add_decision(replace(curves, quantity=None), text, Option("unit"), is_notice=True)
    unit = options.unit or curves.unit
    lengths = curves.lengths
    n_points = curves.values.shape[-1]
    if lengths is None and not (curves.grid or curves.read_options or options.resample):
        lengths = find_padded_lengths(curves)
    if lengths is not None and (lengths == n_points).all():
        lengths = None
    quantity = options.quantity or curves.quantity or get_quantity(unit)
    return replace(curves, unit=unit, quantity=quantity, lengths=lengths)


def measure_lengths(curves: Curves) -> Array:
    """Return each curve's number of points up to its last reading in any channel."""
    batches = iter_row_batches(0, len(curves), math.prod(curves.values.shape[1:]))
    return np.concatenate([_measure_rows(curves, rows) for rows in batches])


def _measure_rows(curves: Curves, rows: slice | Array) -> Array:
    *channel_shape, n_points = curves.values.shape[1:]
    batch = convert_to_float(read_rows(curves.values, rows)).reshape(-1, n_points)
    lengths = np.full(len(batch), n_points)
    is_short = np.isnan(batch[:, -1])
    lengths[is_short] = get_curve_lengths(batch[is_short])
    lengths = lengths.reshape(-1, math.prod(channel_shape)).max(axis=1)
    return np.where(lengths, lengths, n_points)  # A curve without readings is a gap.


def find_padded_lengths(curves: Curves) -> Array | None:
    """Return the curves' lengths if NaN at their ends is padding, and None if it is gaps."""
    n_curves, n_points = len(curves), curves.values.shape[-1]
    sample_rows = np.arange(0, n_curves, n_curves // PADDING_SAMPLE_SIZE + 1)
    if curves.labels is None and not (
        is_cheap_to_sample(curves.values) and (_measure_rows(curves, sample_rows) < n_points).any()
    ):
        return None
    lengths = measure_lengths(curves)
    n_padded = np.count_nonzero(lengths < n_points)
    if curves.labels is None:  # Among meters, some just end early, and are excluded.
        is_padded = 2 * n_padded > n_curves and len(np.union1d(lengths, n_points)) > 2
    else:
        is_padded = 4 * n_padded > n_curves or n_points - lengths.min() > SHORT_GAP_POINTS
    return lengths if is_padded else None


def describe_lengths(curves: Curves) -> str:
    """Return a sentence on the range of `curves.lengths`."""
    assert curves.lengths is not None
    shortest = curves.lengths.min()
    longest = curves.lengths.max()
    return f"The curves have unequal lengths, from {shortest} to {longest} points."


def _order_axes(curves: Curves, channel_axis: int | None) -> Curves:
    """Drop an axis of size 1 from 3-D values, or move their channels before the points."""
    values, shape = curves.values, curves.values.shape[1:]
    has_known_axes = curves.read_options or curves.channels or curves.lengths is not None
    if len(shape) == 2 and 1 in shape:
        size = math.prod(shape)
        values = RowView(values, (size,), lambda batch, _: batch.reshape(len(batch), size))
    elif len(shape) == 2 and channel_axis in CHANNELS_LAST_AXES and not has_known_axes:
        values = RowView(values, shape[::-1], lambda batch, _: batch.swapaxes(1, 2))
    elif len(shape) == 2 and shape[0] > shape[1] and channel_axis is None and not has_known_axes:
        text = f"The array is read as {shape[0]:,} channels of {shape[1]:,} points."
        curves = add_decision(curves, text, Option("channel_axis", -1), is_notice=True)
    if curves.channels and len(curves.channels) != math.prod(values.shape[1:-1]):
        raise InputError(f"There are {len(curves.channels)} channel names for the shape {shape}.")
    return replace(curves, values=values)


def _set_grid(curves: Curves, options: PreprocessingOptions) -> Curves:
    """Date the points by `grid_start` and `grid_step`."""
    start = parse_time("grid_start", options.grid_start)
    step = options.get_duration("grid_step")
    grid = curves.grid
    option = Option("grid_start" if start else "grid_step")
    if not (start or step) or option.name in curves.read_options:
        return curves
    if grid and (
        step not in (None, grid.step) or (start and grid.has_dates and start != grid.start)
    ):
        raise OptionError(
            t"{option} conflicts with the input, which has a point every "
            t"{format_duration(grid.step)} from {format_time(grid.start)}."
        )
    if grid and (grid.has_dates or curves.per or not start):
        return curves
    if not (step := grid.step if grid else step):
        raise OptionError(t"{Option('grid_step')} is required with {option}, for example 30min.")
    grid = TimeGrid(start or MONDAY, step, has_dates=start is not None)
    if (datetime.max - grid.start) // step < curves.values.shape[-1]:
        raise OptionError(t"{Option('grid_step')} must not put a point after the year 9999.")
    first = format_time(start) if start else "midnight"
    text = f"The points are dated from {first}, every {format_duration(step)}."
    return add_decision(replace(curves, grid=grid, lengths=None), text, Option("grid_start"))
