"""Clustering: extract the features, find the medoids and number the clusters by size."""

from dataclasses import replace

import numpy as np

from wavemedoids.data import CurveSource
from wavemedoids.distances import Metric, pairwise_distances
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.features import Recipe
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.pipeline.classes import ClassesLike, match_classes
from wavemedoids.pipeline.compatibility import compute_typical_norm
from wavemedoids.pipeline.customers import Customers
from wavemedoids.pipeline.embedding_k_selection import select_embedding_k
from wavemedoids.pipeline.embedding_search import select_embedding_search
from wavemedoids.pipeline.extraction import DistributedCurves, fit_recipe
from wavemedoids.pipeline.fitting import CurveFit, CurveFitter
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.options import SEARCH_OPTIONS, ClusteringOptions
from wavemedoids.pipeline.quality.screening import ScreenedSource
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.pipeline.spans import is_cropped
from wavemedoids.utils.types import Array


def run_clustering(
    source: CurveSource,
    options: ClusteringOptions,
    context: ExecutionContext,
    classes: ClassesLike | None = None,
    customers: Customers | None = None,
) -> Analysis:
    """Cluster the curves of `source`. Collective."""
    schema = source.schema
    seed = context.communicator.broadcast(options.seed)
    recipe = options.features.create_recipe(schema)
    metric = options.features.get_metric(recipe)
    source = ScreenedSource(source, context, recipe.points_per_day, options.exclude_suspect)
    curves = DistributedCurves(source, context)
    known_classes = match_classes(classes, curves)
    recipe, fit = _fit_clusters(curves, recipe, metric, options, seed)
    if fit.distortion == 0:
        _check_distinct_centers(fit.centers, metric, recipe)

    model = ModelData(
        recipe=recipe,
        metric=metric,
        n_points=schema.n_points,
        grid=schema.grid,
        read_options=source.raw_curves.read_options,
        medoids=fit.medoids,
        medoid_ids=[str(name) for name in source.metadata.get_ids(fit.medoids)],
        centers=fit.centers,
        unit=schema.unit,
        channels=schema.channels,
        typical_norm=compute_typical_norm(fit.centers, fit.sizes, recipe),
        exclude_suspect=options.exclude_suspect,
        is_cropped=is_cropped(source),
    )
    data = AssignmentData(
        labels=fit.labels,
        distances=fit.distances,
        rows=curves.local_range,
        sizes=fit.sizes,
        distortion=fit.distortion,
        model=model,
        schema=schema,
        metadata=source.metadata,
        statistics=fit.statistics,
        options={name: getattr(options.search, name) for name in SEARCH_OPTIONS}
        | source.options
        | {"exclude_suspect": options.exclude_suspect or None},
        search=fit.search,
    )
    return Analysis(data, curves, known_classes, customers)


def _fit_clusters(
    curves: DistributedCurves, recipe: Recipe, metric: Metric, options: ClusteringOptions, seed: int
) -> tuple[Recipe, CurveFit]:
    """Fit the recipe and the medoids. An embedding depends on k, so it selects k first."""
    measure_stage, k_selection = curves.context.timer.measure_stage, None
    if recipe.has_embedding:
        if len(options.k_values) > 1:
            with measure_stage("k_selection"):
                k_selection = select_embedding_k(curves, recipe, metric, options.k_values, seed)
        k = k_selection.k if k_selection else options.k_values[0]
        search = select_embedding_search(options.search, curves.n_rows, k)
        options = replace(options, k_values=[k], search=search)
    with measure_stage("features"):
        recipe = fit_recipe(recipe, curves, seed, options.k_values[0])
    fit = CurveFitter(curves, recipe, metric, options, seed).fit_medoids()
    if k_selection:
        fit = replace(fit, search=replace(fit.search, k_selection=k_selection))
    return recipe, fit


def _check_distinct_centers(centers: Array, metric: Metric, recipe: Recipe) -> None:
    is_duplicate = np.tril(pairwise_distances(centers, metric=metric) == 0, -1).any(axis=1)
    if is_duplicate.any():
        raise OptionError(
            t"{Option('n_clusters', len(centers))} must be <= the number of distinct curves "
            t"({np.count_nonzero(~is_duplicate):,}) under {Option('by', recipe.by)}."
        )
