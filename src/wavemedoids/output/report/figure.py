"""The report's charts as one matplotlib figure."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wavemedoids.output.report import charts
from wavemedoids.pipeline.results import ReportData
from wavemedoids.utils.formatting import format_count

LEGEND = "Black: the medoid. Color: the members' median, middle 50% and middle 80%."
CHART_WIDTH_INCHES, CHART_HEIGHT_INCHES = 3.6, 2.4
TITLE_FONT_SIZE, LABEL_FONT_SIZE = 9, 8


def draw_figure(data: ReportData) -> Figure:
    """Draw for each channel a row of overview charts, and a row for each cluster with a profile."""
    rows = [
        (_add_channel_name("All clusters", each), charts.build_overview_charts(each))
        for each in data.channels
    ]
    rows[0][1].extend(charts.build_k_selection_charts(data))
    for cluster in data.summary.clusters[: len(data.profiles)]:
        heading = f"Cluster {cluster.cluster}: {format_count(cluster.size, 'curve')}"
        rows += [
            (_add_channel_name(heading, each), charts.build_profile_charts(each, cluster.cluster))
            for each in data.channels
            if cluster.size
        ]
    return draw_chart_rows(rows, LEGEND)


def draw_chart_rows(rows: list[tuple[str, list[charts.Chart]]], legend: str) -> Figure:
    """Draw each (heading, charts) as a row of axes."""
    n_columns = max(len(row_charts) for _, row_charts in rows)
    size = (CHART_WIDTH_INCHES * n_columns, CHART_HEIGHT_INCHES * len(rows))
    figure = plt.figure(figsize=size, layout="constrained")
    for row, (heading, row_charts) in enumerate(rows):
        for column, chart in enumerate(row_charts):
            axes = figure.add_subplot(len(rows), n_columns, row * n_columns + column + 1)
            _draw_chart(axes, chart)
            if column == 0:
                axes.annotate(
                    heading, (0, 1.2), xycoords="axes fraction", weight="bold", parse_math=False
                )
    figure.supxlabel(legend, fontsize=TITLE_FONT_SIZE)
    if "inline" in plt.get_backend():
        plt.close(figure)  # A notebook displays both the open figures and the cell's value.
    return figure


def _add_channel_name(heading: str, data: ReportData) -> str:
    return heading if data.channel.name is None else f"{heading} · {data.channel.name}"


def _draw_chart(axes: Axes, chart: charts.Chart) -> None:
    for mark in chart.marks:
        if mark.line_width:
            axes.plot(mark.x, mark.y, color=mark.color, linewidth=mark.line_width)
        else:
            axes.fill(mark.x, mark.y, color=mark.color, alpha=mark.opacity, linewidth=0)
    for axis, ticks in ((axes.xaxis, chart.x_ticks), (axes.yaxis, chart.y_ticks)):
        axis.set_ticks([x for x, _ in ticks], [text for _, text in ticks], size=LABEL_FONT_SIZE)
    if chart.has_rotated_labels:
        plt.setp(axes.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    axes.set(xlim=chart.x_range, ylim=chart.y_range)
    axes.set_title(chart.title, loc="left", fontsize=TITLE_FONT_SIZE)
    axes.set_ylabel(chart.unit, fontsize=LABEL_FONT_SIZE, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
