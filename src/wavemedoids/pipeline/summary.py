"""Computation of the summary."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from wavemedoids.data.units import MAGNITUDE_UNITS
from wavemedoids.pipeline.accumulators.totals import ClusterTotals
from wavemedoids.pipeline.accumulators.variance import read_explained_variance
from wavemedoids.pipeline.classes import KnownClasses, compare_classes
from wavemedoids.pipeline.cluster_table import ClusterTable, build_cluster_table
from wavemedoids.pipeline.customers import Customers, relate_customers
from wavemedoids.pipeline.day_sums import SEASONS, WINTER_MONTHS
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.results import (
    AssignmentData,
    ClusterSummary,
    ExcludedCurve,
    ExclusionSummary,
    FarthestCurve,
    Summary,
)
from wavemedoids.utils.json_values import convert_options_to_json
from wavemedoids.utils.types import Array
from wavemedoids.utils.version import VERSION

MAX_LISTED_EXCLUSIONS = 100  # set_aside.csv lists all
N_FARTHEST = 8
THRESHOLD_SAMPLE_STRIDE = 64
# A note names the clusters that are small, and have a high level, relative to the largest.
MAX_OUTLIER_CLUSTER_SIZE = 3
MIN_OUTLIER_SIZE_RATIO = 10
MIN_OUTLIER_LEVEL_RATIO = 3
MAX_OUTLIER_NOTES = 5

# Further keys of summary.json: key -> function(data, statistics) that returns JSON values.
# All ranks call it. `data.search` is None for an assignment, which has no second-pass statistics.
EXTRA_ENTRIES: dict[str, Callable[[AssignmentData, dict[str, Any]], object]] = {
    "quality": lambda data, statistics: (report := statistics.get("quality")) and report.to_json(),
    "transitions": lambda data, statistics: (
        (transitions := statistics.get("transitions")) and transitions.to_json()
    ),
}


def build_summary(
    data: AssignmentData,
    curves: DistributedCurves,
    statistics: dict[str, Any],
    known_classes: KnownClasses | None,
    customers: Customers | None,
) -> Summary:
    """Summarize a clustering or an assignment. Collective."""
    model = data.model
    totals = statistics.get("totals")
    metric_options = {"metric": model.metric.name, **model.metric.get_parameters()}
    options = model.recipe.get_options() | metric_options | data.options
    quality_counts = curves.source.get_quality_counts(curves.communicator)
    quality_counts["flat_curves"] = statistics["exclusions"].n_constant
    if totals:
        quality_counts["negative_curves"] = totals.n_negative
    comparison = None if known_classes is None else compare_classes(known_classes, data, curves)
    table = totals and build_cluster_table(data.schema, data.timeline, data.sizes, statistics)
    return Summary(
        version=VERSION,
        input_description=curves.source.description,
        n_curves=data.schema.n_curves,
        n_points=data.schema.n_points,
        n_clusters=model.n_clusters,
        medoids=model.medoids.tolist(),
        distortion=data.distortion,
        clusters=_summarize_clusters(data, totals),
        explained_variance=statistics.get("variance") or read_explained_variance(data, curves),
        notes=[
            *(_describe_outlier_clusters(data, totals) if totals and data.search else []),
            *_describe_unknown_day(data),
            *_describe_unknown_hemisphere(data, table),
        ],
        exclusions=_summarize_exclusions(data, curves),
        quality_counts=quality_counts,
        known_classes=comparison,
        metadata=relate_customers(customers, data, curves) if customers else None,
        cluster_table=table,
        options=convert_options_to_json(options),
        farthest=_find_farthest_curves(data, curves) if data.search else [],
        search=data.search,
        extra_entries={key: compute(data, statistics) for key, compute in EXTRA_ENTRIES.items()},
    )


def _summarize_clusters(data: AssignmentData, totals: ClusterTotals | None) -> list[ClusterSummary]:
    columns = [data.sizes.tolist(), data.model.medoids.tolist(), data.model.medoid_ids]
    if totals:
        amounts = totals.curve_sums[:, : data.schema.n_points].sum(axis=1)  # of the first channel
        fractions = (
            (amounts / amounts.sum()).tolist() if totals.is_additive else [None] * len(amounts)
        )
        columns += [
            fractions,
            (totals.distance_sums / np.where(data.sizes, data.sizes, np.nan)).tolist(),
        ]
    return [ClusterSummary(label, *row) for label, row in enumerate(zip(*columns, strict=True))]


def _summarize_exclusions(data: AssignmentData, curves: DistributedCurves) -> ExclusionSummary:
    reasons = data.get_exclusion_reasons(MAX_LISTED_EXCLUSIONS)
    ids = data.metadata.get_ids(list(reasons)).tolist()
    local_curves = list(map(ExcludedCurve, reasons, map(str, ids), reasons.values(), strict=True))
    listed = list(chain(*curves.communicator.allgather(local_curves)))[:MAX_LISTED_EXCLUSIONS]
    n_excluded = data.schema.n_curves - int(data.sizes.sum())
    report = data.statistics["exclusions"]
    n_constant = n_excluded - report.n_with_gaps - report.n_suspect
    return ExclusionSummary(n_excluded, n_constant, report.n_with_gaps, report.n_suspect, listed)


def _find_farthest_curves(data: AssignmentData, curves: DistributedCurves) -> list[FarthestCurve]:
    """Return the curves with the largest positive distances. Ties go to the lower row."""
    distances = data.distances

    def select_largest(indices: Array) -> Array:
        return indices[np.argsort(-distances[indices], kind="stable")[:N_FARTHEST]]

    def select_in_slice(rows: slice) -> Array:
        # The N_FARTHEST-th largest distance of a sample is a lower bound for that of all rows.
        sample = distances[rows][::THRESHOLD_SAMPLE_STRIDE]
        largest = np.sort(sample[sample > 0])[-N_FARTHEST:]
        is_far = (
            distances[rows] >= largest[0] if len(largest) == N_FARTHEST else distances[rows] > 0
        )
        return select_largest(rows.start + np.flatnonzero(is_far))

    parts = curves.map_local_slices(select_in_slice)
    indices = select_largest(np.concatenate([np.empty(0, np.intp), *parts]))
    rows = curves.start + indices
    ids = map(str, data.metadata.get_ids(rows).tolist())
    columns = rows.tolist(), ids, data.labels[indices].tolist(), distances[indices].tolist()
    local_curves = list(map(FarthestCurve, *columns, strict=True))
    candidates = chain(*curves.communicator.allgather(local_curves))
    return sorted(candidates, key=lambda curve: -curve.distance)[:N_FARTHEST]


def _describe_unknown_day(data: AssignmentData) -> list[str]:
    """Return a note if a recipe that compares the mean day had none to compare."""
    recipe = data.model.recipe
    if not recipe.get_options()["period"] or recipe.get_period_length(data.model.n_points):
        return []
    if (
        data.options.get("periods") is not None or data.schema.unit in MAGNITUDE_UNITS
    ):  # Stars have no day.
        return []
    note = f"The recipe {recipe.by} compared segments of the whole curve, not times of day"
    if data.timeline.step:
        return [
            f"{note}: a mean day needs two days, and a step that divides a day at least 4 times."
        ]
    return [f"{note}: the length of a day is unknown. --points-per-day (points_per_day) sets it."]


def _describe_unknown_hemisphere(data: AssignmentData, table: ClusterTable | None) -> list[str]:
    """Return a note if a description names a season, and the hemisphere is assumed."""
    descriptions = " ".join(chain(*(each.descriptions for each in table.channels))) if table else ""
    if data.schema.hemisphere or not any(season in descriptions for season in SEASONS):
        return []
    return [
        f"Winter is taken to be {WINTER_MONTHS['north']}. For the southern hemisphere, pass "
        "--hemisphere south (hemisphere)."
    ]


def _describe_outlier_clusters(data: AssignmentData, totals: ClusterTotals) -> list[str]:
    """Return a note on the curves that have their own cluster because of their level."""
    recipe, sizes = data.model.recipe, data.sizes
    if recipe.is_scale_invariant:
        return []
    levels = np.abs(totals.curve_sums).sum(axis=1) / sizes
    reference_level = levels[0] or np.inf
    is_small = (sizes <= MAX_OUTLIER_CLUSTER_SIZE) & (MIN_OUTLIER_SIZE_RATIO * sizes <= sizes[0])
    is_outlier = is_small & (levels >= MIN_OUTLIER_LEVEL_RATIO * reference_level)
    sentences = []
    for label in np.flatnonzero(is_outlier)[-MAX_OUTLIER_NOTES:]:
        name, n_others = data.model.medoid_ids[label], sizes[label] - 1
        members = f"{name} and {n_others} more" if n_others else f"{name} alone"
        sentences.append(
            f"Cluster {label} is curve {members}, at {levels[label] / reference_level:,.0f} times "
            "the level of the largest cluster's mean curve."
        )
    advice = f"The recipe {recipe.by} clusters largely by size; the recipe rhythm ignores size."
    return [" ".join([*sentences, advice])] if sentences else []
