"""The curves that are constant or suspect, or have gaps that cannot be imputed."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, filterfalse

import numpy as np

from wavemedoids.exceptions import InputError, Option
from wavemedoids.pipeline.accumulators.base import Accumulator
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch
from wavemedoids.pipeline.quality.screening import is_screening_reason
from wavemedoids.pipeline.results import CONSTANT_REASON
from wavemedoids.preprocessing import PreprocessingOptions
from wavemedoids.utils.types import Array

type Partial = tuple[dict[int, str], int]


@dataclass(frozen=True)
class ExclusionReport:
    """Why this rank's curves are excluded, and all ranks' counts.

    `reason_codes` has an index into `reasons` for each local curve, and is None if all are 0. That
    code stands for a constant curve. `n_constant` counts those whether or not they are excluded.
    """

    reasons: list[str]
    reason_codes: Array | None
    n_with_gaps: int
    n_suspect: int
    n_constant: int

    def get_reasons(self, local_indices: Array) -> Array:
        """Return the reasons of excluded curves, as text."""
        codes = self.reason_codes
        indices = np.zeros_like(local_indices) if codes is None else codes[local_indices]
        return np.array(self.reasons)[indices]


class ExclusionAccumulator(Accumulator[FeatureBatch, Partial]):
    """Builds an `ExclusionReport`."""

    def __init__(self, curves: DistributedCurves) -> None:
        self._curves = curves
        self._n_constant = 0
        self._reason_counts = Counter[str]()
        self._codes_by_reason = {CONSTANT_REASON: 0}
        self._reason_codes: Array | None = None

    def compute_partial(self, batch: FeatureBatch) -> Partial:
        """Return the batch's gap reasons and its count of constant curves."""
        start, exclusions = batch.curves.start, batch.curves.exclusions
        reasons = {start + row: reason for row, reason in exclusions.items()}
        return reasons, int(np.count_nonzero(batch.is_constant))

    def add_partial(self, partial: Partial) -> None:
        """Add one batch's reasons and count."""
        reasons, n_constant = partial
        self._n_constant += n_constant
        if not reasons:
            return
        curves, codes = self._curves, self._codes_by_reason
        if self._reason_codes is None:
            shape = (len(curves.local_range),)
            self._reason_codes = curves.context.store.allocate_array(shape, np.int32, 0)
        batch_codes = [codes.setdefault(reason, len(codes)) for reason in reasons.values()]
        self._reason_codes[np.array(list(reasons)) - curves.start] = batch_codes
        self._reason_counts.update(reasons.values())

    def finalize(self) -> ExclusionReport:
        """Sum the counts over the ranks."""
        n_suspect = sum(n for text, n in self._reason_counts.items() if is_screening_reason(text))
        counts = np.array([self._reason_counts.total() - n_suspect, n_suspect, self._n_constant])
        counts = self._curves.communicator.allreduce_sum(counts)
        return ExclusionReport(list(self._codes_by_reason), self._reason_codes, *counts.tolist())


def check_exclusions(report: ExclusionReport, curves: DistributedCurves) -> None:
    """Reject a run in which the default gap rules exclude over half of the curves. Collective."""
    is_default = curves.source.options["max_missing"] == PreprocessingOptions.max_missing
    if not is_default or 2 * report.n_with_gaps <= curves.n_rows:
        return
    n_others = curves.n_rows - (n_partial := _count_partial_segments(report, curves))
    if n_others and 2 * (report.n_with_gaps - n_partial) <= n_others:
        return
    reasons = set(chain(*curves.communicator.allgather(report.reasons))) - {CONSTANT_REASON}
    causes = "; ".join(sorted(filterfalse(is_screening_reason, reasons)))
    raise InputError(
        t"Over half of the input would be excluded for gaps: {report.n_with_gaps:,} of "
        t"{curves.n_rows:,} curves ({causes}). Choose a window with {Option('start')} and "
        t"{Option('end')}, pass {Option('resample')} for unequal lengths, or set the limits with "
        t"{Option('max_missing')} and {Option('max_gap')}."
    )


def _count_partial_segments(report: ExclusionReport, curves: DistributedCurves) -> int:
    """Count the days or weeks with gaps in which a meter starts or ends. Collective."""
    meters, count = curves.source.metadata.meters, 0
    if meters is not None and report.reason_codes is not None:
        is_gap_code = np.array([not is_screening_reason(reason) for reason in report.reasons])
        is_gap_code[0] = False
        rows = curves.start + np.flatnonzero(is_gap_code[report.reason_codes])
        is_inner = (rows > 0) & (rows < curves.n_rows - 1)
        inner = rows[is_inner]
        count = len(rows) - int(np.count_nonzero(meters[inner - 1] == meters[inner + 1]))
    return sum(curves.communicator.allgather(count))
