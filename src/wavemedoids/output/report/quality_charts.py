"""The charts of the suspect meters."""

import math

import numpy as np

from wavemedoids.output.report.axes import compute_time_ticks
from wavemedoids.output.report.charts import BLACK, ORANGE, Chart, Mark, build_band
from wavemedoids.pipeline.quality.report import QualityReport, SuspectMeter
from wavemedoids.pipeline.timeline import MAX_VIEW_POINTS, Timeline, View


def build_suspect_chart(report: QualityReport, meter: SuspectMeter, unit: str) -> Chart:
    """Return a chart of the meter's daily mean, within the range of each day's readings."""
    days, n_days = meter.days, len(meter.days.sums)
    starts = np.arange(0, n_days, math.ceil(n_days / MAX_VIEW_POINTS))
    counts = np.add.reduceat(days.reading_counts[:, 0], starts)
    has_readings = counts > 0
    low = np.minimum.reduceat(days.minima[:, 0], starts)[has_readings].astype(float)
    high = np.maximum.reduceat(days.maxima[:, 0], starts)[has_readings].astype(float)
    means = np.add.reduceat(days.sums[:, 0], starts)[has_readings] / counts[has_readings]
    x = starts[has_readings].astype(float)
    marks = [
        build_band(x, low, high, ORANGE, opacity=0.4),
        Mark(x, means.clip(low, high), BLACK, line_width=1.2),
    ]
    timeline = Timeline(n_days, report.day_grid, points_per_day=1)
    ticks = compute_time_ticks(timeline, View("", n_days, timeline.start))
    return Chart(meter.id, marks, ticks, unit)
