"""Recipes: the named chains of feature steps, which decide what curves are compared by."""

import math
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np

from wavemedoids._kernels.wavelets import MAX_LANES
from wavemedoids.data.time_grid import DAY
from wavemedoids.distances import Metric, resolve_metric
from wavemedoids.distances.layout import RowLayout
from wavemedoids.exceptions import InputError, NonFiniteError, Option, OptionError
from wavemedoids.features.base import FeatureStep, FitContext
from wavemedoids.features.energy_plans import FeatureOverflowError
from wavemedoids.features.steps import (
    STEPS,
    Approximation,
    ChannelScaling,
    DayMix,
    DiffusionEmbedding,
    Identity,
    PatternHistograms,
    PrincipalDirections,
    Profile,
    Standardization,
    WaveletEnergy,
)
from wavemedoids.features.steps.pattern_histograms import BLOCK_SIZES
from wavemedoids.features.wavelet_filters import WaveletLike
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.formatting import list_channel_names
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import (
    check_choice,
    check_finite,
    check_integer,
    convert_to_float,
    get_float_dtype,
)

# The field of a step that each keyword of `resolve_recipe` sets.
OPTION_FIELDS = {
    "wavelet": "wavelet",
    "transform": "transform_type",
    "kind": "kind",
    "period": "period",
}
EUCLIDEAN = resolve_metric("euclidean")
BLOCK_VALUES = 2**20  # of the intermediate features that a thread holds at a time


@dataclass(frozen=True)
class Recipe:
    """A chain of feature steps, and the metric for its features. See `resolve_recipe`.

    Attributes
    ----------
    by : str
        The key in `RECIPES`.
    steps : tuple of FeatureStep
        The first step reads the curves, and each other step the features of its predecessor.
    description : str
        Completes the sentence "Curves are compared by ...", in the help and the report.
    default_metric : Metric
        The metric to use unless the caller sets one.
    points_per_day : int or None
        The number of points in a day, if known.
    supports_unequal_length : bool
        Whether the features are a shorter curve, which an elastic metric can compare.
    layout : RowLayout
        The number of channels of the curves, and whether their lengths differ.
    """

    by: str
    steps: tuple[FeatureStep, ...]
    description: str
    default_metric: Metric = EUCLIDEAN
    points_per_day: int | None = None
    supports_unequal_length: bool = False
    layout: RowLayout = field(default_factory=RowLayout)

    @property
    def feature_layout(self) -> RowLayout:
        """The layout of a row of features: that of the curves, unless a step mixes the channels."""
        keeps_channels = all(isinstance(step, ChannelScaling) for step in self.steps[1:])
        return self.layout if keeps_channels else RowLayout()

    @property
    def is_scale_invariant(self) -> bool:
        """Whether multiplying a curve by a positive factor leaves its features unchanged."""
        return self.steps[0].is_scale_invariant

    @property
    def excludes_constant_curves(self) -> bool:
        """Whether the features of a constant curve are placeholders that must not be compared."""
        return any(step.excludes_constant_curves for step in self.steps)

    @property
    def fit_sample_size(self) -> int:
        """The number of sampled curves that `fit` needs, or 0 if no step is fitted."""
        return max(step.fit_sample_size for step in self.steps)

    @property
    def has_embedding(self) -> bool:
        """Whether the last steps serve only clustering, and depend on the number of clusters."""
        return self.steps[-1].is_embedding

    def remove_embedding(self) -> Self:
        """Return a copy without the steps that serve only clustering."""
        return replace(self, steps=tuple(step for step in self.steps if not step.is_embedding))

    def adapt_to_length(self, n_points: int) -> Self:
        """Return the recipe for curves of `n_points`; see `FeatureStep.min_points`."""
        is_too_short = n_points < self.steps[0].min_points
        return replace(self, steps=(Identity(), *self.steps[1:])) if is_too_short else self

    def get_period_length(self, n_points: int) -> int | None:
        """Return the points in the mean day or week that is compared, or None if there is none."""
        return self.steps[0].get_period_length(n_points)

    def fit(
        self,
        sample_values: Array,
        rng: np.random.Generator,
        n_threads: int | None,
        n_clusters: int = FitContext.n_clusters,
    ) -> Self:
        """Return a copy with each step fitted to its predecessor's features of the sample."""
        context = FitContext(rng, n_threads, n_clusters)
        values = convert_to_float(sample_values)
        steps: list[FeatureStep] = []
        for step in self.steps:
            if steps:
                values = _join_channels(steps[-1].transform(values, n_threads))
            steps.append(step.fit(values, context))
        return replace(self, steps=tuple(steps))

    def transform(
        self, values: Array, n_threads: int | None = None, lengths: Array | None = None
    ) -> tuple[Array, Array]:
        """Compute the features of curves of shape (n_curves, n_channels, n_points).

        Return an (n_curves, n_features) matrix, which may share memory with `values`, and a mask
        of the constant curves. NonFiniteError and FeatureOverflowError index into `values`.
        """
        if self.layout.has_lengths:
            return self._transform_by_length(values, n_threads, lengths)
        dtype = get_float_dtype(values.dtype)
        block_size = self._get_block_size(values)
        if len(values) <= block_size:
            features, is_constant = self._apply_steps(values, n_threads)
            return features.astype(dtype, copy=False), is_constant
        blocks = list(iter_slices(0, len(values), block_size))
        empty, _ = self._apply_steps(values[:0], 1)
        features = allocate_output((len(values), empty.shape[1]), dtype, "the feature matrix")
        is_constant = np.empty(len(values), bool)

        def transform_block(index: int) -> None:
            block = blocks[index]
            try:
                features[block], is_constant[block] = self._apply_steps(values[block], 1)
            except NonFiniteError as error:
                raise NonFiniteError(block.start + error.row, "curves") from None
            except FeatureOverflowError as error:
                row = block.start + error.row
                raise FeatureOverflowError(row, error.kind, error.dtype) from None

        run_tasks(transform_block, len(blocks), n_threads)
        return features, is_constant

    def _get_block_size(self, values: Array) -> int:
        """Return the curves to transform at a time: intermediate features can be very wide."""
        if len(self.steps) == 1:
            return len(values)
        first_features, _ = self.steps[0].transform_curves(values[:0], 1)
        row_values = values.shape[1] * max(values.shape[2], first_features.shape[2])
        return MAX_LANES * math.ceil(BLOCK_VALUES / row_values / MAX_LANES)

    def _transform_by_length(
        self, values: Array, n_threads: int | None, lengths: Array | None
    ) -> tuple[Array, Array]:
        """Transform each curve up to its length, and store the number of features in its row."""
        values = convert_to_float(values)
        check_finite(values, "curves")
        n_curves, n_channels, n_points = values.shape
        lengths = np.full(n_curves, n_points) if lengths is None else lengths
        width = self.steps[0].get_max_feature_count(n_points)
        features = np.zeros((n_curves, n_channels, width), values.dtype)
        counts, is_constant = np.empty(n_curves, np.intp), np.empty(n_curves, bool)
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            joined, is_constant[rows] = self._apply_steps(values[rows, :, :length], n_threads)
            counts[rows] = count = joined.shape[1] // n_channels
            features[rows, :, :count] = joined.reshape(len(rows), n_channels, count)
        return self.layout.pack_rows(features, counts), is_constant

    def _apply_steps(self, values: Array, n_threads: int | None) -> tuple[Array, Array]:
        features, is_constant = self.steps[0].transform_curves(values, n_threads)
        for step in self.steps[1:]:
            features = step.transform(_join_channels(features), n_threads)
        return _join_channels(features)[:, 0], is_constant

    def get_feature_names(
        self,
        n_points: int,
        step: timedelta | None = None,
        n_channels: int = 1,
        channels: tuple[str, ...] | None = None,
    ) -> list[str]:
        """Return a name for each feature, given the `step` between points and any channel names."""
        if step is None and self.points_per_day:
            step = DAY / self.points_per_day
        names = self.steps[0].get_feature_names([f"point {i}" for i in range(n_points)], step)
        if n_channels > 1:
            prefixes = channels or list_channel_names(n_channels)
            names = [f"{prefix}: {name}" for prefix in prefixes for name in names]
        for feature_step in self.steps[1:]:
            names = feature_step.get_feature_names(names, None)
        return names

    def get_options(self) -> dict[str, Any]:
        """Return the arguments of `resolve_recipe`, with None for those that do not apply."""
        state = {name: value for step in self.steps for name, value in step.get_state().items()}
        options = {option: state.get(name) for option, name in OPTION_FIELDS.items()}
        return {"by": self.by, **options, "points_per_day": self.points_per_day}

    def get_state(self) -> dict[str, Any]:
        """Return the parameters and the fitted state, as nested JSON values and ndarrays."""
        steps = [{"name": step.name, "state": step.get_state()} for step in self.steps]
        state = {"by": self.by, "points_per_day": self.points_per_day, "steps": steps}
        return state if self.layout == RowLayout() else state | {"layout": asdict(self.layout)}

    @staticmethod
    def from_state(state: dict[str, Any]) -> Recipe:
        """Validate the result of `get_state`, and rebuild the recipe."""
        recipe = resolve_recipe(state["by"], points_per_day=state["points_per_day"])
        names = [step["name"] for step in state["steps"]]
        if not names or not STEPS.keys() >= set(names):
            raise InputError(f"A recipe's steps must be among {', '.join(STEPS)}; got {names}.")
        steps = [STEPS[step["name"]].from_state(step["state"]) for step in state["steps"]]
        layout = RowLayout(**state.get("layout", {}))
        layout = RowLayout(check_integer("n_channels", layout.n_channels), bool(layout.has_lengths))
        return _scale_default_window(replace(recipe, steps=tuple(steps), layout=layout))


RECIPES = {
    recipe.by: recipe
    for recipe in (
        Recipe("energy", (WaveletEnergy(),), "how much they vary at each time scale"),
        Recipe(
            "rhythm",
            (WaveletEnergy("haar", "modwt", "relative"),),
            "their mix of time scales, whatever their size",
        ),
        Recipe(
            "profile",
            (Profile(max_points=24),),
            "their load profile, relative to their own mean",
        ),
        Recipe(
            "timing", (Approximation(max_points=24),), "when their peaks fall, whatever their size"
        ),
        Recipe(
            "shape",
            (Approximation(max_points=128),),
            "their shape, allowing small shifts in time",
            resolve_metric("dtw", window=0.1),
            supports_unequal_length=True,
        ),
        Recipe("day-mix", (DayMix(),), "their mix of day types, whatever their size"),
        Recipe(
            "pattern",
            (
                PatternHistograms(),
                Standardization(BLOCK_SIZES),
                PrincipalDirections(),
                DiffusionEmbedding(),
            ),
            "their local patterns at each time scale, whatever their size",
        ),
        Recipe("raw", (Identity(),), "their values, point by point", supports_unequal_length=True),
    )
}


def resolve_recipe(
    by: str,
    *,
    wavelet: WaveletLike | None = None,
    transform: str | None = None,
    kind: str | None = None,
    period: str | None = None,
    points_per_day: int | None = None,
    days_per_week: int | None = None,
) -> Recipe:
    """Return the recipe named `by`, with the options that are not None validated and applied."""
    check_choice("by", by, RECIPES)
    recipe = RECIPES[by]
    options = {"wavelet": wavelet, "transform": transform, "kind": kind, "period": period}
    for option, value in options.items():
        if value is None:
            continue
        if recipe.get_options()[option] is None:
            names = ", ".join(name for name in RECIPES if RECIPES[name].get_options()[option])
            raise OptionError(
                t"{Option(option)} is only valid with the recipes {names}; got {Option('by', by)}."
            )
        recipe = _replace_step_field(recipe, OPTION_FIELDS[option], value)
    if points_per_day is not None:
        recipe = replace(recipe, points_per_day=check_integer("points_per_day", points_per_day))
        recipe = _replace_step_field(recipe, "points_per_day", recipe.points_per_day)
    if days_per_week is not None:
        recipe = _replace_step_field(recipe, "days_per_week", days_per_week)
    return _scale_default_window(recipe)


def _scale_default_window(recipe: Recipe) -> Recipe:
    """Keep the duration of the default `window`, a fraction of the features, in a mean week."""
    metric, step = recipe.default_metric, recipe.steps[0]
    if not isinstance(step, Approximation) or not (window := metric.get_parameters().get("window")):
        return recipe
    metric = resolve_metric(metric.name, window=window / step.n_period_days)
    return replace(recipe, default_metric=metric)


def _replace_step_field(recipe: Recipe, name: str, value: Any) -> Recipe:
    """Set the field `name` in each step that has it."""
    steps = (
        replace(step, **{name: value}) if name in step.get_state() else step
        for step in recipe.steps
    )
    return replace(recipe, steps=tuple(steps))


def _join_channels(features: Array) -> Array:
    n_curves, n_channels, n_features = features.shape
    return np.ascontiguousarray(features).reshape(n_curves, 1, n_channels * n_features)
