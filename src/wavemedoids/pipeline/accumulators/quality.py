"""The quality rules, evaluated while the clusters are summed."""

from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.quality.report import QualityCollector, QualityReport
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.pipeline.results import AssignmentData


class QualityAccumulator(Accumulator[LabeledBatch, None]):
    """Builds a `QualityReport`, or None if the curves are too short for the rules."""

    def __init__(self, curves: DistributedCurves, data: AssignmentData) -> None:
        assert isinstance(curves.source, ScreenedSource)
        checker = curves.source.checker
        self._collector = QualityCollector(checker, curves) if checker.is_applicable else None

    def compute_partial(self, batch: LabeledBatch) -> None:
        """Write the records of the batch, which no other thread accesses."""
        if self._collector:
            self._collector.add_batch(batch.curves)

    def add_partial(self, partial: None) -> None:
        """Do nothing, since the records need no merging."""

    def finalize(self) -> QualityReport | None:
        """Combine the ranks."""
        return self._collector.build_report() if self._collector else None
