"""The two passes over the curves, each with its registered accumulators."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from wavemedoids.data import CurveBatch
from wavemedoids.exceptions import NonFiniteError
from wavemedoids.features import Recipe
from wavemedoids.pipeline.accumulators import CLUSTER_SUMS, FIRST_PASS, SECOND_PASS
from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.extraction import DistributedCurves, FeatureBatch, map_features
from wavemedoids.pipeline.results import AssignmentData


def run_first_pass(
    curves: DistributedCurves,
    recipe: Recipe,
    title: str,
    store_batch: Callable[[slice, FeatureBatch], None],
    data: AssignmentData | None = None,
) -> dict[str, Any]:
    """Call `store_batch(local_slice, batch)` on threads, and return the statistics. Collective.

    If `store_batch` writes final labels and distances into `data`, passing that adds the
    statistics of `CLUSTER_SUMS`, and saves the second pass.
    """
    accumulators = {name: create(curves) for name, create in FIRST_PASS.items()}
    sums = {name: create(curves, data) for name, create in CLUSTER_SUMS.items()} if data else {}

    def process_batch(batch: FeatureBatch) -> list[Any]:
        rows = curves.get_local_slice(batch.curves)
        labeled = data and _create_labeled_batch(batch.curves, data, rows)
        store_batch(rows, batch)  # This fills the views in `labeled`.
        return _compute_partials(accumulators, batch) + _compute_partials(sums, labeled)

    partials_by_batch = map_features(curves, recipe, title, process_batch)
    return _merge_partials({**accumulators, **sums}, partials_by_batch)


def run_second_pass(curves: DistributedCurves, data: AssignmentData) -> dict[str, Any]:
    """Read the labeled curves again, and return the statistics. Collective."""
    accumulators = {name: create(curves, data) for name, create in SECOND_PASS.items()}

    def process_batch(batch: CurveBatch) -> list[Any]:
        labeled = _create_labeled_batch(batch, data, curves.get_local_slice(batch))
        return _compute_partials(accumulators, labeled)

    return _merge_partials(accumulators, curves.map_batches("Summing clusters", process_batch))


def _create_labeled_batch(batch: CurveBatch, data: AssignmentData, rows: slice) -> LabeledBatch:
    """Return `batch` with views of the local `rows` of `data`. Raise NonFiniteError for gaps."""
    minimum = batch.values.min()
    if np.isnan(minimum):
        raise NonFiniteError(batch.start)
    return LabeledBatch(batch, data.labels[rows], data.distances[rows], minimum)


def _compute_partials(accumulators: Mapping[str, Accumulator[Any, Any]], batch: Any) -> list[Any]:
    return [accumulator.compute_partial(batch) for accumulator in accumulators.values()]


def _merge_partials(
    accumulators: Mapping[str, Accumulator[Any, Any]], partials_by_batch: Iterable[list[Any]]
) -> dict[str, Any]:
    for partials in partials_by_batch:
        for accumulator, partial in zip(accumulators.values(), partials, strict=True):
            accumulator.add_partial(partial)
    return {name: accumulator.finalize() for name, accumulator in accumulators.items()}
