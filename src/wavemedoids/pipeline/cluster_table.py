"""The content of groups.csv: each cluster's load figures and description, for each channel."""

from collections import defaultdict
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from wavemedoids.data import CurveSchema, TimeGrid
from wavemedoids.data.time_grid import format_time
from wavemedoids.pipeline.day_sums import DaySums
from wavemedoids.pipeline.descriptions import describe_clusters
from wavemedoids.pipeline.load_statistics import LoadStatistics, LoadUnits, compute_load_statistics
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.utils.types import Array

# These figures hold for any curves. The others need amounts, which `is_additive` indicates.
LEVEL_FIGURES = ("peak_point", "peak_hour")
UNIT_FIGURES = ("consumption", "peak")  # These hold for any curves with a known quantity.


@dataclass(frozen=True)
class ChannelTable:
    """The figures and descriptions of the clusters. `name` is None for the only channel."""

    name: str | None
    is_additive: bool
    statistics: LoadStatistics
    descriptions: list[str]


@dataclass(frozen=True)
class ClusterTable:
    """The tables of all channels. A curve is a `curve_noun`: a "meter", a "day" or a "week"."""

    channels: list[ChannelTable]
    sizes: Array
    units: LoadUnits
    curve_noun: str
    timeline: Timeline
    day_sums: DaySums | None


def get_channel_names(schema: CurveSchema) -> list[str | None]:
    """Return the name of each channel, or [None] for curves with one channel."""
    return [*schema.channel_names] if schema.n_channels > 1 else [None]


def build_cluster_table(
    schema: CurveSchema, timeline: Timeline, sizes: Array, statistics: dict[str, Any]
) -> ClusterTable:
    """Derive the table from the results of the second pass."""
    totals, day_sums = statistics["totals"], statistics["segment_days"]
    sums = totals.curve_sums.reshape(len(sizes), schema.n_channels, schema.n_points)
    has_true_sums = not schema.has_unequal_lengths  # Shorter curves are summed stretched.
    if day_sums is None and timeline.step and has_true_sums:
        grid = timeline.grid or TimeGrid(timeline.start, timeline.step, has_dates=False)
        day_sums = DaySums.from_curve_sums(sums, sizes, grid, schema.hemisphere)
    units = LoadUnits.from_schema(schema, timeline.step)
    channels = []
    for index, name in enumerate(get_channel_names(schema)):
        days = day_sums and replace(day_sums, sums=day_sums.sums[:, index : index + 1])
        figures = compute_load_statistics(sums[:, index], sizes, days, timeline, units)
        is_additive = has_true_sums and replace(totals, curve_sums=sums[:, index]).is_additive
        if not is_additive:
            figures = _remove_ratios(figures, has_quantity=has_true_sums and bool(schema.quantity))
            days = None
        descriptions = describe_clusters(figures, days, sizes, is_segmented=bool(schema.per))
        descriptions = _add_extremes(descriptions, sums[:, index], figures, timeline)
        descriptions = np.where(sizes > 0, descriptions, "empty").tolist()
        channels.append(ChannelTable(name, is_additive, figures, descriptions))
    return ClusterTable(channels, sizes, units, schema.per or "meter", timeline, day_sums)


def format_hour(hour: float) -> str:
    """Format hours since midnight as HH:MM, or NaN as ""."""
    return "" if np.isnan(hour) else "{:02}:{:02}".format(*divmod(int(round(hour * 60, 6)), 60))


def _remove_ratios(statistics: LoadStatistics, has_quantity: bool) -> LoadStatistics:
    """Keep only the figures that hold for curves whose positive and negative values cancel."""
    valid_names = LEVEL_FIGURES + UNIT_FIGURES if has_quantity else LEVEL_FIGURES
    undefined = np.full(len(statistics.peak), np.nan)
    names = [field.name for field in fields(statistics) if field.name not in valid_names]
    return replace(statistics, **dict.fromkeys(names, undefined))


def _add_extremes(
    descriptions: list[str], sums: Array, statistics: LoadStatistics, timeline: Timeline
) -> list[str]:
    """Add the time of the peak to descriptions that are shared or have no time of day.

    If the clusters of one description all share their peak, as folded light curves do, the lowest
    point replaces it. If they share that too, or the peak is a time of day, nothing is added.
    """
    result = [description or "constant mean" for description in descriptions]
    clusters_by_description = defaultdict[str, list[int]](list)
    for cluster in np.flatnonzero(np.ptp(sums, axis=1) > 0).tolist():
        clusters_by_description[descriptions[cluster]].append(cluster)
    for description, clusters in clusters_by_description.items():
        if len(clusters) == 1 and not np.isnan(statistics.night_share[clusters[0]]):
            continue
        phrases = [_describe_peak(statistics, cluster, timeline) for cluster in clusters]
        if _are_all_equal(phrases) and np.isnan(statistics.peak_hour[clusters]).all():
            points = sums[clusters].argmin(axis=1).tolist()
            phrases = [f"lowest at {_format_point(point, timeline)}" for point in points]
        if _are_all_equal(phrases):
            phrases = [""] * len(clusters)
        for cluster, phrase in zip(clusters, phrases, strict=True):
            result[cluster] = ", ".join(filter(None, [description, phrase]))
    return result


def _are_all_equal(phrases: list[str]) -> bool:
    """Return True if there are several `phrases`, and they do not differ."""
    return len(phrases) > 1 and len(set(phrases)) == 1


def _describe_peak(statistics: LoadStatistics, cluster: int, timeline: Timeline) -> str:
    hour = format_hour(statistics.peak_hour[cluster])
    return f"highest at {hour or _format_point(int(statistics.peak_point[cluster]), timeline)}"


def _format_point(point: int, timeline: Timeline) -> str:
    if timeline.grid and timeline.grid.has_dates:
        return format_time(timeline.grid.get_time(point))
    return f"point {point:,}"
