"""The columns of groups.csv, typical_profiles.csv and group_metadata.csv, which frames share."""

import numpy as np

from wavemedoids.pipeline.associations import MetadataSummary
from wavemedoids.pipeline.cluster_table import ChannelTable, ClusterTable
from wavemedoids.pipeline.day_sums import DAY_TYPES, SEASONS
from wavemedoids.utils.types import Array

type Columns = dict[str, Array]

# The dtype of each column of group_metadata.csv. A median is a number or a date.
METADATA_COLUMNS = {
    "column": object,
    "association": float,
    "cluster": int,
    "n_curves": int,
    "category": object,
    "percent": float,
    "median": object,
}


def build_cluster_columns(table: ClusterTable) -> Columns:
    """Return a row for each cluster and channel. A column's name ends in its unit, if known."""
    return _interleave_channels(table, [_build_channel_columns(table, c) for c in table.channels])


def build_typical_profile_columns(table: ClusterTable, unit: str | None) -> Columns | None:
    """Return a row for each cluster, channel, day class and time of day; None without dates."""
    day_sums = table.day_sums
    if day_sums is None or day_sums.day_classes is None:
        return None
    has_readings = np.broadcast_to(day_sums.counts[:, None] > 0, day_sums.sums.shape)
    clusters, channels, classes, slots = np.nonzero(has_readings)
    counts = day_sums.counts[clusters, classes, slots]
    columns = {"cluster": clusters}
    if len(table.channels) > 1:
        columns["channel"] = np.array([channel.name for channel in table.channels])[channels]
    return columns | {
        "season": np.array(SEASONS)[day_sums.seasons[classes]],
        "day_type": np.array(DAY_TYPES)[day_sums.day_types[classes]],
        "time": day_sums.timeline.get_point_names()[slots],
        _append_unit("mean", unit): day_sums.sums[has_readings] / counts,
        "n_readings": counts,
    }


def build_metadata_columns(metadata: MetadataSummary) -> Columns:
    """Return a row for each column and cluster, and for each category of a column of those."""
    rows: list[tuple[object, ...]] = []
    for each in metadata.columns:
        for cluster, n_curves in enumerate(each.n_curves):
            head = (each.column, each.strength, cluster, n_curves)
            if each.medians:
                rows.append((*head, "", None, each.medians[cluster] if n_curves else ""))
            elif each.categories and each.percentages:
                pairs = zip(each.categories, each.percentages[cluster], strict=True)
                rows += [(*head, name, percentage, "") for name, percentage in pairs]
    cells = np.array(rows, object).reshape(-1, len(METADATA_COLUMNS))
    return {
        name: column.astype(dtype)
        for (name, dtype), column in zip(METADATA_COLUMNS.items(), cells.T, strict=True)
    }


def _build_channel_columns(table: ClusterTable, channel: ChannelTable) -> Columns:
    statistics, noun, units = channel.statistics, table.curve_noun, table.units
    return {
        f"{noun}s": table.sizes,
        _append_unit(f"consumption_per_{noun}", units.consumption): statistics.consumption,
        _append_unit("peak", units.peak): statistics.peak,
        "peak_hour": statistics.peak_hour,
        "load_factor": statistics.load_factor,
        "night_share": statistics.night_share,
        "day_share": statistics.day_share,
        "evening_share": statistics.evening_share,
        "weekend_ratio": statistics.weekend_ratio,
        "share_of_total": statistics.share_of_total,
        "share_of_system_peak": statistics.share_of_system_peak,
        "description": np.array(channel.descriptions),
    }


def _interleave_channels(table: ClusterTable, parts: list[Columns]) -> Columns:
    columns = {"cluster": np.arange(len(table.sizes)).repeat(len(parts))}
    if len(parts) > 1:
        columns["channel"] = np.array([each.name for each in table.channels] * len(table.sizes))
    return columns | {
        name: np.column_stack([part[name] for part in parts]).ravel() for name in parts[0]
    }


def _append_unit(name: str, unit: str | None) -> str:
    return f"{name}_{unit}" if unit else name
