"""Recipes for curves whose points are not in the phase of the day or week that the steps assume.

A model stores only the underlying recipe, since the phase is a property of each input.
"""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import numpy as np

from wavemedoids.data import TimeGrid
from wavemedoids.data.time_grid import MONDAY, WEEK
from wavemedoids.exceptions import InputError, Option
from wavemedoids.features.recipes import Recipe
from wavemedoids.utils.types import Array


@dataclass(frozen=True, kw_only=True)
class RotatedRecipe(Recipe):
    """A recipe for whole periods that start `shift` points later in the period than the model's."""

    shift: int

    def transform(
        self, values: Array, n_threads: int | None = None, lengths: Array | None = None
    ) -> tuple[Array, Array]:
        """Move the last `shift` points to the front, and compute the features."""
        return super().transform(np.roll(values, self.shift, axis=2), n_threads, lengths)


@dataclass(frozen=True, kw_only=True)
class FoldedRecipe(Recipe):
    """A recipe for the mean week from the time of the week of `origin`, if `grid` skips months."""

    grid: TimeGrid
    origin: datetime

    def transform(
        self, values: Array, n_threads: int | None = None, lengths: Array | None = None
    ) -> tuple[Array, Array]:
        """Average the points by their time of the week, and compute the features."""
        period = self.get_period_length(values.shape[2])
        assert period is not None
        first, origin = (
            (time - MONDAY) % WEEK // self.grid.step for time in (self.grid.start, self.origin)
        )
        steps = first + self.grid.get_step_counts(values.shape[2])
        phases = (steps % (WEEK // self.grid.step) - origin) % period
        counts = np.bincount(phases, minlength=period)
        if not counts.all():
            raise InputError(t"{Option('months')} leaves no readings at some times of the week.")
        ordered = values[:, :, np.argsort(phases, kind="stable")]
        sums = np.add.reduceat(ordered, counts.cumsum() - counts, axis=2, dtype=np.float64)
        return super().transform((sums / counts).astype(values.dtype), n_threads, lengths)


def fold_weeks(recipe: Recipe, grid: TimeGrid | None, model_grid: TimeGrid | None) -> Recipe:
    """Return a `FoldedRecipe` if `recipe` needs weeks that `grid` breaks up, else a plain one."""
    has_broken_weeks = grid and grid.calendar and grid.points_per_week is None
    if grid and has_broken_weeks and recipe.get_options()["period"] == "week":
        return FoldedRecipe(
            **get_recipe_fields(recipe), grid=grid, origin=(model_grid or grid).start
        )
    return Recipe(**get_recipe_fields(recipe))


def get_recipe_fields(recipe: Recipe) -> dict[str, Any]:
    """Return the fields of `recipe`, without those of a subclass."""
    return {field.name: getattr(recipe, field.name) for field in fields(Recipe)}
