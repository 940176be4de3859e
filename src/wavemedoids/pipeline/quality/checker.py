"""Application of the quality rules to the meters of one input."""

from functools import cached_property
from itertools import chain

import numpy as np

from wavemedoids.data import CurveSource
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.parallel.distributed import RowPartition
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.pipeline.quality.meters import create_meter_view
from wavemedoids.pipeline.quality.rules import DayStatistics, compute_fleet_trend, evaluate_rules
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.types import Array

MAX_SAMPLED_METERS = 256
MIN_DAYS = 2
# One meter's result. `flags` has the bits of `Flag`.
RECORD_DTYPE = np.dtype([("flags", "u1"), ("severity", "f4"), ("fraction_missing", "f4")])


class QualityChecker:
    """Evaluates the rules on the meters of `source`, relative to a fixed sample of them."""

    def __init__(self, source: CurveSource, points_per_day: int | None) -> None:
        self.meters = create_meter_view(source, points_per_day)
        schema = source.schema
        is_metered = self.meters.is_day_known or schema.n_channels == 1
        has_days = self.meters.n_points >= MIN_DAYS * self.meters.day_length
        self.is_applicable = is_metered and has_days and not schema.has_unequal_lengths
        self._all_records: Array | None = None

    @cached_property
    def sample(self) -> DayStatistics:
        """The days of evenly spaced meters."""
        n_meters = self.meters.n_meters
        indices = np.arange(0, n_meters, -(-n_meters // MAX_SAMPLED_METERS))
        batches = iter_row_batches(0, len(indices), self.meters.n_points)
        parts = [self.summarize_days(self.meters.read_sample(indices[rows])) for rows in batches]
        return DayStatistics.concatenate(parts)

    def read_days(self, meter: int) -> DayStatistics:
        """Return the days of one meter."""
        return self.summarize_days(self.meters.read_readings(slice(meter, meter + 1))[0])

    def summarize_days(self, readings: Array) -> DayStatistics:
        """Return the days of `readings`, which has a meter per row and NaN for gaps."""
        return DayStatistics.from_readings(readings, self.meters.day_length, self.meters.offset)

    def check_readings(self, readings: Array, point_counts: Array | int) -> Array:
        """Return a record for each row of `readings`, of which `point_counts` are expected."""
        days = self.summarize_days(readings)
        records = np.empty(len(readings), RECORD_DTYPE)
        records["flags"], records["severity"] = evaluate_rules(days, self._fleet_trend)
        records["fraction_missing"] = 1 - days.reading_totals / point_counts
        return records

    def check_all_meters(self, context: ExecutionContext) -> Array:
        """Return the records of all meters on all ranks, computed once. Collective."""
        if self._all_records is None:
            meters, communicator = self.meters, context.communicator
            local = RowPartition.split_evenly(meters.n_meters, communicator).local_range
            slices = list(iter_row_batches(local.start, local.stop, meters.n_points))

            def check_slice(index: int) -> Array:
                return self.check_readings(*meters.read_readings(slices[index]))

            parts = communicator.allgather(run_tasks(check_slice, len(slices), context.n_threads))
            self._all_records = np.concatenate(list(chain(*parts)))
        return self._all_records

    @cached_property
    def _fleet_trend(self) -> Array:
        return compute_fleet_trend(self.sample)
