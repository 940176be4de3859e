"""The pipeline's options, which are validated on construction, before any input is read."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from wavemedoids.data import CurveSchema, TimeGrid
from wavemedoids.distances import Metric, MetricLike, MetricParams, resolve_metric
from wavemedoids.distances.layout import RowLayout
from wavemedoids.distances.registry import check_metric_params
from wavemedoids.evaluation.k_selection import check_k_values
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.features import Recipe, WaveletLike, resolve_recipe
from wavemedoids.features.phase import fold_weeks
from wavemedoids.features.shapes import adapt_recipe, create_length_error
from wavemedoids.medoids import KMedoidsOptions
from wavemedoids.readers import ReadOptions
from wavemedoids.utils.types import Seed
from wavemedoids.utils.validation import resolve_seed

KMEDOIDS_ONLY_OPTIONS = ("init", "fixed", "max_iter")
SEARCH_OPTIONS = [f.name for f in fields(KMedoidsOptions) if f.name not in KMEDOIDS_ONLY_OPTIONS]


@dataclass(frozen=True)
class FeatureOptions:
    """The recipe and the metric, as `cluster_curves` documents them."""

    by: str | None = None
    wavelet: WaveletLike | None = None
    transform: str | None = None
    kind: str | None = None
    period: str | None = None
    points_per_day: int | None = None
    metric: MetricLike | None = None
    p: float | None = None
    window: float | None = None
    metric_params: MetricParams = None
    scale_channels: bool | None = None

    def __post_init__(self) -> None:
        self.get_metric(self.get_recipe())

    def get_recipe(self, per: str | None = None, grid: TimeGrid | None = None) -> Recipe:
        """Return the unfitted recipe for curves on `grid` that were cut `per` day or week."""
        if grid and self.points_per_day not in (None, grid.points_per_day):
            raise OptionError(
                t"{Option('points_per_day', self.points_per_day)} conflicts with the input, "
                t"which has a point every {grid.step}."
            )
        by = self.by or ("timing" if per or self.period else "energy")
        period = self.period
        if by == "day-mix" and per == "day":
            raise OptionError(t"{Option('by', by)} needs whole meters, not curves of single days.")
        points_per_day = grid.points_per_day if grid else self.points_per_day
        if period is None and per and points_per_day and resolve_recipe(by).get_options()["period"]:
            period = per
        calendar = grid.calendar if grid and period == "week" else None
        recipe = resolve_recipe(
            by,
            wavelet=self.wavelet,
            transform=self.transform,
            kind=self.kind,
            period=period,
            points_per_day=points_per_day,
            days_per_week=len(calendar.weekdays) if calendar else None,
        )
        return fold_weeks(recipe, grid, grid)

    def create_recipe(self, schema: CurveSchema) -> Recipe:
        """Return the unfitted recipe for the times and the shape of `schema`."""
        recipe = self.get_recipe(schema.per, schema.grid)
        if schema.has_unequal_lengths:
            metric = self._resolve_metric(recipe)
            if self.by is None and metric.supports_unequal_length:
                recipe = replace(self, by="raw").get_recipe()
            if not (recipe.supports_unequal_length and metric.supports_unequal_length):
                name = metric.name if recipe.supports_unequal_length else recipe.by
                cause = f"The curves have unequal lengths, which {name!r} cannot compare."
                raise create_length_error(cause, schema.n_points)
        scale_channels = self.scale_channels
        if scale_channels is None and schema.unit:
            scale_channels = False
        layout = RowLayout(schema.n_channels, schema.has_unequal_lengths)
        return adapt_recipe(recipe, layout, schema.n_points, scale_channels)

    def get_metric(self, recipe: Recipe) -> Metric:
        """Return the metric for the features of `recipe`."""
        return self._resolve_metric(recipe).bind_layout(recipe.feature_layout)

    def _resolve_metric(self, recipe: Recipe) -> Metric:
        """Return the metric. The recipe's default supplies the parameters that are not set."""
        default = recipe.default_metric
        parameters = {"p": self.p, "window": self.window}
        parameters = {name: value for name, value in parameters.items() if value is not None}
        if self.metric is None or self.metric == default.name:
            defaults = default.get_parameters()
            if "radius" in check_metric_params(self.metric_params):
                defaults.pop("window", None)
            return resolve_metric(default.name, self.metric_params, **defaults | parameters)
        return resolve_metric(self.metric, self.metric_params, **parameters)


FEATURE_OPTIONS = [field.name for field in fields(FeatureOptions)]


@dataclass(frozen=True)
class ClusteringOptions:
    """The options of `cluster_curves`. Rank 0's `seed` applies to all ranks."""

    k_values: list[int]
    features: FeatureOptions
    search: KMedoidsOptions
    read: ReadOptions
    seed: int
    exclude_suspect: bool = False

    def __post_init__(self) -> None:
        recipe = self.features.get_recipe(self.read.preprocessing.per)
        self.search.check_metric(self.features.get_metric(recipe))

    @classmethod
    def from_keywords(
        cls,
        n_clusters: int | Iterable[int],
        random_state: Seed = None,
        exclude_suspect: bool = False,
        **keywords: Any,
    ) -> Self:
        """Distribute `keywords` among the feature, search and read options."""

        def pop_keywords(names: Iterable[str]) -> dict[str, Any]:
            return {name: keywords.pop(name) for name in names if name in keywords}

        if keywords.get("by") == "day-mix" and keywords.get("per") == "day":
            del keywords["per"]  # The recipe cuts the days itself, and labels whole meters.
        return cls(
            check_k_values(n_clusters, "n_clusters"),
            FeatureOptions(**pop_keywords(FEATURE_OPTIONS)),
            KMedoidsOptions(**pop_keywords(SEARCH_OPTIONS)),
            ReadOptions.from_keywords(**keywords),
            resolve_seed(random_state),
            bool(exclude_suspect),
        )
