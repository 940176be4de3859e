"""Queries of other lengths, under a fit on curves of equal length."""

from dataclasses import replace

import numpy as np

from wavemedoids.data import CurveSchema, CurveSource
from wavemedoids.distances import Metric
from wavemedoids.features import Recipe
from wavemedoids.features.shapes import set_layout
from wavemedoids.neighbors import NeighborIndex
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.voting import VotingModel
from wavemedoids.utils.types import Array


def has_other_lengths(schema: CurveSchema, n_points: int, fit_has_times: bool) -> bool:
    """Return True if the curves of `schema` should keep lengths other than the fit's `n_points`.

    Curves of one length that have times, or whose fit has, are aligned with the fit instead.
    """
    has_times = fit_has_times or schema.grid is not None
    return schema.has_unequal_lengths or (schema.n_points != n_points and not has_times)


def adapt_model_to_lengths[M: ModelData](model: M) -> M:
    """Return `model` for curves of any lengths, if its recipe and metric take them."""
    recipe = model.recipe
    is_supported = recipe.supports_unequal_length and model.metric.supports_unequal_length
    if recipe.layout.has_lengths or not is_supported:
        return model
    recipe, metric, centers = _add_lengths(recipe, model.metric, model.centers, model.n_points)
    return replace(model, recipe=recipe, metric=metric, centers=centers)


def adapt_voting_model_to_lengths(
    model: VotingModel, training: CurveSchema, queries: CurveSchema
) -> VotingModel:
    """Return `model`, fitted on `training`, for the other lengths of `queries` if it takes them."""
    features, metric, n_points = model.elastic_features, model.index.metric, training.n_points
    if features is None or model.recipe.layout.has_lengths:
        return model
    if not has_other_lengths(queries, n_points, bool(training.grid or model.recipe.points_per_day)):
        return model
    assert isinstance(metric, Metric)
    recipe, metric, features = _add_lengths(model.recipe, metric, features, n_points)
    return replace(model, recipe=recipe, index=NeighborIndex(features, metric))


def adapt_training_to_lengths(training: CurveSource, test: CurveSource | None) -> CurveSource:
    """Return `training` with a length per curve, if the curves of `test` have unequal lengths."""
    schema = training.schema
    if schema.has_unequal_lengths or not (test and test.schema.has_unequal_lengths):
        return training
    lengths = np.full(schema.n_curves, schema.n_points)
    return training.replace_curves(replace(training.raw_curves, lengths=lengths))


def _add_lengths(
    recipe: Recipe, metric: Metric, features: Array, n_points: int
) -> tuple[Recipe, Metric, Array]:
    """Convert a fit on curves of `n_points` to the layout that stores each row's length."""
    layout = replace(recipe.layout, has_lengths=True)
    features = layout.pack_rows(*recipe.layout.unpack_rows(features))
    return set_layout(recipe, layout, n_points), metric.bind_layout(layout), features
