"""The fractions of the variance of size and of shape that lie between the clusters."""

from itertools import chain

import numpy as np

from wavemedoids.data import CurveBatch
from wavemedoids.data.source import resample_to_longest
from wavemedoids.features import resolve_recipe
from wavemedoids.pipeline.accumulators.base import Accumulator, LabeledBatch
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import AssignmentData, ExplainedVariance
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.sampling import draw_sorted_indices
from wavemedoids.utils.types import Array

SAMPLE_VALUES = 2**25  # within these bounds on the number of curves:
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 200, 20_000
MIN_RELATIVE_VARIANCE = 1e-11  # Less than this fraction of the mean square is rounding noise.

type Partial = tuple[Array, Array, Array] | None


class VarianceAccumulator(Accumulator[LabeledBatch, Partial]):
    """Builds `ExplainedVariance` from all curves or, for a large input, from a sample.

    Size is a curve's mean absolute value, and shape its features under the recipe "profile".
    Several channels count equally.
    """

    def __init__(self, curves: DistributedCurves, data: AssignmentData) -> None:
        self._communicator, self._data, timeline = curves.communicator, data, data.timeline
        points_per_day = timeline.grid.points_per_day if timeline.grid else timeline.points_per_day
        self._recipe = resolve_recipe("profile", points_per_day=points_per_day)
        rows = _draw_rows(data)
        rows = rows[curves.is_local(rows)]
        self.rows = rows[data.labels[rows - curves.start] >= 0]
        self._parts: list[tuple[Array, Array, Array]] = []

    def compute_partial(self, batch: LabeledBatch) -> Partial:
        """Measure the sampled curves of the batch."""
        curves = batch.curves
        first, stop = np.searchsorted(self.rows, [curves.rows.start, curves.rows.stop])
        indices = self.rows[first:stop] - curves.start
        lengths = None if curves.lengths is None else curves.lengths[indices]
        values = curves.values if len(indices) == len(curves.values) else curves.values[indices]
        return self.measure_curves(CurveBatch(0, values, lengths), batch.labels[indices])

    def measure_curves(self, batch: CurveBatch, labels: Array) -> Partial:
        """Return `labels`, sizes (n_curves, n_channels) and shapes, which have a third axis."""
        if not len(labels):
            return None
        values = resample_to_longest(batch)
        sizes = np.abs(values).mean(axis=2, dtype=np.float64)
        return labels, sizes, self._recipe.transform(values, 1)[0].reshape(*sizes.shape, -1)

    def add_partial(self, partial: Partial) -> None:
        """Keep one batch's measurements."""
        if partial is not None:
            self._parts.append(partial)

    def finalize(self) -> ExplainedVariance:
        """Join the samples of the ranks, and compute both fractions."""
        schema, cluster_sizes = self._data.schema, self._data.sizes
        is_daily = self._recipe.get_period_length(schema.n_points) is not None
        if not (parts := list(chain(*self._communicator.allgather(self._parts)))):
            return ExplainedVariance(None, None, is_daily, 0)
        labels, sizes, shapes = map(np.concatenate, zip(*parts, strict=True))
        weights = cluster_sizes / np.maximum(np.bincount(labels, minlength=len(cluster_sizes)), 1)
        size_fractions, shape_fractions = [], []
        for channel in range(schema.n_channels):
            has_shape = sizes[:, channel] > 0
            size_fractions.append(compute_between_fraction(sizes[:, [channel]], labels, weights))
            shape_fractions.append(
                compute_between_fraction(shapes[has_shape, channel], labels[has_shape], weights)
            )
        return ExplainedVariance(
            _average(size_fractions), _average(shape_fractions), is_daily, len(labels)
        )


def read_explained_variance(data: AssignmentData, curves: DistributedCurves) -> ExplainedVariance:
    """Compute `ExplainedVariance` without a second pass, by reading only the sample. Collective."""
    accumulator = VarianceAccumulator(curves, data)
    schema = data.schema
    for positions in iter_row_batches(0, len(accumulator.rows), schema.curve_size):
        rows = accumulator.rows[positions]
        batch = curves.source.read_batch(rows)
        labels = data.labels[rows - curves.start]
        accumulator.add_partial(accumulator.measure_curves(batch, labels))
    return accumulator.finalize()


def compute_between_fraction(values: Array, labels: Array, weights: Array) -> float | None:
    """Return the between-cluster fraction of the total sum of squares; None if that is 0.

    `values` has a row per sampled curve, which stands for `weights[label]` curves. Where a weight
    exceeds 1, the sampling variance of the cluster's mean is moved to the within-cluster sum.
    """
    if not values.any():
        return None
    values = values.astype(np.float64) / np.abs(values).max()
    counts = np.bincount(labels, minlength=len(weights))
    sums = np.column_stack([np.bincount(labels, column, len(weights)) for column in values.T])
    means, sizes = sums / np.maximum(counts, 1)[:, None], weights * counts
    within = np.bincount(labels, ((values - means[labels]) ** 2).sum(axis=1), len(weights))
    grand_mean = np.average(means, axis=0, weights=sizes)
    between = (sizes * ((means - grand_mean) ** 2).sum(axis=1)).sum()
    total = between + (weights * within).sum()
    if total <= MIN_RELATIVE_VARIANCE * sizes.sum() * (grand_mean**2).sum():
        return None
    sampling_bias = ((weights - 1) * within / np.maximum(counts - 1, 1)).sum()
    return float(max(0, between - sampling_bias) / total)


def _draw_rows(data: AssignmentData) -> Array:
    """Return global rows. The medoids are among them, so that no rare cluster is missed."""
    schema = data.schema
    size = SAMPLE_VALUES // schema.curve_size
    size = min(max(size, MIN_SAMPLE_SIZE), MAX_SAMPLE_SIZE)
    rows = draw_sorted_indices(schema.n_curves, size, np.random.default_rng(0))
    return np.union1d(rows, data.model.medoids) if data.search else rows


def _average(fractions: list[float | None]) -> float | None:
    defined = [fraction for fraction in fractions if fraction is not None]
    return sum(defined) / len(defined) if defined else None
