"""The readings of whole meters, also of an input that was segmented per day or week."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from wavemedoids.data import CurveBatch, CurveMetadata, CurveSource
from wavemedoids.data.segment_dates import has_segment_dates, parse_segment_dates
from wavemedoids.data.source import fill_padding
from wavemedoids.data.time_grid import DAY
from wavemedoids.preprocessing.base import get_period_offset
from wavemedoids.preprocessing.options import MAX_POINTS
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer

ASSUMED_DAY_LENGTH = 96  # points, if the length of a day is unknown


class MeterView:
    """The first channel of a source, with one meter per row.

    The meters have `n_points` points on `grid`, and their ids are in `metadata`. A day has
    `day_length` points, and the first point has the index `offset` in its day.
    """

    def __init__(self, source: CurveSource, points_per_day: int | None) -> None:
        self._source, schema = source, source.schema
        if points_per_day is not None:
            points_per_day = min(check_integer("points_per_day", points_per_day), MAX_POINTS)
        self.n_meters, self.n_points, self.grid = schema.n_curves, schema.n_points, schema.grid
        self.day_length = points_per_day or ASSUMED_DAY_LENGTH
        self.offset = 0
        self.metadata = source.metadata
        self.is_day_known = bool(points_per_day or self.grid)
        if self.grid:
            self.day_length = max(1, round(DAY / self.grid.step))
            self.offset = get_period_offset(self.grid, DAY) % self.day_length

    def read_readings(self, meters: slice) -> tuple[Array, Array | int]:
        """Return the readings, with NaN for the missing ones, and each meter's count of points."""
        return self._read_rows(meters), self.n_points

    def read_sample(self, meters: Array) -> Array:
        """Return the readings of the meters with the indices `meters`."""
        return self._read_rows(meters)

    def _read_rows(self, rows: slice | Array) -> Array:
        return get_readings(self._source.read_batch(rows, check_finite=False))


class SegmentedMeterView(MeterView):
    """Meters that are reassembled from their consecutive segments, on one axis of dates.

    `row_bounds` has the first row of each meter, and then the number of rows.
    """

    def __init__(self, source: CurveSource) -> None:
        super().__init__(source, None)
        names, n_rows = source.metadata.meters, source.schema.n_curves
        assert names is not None and self.grid is not None
        starts = [np.zeros(1, np.intp)]
        for rows in iter_slices(1, n_rows, ROW_BATCH_SIZE):
            is_start = names[rows] != names[rows.start - 1 : rows.stop - 1]
            starts.append(rows.start + np.flatnonzero(is_start))
        self.row_bounds = np.concatenate([*starts, [n_rows]])
        self.n_meters = len(self.row_bounds) - 1
        ids = np.asarray(names[self.row_bounds[:-1]])
        self.metadata = CurveMetadata(ids, None, None, source.metadata.description)
        first_date, last_date = self._find_date_range()
        n_days = (last_date - first_date).astype(int) + self.n_points // self.day_length
        self._first_date, self.n_points = first_date, int(n_days) * self.day_length
        start = datetime.combine(first_date.item(), self.grid.start.time())
        self.grid = replace(self.grid, start=start, has_dates=True, calendar=None)

    def read_readings(self, meters: slice) -> tuple[Array, Array | int]:
        """Return the readings, with NaN for the missing ones, and each meter's count of points."""
        bounds = self.row_bounds[meters.start : meters.stop + 1]
        rows = slice(bounds[0], bounds[-1])
        row_counts = np.diff(bounds)
        segments = self._read_rows(rows)
        days = segments.reshape(len(segments), -1, self.day_length)
        first_days = (self._read_dates(rows) - self._first_date).astype(int)
        readings = np.full((len(row_counts), self.n_points), np.nan, segments.dtype)
        owners = np.repeat(np.arange(len(row_counts)), row_counts)[:, np.newaxis]
        day_indices = first_days[:, np.newaxis] + np.arange(days.shape[1])
        readings.reshape(len(readings), -1, self.day_length)[owners, day_indices] = days
        return readings, row_counts * segments.shape[1]

    def read_sample(self, meters: Array) -> Array:
        """Return the readings of the meters with the indices `meters`."""
        return np.concatenate([self.read_readings(slice(i, i + 1))[0] for i in meters.tolist()])

    def _read_dates(self, rows: slice) -> Array:
        return parse_segment_dates(self._source.metadata.get_ids(rows))

    def _find_date_range(self) -> tuple[np.datetime64, np.datetime64]:
        """Return the first and the last date on which a segment starts."""
        batches = map(self._read_dates, iter_slices(0, self.row_bounds[-1], ROW_BATCH_SIZE))
        extremes = np.array([(dates.min(), dates.max()) for dates in batches])
        return extremes.min(), extremes.max()


def get_readings(batch: CurveBatch) -> Array:
    """Return the first channel of `batch`, with NaN where there was no reading."""
    if batch.lengths is None:
        return batch.readings[:, 0]
    return fill_padding(batch.readings[:, :1], batch.lengths, np.nan)[:, 0]


def create_meter_view(source: CurveSource, points_per_day: int | None) -> MeterView:
    """Return the view that suits `source`."""
    schema, metadata = source.schema, source.metadata
    if schema.grid and has_segment_dates(metadata, schema.per):
        return SegmentedMeterView(source)
    return MeterView(source, points_per_day)
