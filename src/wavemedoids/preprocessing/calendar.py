"""The selection of days by weekday and month. The days that are left out are not gaps."""

from dataclasses import replace
from typing import Any

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.data.calendar_filter import ALL_WEEKDAYS, CalendarFilter
from wavemedoids.data.curves import count_imputed_points, get_row_fields, unpack_imputed_mask
from wavemedoids.data.segment_dates import has_segment_dates, parse_segment_dates
from wavemedoids.data.time_grid import format_duration
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.preprocessing.base import PreprocessingState
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array

NOTE = "on selected days"


def restore_skipped_days(state: PreprocessingState) -> None:
    """Insert the days that the grid's calendar skips as gaps, for stages that need a fixed step."""
    curves, grid = state.curves, state.curves.grid
    assert grid is not None
    points = grid.get_step_counts(state.n_points)

    def insert_gaps(batch: Array) -> Array:
        result = np.full((len(batch), points[-1] + 1), np.nan, batch.dtype)
        result[:, points] = batch
        return result

    state.transform_curves(insert_gaps, int(points[-1]) + 1, replace(grid, calendar=None), NOTE)
    state.curves = replace(state.curves, description=curves.description)


def select_days(state: PreprocessingState, calendar: CalendarFilter) -> None:
    """Keep the points of whole meters, or the daily or weekly curves, that `calendar` selects."""
    curves = state.curves
    option = Option("months" if calendar.weekdays == ALL_WEEKDAYS else "days")
    is_segmented = has_segment_dates(curves, curves.per)
    grid = state.require_grid(option, needs_dates=not is_segmented)
    if grid.points_per_day is None:
        raise OptionError(
            t"{option} needs a step that divides a day; got {format_duration(grid.step)}."
        )
    if not is_segmented:
        _select_points(state, grid, calendar)
        return
    offsets = np.array(calendar.weekdays if curves.per == "week" else [0], "timedelta64[D]")
    _select_segments(state, calendar, offsets)
    if curves.per == "week":
        _select_points(state, grid, CalendarFilter(calendar.weekdays))


def _select_points(state: PreprocessingState, grid: TimeGrid, calendar: CalendarFilter) -> None:
    times = grid.get_times(state.n_points)
    mask = calendar.contains(times)
    if mask.all():
        return
    if not mask.any():
        raise _create_empty_error(grid.format_span(state.n_points))
    grid = grid.shift_start(int(mask.argmax()))
    times = times[mask]
    # Months break the weekly period, so the grid omits them if they leave one unbroken span.
    weekly = None if calendar.weekdays == ALL_WEEKDAYS else CalendarFilter(calendar.weekdays)
    is_unbroken = replace(grid, calendar=weekly).get_time(len(times) - 1) == times[-1].item()
    grid = replace(grid, calendar=weekly if is_unbroken else calendar)
    bits = state.curves.imputed_bits
    if bits is not None:  # Weekly curves keep the values that were imputed from their meter.
        slices = iter_row_batches(0, len(bits), state.n_points)
        masks = (unpack_imputed_mask(bits[rows], len(mask)) for rows in slices)
        selected_bits = state.store.concatenate_batches(
            np.packbits(m[..., mask], axis=-1) for m in masks
        )
        state.counts["filled"] -= count_imputed_points(bits) - count_imputed_points(selected_bits)
    state.transform_curves(lambda batch: batch[:, mask], len(times), grid, NOTE)
    if bits is not None:
        state.curves = replace(state.curves, imputed_bits=selected_bits)


def _select_segments(state: PreprocessingState, calendar: CalendarFilter, offsets: Array) -> None:
    """Keep the segments whose days at all `offsets` from their first day are selected."""
    curves, concatenate = state.curves, state.store.concatenate_batches
    assert curves.ids is not None
    slices = list(iter_row_batches(0, len(curves), state.n_points))
    dates = (parse_segment_dates(curves.ids[rows])[:, np.newaxis] + offsets for rows in slices)
    mask = concatenate(calendar.contains(batch).all(axis=1) for batch in dates)
    if mask.all():
        return
    if not mask.any():
        raise _create_empty_error(f"no whole {curves.per} among them")
    fields: dict[str, Any] = {
        name: concatenate(np.asarray(array[rows])[mask[rows]] for rows in slices)
        for name, array in (get_row_fields(curves) | {"values": curves.values}).items()
    }
    if curves.imputed_bits is not None:
        n_removed = count_imputed_points(curves.imputed_bits) - count_imputed_points(
            fields["imputed_bits"]
        )
        state.counts["filled"] -= n_removed
    state.curves = replace(curves, description=f"{curves.description}, {NOTE}", **fields)


def _create_empty_error(content: str) -> OptionError:
    return OptionError(
        t"{Option('days')} and {Option('months')} select no readings: the input has {content}. "
        t"A model's own apply unless you pass others."
    )
