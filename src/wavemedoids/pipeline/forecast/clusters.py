"""The cluster of each meter, from days that precede the backtest."""

from dataclasses import dataclass, replace

import numpy as np

from wavemedoids.data import Curves, CurveSource
from wavemedoids.distances import Metric
from wavemedoids.features import Recipe
from wavemedoids.medoids import KMedoidsOptions, assign_to_nearest, fit_kmedoids
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.compatibility import check_magnitude, compute_unit_factor
from wavemedoids.pipeline.extraction import DistributedCurves, fit_recipe
from wavemedoids.pipeline.forecast.history import DaySpan, count_training_days
from wavemedoids.pipeline.forecast.options import ForecastOptions
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.spans import align_span
from wavemedoids.preprocessing.alignment import find_fitted_period
from wavemedoids.utils.types import Array


@dataclass(frozen=True)
class MeterClusters:
    """Medoids in the features of the `points` of a span. Without `centers` there is one cluster."""

    recipe: Recipe
    metric: Metric
    points: slice
    centers: Array | None
    unit_factor: float = 1  # from the unit of the loads to that of `centers`

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return 1 if self.centers is None else len(self.centers)

    def select_values(self, loads: Array) -> Array:
        """Return the curves that the recipe compares, with shape (n_meters, 1, n_points)."""
        values = loads.reshape(len(loads), 1, -1)[..., self.points]
        return values if self.unit_factor == 1 else values * self.unit_factor

    def label_meters(self, loads: Array, n_threads: int | None) -> Array:
        """Return the cluster of each meter of `loads`, which has no gaps.

        A meter that the recipe cannot describe still counts in the total, in cluster 0.
        """
        if self.centers is None:
            return np.zeros(len(loads), np.intp)
        features, is_constant = self.recipe.transform(self.select_values(loads), n_threads)
        labels, _ = assign_to_nearest(features, self.centers, self.metric, n_threads)
        return np.where(is_constant & self.recipe.excludes_constant_curves, 0, labels)


def fit_meter_clusters(
    source: CurveSource,
    loads: Array,
    span: DaySpan,
    options: ForecastOptions,
    n_threads: int | None,
) -> MeterClusters:
    """Cluster the imputed `loads` of a sample into at most `options.n_clusters` clusters."""
    recipe = options.features.get_recipe(grid=span.grid)
    metric = options.features.get_metric(recipe)
    values = loads.reshape(len(loads), -1)
    points = slice(values.shape[1])
    values = values[np.ptp(values, axis=1) > 0]
    n_clusters = min(options.n_clusters, len(values))
    context = ExecutionContext(n_threads=n_threads)
    if n_clusters < 2:
        return MeterClusters(recipe, metric, points, None)
    curves = DistributedCurves(source.replace_curves(Curves(values, grid=span.grid)), context)
    recipe = fit_recipe(recipe, curves, options.seed, n_clusters)
    features, _ = recipe.transform(values[:, np.newaxis], n_threads)
    fit = fit_kmedoids(features, n_clusters, metric, KMedoidsOptions(), options.seed, context)
    # Among duplicate medoids, the first is nearest to all members.
    labels, _ = assign_to_nearest(features, features[fit.medoids], metric, n_threads)
    clusters, sizes = np.unique(labels, return_counts=True)
    medoids = fit.medoids[clusters[np.argsort(-sizes, kind="stable")]]
    return MeterClusters(recipe, metric, points, features[medoids])


def apply_model(
    model: ModelData, source: CurveSource, span: DaySpan, backtest_days: int | None
) -> tuple[MeterClusters, int]:
    """Return the model's clusters, and the number of days up to the last one that they use.

    The meters are assigned on the fitted period if `span` covers it, and otherwise on its start.
    """
    day, grid = span.points_per_day, span.grid
    n_points = n_available = span.n_days * day
    first = (
        find_fitted_period(grid, n_available, model.grid, model.n_points) if model.grid else None
    )
    if first is not None:
        grid = grid.shift_start(first)
        n_points = model.n_points
    elif model.recipe.get_period_length(model.n_points):  # Any whole days or weeks will do.
        n_points = day * count_training_days(span.n_days, backtest_days, None)
    placeholder = Curves(np.broadcast_to(0.0, (1, n_points)), grid=grid)
    window, recipe = align_span(source.replace_curves(placeholder), model)
    first = span.grid.get_point_index((window.schema.grid or grid).start)
    points = slice(first, first + window.schema.n_points)
    stop = n_available  # An undated model may have been fitted on any day.
    if model.grid and model.grid.has_dates:
        stop = max(points.stop, span.grid.get_point_index(model.grid.get_time(model.n_points)))
    factor = compute_unit_factor(source.schema, recipe, model.unit) or 1
    return MeterClusters(recipe, model.metric, points, model.centers, factor), -(-stop // day)


def check_load_magnitude(
    model: ModelData, clusters: MeterClusters, source: CurveSource, loads: Array
) -> None:
    """Apply `check_magnitude` to the imputed `loads` of a sample of `source`."""
    sample = Curves(clusters.select_values(loads)[:, 0], unit=source.schema.unit)
    check_magnitude(source.replace_curves(sample), replace(model, recipe=clusters.recipe))
