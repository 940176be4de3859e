"""The second stage for tables of readings: a row per meter, a column per time, NaN for gaps."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np

from wavemedoids._kernels import pivot as kernel
from wavemedoids.data import Curves, TimeGrid
from wavemedoids.data.time_grid import format_duration, format_time
from wavemedoids.exceptions import InputError, Message, Option, OptionError
from wavemedoids.preprocessing.imputation import GapImputer
from wavemedoids.preprocessing.irregular import grid_irregular_readings
from wavemedoids.preprocessing.options import MAX_POINTS
from wavemedoids.preprocessing.resampling import iter_coarse_rows
from wavemedoids.preprocessing.segmentation import get_window_indices
from wavemedoids.readers.context import ReadContext
from wavemedoids.readers.duplicates import Placement, find_repeatable_points, resolve_duplicates
from wavemedoids.readers.header_words import matches_role
from wavemedoids.readers.inference.channels import sum_channels
from wavemedoids.readers.inference.interval_ends import get_initial_step
from wavemedoids.readers.inference.series import VALUE_NAME, plan_series
from wavemedoids.readers.inference.time_step import (
    OFF_GRID,
    OUTSIDE,
    STRAY,
    IrregularTimesError,
    find_common_window,
    infer_time_grid,
)
from wavemedoids.readers.periods import read_periods
from wavemedoids.readers.reading_encoder import locate_key
from wavemedoids.readers.readings import (
    FIRST_POINT,
    LAST_POINT,
    N_READINGS,
    ReadingBatch,
    collect_readings,
    reduce_spans,
)
from wavemedoids.readers.series_keys import tabulate_series
from wavemedoids.readers.sources import TableInput
from wavemedoids.readers.timestamps import DAY, MIN_TIME, NO_TIME, sort_distinct, to_datetime
from wavemedoids.readers.wall_clock import TimeKeys, Timeline
from wavemedoids.utils.formatting import format_count, format_name_list, quote_text
from wavemedoids.utils.types import Array

MAX_CELLS_PER_READING = 200  # in a grid of more than SMALL_GRID_CELLS
SMALL_GRID_CELLS = 2_000_000
MAX_OFF_GRID_READINGS = 5  # of one meter, or a tenth of its readings
DROP_CAUSES = {"stray": STRAY, "off_grid": OFF_GRID, "outside_window": OUTSIDE}
UNREQUESTED = -4  # the point of a time outside the window that the options request


def read_readings(source: TableInput, context: ReadContext) -> Curves:
    """Read tables of readings, and put them on one grid. Collective."""
    pivot, options = _Pivot(source, context), context.options.preprocessing
    try:
        curves = pivot.grid_irregular() if options.is_irregular else pivot.grid_regular()
    except IrregularTimesError:
        if not (options.registers and options.step):
            raise
        curves = pivot.grid_irregular()  # a register that is logged when it changes
    channels = pivot.plan.channels if curves.values.ndim == 3 else None
    return replace(curves, unit=curves.unit or pivot.plan.unit, channels=channels)


class _Pivot:
    """The parsed readings of an input, with the meter and the time of each. Collective."""

    def __init__(self, source: TableInput, context: ReadContext) -> None:
        self.source, self.context, self.options = source, context, context.options.preprocessing
        self.readings = readings = collect_readings(source, context)
        self.keys = TimeKeys(
            readings.time_keys, context, partial(locate_key, source, context, "times")
        )
        self.rows = np.zeros(sum(map(len, readings.series_keys.values())), np.int64)
        written = np.where(self.keys.written > NO_TIME, self.keys.written - MIN_TIME, STRAY)
        spans, counts = readings.summarize(self.rows, written, context)
        self._written, self._written_spans = written, spans
        self.keys.check_valid(counts[:, 0])
        self.series, order = tabulate_series(
            readings.series_keys,
            spans,
            partial(_infer_step, self.keys.written, counts[:, 0]),
            source,
            context,
        )
        self.plan = plan_series(self.series, context.options, context.log)
        self.rows, self.scales = np.full(len(spans), -1), np.ones(len(spans))
        self.rows[order], self.scales[order] = self.plan.rows, self.plan.scales
        if (self.plan.rows < 0).any():
            counts = readings.summarize(self.rows, written, context)[1]
        self.counts, self.is_used = counts[:, 0], counts.any(axis=1) & (self.keys.written > NO_TIME)
        self.n_sources = self.plan.signs.shape[1]
        self.keys.resolve_zones(self.is_used)

    def grid_regular(self) -> Curves:
        """Infer the step and the window, and store each reading in its cell."""
        timeline = self.keys.build_timeline(self.counts, self.is_used)
        has_coarse_ends = timeline.convention == "end" and bool(self.options.step)
        n_lead = 0
        if has_coarse_ends:  # The first reading may cover several points.
            n_lead = get_initial_step(sort_distinct(timeline.points[timeline.points >= 0]), 1) - 1
        points = np.where(timeline.points < 0, timeline.points, timeline.points + n_lead)
        grid = TimeGrid(
            to_datetime(timeline.start - n_lead * timeline.step),
            timedelta(milliseconds=timeline.step),
        )
        points, first, n_points = self._select_window(grid, points, n_lead)
        grid = grid.shift_start(first)
        quality_counts = self._count_dropped(points)
        self._check_density(grid, n_points, int(self.counts[points >= 0].sum()))

        shape = _get_shape(len(self.plan.ids), self.n_sources, n_points)
        values = self.context.allocate_shared_array(shape, self.options.dtype or np.float64)
        matrix = values.reshape(-1, n_points)
        quality_counts += self._scatter_readings(matrix, points, timeline, grid)
        if has_coarse_ends:
            self.context.map_rows(lambda rows: _move_coarse_readings(matrix[rows]), matrix)
        if not np.array_equal(self.plan.signs, np.eye(self.n_sources)):
            values = self._sum_channels(values.reshape(-1, self.n_sources, n_points))
        self.context.communicator.check_errors()  # Wait for the writes of the other ranks.
        curves = Curves(values, self.plan.ids, faults=dict(quality_counts))
        if not self.keys.has_dates:
            return curves
        zone = self.keys.find_clock_zone(self.is_used)
        return replace(curves, grid=grid, timestamps=timeline.convention, timezone=zone)

    def grid_irregular(self) -> Curves:
        """Gather all readings in memory, to fold, bin or interpolate them."""
        if self.n_sources > 1:
            raise OptionError(t"{Option('channel')} must select one channel of irregular readings.")
        days = (
            self.keys.convert_times(self.is_used)[0] / DAY
            if self.keys.has_dates
            else self.keys.get_index_numbers()
        )

        def expand_batch(batch: ReadingBatch) -> tuple[Array, ...]:
            series_codes, time_codes, values = batch.broadcast_codes()
            series, times = batch.series_indices[series_codes], batch.time_indices[time_codes]
            mask = (self.rows[series] >= 0) & self.is_used[times] & ~np.isnan(values)
            return (
                self.rows[series[mask]],
                days[times[mask]],
                values[mask] * self.scales[series[mask]],
            )

        gathered = self.context.communicator.allgather(
            self.context.map_batches(expand_batch, self.readings.loaders)
        )
        rows, times, values = map(
            np.concatenate, zip(*(p for each in gathered for p in each), strict=True)
        )
        if not len(values):
            raise InputError("no column holds readings.")
        names = self.series.get_values(VALUE_NAME)
        is_magnitude = not names or matches_role(names[0], "magnitude")
        options = self.options
        if isinstance(options.periods, str | os.PathLike):
            options = replace(options, periods=read_periods(options.periods))
        return grid_irregular_readings(
            self.plan.ids, rows, times, values, options, self.keys.has_dates, is_magnitude
        )

    def _measure_spans(self, points: Array) -> Array:
        """Return each series' span in points. Written times in the same order save a pass."""
        indices = np.flatnonzero(self.counts)
        indices = indices[np.argsort(self._written[indices])]
        if (np.diff(points[indices], prepend=0) < 0).any():
            return self.readings.summarize(self.rows, points, self.context)[0]
        spans, self._written_spans = self._written_spans, np.empty(0)
        is_read = (self.rows >= 0) & (spans[:, N_READINGS] > 0)
        for column in (FIRST_POINT, LAST_POINT):
            positions = np.searchsorted(self._written[indices], spans[is_read, column])
            spans[is_read, column] = points[indices[positions]]
        return spans

    def _select_window(self, grid: TimeGrid, points: Array, n_lead: int) -> tuple[Array, int, int]:
        """Return the points within the window, its first point, and its number of points."""
        spans, options = self._measure_spans(points), self.options
        meters = np.where(self.rows >= 0, self.rows // self.n_sources, len(self.plan.ids))
        spans = reduce_spans(spans, meters, len(self.plan.ids) + 1)[:-1]  # The last is unselected.
        firsts, lasts, n_on_grid, n_off_grid, _ = spans.T
        if (is_off_grid := n_off_grid > np.maximum(MAX_OFF_GRID_READINGS, n_on_grid / 10)).any():
            raise IrregularTimesError(
                t"meter {quote_text(self.plan.ids[is_off_grid.argmax()])} is read at other times "
                t"than the rest, whose step is {format_duration(grid.step)}. Pass {Option('bin')} "
                t"to average irregular readings over equal intervals, or round its timestamps."
            )
        if not self.keys.has_dates:
            return points, 0, int(lasts.max()) + 1
        first, stop = get_window_indices(grid, int(lasts.max()) + 1, options)
        points = np.where((points < 0) | ((points >= first) & (points < stop)), points, UNREQUESTED)
        start, end = options.window
        keeps_span = self.context.options.keeps_full_span or self.context.options.is_covariate_table
        is_present = (lasts >= first) & (firsts < stop)
        if not (options.per or (start and end) or keeps_span) and is_present.any():
            firsts = np.where(firsts <= n_lead, 0, firsts)
            firsts = np.full(is_present.sum(), first) if start else firsts[is_present]
            lasts = np.full(is_present.sum(), stop - 1) if end else lasts[is_present]
            max_gap = GapImputer.from_options(options, grid).max_gap
            try:
                first, last = find_common_window(firsts, lasts, max_gap)
            except InputError as error:
                raise InputError(
                    t"{error}{self._explain_file_meters(self.plan.rows >= 0)}"
                ) from None
            stop = last + 1
        inside = np.where((points >= first) & (points < stop), points - first, OUTSIDE)
        return np.where(points < 0, points, inside), first, stop - first

    def _count_dropped(self, points: Array) -> Counter[str]:
        """Count the readings that have no point, and stop if they are the majority."""
        counts = Counter(
            {name: int(self.counts[points == code].sum()) for name, code in DROP_CAUSES.items()}
        )
        counts["dropped"], log = counts.total(), self.context.log
        if n_unrequested := int(self.counts[points == UNREQUESTED].sum()):
            counts["unrequested"] = n_unrequested
            log.record(
                f"Left out {format_count(n_unrequested, 'reading')} outside the requested window"
            )
        if counts["outside_window"]:
            log.record("The window is the one that most meters cover", Option("start"))
        if counts["dropped"] > (n_kept := int(self.counts[points >= 0].sum())):
            raise InputError(
                t"the window that most meters cover would drop {counts['dropped']:,} of "
                t"{counts['dropped'] + n_kept:,} readings. Choose one with {Option('start')} and "
                t"{Option('end')}, or compare days with {Option('per', 'day')}."
            )
        return +counts

    def _check_density(self, grid: TimeGrid, n_points: int, n_readings: int) -> None:
        n_meters = len(self.plan.ids)
        max_cells = max(SMALL_GRID_CELLS, MAX_CELLS_PER_READING * n_readings)
        is_sparse_register = self.options.registers and self.options.step and self.n_sources == 1
        if is_sparse_register:
            max_cells = 2 * n_readings
        if n_points > MAX_POINTS or n_meters * n_points > max_cells:
            times = f", every {format_duration(grid.step)} from {grid.format_span(n_points)}"
            raise IrregularTimesError(
                t"{n_readings:,} readings would make {n_meters:,} curves of {n_points:,} points"
                t"{times if self.keys.has_dates else ''}. The limits are {MAX_POINTS:,} points, "
                t"and {MAX_CELLS_PER_READING} per reading. Check for wrong timestamps, or pass "
                t"{Option('start')} and {Option('end')}, or {Option('bin')} if they are irregular."
            )

    def _scatter_readings(
        self, matrix: Array, points: Array, timeline: Timeline, grid: TimeGrid
    ) -> Counter[str]:
        """Store the readings in any order. Fewer filled cells than readings mean duplicates."""
        context, rows, scales = self.context, self.rows, self.scales
        loaders = context.copy_to_all_nodes(self.readings.loaders)

        def scatter_batch(batch: ReadingBatch) -> None:
            series, times = batch.series_indices, batch.time_indices
            kernel.scatter_readings(
                *batch.broadcast_codes(), rows[series], points[times], scales[series], matrix
            )

        def create_conflict(row: int, point: int, low: float, high: float) -> InputError:
            meter = row // self.n_sources
            time = format_time(grid.get_time(point)) if self.keys.has_dates else f"point {point}"
            return InputError(
                t"meter {quote_text(self.plan.ids[meter])} has conflicting readings at {time}: "
                t"{low!s} and {high!s}.{self._explain_conflict(row)}"
            )

        def count_gaps_per_point(block: slice) -> Array:
            return np.isnan(matrix[block]).sum(axis=0, dtype=np.int32)

        context.map_rows(lambda block: matrix[block].fill(np.nan), matrix)
        context.map_batches(scatter_batch, loaders)
        n_gaps = sum(
            context.map_rows(lambda block: np.count_nonzero(np.isnan(matrix[block])), matrix)
        )
        if matrix.size - n_gaps == self.counts[points >= 0].sum():
            return Counter()
        n_readings = np.bincount(points[points >= 0], self.counts[points >= 0], matrix.shape[1])
        n_excess = n_readings - len(matrix) + sum(context.map_rows(count_gaps_per_point, matrix))
        is_repeatable = find_repeatable_points(self.keys, timeline, points, n_excess > 0)
        placement = Placement(loaders, rows, scales, points)
        return resolve_duplicates(
            matrix,
            placement,
            n_excess,
            is_repeatable,
            timeline.clock_offsets,
            create_conflict,
            context,
        )

    def _explain_conflict(self, row: int) -> Message:
        """Name what may tell the readings of a row apart."""
        mask = self.plan.rows == row
        for name, column in self.series.qualifiers.items():
            if name != VALUE_NAME and len(values := np.unique(column[mask]).tolist()) > 1:
                choices = f"Column {quote_text(name)} has {format_name_list(values)}"
                return t" {choices}: choose one with {Option('channel')}."
        if self.source.first.layout.kind == "columns" and len(self.source.sources) > 1:
            return (
                t" Each column is read as a meter. If each file is a meter and its columns are "
                t"channels, choose with {Option('channel')}."
            )
        return self._explain_file_meters(mask)

    def _explain_file_meters(self, mask: Array) -> Message:
        """Say so if the series in `mask` have the names of their files as ids."""
        ids = self.plan.ids[self.plan.rows[mask] // self.n_sources]
        if (self.series.is_named_by_file[mask] & (self.series.meters[mask] == ids)).all():
            return t" No column names meters, so each file is one: see {Option('meter_column')}."
        return ""

    def _sum_channels(self, values: Array) -> Array:
        signs = self.plan.signs
        shape = _get_shape(len(values), len(signs), values.shape[-1])
        result = self.context.allocate_shared_array(shape, values.dtype)

        def sum_rows(rows: slice) -> None:
            sums = np.stack([sum_channels(values[rows], each) for each in signs], axis=1)
            result[rows] = sums.reshape(-1, *shape[1:])

        self.context.map_rows(sum_rows, values)
        return result


def _infer_step(times: Array, counts: Array) -> int | None:
    with suppress(InputError):
        return infer_time_grid(times, counts)[1]
    return None


def _get_shape(n_rows: int, n_channels: int, n_points: int) -> tuple[int, ...]:
    return (n_rows, n_points) if n_channels == 1 else (n_rows, n_channels, n_points)


def _move_coarse_readings(matrix: Array) -> None:
    """Move each reading that ends an interval of several points to the first of them."""
    reversed_rows = matrix[:, ::-1]  # in which ends are starts
    for row, points, strides in list(iter_coarse_rows(reversed_rows)):
        widths = np.minimum(strides, np.diff(points, append=matrix.shape[1]))
        readings, reversed_rows[row, points] = reversed_rows[row, points], np.nan
        reversed_rows[row, points + widths - 1] = readings
