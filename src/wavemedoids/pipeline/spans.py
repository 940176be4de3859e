"""Alignment of any span of whole days or weeks to a model that compares the mean day or week."""

from wavemedoids.data import CurveSource, TimeGrid
from wavemedoids.data.calendar_filter import ALL_WEEKDAYS
from wavemedoids.data.time_grid import DAY, MONDAY, WEEK
from wavemedoids.exceptions import InputError, Option
from wavemedoids.features import Recipe
from wavemedoids.features.phase import FoldedRecipe, RotatedRecipe, fold_weeks, get_recipe_fields
from wavemedoids.pipeline.model import ModelData
from wavemedoids.preprocessing.alignment import (
    align_to_model,
    check_phase,
    check_step,
    find_fitted_period,
)


def align_span(source: CurveSource, model: ModelData) -> tuple[CurveSource, Recipe]:
    """Return the points of `source` to assign, and the recipe that computes their features."""
    schema, grid = source.schema, source.schema.grid
    if model.recipe.layout.has_lengths:
        return source, model.recipe
    period = _get_period_length(source, model)
    day_length = model.recipe.points_per_day
    has_only_times = grid and not grid.has_dates
    is_fixed = grid is None and schema.n_points == model.n_points
    if period is None or is_fixed or has_only_times or _needs_cropping(source, model):
        source = align_to_model(source, model.n_points, model.grid, day_length)
        return source, fold_weeks(model.recipe, model.grid, model.grid)
    check_step(grid, model.grid, day_length)
    name = "day" if period == day_length else "week"
    weekdays = grid.calendar.weekdays if grid and grid.calendar else ALL_WEEKDAYS
    if name == "week" and grid and period != len(weekdays) * (day_length or 0):
        raise InputError(
            t"{Option('days')} must leave weeks of {period:,} points, as in the model."
        )
    recipe = fold_weeks(model.recipe, grid, model.grid)
    shift = _get_shift(grid, model.grid) % period if grid and model.grid else 0
    if isinstance(recipe, FoldedRecipe) or (schema.n_points == model.n_points and not shift):
        return source, recipe
    n_points = schema.n_points // period * period
    if not n_points or (n_points < schema.n_points and grid is None):
        raise InputError(
            f"The model needs at least one whole {name} of {period:,} points, and without "
            f"timestamps only whole {name}s; the input's curves have {schema.n_points:,} points."
        )
    if n_points < schema.n_points:
        source = source.select_points(0, n_points)
    return source, RotatedRecipe(**get_recipe_fields(recipe), shift=shift) if shift else recipe


def is_cropped(source: CurveSource) -> bool:
    """Return True if the curves were cut from a longer input, also before a conversion."""
    counts = source.raw_curves.faults
    return _has_window(source) or bool(counts.get("outside_window") or counts.get("unrequested"))


def _has_window(source: CurveSource) -> bool:
    return bool(source.options.get("start") or source.options.get("end"))


def _get_period_length(source: CurveSource, model: ModelData) -> int | None:
    """Return the points of the period that the recipe averages, or None if the span is fixed."""
    if source.schema.per or source.options.get("resample"):
        return None
    period = model.recipe.get_period_length(model.n_points)
    return period and model.recipe.get_period_length(2 * period)


def _needs_cropping(source: CurveSource, model: ModelData) -> bool:
    """Return True if `source` may be the input from which the model's period was cut."""
    grid = source.schema.grid
    if _has_window(source) or not (model.is_cropped and grid and model.grid):
        return False
    return find_fitted_period(grid, source.schema.n_points, model.grid, model.n_points) is not None


def _get_shift(grid: TimeGrid, model_grid: TimeGrid) -> int:
    """Return by how many points `grid` starts later in the week, or without dates in the day."""
    check_phase(grid, model_grid.start)
    span = WEEK if model_grid.has_dates else DAY
    return ((grid.start - MONDAY) % span - (model_grid.start - MONDAY) % span) // grid.step
