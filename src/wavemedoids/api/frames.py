"""The results of the pipeline as DataFrames. pandas is slow to import, so import this lazily."""

import pandas as pd

from wavemedoids.data.time_grid import DAY, MONDAY, WEEK
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.output.cluster_tables import (
    build_cluster_columns,
    build_metadata_columns,
    build_typical_profile_columns,
)
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.pipeline.associations import MetadataSummary
from wavemedoids.pipeline.cluster_table import ClusterTable, get_channel_names
from wavemedoids.pipeline.label_table import get_label_columns
from wavemedoids.pipeline.results import AssignmentData
from wavemedoids.pipeline.timeline import Timeline
from wavemedoids.utils.types import Array


def build_label_frame(analysis: Analysis, ids: Array) -> pd.DataFrame:
    """Return this rank's rows of labels.csv, indexed by `ids`."""
    columns = get_label_columns(analysis.data, analysis.transitions, slice(0, len(ids)))
    frame = pd.DataFrame(columns, pd.Index(ids, name="id"), copy=True)
    return frame.assign(date=pd.to_datetime(frame["date"])) if "date" in frame else frame


def build_curve_frame(curves: Array, data: AssignmentData) -> pd.DataFrame:
    """Return one curve per cluster as a column, indexed by time."""
    return _build_time_frame(curves, _build_time_index(data.timeline), data)


def build_mean_day_frame(table: ClusterTable, data: AssignmentData) -> pd.DataFrame:
    """Return each cluster's mean day as a column, indexed by the time since midnight."""
    if (day_sums := table.day_sums) is None:
        raise OptionError(
            t"A mean day needs curves of at least a day, and timestamps or "
            t"{Option('points_per_day')}."
        )
    index = pd.timedelta_range(
        day_sums.offset, periods=len(day_sums.slot_hours), freq=day_sums.step
    )
    return _build_time_frame(day_sums.get_mean_days(), index, data)


def build_typical_profile_frame(table: ClusterTable) -> pd.DataFrame:
    """Return typical_profiles.csv with a column per profile, indexed by the time since midnight."""
    if (columns := build_typical_profile_columns(table, unit=None)) is None:
        raise OptionError(
            t"Seasons and day types need whole days with dates: timestamps, or "
            t"{Option('grid_start')} and {Option('grid_step')}."
        )
    frame = pd.DataFrame(columns | {"time": pd.to_timedelta(columns["time"])})
    levels = [name for name in ("cluster", "channel", "season", "day_type") if name in frame]
    order = pd.MultiIndex.from_frame(frame[levels].drop_duplicates())
    return frame.pivot(index="time", columns=levels, values="mean")[order]


def build_cluster_frame(table: ClusterTable) -> pd.DataFrame:
    """Return groups.csv, indexed by cluster and, if there are several, by channel."""
    frame = pd.DataFrame(build_cluster_columns(table), copy=True)
    return frame.set_index([name for name in ("cluster", "channel") if name in frame])


def build_metadata_frame(metadata: MetadataSummary | None) -> pd.DataFrame:
    """Return group_metadata.csv."""
    if metadata is None:
        raise OptionError(t"This result has no customer table; pass {Option('metadata')}.")
    frame = pd.DataFrame(build_metadata_columns(metadata))
    return frame.mask(frame.isin([""])).infer_objects()


def _build_time_index(timeline: Timeline) -> pd.Index:
    grid, n_points = timeline.grid, timeline.n_points
    if timeline.step is None:
        return pd.RangeIndex(n_points, name="point")
    if grid and grid.has_dates:
        return pd.DatetimeIndex(grid.get_times(n_points), freq="infer")
    offset = (timeline.start - MONDAY) % (WEEK if timeline.per == "week" else DAY)
    return pd.timedelta_range(offset, periods=n_points, freq=timeline.step)


def _build_time_frame(curves: Array, index: pd.Index, data: AssignmentData) -> pd.DataFrame:
    columns = pd.RangeIndex(len(curves), name="cluster")
    if data.schema.n_channels > 1:
        levels = [columns, get_channel_names(data.schema)]
        columns = pd.MultiIndex.from_product(levels, names=["cluster", "channel"])
    index = index.rename(index.name or "time")
    frame = pd.DataFrame(curves.reshape(-1, len(index)).T, index, columns, copy=True)
    frame.attrs["unit"] = data.schema.unit
    return frame
