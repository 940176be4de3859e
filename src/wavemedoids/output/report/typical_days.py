"""Charts of each cluster's mean day by season."""

import numpy as np

from wavemedoids.output.report.axes import compute_time_ticks
from wavemedoids.output.report.charts import Chart, Mark, format_value_unit
from wavemedoids.pipeline.day_sums import SEASONS, WINTER_MONTHS
from wavemedoids.pipeline.load_statistics import MIN_SLOTS_PER_DAY
from wavemedoids.pipeline.results import ReportData

SEASON_COLORS = dict(zip(SEASONS, ("#332288", "#44aa99", "#ddaa33", "#bb5566"), strict=True))
WEEKDAY_LINE_WIDTH, WEEKEND_LINE_WIDTH = 1.8, 0.7


def build_typical_day_charts(data: ReportData) -> list[Chart]:
    """Return a chart for each drawn cluster, or none if the curves have no dated days."""
    day_sums = data.cluster_table.day_sums
    if not day_sums or day_sums.day_classes is None or len(day_sums.slot_hours) < MIN_SLOTS_PER_DAY:
        return []
    channel = [each.name for each in data.cluster_table.channels].index(data.channel.name)
    timeline = day_sums.timeline
    view = timeline.get_full_view()
    is_weekend = day_sums.day_types > 0
    marks: list[list[Mark]] = [[] for _ in data.profiles]
    for season, color in enumerate(SEASON_COLORS.values()):
        for mask, width in (~is_weekend, WEEKDAY_LINE_WIDTH), (is_weekend, WEEKEND_LINE_WIDTH):
            means = day_sums.get_mean_days((day_sums.seasons == season) & mask)
            for cluster_marks, y in zip(marks, view.reduce_curves(means[:, channel]), strict=False):
                if not np.isnan(y).any():
                    cluster_marks.append(Mark(view.x, y, color, line_width=width))
    ticks = compute_time_ticks(timeline, view)
    unit = format_value_unit(data)
    return [
        Chart(f"Cluster {label}", each, ticks, unit) for label, each in enumerate(marks) if each
    ]


def get_winter_months(data: ReportData) -> str:
    """Return the months that count as winter, as text."""
    return WINTER_MONTHS[data.schema.hemisphere or "north"]


def list_season_colors(data: ReportData) -> list[tuple[str, str]]:
    """Return the name and the color of each season that has readings."""
    day_sums = data.cluster_table.day_sums
    assert day_sums is not None
    names = (SEASONS[index] for index in np.unique(day_sums.seasons))
    return [(name, SEASON_COLORS[name]) for name in names]
