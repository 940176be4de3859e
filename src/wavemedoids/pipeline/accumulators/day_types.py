"""The counts of each cluster's days by weekday and by month, for curves cut per day."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.data.calendar_filter import ALL_MONTHS, ALL_WEEKDAYS, get_months, get_weekdays
from wavemedoids.data.segment_dates import has_segment_dates, parse_segment_dates
from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.utils.types import Array


@dataclass(frozen=True)
class DayTypeCounts:
    """Counts with a column per cluster, and a row per weekday from Monday or per month."""

    by_weekday: Array
    by_month: Array


class DayTypeAccumulator(Accumulator[LabeledBatch, Array | None]):
    """Builds `DayTypeCounts`, or None unless the curves are dated days."""

    def __init__(self, curves: DistributedCurves, data: AssignmentData) -> None:
        self._communicator, self._metadata = curves.communicator, data.metadata
        per = data.schema.per
        self._has_days = per == "day" and has_segment_dates(data.metadata, per)
        self._counts = np.zeros((len(ALL_WEEKDAYS), len(ALL_MONTHS), len(data.sizes)), np.int64)

    def compute_partial(self, batch: LabeledBatch) -> Array | None:
        """Return the counts by weekday, month and cluster, flattened."""
        if not self._has_days:
            return None
        is_labeled = batch.labels >= 0
        dates = parse_segment_dates(self._metadata.get_ids(batch.curves.rows))[is_labeled]
        indices = get_weekdays(dates), get_months(dates) - 1, batch.labels[is_labeled]
        cells = np.ravel_multi_index(indices, self._counts.shape)
        return np.bincount(cells, minlength=self._counts.size)

    def add_partial(self, partial: Array | None) -> None:
        """Add one batch's counts."""
        if partial is not None:
            self._counts += partial.reshape(self._counts.shape)

    def finalize(self) -> DayTypeCounts | None:
        """Sum over the ranks."""
        if not self._has_days:
            return None
        counts = self._communicator.allreduce_sum(self._counts)
        return DayTypeCounts(counts.sum(axis=1), counts.sum(axis=0))
