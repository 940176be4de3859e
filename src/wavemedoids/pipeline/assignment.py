"""Assignment of curves to the nearest medoid of a model, without storing their features."""

from dataclasses import replace

import numpy as np

from wavemedoids.data import CurveSource
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.accumulators import CLUSTER_SUMS
from wavemedoids.pipeline.accumulators.exclusions import check_exclusions
from wavemedoids.pipeline.aggregation import run_first_pass
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.pipeline.classes import ClassesLike, match_classes
from wavemedoids.pipeline.compatibility import MIN_COMPARED_CURVES, check_magnitude, convert_source
from wavemedoids.pipeline.customers import Customers
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch
from wavemedoids.pipeline.labeling import CurveLabeler
from wavemedoids.pipeline.lengths import adapt_model_to_lengths, has_other_lengths
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.pipeline.sampling import allocate_features
from wavemedoids.pipeline.spans import align_span
from wavemedoids.pipeline.transitions import LabelReader


def run_assignment(
    model: ModelData,
    source: CurveSource,
    context: ExecutionContext,
    classes: ClassesLike | None = None,
    customers: Customers | None = None,
    read_previous: LabelReader | None = None,
    exclude_suspect: bool | None = None,
    *,
    compute_sums: bool = False,
) -> Analysis:
    """Align the curves of `source` with the model, and label them in one pass. Collective.

    With `compute_sums` that pass also sums the clusters, so that a report needs no second pass.
    """
    has_times = bool(model.grid or model.recipe.points_per_day)
    if has_other_lengths(source.schema, model.n_points, has_times):
        model = adapt_model_to_lengths(model)
    source = convert_source(source, model.recipe, model.unit, model.channels)
    source, recipe = align_span(source, model)
    check_magnitude(source, model)
    if exclude_suspect is None:
        exclude_suspect = model.exclude_suspect
    source = ScreenedSource(source, context, recipe.points_per_day, exclude_suspect)
    curves = DistributedCurves(source, context)
    known_classes = match_classes(classes, curves)
    layout = model.metric.layout
    n_features = max(allocate_features(curves, recipe, 0).shape[1], model.centers.shape[1])
    dtype = np.promote_types(source.schema.dtype, model.centers.dtype)

    def label_batch(rows: slice, batch: FeatureBatch) -> None:
        labeler.label_rows(rows, layout.pad_rows(batch.features, n_features), batch.valid_mask)

    with context.timer.measure_stage("labels"):
        labeler = CurveLabeler(curves, model.metric, dtype, has_margins=True)
        labeler.begin_pass(layout.pad_rows(model.centers, n_features), model.medoids)
        data = AssignmentData(
            labels=labeler.labels,
            distances=labeler.distances,
            second_labels=labeler.second_labels,
            margins=labeler.margins,
            rows=curves.local_range,
            sizes=np.zeros(model.n_clusters, np.int64),
            distortion=0,
            model=model,
            schema=source.schema,
            metadata=source.metadata,
            statistics={},
            options=source.options,
        )
        statistics = run_first_pass(
            curves, recipe, "Assigning curves", label_batch, data if compute_sums else None
        )
        distortion = labeler.compute_distortion()
    if model.limits_exclusions and curves.n_rows >= MIN_COMPARED_CURVES:
        check_exclusions(statistics["exclusions"], curves)
    sums = {name: statistics.pop(name) for name in CLUSTER_SUMS} if compute_sums else None
    sizes = labeler.count_members()
    data = replace(data, sizes=sizes, distortion=distortion, statistics=statistics)
    return Analysis(data, curves, known_classes, customers, read_previous, sums)
