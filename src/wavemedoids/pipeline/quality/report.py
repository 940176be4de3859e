"""The results of the quality rules, collected during a pass over the curves."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from wavemedoids.data import CurveBatch, CurveMetadata, CurveSource, TimeGrid
from wavemedoids.data.time_grid import DAY
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.quality.checker import RECORD_DTYPE, QualityChecker
from wavemedoids.pipeline.quality.meters import SegmentedMeterView, get_readings
from wavemedoids.pipeline.quality.rules import (
    FLAG_COLUMNS,
    SUSPECT_FLAGS,
    DayStatistics,
    format_flags,
)
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array

QUALITY_COLUMNS = ("id", "is_suspect", *FLAG_COLUMNS, "share_filled")
N_WORST = 12


@dataclass(frozen=True)
class SuspectMeter:
    """One of the most severe meters, and the names of its flags."""

    id: str
    flags: str
    days: DayStatistics


@dataclass(frozen=True)
class QualityReport:
    """The counts over all meters, the `worst` of them, and the `records` of this rank's meters.

    `records` starts at the meter `first_meter`. `day_grid` has the dates of the days, if known.
    """

    n_meters: int
    n_suspect: int
    flag_counts: dict[str, int]
    worst: list[SuspectMeter]
    day_length: int
    is_day_known: bool
    day_grid: TimeGrid | None
    records: Array
    first_meter: int
    metadata: CurveMetadata

    def iter_columns(self) -> Iterator[list[Array]]:
        """Yield the `QUALITY_COLUMNS` of this rank's meters, in batches."""
        for rows in iter_slices(0, len(self.records), ROW_BATCH_SIZE):
            records = self.records[rows]
            ids = self.metadata.get_output_ids(self.first_meter + np.arange(rows.start, rows.stop))
            flags = (SUSPECT_FLAGS, *FLAG_COLUMNS.values())
            masks = [records["flags"] & flag.value > 0 for flag in flags]
            yield [ids, *masks, records["fraction_missing"]]

    def describe_rules(self) -> str:
        """Return the counts of the rules that flag suspects, such as "zero days: 3, spike: 1"."""
        names = {name: format_flags(flag) for name, flag in FLAG_COLUMNS.items()}
        counts = {names[name]: n for name, n in self.flag_counts.items() if n and names[name]}
        return ", ".join(f"{name}: {count:,}" for name, count in counts.items())

    def to_json(self) -> dict[str, Any]:
        """Return the entry "quality" of summary.json."""
        return {
            "n_meters": self.n_meters,
            "n_suspect": self.n_suspect,
            "rules": self.flag_counts,
            "worst": [{"id": meter.id, "rules": meter.flags} for meter in self.worst],
            "assumed_points_per_day": None if self.is_day_known else self.day_length,
        }


class QualityCollector:
    """Builds a `QualityReport` from the local batches of `curves`."""

    def __init__(self, checker: QualityChecker, curves: DistributedCurves) -> None:
        self._checker, self._curves = checker, curves
        self._is_segmented = isinstance(checker.meters, SegmentedMeterView)
        if not self._is_segmented:
            shape = (len(curves.local_range),)
            self._records = curves.context.store.allocate_array(shape, RECORD_DTYPE)

    def add_batch(self, batch: CurveBatch) -> None:
        """Check the meters of one batch. Threads may add different batches concurrently."""
        if not self._is_segmented:  # A meter's segments may span several batches and ranks.
            n_points = self._checker.meters.n_points if batch.lengths is None else batch.lengths
            records = self._checker.check_readings(get_readings(batch), n_points)
            self._records[self._curves.get_local_slice(batch)] = records

    def build_report(self) -> QualityReport:
        """Combine the ranks. Collective."""
        meters, communicator = self._checker.meters, self._curves.communicator
        if self._is_segmented:
            records = self._checker.check_all_meters(self._curves.context)
            first_meter = 0
            records = records[:0] if communicator.rank else records
        else:
            records, first_meter = self._records, self._curves.start
        histogram = np.zeros(2 ** len(FLAG_COLUMNS), np.int64)
        candidates = []
        for rows in iter_slices(0, len(records), ROW_BATCH_SIZE):
            flags, severities = records[rows]["flags"], records[rows]["severity"]
            histogram += np.bincount(flags, minlength=len(histogram))
            suspects = np.flatnonzero(severities)
            for index in suspects[_select_worst(flags[suspects], severities[suspects])].tolist():
                candidates.append(
                    (first_meter + rows.start + index, flags[index], severities[index])
                )
        histogram = communicator.allreduce_sum(histogram)
        table = np.array(sorted(chain(*communicator.allgather(candidates))), float).reshape(-1, 3)
        worst = table[_select_worst(table[:, 1], table[:, 2])[:N_WORST], :2].astype(int).tolist()

        def count_meters(flags: int) -> int:
            return int(histogram[np.arange(len(histogram)) & flags > 0].sum())

        return QualityReport(
            n_meters=meters.n_meters,
            n_suspect=count_meters(SUSPECT_FLAGS.value),
            flag_counts={name: count_meters(flag.value) for name, flag in FLAG_COLUMNS.items()},
            worst=[self._describe_meter(meter, flags) for meter, flags in worst],
            day_length=meters.day_length,
            is_day_known=meters.is_day_known,
            day_grid=_get_day_grid(meters.grid),
            records=records,
            first_meter=first_meter,
            metadata=meters.metadata,
        )

    def _describe_meter(self, meter: int, flags: int) -> SuspectMeter:
        name = str(self._checker.meters.metadata.get_ids([meter])[0])
        return SuspectMeter(name, format_flags(flags), self._checker.read_days(meter))


def _select_worst(flags: Array, severities: Array) -> Array:
    """Return the indices of the most severe meter of each set of flags, then of the second, etc.

    One common fault thus does not hide the others. Ties go to the lower index.
    """
    order = np.lexsort((-severities, flags))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(flags[order], flags[order])
    return np.lexsort((-severities, ranks))[: np.count_nonzero(ranks < N_WORST)]


def _get_day_grid(grid: TimeGrid | None) -> TimeGrid | None:
    if not (grid and grid.has_dates and grid.points_per_day):
        return None
    midnight = grid.start.replace(hour=0, minute=0, second=0, microsecond=0)
    return TimeGrid(midnight, DAY, calendar=grid.calendar)


def run_quality_check(
    source: CurveSource, points_per_day: int | None, context: ExecutionContext
) -> QualityReport:
    """Check the meters of `source` in a pass of its own. Collective."""
    curves = DistributedCurves(source, context)
    collector = QualityCollector(QualityChecker(source, points_per_day), curves)

    def process_batch(batch: CurveBatch) -> None:
        collector.add_batch(source.impute_missing(batch))  # Imputation rejects infinity.

    for _ in curves.map_batches("Checking", process_batch):
        pass
    return collector.build_report()
