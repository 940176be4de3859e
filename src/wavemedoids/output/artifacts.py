"""The files of a result directory. To add one, write a function and register it in `ARTIFACTS`.

All ranks call each function, so it may use collective properties of the analysis. It returns the
file's content, or None on all ranks if this result has no such file.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wavemedoids.output import cluster_tables
from wavemedoids.output.csv_writer import Column
from wavemedoids.parallel.progress import track_progress
from wavemedoids.pipeline.analysis import Analysis
from wavemedoids.pipeline.label_table import get_label_columns
from wavemedoids.pipeline.quality.report import QUALITY_COLUMNS
from wavemedoids.pipeline.serialization import MODEL_FILE, serialize_model
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array


@dataclass(frozen=True)
class Table:
    """A table with the batches of rank 0 or, if `is_distributed`, of all ranks in order."""

    header: Sequence[str]
    batches: Iterable[Sequence[Column]]
    is_distributed: bool = False


# A table, or a function that returns a file's text and is called only on rank 0.
type Content = Table | Callable[[], str]


def _build_labels(analysis: Analysis) -> Content:
    data, transitions = analysis.data, analysis.transitions

    def iter_batches() -> Iterator[list[Column]]:
        with track_progress("Writing labels", len(data.rows)) as update_progress:
            for rows in iter_slices(0, len(data.rows), ROW_BATCH_SIZE):
                ids = data.metadata.get_output_ids(
                    data.rows.start + np.arange(rows.start, rows.stop)
                )
                yield [ids, *get_label_columns(data, transitions, rows).values()]
                update_progress(len(ids))

    header = ["id", *get_label_columns(data, transitions, slice(0, 0))]
    return Table(header, iter_batches(), is_distributed=True)


def _build_exclusions(analysis: Analysis) -> Content | None:
    if not analysis.summary.exclusions.n_excluded:
        return None
    data = analysis.data
    batches = (
        [data.metadata.get_output_ids(rows), rows, text] for rows, text in data.iter_exclusions()
    )
    return Table(["id", "row", "reason"], batches, is_distributed=True)


def _build_quality(analysis: Analysis) -> Content | None:
    if (report := analysis.statistics.get("quality")) is None:
        return None
    return Table(QUALITY_COLUMNS, report.iter_columns(), is_distributed=True)


def _build_transitions(analysis: Analysis) -> Content | None:
    if analysis.transitions is None:
        return None
    previous, labels, *counts = np.array(analysis.transitions.table, float).T  # None becomes NaN.
    header = ["previous_cluster", "cluster", "count", "borderline"]
    return Table(header, [[previous, labels, *np.array(counts, np.int64)]])


def _build_meters(analysis: Analysis) -> Content | None:
    if (counts := analysis.meter_counts) is None:
        return None
    header = ["meter", f"{analysis.data.schema.per}s", "set_aside"]
    header += [f"share_{label}" for label in range(len(analysis.data.sizes))]
    return Table(header, [[counts.meters, counts.n_labeled, counts.n_excluded, counts.fractions]])


def _build_medoids(analysis: Analysis) -> Content | None:
    curves = analysis.medoid_curves
    return None if curves is None else _build_curve_table(analysis, curves)


def _build_sums(analysis: Analysis, *, is_mean: bool = False) -> Content | None:
    if (totals := analysis.statistics.get("totals")) is None:
        return None
    sizes = np.where(analysis.data.sizes, analysis.data.sizes, np.nan)[:, None]
    return _build_curve_table(analysis, totals.curve_sums / (sizes if is_mean else 1))


def _build_curve_table(analysis: Analysis, curves: Array) -> Table:
    """Return a column per cluster, and a row per point of each channel."""
    schema, timeline = analysis.data.schema, analysis.data.timeline
    times = np.tile(timeline.get_point_names(), schema.n_channels)
    index = {"time" if timeline.grid else "point": times}
    if schema.n_channels > 1:
        index["channel"] = np.repeat(schema.channel_names, schema.n_points)
    header = [*index, *(f"cluster_{label}" for label in range(len(curves)))]
    return Table(header, [[*index.values(), curves.reshape(len(curves), -1).T]])


def _build_cluster_table(analysis: Analysis) -> Content | None:
    table = analysis.summary.cluster_table
    return _wrap_columns(cluster_tables.build_cluster_columns(table)) if table else None


def _build_typical_profiles(analysis: Analysis) -> Content | None:
    table, unit = analysis.summary.cluster_table, analysis.data.schema.unit
    return (
        _wrap_columns(cluster_tables.build_typical_profile_columns(table, unit)) if table else None
    )


def _build_metadata(analysis: Analysis) -> Content | None:
    metadata = analysis.summary.metadata
    return _wrap_columns(cluster_tables.build_metadata_columns(metadata)) if metadata else None


def _wrap_columns(columns: cluster_tables.Columns | None) -> Table | None:
    return Table(list(columns), [list(columns.values())]) if columns else None


def _build_model(analysis: Analysis) -> Content | None:
    return partial(serialize_model, analysis.data.model) if analysis.data.search else None


def _build_report(analysis: Analysis) -> Content | None:
    if analysis.report_data is None:
        return None
    from wavemedoids.output.report.html import render_report

    return partial(render_report, analysis.report_data)


ARTIFACTS: dict[str, Callable[[Analysis], Content | None]] = {
    "labels.csv": _build_labels,
    "set_aside.csv": _build_exclusions,
    "quality.csv": _build_quality,
    "transitions.csv": _build_transitions,
    "meters.csv": _build_meters,
    "groups.csv": _build_cluster_table,
    "group_metadata.csv": _build_metadata,
    "typical_profiles.csv": _build_typical_profiles,
    "medoids.csv": _build_medoids,
    "group_means.csv": partial(_build_sums, is_mean=True),
    "group_sums.csv": _build_sums,
    MODEL_FILE: _build_model,
    "report.html": _build_report,
}
