"""The results of the pipeline: frozen, picklable data without curves, communicators or I/O."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from enum import Enum, auto
from itertools import chain, islice
from typing import Any

import numpy as np

from wavemedoids.data import CurveMetadata, CurveSchema
from wavemedoids.evaluation import KSelectionResult
from wavemedoids.pipeline.associations import MetadataSummary
from wavemedoids.pipeline.cluster_table import ChannelTable, ClusterTable
from wavemedoids.pipeline.model import ModelData
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.json_values import to_json_value
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array

PROGRAM_NAME = "wavemedoids"
CONSTANT_REASON = "flat"
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
# The fields of `Summary` and its parts whose keys in summary.json differ from their names.
JSON_KEYS = {
    "input_description": "input",
    "clusters": "groups",
    "fraction_of_total": "share_of_total",
    "exclusions": "set_aside",
    "n_excluded": "count",
    "n_constant": "flat",
    "n_with_gaps": "gaps",
    "n_suspect": "suspect",
    "quality_counts": "faults",
    "contingency_matrix": "cross_table",
}


@dataclass(frozen=True)
class SearchResult:
    """How the medoids were found. `k_selection` is None if one `n_clusters` was requested."""

    seed: int
    method: str
    converged: bool
    k_selection: KSelectionResult | None


@dataclass(frozen=True, eq=False, kw_only=True)
class AssignmentData:
    """The result of the first pass. `search` is None if a stored model assigned the labels.

    `labels` and `distances` cover this rank's `rows`. `statistics` has the result of each
    first-pass accumulator, and `options` the keywords in effect.
    """

    labels: Array
    distances: Array
    rows: range
    sizes: Array
    distortion: float
    model: ModelData
    schema: CurveSchema
    metadata: CurveMetadata
    statistics: dict[str, Any]
    options: dict[str, Any]
    search: SearchResult | None = None
    second_labels: Array | None = None  # of an assignment: each curve's second-nearest cluster
    margins: Array | None = None  # and its distance minus that of the nearest

    @property
    def timeline(self) -> Timeline:
        """The known times of the points."""
        schema = self.schema
        return Timeline(schema.n_points, schema.grid, self.model.recipe.points_per_day, schema.per)

    def iter_exclusions(self) -> Iterator[tuple[Array, Array]]:
        """Yield the global rows of the local labels of -1, and their reasons, in batches."""
        for rows in iter_slices(0, len(self.labels), ROW_BATCH_SIZE):
            indices = rows.start + np.flatnonzero(self.labels[rows] < 0)
            if len(indices):
                yield self.rows.start + indices, self.statistics["exclusions"].get_reasons(indices)

    def get_exclusion_reasons(self, max_count: int | None = None) -> dict[int, str]:
        """Return the reason for each local label of -1, by global row index."""
        batches = self.iter_exclusions() if self.sizes.sum() < self.schema.n_curves else ()
        items = (zip(rows.tolist(), texts.tolist(), strict=True) for rows, texts in batches)
        return dict(islice(chain.from_iterable(items), max_count))


@dataclass(frozen=True)
class ClusterSummary:
    """One cluster. The last two fields are None for an assignment.

    `fraction_of_total` is also None if the curves are not additive.
    """

    cluster: int
    size: int
    medoid: int
    medoid_id: str
    fraction_of_total: float | None = None
    mean_distance: float | None = None


@dataclass(frozen=True)
class ExcludedCurve:
    """A curve with the label -1."""

    row: int
    id: str
    reason: str


@dataclass(frozen=True)
class ExclusionSummary:
    """The counts of excluded curves, and the first of those curves."""

    n_excluded: int
    n_constant: int
    n_with_gaps: int
    n_suspect: int
    curves: list[ExcludedCurve]


@dataclass(frozen=True)
class ClassComparison:
    """The agreement of the clusters (rows of the matrix) with the known classes (columns)."""

    n_compared: int
    adequacy: float
    adjusted_rand_index: float
    classes: list[str]
    contingency_matrix: list[list[int]]


@dataclass(frozen=True)
class FarthestCurve:
    """One of the curves with the largest distance to their medoid."""

    row: int
    id: str
    cluster: int
    distance: float


@dataclass(frozen=True)
class ExplainedVariance:
    """The between-cluster fractions of the variance of `n_curves` curves; None without variance.

    `shape` is that of the mean day if `is_daily`, and otherwise that of the whole curve.
    """

    size: float | None
    shape: float | None
    is_daily: bool
    n_curves: int

    def __str__(self) -> str:
        fractions = {"size": self.size, "daily shape" if self.is_daily else "shape": self.shape}
        phrases = [
            f"{fraction:.0%} of the variance of {name}"
            for name, fraction in fractions.items()
            if fraction is not None
        ]
        if not phrases:
            return "The curves have no variance of size or shape to explain."
        scope = "" if self.is_daily else " (in segments of the whole curve, not times of day)"
        return f"The clusters explain {' and '.join(phrases)}{'' if self.shape is None else scope}."


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The content of summary.json. An assignment has no `search` and no `farthest` curves."""

    version: str
    input_description: str
    n_curves: int
    n_points: int
    n_clusters: int
    medoids: list[int]
    distortion: float
    clusters: list[ClusterSummary]
    explained_variance: ExplainedVariance
    notes: list[str] = field(default_factory=list)
    exclusions: ExclusionSummary
    quality_counts: dict[str, int]
    known_classes: ClassComparison | None
    metadata: MetadataSummary | None
    options: dict[str, Any]
    cluster_table: ClusterTable | None = None  # groups.csv, if the second pass ran
    farthest: list[FarthestCurve] = field(default_factory=list)
    search: SearchResult | None = None
    extra_entries: dict[str, Any] = field(default_factory=dict)  # from summary.EXTRA_ENTRIES

    def get_description(self, cluster: int) -> str:
        """Return a cluster's generated description, which covers all channels; "" without one."""
        return "; ".join(
            ("" if each.name is None else f"{each.name}: ") + each.descriptions[cluster]
            for each in (self.cluster_table.channels if self.cluster_table else ())
            if each.descriptions[cluster]
        )

    def to_json(self) -> dict[str, Any]:
        """Return the entries of summary.json, except "files"."""
        fields = asdict(replace(self, cluster_table=None), dict_factory=_build_json_object)
        entries = {"program": PROGRAM_NAME, **fields}
        del entries["cluster_table"]
        if self.cluster_table:
            for cluster in entries["groups"]:
                cluster["description"] = self.get_description(cluster["cluster"])
        search, extra_entries = entries.pop("search"), entries.pop("extra_entries")
        if search is None:
            del entries["farthest"]
            for cluster in entries["groups"]:
                del cluster["share_of_total"], cluster["mean_distance"]
        else:
            choice = search.pop("k_selection")
            entries["choice_of_k"] = choice and {
                key: choice[key] for key in ("k", "reason", "table")
            }
            entries |= {"search": search, "seed": search.pop("seed")}
        return entries | extra_entries


@dataclass(frozen=True)
class MeterCounts:
    """For each meter, the counts of its labeled and excluded curves, and each label's fraction."""

    meters: Array
    n_labeled: Array
    n_excluded: Array
    fractions: Array


class Scaling(Enum):
    """How the report normalizes each curve."""

    NONE = auto()
    MEAN = auto()  # mean magnitude 1
    STANDARD = auto()  # mean 0, standard deviation 1


@dataclass(frozen=True)
class ClusterProfile:
    """Statistics of a sample of one cluster's members."""

    quantiles: list[Array]  # for each of the timeline's views, a row for each of QUANTILES
    energy_fractions: Array  # the members' mean fraction of energy at each scale, coarse to fine
    n_sampled: int


@dataclass(frozen=True)
class ScatterData:
    """The features of sampled curves and of the drawn clusters' medoids, projected onto a plane."""

    points: Array
    labels: Array
    medoid_points: Array
    is_embedding: bool
    variance_fraction: float | None  # None unless the axes are the principal components


@dataclass(frozen=True)
class ReportData:
    """The content of the report, whose size is independent of n_curves.

    Its curves are 2-D: those of `channel`, which is the first. `channels` has a copy for each.
    """

    summary: Summary
    recipe_description: str
    timeline: Timeline
    scaling: Scaling
    is_additive: bool  # whether the curves are amounts, whose sum is meaningful
    medoid_curves: Array | None  # None for an assignment
    cluster_sums: Array
    profiles: list[ClusterProfile]  # of the largest clusters; empty on ranks other than 0
    farthest_curves: Array  # in the order of summary.farthest
    statistics: dict[str, Any]  # the result of each accumulator
    schema: CurveSchema
    cluster_table: ClusterTable
    channel: ChannelTable
    other_channels: list[ReportData] = field(default_factory=list)
    scatter: ScatterData | None = None  # None on ranks other than 0

    @property
    def channels(self) -> list[ReportData]:
        """The content for each channel that is drawn."""
        return [self, *self.other_channels]


def scale_curves(curves: Array, scaling: Scaling) -> Array:
    """Return a normalized float64 copy of `curves`, which has shape (n_curves, n_points)."""
    curves = curves.astype(np.float64)
    if scaling is Scaling.NONE:
        return curves
    if scaling is Scaling.STANDARD:
        curves -= curves.mean(axis=1, keepdims=True)
    magnitudes = np.abs(curves).mean(axis=1, keepdims=True)
    curves /= np.where(magnitudes > 0, magnitudes, 1)
    if scaling is Scaling.STANDARD:
        curves /= np.where(magnitudes > 0, curves.std(axis=1, keepdims=True), 1)
    return curves


def _build_json_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        JSON_KEYS.get(name, name): value if isinstance(value, list | dict) else to_json_value(value)
        for name, value in items
    }
