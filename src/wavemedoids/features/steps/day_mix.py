"""The mix of day types in a curve."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

import numpy as np

from wavemedoids.distances import pairwise_distances
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.features.steps.approximation import MIN_POINTS_PER_DAY, Profile
from wavemedoids.medoids import kmedoids
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer, check_matrix

N_DAY_TYPES = 12
MAX_SAMPLED_DAYS = 3000
BANDWIDTH_FRACTION = 0.5  # of the mean distance between two types


@dataclass(frozen=True, eq=False)
class DayMix(FeatureStep):
    """The mean, over a curve's whole days, of their memberships in each of the `day_types`.

    The types are medoids of the daily profiles of a sample. A day's membership in a type is a
    Gaussian of its distance, so that similar types get similar fractions.
    """

    name = "day_mix"
    fit_sample_size = 500

    points_per_day: int | None = None
    day_types: Array | None = None

    def __post_init__(self) -> None:
        if self.points_per_day is None:
            return
        if check_integer("points_per_day", self.points_per_day) < MIN_POINTS_PER_DAY:
            raise OptionError(
                t"{Option('by', 'day-mix')} needs at least {MIN_POINTS_PER_DAY} points a day; the "
                t"curves have {self.points_per_day}."
            )
        if self.day_types is not None:
            check_matrix(self.day_types, "day_types")

    @property
    def is_scale_invariant(self) -> bool:
        """True, because each day is divided by its mean."""
        return True

    def get_period_length(self, n_points: int) -> int:
        """Return the number of points in a day."""
        if self.points_per_day is None or n_points < self.points_per_day:
            raise OptionError(
                t"{Option('by', 'day-mix')} needs curves of at least a day, with timestamps or "
                t"{Option('points_per_day')}."
            )
        return self.points_per_day

    def fit(self, sample: Array, context: FitContext) -> Self:
        """Return a copy with the day types of `sample`."""
        profiles = self._compute_profiles(sample, context.n_threads)
        rows = context.rng.permutation(len(profiles))[:MAX_SAMPLED_DAYS]
        distinct, counts = np.unique(profiles[rows], axis=0, return_counts=True)
        result = kmedoids(
            distinct,
            min(N_DAY_TYPES, len(distinct)),
            sample_weight=counts,
            n_init=1,
            random_state=context.rng,
            n_threads=context.n_threads,
        )
        return replace(self, day_types=result.centers)

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return each type's fraction, with shape (n_curves, n_channels, n_day_types)."""
        if self.day_types is None:
            raise InputError("The day types are not fitted.")
        n_curves, n_channels, n_points = values.shape
        shape = n_curves, n_channels, n_points // self.get_period_length(n_points)
        if n_curves == 0:
            return np.empty((0, n_channels, len(self.day_types)), values.dtype)
        profiles = self._compute_profiles(values, n_threads)
        day_types = self.day_types.astype(values.dtype)
        distances = pairwise_distances(profiles, day_types, n_threads=n_threads)
        mean_distance = pairwise_distances(day_types, n_threads=1).mean() or 1
        squares = np.square(distances / (BANDWIDTH_FRACTION * mean_distance))
        memberships = np.exp(squares.min(axis=1, keepdims=True) - squares)
        memberships /= memberships.sum(axis=1, keepdims=True)
        return memberships.reshape(*shape, -1).mean(axis=2)

    def get_feature_names(self, input_names: list[str], time_step: timedelta | None) -> list[str]:
        """Name each fraction by the index of its type."""
        n_types = 0 if self.day_types is None else len(self.day_types)
        return [f"day type {index}" for index in range(n_types)]

    def _compute_profiles(self, values: Array, n_threads: int | None) -> Array:
        """Return a row for each whole day of each channel of each curve."""
        day_length = self.get_period_length(values.shape[2])
        days = values[:, :, : values.shape[2] // day_length * day_length].reshape(-1, 1, day_length)
        return Profile().transform(np.ascontiguousarray(days), n_threads)[:, 0]
