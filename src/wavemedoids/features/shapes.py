"""The adaptation of a recipe to curves with several channels or unequal lengths."""

from dataclasses import replace

from wavemedoids.distances import METRICS
from wavemedoids.distances.layout import RowLayout
from wavemedoids.exceptions import InputError, Option
from wavemedoids.features.recipes import RECIPES, Recipe
from wavemedoids.features.steps import Approximation, ChannelScaling, Identity

MIN_UNIT_RATIO = 10


def adapt_recipe(
    recipe: Recipe, layout: RowLayout, n_points: int, scale_channels: bool | None
) -> Recipe:
    """Return `recipe` for curves in `layout`, the longest of which has `n_points` points.

    With `scale_channels=None` the channels' units are unknown. Raw values are then scaled only if
    their spreads suggest different units, so that distances otherwise equal the metric's own.
    """
    recipe = set_layout(recipe, layout, n_points)
    first, *others = recipe.steps
    is_logarithmic = recipe.get_options()["kind"] == "log"
    needs_scaling = is_logarithmic or (
        scale_channels is not False and not recipe.is_scale_invariant
    )
    if layout.n_channels > 1 and needs_scaling:
        min_ratio = MIN_UNIT_RATIO if scale_channels is None and isinstance(first, Identity) else 1
        others.insert(0, ChannelScaling(layout.n_channels, is_logarithmic, min_ratio))
    return replace(recipe, steps=(first, *others))


def set_layout(recipe: Recipe, layout: RowLayout, n_points: int) -> Recipe:
    """Return `recipe` with `layout`. The features of a curve of `n_points` do not change."""
    first, *others = recipe.steps
    if layout.has_lengths and isinstance(first, Approximation):
        # Every curve is decimated as often as the longest, so that their time scales agree.
        first = replace(first, min_levels=((n_points - 1) // first.max_points).bit_length())
    return replace(recipe, steps=(first, *others), layout=layout)


def create_length_error(cause: str, n_points: int) -> InputError:
    """Return the error for unequal lengths, which names what accepts them."""
    first, *recipes = (name for name in RECIPES if RECIPES[name].supports_unequal_length)
    metrics = [name for name, metric in METRICS.items() if metric.supports_unequal_length]
    return InputError(
        t"{cause} Pass {Option('resample', n_points)} to interpolate them to one length. Unequal "
        t"lengths are compared as they are under {Option('by', first)} or {' or '.join(recipes)}, "
        t"with {Option('metric', metrics[0])} or {' or '.join(metrics[1:])}."
    )
