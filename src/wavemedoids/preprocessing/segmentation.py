"""Cropping to a time window, and segmentation into daily or weekly curves."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.data.curves import get_ids
from wavemedoids.data.time_grid import DAY, WEEK, format_duration
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.parallel.storage import SpillBuffer
from wavemedoids.preprocessing.base import (
    PreprocessingState,
    count_readings_outside,
    get_period_offset,
)
from wavemedoids.preprocessing.imputation import GapImputer
from wavemedoids.preprocessing.options import PreprocessingOptions
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.text_arrays import to_fixed_width
from wavemedoids.utils.types import Array


def get_window_indices(
    grid: TimeGrid, n_points: int, options: PreprocessingOptions
) -> tuple[int, int]:
    """Return the half-open range of the points between `options.start` and `options.end`."""
    start, end = options.window
    first = max(0, grid.get_point_index(start)) if start else 0
    stop = min(n_points, grid.get_point_index(end)) if end else n_points
    if stop - first < 2:
        raise OptionError(
            t"{Option('start')} and {Option('end')} leave fewer than 2 points: the readings run "
            t"from {grid.format_span(n_points)}."
        )
    return first, stop


def crop_to_window(state: PreprocessingState) -> None:
    """Drop the points outside the options' window."""
    grid = state.require_grid(Option("start" if state.options.start else "end"))
    first, stop = get_window_indices(grid, state.n_points, state.options)

    def crop_batch(batch: Array) -> Array:
        state.counts["unrequested"] += count_readings_outside(batch, first, stop)
        return batch[:, first:stop]

    if stop - first < state.n_points:
        state.transform_curves(
            crop_batch, stop - first, grid.shift_start(first), "cut to the window"
        )


def segment_curves(state: PreprocessingState) -> None:
    """Impute each meter, and split it into days or weeks from its first reading to its last."""
    curves, per = state.curves, state.options.per
    grid = state.require_grid(Option("per", per))
    period = DAY if per == "day" else WEEK
    n_points, remainder = divmod(period, grid.step)
    if remainder or n_points < 2:
        raise OptionError(
            t"{Option('per', per)} needs a step that divides a {per} into 2 or more points; "
            t"got {format_duration(grid.step)}."
        )
    offset = get_period_offset(grid, period)
    padding = (offset, -(offset + state.n_points) % n_points)
    imputer = GapImputer.from_options(state.options, grid)
    n_channels = math.prod(state.channel_shape)
    row_shape = (*state.channel_shape, n_points)
    origins: list[Array] = []  # (meter row, period index) of each segment

    def split_periods(channels: Array) -> Array:
        """Return the view of shape (n_meters, n_periods, n_channels, n_points)."""
        periods = channels.reshape(len(channels) // n_channels, n_channels, -1, n_points)
        return periods.swapaxes(1, 2)

    def iter_segments() -> Iterator[Array]:
        for rows, batch in state.iter_batches():
            batch = np.pad(batch, ((0, 0), padding), constant_values=np.nan)
            raw, imputed = split_periods(batch), split_periods(imputer.fill_gaps(batch))
            is_missing = np.isnan(raw)
            n_missing = is_missing.sum(axis=3)
            has_readings = n_missing.min(axis=2) < n_points
            in_span = np.maximum.accumulate(has_readings, axis=1)
            in_span &= np.maximum.accumulate(has_readings[:, ::-1], axis=1)[:, ::-1]
            in_span[~has_readings.any(axis=1), 0] = True  # A meter with no readings keeps one row.
            # An incomplete segment keeps its gaps, so that it is excluded when it is read.
            is_complete = n_missing.max(axis=2) <= imputer.max_missing * n_points
            is_complete &= ~np.isnan(imputed).any(axis=(2, 3))
            is_imputed = is_missing & is_complete[..., None, None]
            is_imputed = is_imputed[in_span].reshape(-1, *row_shape)
            state.counts["filled"] += int(np.count_nonzero(is_imputed))
            bit_batches.append(np.packbits(is_imputed, axis=-1))
            origins.append(np.argwhere(in_span) + np.array([rows.start, 0]))
            segments = np.where(is_complete[..., None, None], imputed, raw)
            yield segments[in_span].reshape(-1, *row_shape)

    concatenate = state.store.concatenate_batches
    with SpillBuffer[Array]() as bit_batches:
        values = concatenate(iter_segments())
        imputed_bits = concatenate(bit_batches) if state.counts["filled"] else None
    meter_rows, periods = np.concatenate(origins).T
    grid = replace(grid.shift_start(-offset), has_dates=False)
    ids = get_ids(curves)
    suffixes = np.array([f"/{(grid.start + i * period).date()}" for i in range(periods.max() + 1)])
    texts = to_fixed_width(ids)
    labels = curves.labels
    meters = texts if ids.dtype.kind == "T" else ids
    slices = list(iter_row_batches(0, len(meter_rows), texts.itemsize))
    state.curves = replace(
        curves,
        values=values,
        imputed_bits=imputed_bits,
        ids=concatenate(np.strings.add(texts[meter_rows[s]], suffixes[periods[s]]) for s in slices),
        labels=None if labels is None else concatenate(labels[meter_rows[s]] for s in slices),
        meters=concatenate(meters[meter_rows[s]] for s in slices),
        grid=grid,
        per=per,
        description=f"{curves.description}, cut per {per}",
    )
