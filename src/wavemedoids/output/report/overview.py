"""The key figures, and the columns and footnotes of the table, at the top of the report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wavemedoids.data.time_grid import DAY, format_duration, format_time
from wavemedoids.pipeline.cluster_table import format_hour
from wavemedoids.pipeline.load_statistics import DAY_HOURS, EVENING_HOURS, NIGHT_HOURS
from wavemedoids.pipeline.results import ReportData
from wavemedoids.utils.formatting import format_count, format_number, format_percent, format_score
from wavemedoids.utils.types import Array

UNKNOWN_UNIT = "input's unit"
MISSING_CELL = "\N{EN DASH}"


@dataclass(frozen=True)
class OverviewColumn:
    """A formatted cell per cluster, and the length of a bar in [0, 1] to draw under each."""

    title: str
    unit: str
    cells: list[str]
    fractions: list[float] | None = None


def list_key_figures(data: ReportData) -> list[tuple[str, str]]:
    """Return each figure and its label."""
    variance = data.summary.explained_variance
    units = data.cluster_table.units
    grid = data.timeline.grid
    shape_name = "daily shape" if variance.is_daily else "shape"
    figures = [
        (f"{fraction:.0%}", f"of the variance of {name} explained")
        for name, fraction in ((shape_name, variance.shape), ("size", variance.size))
        if fraction is not None
    ]
    if units.peak and data.is_additive and not data.timeline.per and not data.other_channels:
        load = data.cluster_sums.sum(axis=0)
        label = "system peak"
        if grid and grid.has_dates:
            label += f", at {format_time(grid.get_time(int(load.argmax())))}"
        figures.append((f"{format_number(units.peak_factor * load.max())} {units.peak}", label))
    n_excluded = data.summary.exclusions.n_excluded
    return [*figures, (f"{n_excluded:,}", f"{'curve' if n_excluded == 1 else 'curves'} set aside")]


def build_columns(data: ReportData) -> list[OverviewColumn]:
    """Return the columns that are defined for some cluster."""
    table, statistics = data.cluster_table, data.channel.statistics
    noun = table.curve_noun if data.timeline.step or data.schema.unit else "curve"
    units, sizes, columns = table.units, table.sizes, []

    def add_column(
        title: str,
        unit: str,
        values: Array,
        format_value: Callable[[float], str],
        fractions: Array | None = None,
    ) -> None:
        if np.isfinite(values).any():
            cells = [format_value(v) if np.isfinite(v) else MISSING_CELL for v in values.tolist()]
            lengths = None if fractions is None else np.nan_to_num(fractions).clip(0, 1).tolist()
            columns.append(OverviewColumn(title, unit, cells, lengths))

    add_column(f"{noun.capitalize()}s", "", sizes, "{:,}".format, sizes / max(1, sizes.sum()))
    title = f"{'Sum' if noun == 'curve' else 'Consumption'} per {noun}"
    add_column(title, units.consumption or UNKNOWN_UNIT, statistics.consumption, format_number)
    add_column("Peak", units.peak or UNKNOWN_UNIT, statistics.peak, format_number)
    add_column("Peak hour", "", statistics.peak_hour, format_hour)
    add_column("Load factor", "", statistics.load_factor, format_score)
    for title, (start, end), fractions in (
        ("Night", NIGHT_HOURS, statistics.night_share),
        ("Day", DAY_HOURS, statistics.day_share),
        ("Evening", EVENING_HOURS, statistics.evening_share),
    ):
        add_column(
            f"{title} share",
            f"{start:02}\N{EN DASH}{end:02} h",
            fractions,
            format_percent,
            fractions,
        )
    add_column("Weekend ratio", "", statistics.weekend_ratio, format_score)
    for title, fractions in (
        ("Share of the total", statistics.share_of_total),
        ("Share of the system peak", statistics.share_of_system_peak),
    ):
        add_column(title, "", fractions, format_percent, fractions)
    return columns


def list_footnotes(data: ReportData) -> list[str]:
    """Return the sentences that define the table's figures, and say what limits them."""
    statistics, timeline, schema = data.channel.statistics, data.timeline, data.schema
    sentences = []
    if data.is_additive:
        if timeline.step and not timeline.per:
            span = timeline.n_points * timeline.step
            text = format_duration(span) if span < DAY else format_count(span.days, "day")
            text += f" and {format_duration(span % DAY)}" if span > DAY and span % DAY else ""
            sentences.append(f"Consumption is over {text}.")
        curve = f"mean {timeline.per}" if timeline.per else "summed load"
        sentences.append(
            f"Peak is the highest point of the cluster's {curve}, and load factor its mean over "
            "that peak. The system peak is the highest point of the sum of all clusters."
        )
    if np.isfinite(statistics.peak_hour).any():
        sentences.append("Peak hour is that of the cluster's mean day.")
    if np.isfinite(statistics.weekend_ratio).any():
        sentences.append(
            "Weekend ratio is the mean weekend day over the mean weekday. Winter is December to "
            "February."
        )
    if data.is_additive and timeline.step and schema.unit is None:
        sentences.append("The input names no unit; --unit sets it.")
    if not data.summary.explained_variance.is_daily:
        sentences.append("Shape is measured on segments of the whole curve, not times of day.")
    if schema.has_unequal_lengths:
        sentences.append("The curves differ in length; each is stretched to the longest.")
    return sentences
