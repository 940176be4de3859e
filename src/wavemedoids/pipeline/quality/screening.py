"""Exclusion of cumulative registers and of suspect meters, whenever a batch is read."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.data import CurveBatch, CurveSource
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.quality.checker import QualityChecker
from wavemedoids.pipeline.quality.meters import SegmentedMeterView, get_readings
from wavemedoids.pipeline.quality.rules import (
    SUSPECT_FLAGS,
    Flag,
    find_cumulative,
    find_cumulative_candidates,
    format_flags,
)
from wavemedoids.preprocessing.cumulative import MIN_REGISTER_FRACTION
from wavemedoids.utils.types import Array

REGISTER_REASON, SUSPECT_PREFIX = "cumulative register", "suspect: "


class ScreenedSource(CurveSource):
    """A source whose batches list the meters that the quality rules exclude. Collective.

    A cumulative register among dated interval meters is excluded unless the option `registers` is
    set. With `exclude_suspect`, every suspect meter is.
    """

    def __init__(
        self,
        source: CurveSource,
        context: ExecutionContext,
        points_per_day: int | None = None,
        exclude_suspect: bool = False,
    ) -> None:
        vars(self).update(vars(source))  # The two share their curves and their quality counts.
        self._source = source
        self.checker = QualityChecker(source, points_per_day)
        meters = self.checker.meters
        self._excluded_flags = Flag(0)
        if exclude_suspect:
            self._excluded_flags = SUSPECT_FLAGS
        elif self.checker.is_applicable and meters.grid and meters.grid.has_dates:
            self._excluded_flags = Flag(0) if source.options.get("registers") else Flag.CUMULATIVE
        if self._excluded_flags and isinstance(meters, SegmentedMeterView):
            self._meter_flags = self.checker.check_all_meters(context)["flags"]

    def read_batch(self, rows: slice | ArrayLike, *, check_finite: bool = True) -> CurveBatch:
        """Read `rows` as `CurveSource` does. A batch with an excluded meter is always imputed."""
        batch = self._source.read_batch(rows, check_finite=check_finite)
        if not (reasons := self.find_exclusions(batch, rows)):
            return batch
        if isinstance(rows, slice) and not check_finite:
            batch = self._source.impute_missing(batch)
        values = batch.values.copy()
        values[list(reasons)] = 0
        exclusions = batch.exclusions | reasons
        return replace(batch, values=values, exclusions=exclusions, raw_values=batch.readings)

    def find_exclusions(self, batch: CurveBatch, rows: slice | ArrayLike) -> dict[int, str]:
        """Return the reason for each excluded meter, by its index in `batch`, which has `rows`."""
        if not self._excluded_flags:
            return {}
        flags = self._compute_flags(batch, rows) & self._excluded_flags.value
        excluded = np.flatnonzero(flags)
        if not len(excluded) or (self._excluded_flags == Flag.CUMULATIVE and self._is_cumulative):
            return {}
        return {row: _format_reason(int(flags[row])) for row in excluded.tolist()}

    def _compute_flags(self, batch: CurveBatch, rows: slice | ArrayLike) -> Array:
        """Return the flags of each row's meter. Those that exclude no meter may be omitted."""
        meters = self.checker.meters
        readings = get_readings(batch)
        if isinstance(meters, SegmentedMeterView):
            indices = batch.start + np.arange(len(readings)) if isinstance(rows, slice) else rows
            return self._meter_flags[np.searchsorted(meters.row_bounds, indices, "right") - 1]
        if self._excluded_flags != Flag.CUMULATIVE:
            return self.checker.check_readings(readings, meters.n_points)["flags"]
        flags = np.zeros(len(readings), np.uint8)
        if len(candidates := find_cumulative_candidates(readings)):
            is_register = find_cumulative(self.checker.summarize_days(readings[candidates]))
            flags[candidates[is_register]] = Flag.CUMULATIVE.value
        return flags

    @cached_property
    def _is_cumulative(self) -> bool:
        """Whether the input as a whole has cumulative curves, none of which is then a fault."""
        sample = self.checker.sample
        n_varying = np.count_nonzero(sample.minima.min(axis=0) < sample.maxima.max(axis=0))
        return bool(find_cumulative(sample).sum() >= MIN_REGISTER_FRACTION * n_varying)


def is_screening_reason(reason: str) -> bool:
    """Return True if the quality rules, and not gaps, excluded a curve for `reason`."""
    return reason == REGISTER_REASON or reason.startswith(SUSPECT_PREFIX)


def _format_reason(flags: int) -> str:
    return REGISTER_REASON if flags & Flag.CUMULATIVE else SUSPECT_PREFIX + format_flags(flags)
