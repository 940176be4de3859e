"""The day sums of curves that were cut per day or week, each of which has its own date."""

import numpy as np

from wavemedoids._kernels.reductions import sum_by_label
from wavemedoids.data.calendar_filter import get_weekdays
from wavemedoids.data.segment_dates import has_segment_dates, parse_segment_dates
from wavemedoids.data.time_grid import DAY, MONDAY
from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.day_sums import N_DAY_CLASSES, DaySums, classify_days
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.utils.types import Array

type Partial = tuple[Array, Array, Array] | None


class SegmentDayAccumulator(Accumulator[LabeledBatch, Partial]):
    """Builds `DaySums`, or None for other curves, whose cluster sums already have the dates."""

    def __init__(self, curves: DistributedCurves, data: AssignmentData) -> None:
        schema, self._metadata, self._communicator = data.schema, data.metadata, curves.communicator
        self._grid, self._hemisphere = None, schema.hemisphere
        grid = schema.grid
        n_slots = schema.grid and schema.grid.points_per_day
        has_dates = has_segment_dates(data.metadata, schema.per)
        if not (has_dates and grid and n_slots) or schema.n_points % n_slots:
            return
        self._grid, n_cells = grid, len(data.sizes) * N_DAY_CLASSES
        # A week is dated by its Monday, also if a calendar filter omits that day.
        weekdays = get_weekdays(grid.get_times(schema.n_points)[::n_slots])
        self._day_offsets = weekdays if schema.per == "week" else np.zeros_like(weekdays)
        self._sums = np.zeros((n_cells, schema.n_channels, n_slots))
        self._counts = np.zeros(n_cells, np.int64)

    def compute_partial(self, batch: LabeledBatch) -> Partial:
        """Return the cells `label * N_DAY_CLASSES + day_class` present, their sums and counts."""
        if self._grid is None:
            return None
        dates = parse_segment_dates(self._metadata.get_ids(batch.curves.rows))
        dates = dates[:, None] + self._day_offsets.astype("timedelta64[D]")
        day_classes = classify_days(dates, self._hemisphere)
        cells, indices = np.unique_inverse(
            (batch.labels[:, None] * N_DAY_CLASSES + day_classes).ravel()
        )
        values = batch.curves.values
        days = values.reshape(*values.shape[:2], len(self._day_offsets), -1).swapaxes(1, 2)
        days = np.ascontiguousarray(days).reshape(len(indices), -1)
        sums, counts = sum_by_label(days, indices.astype(np.int32), len(cells))
        is_labeled = cells >= 0
        return (
            cells[is_labeled],
            sums[is_labeled].reshape(-1, *self._sums.shape[1:]),
            counts[is_labeled],
        )

    def add_partial(self, partial: Partial) -> None:
        """Add one batch's sums."""
        if partial is not None:
            cells, sums, counts = partial
            self._sums[cells] += sums
            self._counts[cells] += counts

    def finalize(self) -> DaySums | None:
        """Sum over the ranks."""
        if self._grid is None:
            return None
        sums = self._communicator.allreduce_sum(self._sums)
        counts = self._communicator.allreduce_sum(self._counts).reshape(-1, N_DAY_CLASSES)
        day_classes = np.flatnonzero(counts.any(axis=0))
        sums = sums.reshape(*counts.shape, *sums.shape[1:])[:, day_classes].swapaxes(1, 2)
        counts = counts[:, day_classes, None].repeat(sums.shape[3], axis=2)
        offset = (self._grid.start - MONDAY) % DAY % self._grid.step
        return DaySums(sums, counts, day_classes, self._grid.step, offset)
