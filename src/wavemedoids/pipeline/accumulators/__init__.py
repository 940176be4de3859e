"""Statistics that are computed during a pass over the curves.

To add one, subclass `Accumulator` in a new file and register it here. Its result is then in
`Analysis.statistics` under that name, for the summary, the output files and the report.
"""

from collections.abc import Callable
from typing import Any

from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.accumulators.day_types import DayTypeAccumulator
from wavemedoids.pipeline.accumulators.exclusions import ExclusionAccumulator
from wavemedoids.pipeline.accumulators.quality import QualityAccumulator
from wavemedoids.pipeline.accumulators.segment_days import SegmentDayAccumulator
from wavemedoids.pipeline.accumulators.totals import TotalsAccumulator
from wavemedoids.pipeline.accumulators.variance import VarianceAccumulator
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch
from wavemedoids.pipeline.results import AssignmentData

type LabeledAccumulatorFactory = Callable[
    [DistributedCurves, AssignmentData], Accumulator[LabeledBatch, Any]
]

# These run in every clustering and assignment, while the features are extracted.
FIRST_PASS: dict[str, Callable[[DistributedCurves], Accumulator[FeatureBatch, Any]]] = {
    "exclusions": ExclusionAccumulator,
}
# These get labels only through their batches, so `wavemedoids assign` runs them in its first pass.
# The `sizes`, `distortion` and `statistics` of their `AssignmentData` may still be placeholders.
CLUSTER_SUMS: dict[str, LabeledAccumulatorFactory] = {
    "totals": TotalsAccumulator,
    "segment_days": SegmentDayAccumulator,
    "day_types": DayTypeAccumulator,
    "quality": QualityAccumulator,
}
# These run when a result is first summarized, plotted or saved.
SECOND_PASS: dict[str, LabeledAccumulatorFactory] = CLUSTER_SUMS | {"variance": VarianceAccumulator}
