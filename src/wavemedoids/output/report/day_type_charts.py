"""The charts of the day types by weekday and by month."""

import numpy as np

from wavemedoids.output.report.axes import Ticks
from wavemedoids.output.report.charts import GRAY, Chart, build_band, get_cluster_color
from wavemedoids.pipeline.accumulators.day_types import DayTypeCounts
from wavemedoids.utils.types import Array

WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
BAR_EDGES = np.array([-0.4, 0.4])


def build_day_type_charts(counts: DayTypeCounts, n_drawn: int) -> list[Chart]:
    """Return stacked bars of the first `n_drawn` clusters' percentages, others in gray."""
    return [
        _build_percentage_chart("By weekday", WEEKDAY_NAMES, counts.by_weekday, n_drawn),
        _build_percentage_chart("By month", MONTH_NAMES, counts.by_month, n_drawn),
    ]


def _build_percentage_chart(
    title: str, names: tuple[str, ...], counts: Array, n_drawn: int
) -> Chart:
    colors = [*map(get_cluster_color, range(n_drawn)), GRAY]
    marks = []
    for x in np.flatnonzero(counts.any(axis=1)):
        tops = np.append(counts[x, :n_drawn].cumsum(), counts[x].sum())
        edges = 100 * np.append(0, tops) / tops[-1]
        marks += [
            build_band(x + BAR_EDGES, np.full(2, low), np.full(2, high), color)
            for low, high, color in zip(edges[:-1], edges[1:], colors, strict=True)
            if low < high
        ]
    ticks: Ticks = list(enumerate(names))
    return Chart(title, marks, ticks, "% of the days", has_rotated_labels=True)
