"""The report's charts, as lines and polygons that any backend can draw."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavemedoids.data.units import format_point_unit
from wavemedoids.features import get_scale_names
from wavemedoids.output.report.axes import Ticks, compute_time_ticks, compute_value_ticks
from wavemedoids.pipeline.results import ReportData, Scaling, scale_curves
from wavemedoids.pipeline.timeline import View
from wavemedoids.utils.types import Array

# Palettes that are safe for color blindness.
OKABE_ITO_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
TOL_COLORS = ("#882255", "#999933", "#332288", "#44aa99", "#aa4499", "#117733")
CLUSTER_COLORS = OKABE_ITO_COLORS + TOL_COLORS
BLACK, GRAY, ORANGE = "#1c2430", "#9aa3af", "#e69f00"
RELATIVE_UNITS = {Scaling.MEAN: "own mean = 1", Scaling.STANDARD: "standard units"}
MAX_ZERO_BASED_RATIO = 0.8  # The y axis starts at 0 if minimum / maximum is below this.
Y_MARGIN_FRACTION, MIN_RELATIVE_Y_MARGIN, MIN_Y_MARGIN = 0.04, 1e-6, 1e-300
MAX_SIZE_RATIO = 50  # The mean of a far smaller cluster is omitted: it would set the y range.
MAX_HIDDEN_ENERGY_FRACTION = 0.1  # If binning hides more, the medoid is also drawn unbinned.
MAX_K_TICKS, MAX_SCALE_TICKS, MAX_UNROTATED_TICKS = 12, 16, 6


class Mark(NamedTuple):
    """A line, or a filled polygon if `line_width` is 0."""

    x: Array
    y: Array
    color: str
    line_width: float = 0
    opacity: float = 1


@dataclass(frozen=True)
class Chart:
    """Marks on one pair of axes. Charts that share a y axis set `y_max`."""

    title: str
    marks: list[Mark]
    x_ticks: Ticks
    unit: str = ""
    has_rotated_labels: bool = False
    y_max: float | None = None

    @cached_property
    def x_range(self) -> tuple[float, float]:
        """The limits of the x axis."""
        x = np.concatenate([[x for x, _ in self.x_ticks], *(mark.x for mark in self.marks)])
        return float(x.min()), float(max(x.max(), x.min() + 1))

    @cached_property
    def y_range(self) -> tuple[float, float]:
        """The limits of the y axis."""
        y = np.concatenate([mark.y for mark in self.marks])
        low = float(y.min())
        high = self.y_max or float(y.max())
        if low == high == 0:
            return 0, 1
        if 0 < low < MAX_ZERO_BASED_RATIO * high:
            low = 0
        margin = max(Y_MARGIN_FRACTION * (high - low), MIN_RELATIVE_Y_MARGIN * abs(high))
        margin = max(margin, MIN_Y_MARGIN)
        return low - margin if low else 0, high + margin

    @cached_property
    def y_ticks(self) -> Ticks:
        """The ticks of the y axis."""
        return compute_value_ticks(*self.y_range)


def get_cluster_color(cluster: int) -> str:
    """Return the color of a cluster in all charts and tables."""
    return CLUSTER_COLORS[cluster % len(CLUSTER_COLORS)]


def format_value_unit(data: ReportData, scaling: Scaling = Scaling.NONE) -> str:
    """Return the unit of a y axis, such as "kWh per 30 minutes", or "" if it is unknown."""
    unit = format_point_unit(data.schema.unit, data.schema.quantity == "energy", data.timeline.step)
    return RELATIVE_UNITS.get(scaling, unit)


def get_compared_view(data: ReportData) -> View:
    """Return the mean day or week if the recipe compares one, and otherwise the full view."""
    views = data.timeline.get_views()
    period = data.summary.options.get("period")
    return {"day": views[0], "week": views[-1]}.get(str(period)) or data.timeline.get_full_view()


def build_band(x: Array, low: Array, high: Array, color: str, opacity: float = 1) -> Mark:
    """Return the polygon between the curves `low` and `high`."""
    return Mark(np.append(x, x[::-1]), np.append(low, high[::-1]), color, opacity=opacity)


def build_bar(x: float, height: float, color: str, width: float = 0.8, opacity: float = 1) -> Mark:
    """Return a bar centered on `x`."""
    edges = np.array([x - width / 2, x + width / 2])
    return build_band(edges, np.zeros(2), np.full(2, height), color, opacity)


def build_overview_charts(data: ReportData) -> list[Chart]:
    """Return charts of the cluster means and, for additive curves, of the stacked sums."""
    view = data.timeline.get_views()[-1 if data.summary.options.get("period") == "week" else 0]
    n_drawn = len(data.profiles)
    sizes = np.array([cluster.size for cluster in data.summary.clusters[:n_drawn]])
    scaling = Scaling.MEAN if data.is_additive else Scaling.NONE
    means = data.cluster_sums[:n_drawn] / np.maximum(sizes, 1)[:, None]
    means = view.reduce_curves(scale_curves(means, scaling))
    clusters = np.flatnonzero(MAX_SIZE_RATIO * sizes >= sizes.max()).tolist()
    lines = [Mark(view.x, means[i], get_cluster_color(i), line_width=1.6) for i in clusters[::-1]]
    title = f"Cluster means · {view.title.lower()}"
    ticks = compute_time_ticks(data.timeline, view)
    charts = [Chart(title, lines, ticks, format_value_unit(data, scaling))]
    if data.is_additive:
        distinct_views = dict.fromkeys([view, data.timeline.get_full_view()])
        charts += [_build_stacked_chart(data, each) for each in distinct_views]
    return charts


def build_profile_charts(data: ReportData, cluster: int) -> list[Chart]:
    """Return charts of one cluster's medoid and quantiles, and of its energy by scale."""
    timeline = data.timeline
    color = get_cluster_color(cluster)
    medoid = None if data.medoid_curves is None else data.medoid_curves[cluster : cluster + 1]
    charts = []
    for view, quantiles in zip(timeline.get_views(), data.profiles[cluster].quantiles, strict=True):
        q10, q25, median, q75, q90 = quantiles
        marks = [
            build_band(view.x, q10, q90, color, opacity=0.16),
            build_band(view.x, q25, q75, color, opacity=0.26),
            Mark(view.x, median, color, line_width=1.7),
        ]
        if medoid is not None:
            y = view.reduce_curves(scale_curves(medoid, data.scaling))[0]
            marks.append(Mark(view.x, y, BLACK, line_width=0.9))
        ticks = compute_time_ticks(timeline, view)
        charts.append(Chart(view.title, marks, ticks, format_value_unit(data, data.scaling)))
    n_hidden_scales = timeline.get_full_view().bin_size.bit_length()
    hidden_fraction = max(each.energy_fractions[-n_hidden_scales:].sum() for each in data.profiles)
    detail = timeline.get_detail_view()
    if hidden_fraction > MAX_HIDDEN_ENERGY_FRACTION and detail and medoid is not None:
        y = medoid[0, : detail.period].astype(float)
        line = Mark(detail.x, y, BLACK, line_width=0.9)
        ticks = compute_time_ticks(timeline, detail)
        charts.append(Chart(f"Medoid, {detail.title}", [line], ticks, format_value_unit(data)))
    return [*charts, _build_energy_chart(data, cluster)]


def build_farthest_charts(data: ReportData) -> list[Chart]:
    """Return a chart of each curve in `summary.farthest`, over its medoid."""
    view = get_compared_view(data)
    charts = []
    ticks = compute_time_ticks(data.timeline, view)
    for values, curve in zip(data.farthest_curves, data.summary.farthest, strict=True):
        medoids = [] if data.medoid_curves is None else [data.medoid_curves[curve.cluster]]
        *medoid_ys, y = view.reduce_curves(scale_curves(np.stack([*medoids, values]), data.scaling))
        marks = [Mark(view.x, medoid_y, GRAY, line_width=1.1) for medoid_y in medoid_ys]
        marks.append(Mark(view.x, y, get_cluster_color(curve.cluster), line_width=1.3))
        charts.append(Chart(curve.id, marks, ticks, format_value_unit(data, data.scaling)))
    return charts


def build_k_selection_charts(data: ReportData) -> list[Chart]:
    """Return a chart of stability and silhouette by k, or no chart if k was not selected."""
    selection = data.summary.search and data.summary.search.k_selection
    if not selection:
        return []
    ks, *scores = np.array([(s.k, s.stability, s.silhouette) for s in selection.table], float).T
    marks = [build_bar(selection.k, 1, ORANGE, width=0.6, opacity=0.2)]
    for y, color in zip(scores, (BLACK, GRAY), strict=True):
        marks.append(Mark(ks[~np.isnan(y)], y[~np.isnan(y)], color, line_width=1.8))
    ticks = [(k, f"{k:.0f}") for k in ks[:: math.ceil(len(ks) / MAX_K_TICKS)].tolist()]
    return [Chart("Stability (dark) and silhouette (gray) by k", marks, ticks)]


def _build_energy_chart(data: ReportData, cluster: int) -> Chart:
    percentages = 100 * data.profiles[cluster].energy_fractions[::-1]  # fine to coarse
    bars = [build_bar(x, y, get_cluster_color(cluster)) for x, y in enumerate(percentages)]
    names = get_scale_names(data.timeline.n_points, data.timeline.step)[::-1]
    ticks: Ticks = [(x, _abbreviate_scale_name(name)) for x, name in enumerate(names)]
    return Chart(
        "Energy by time scale",
        bars,
        ticks[:: math.ceil(len(ticks) / MAX_SCALE_TICKS)],
        unit="%" if data.timeline.step else "%, periods in points",
        has_rotated_labels=len(ticks) > MAX_UNROTATED_TICKS,
        y_max=100 * float(max(profile.energy_fractions.max() for profile in data.profiles)),
    )


def _build_stacked_chart(data: ReportData, view: View) -> Chart:
    n_drawn = len(data.profiles)
    layers = np.vstack([data.cluster_sums[:n_drawn], data.cluster_sums[n_drawn:].sum(axis=0)])
    highs = np.cumsum(view.reduce_curves(layers), axis=0)
    lows = np.vstack([np.zeros(highs.shape[1]), highs[:-1]])
    colors = [*map(get_cluster_color, range(n_drawn)), GRAY]
    bands = [
        build_band(view.x, *each, opacity=0.85) for each in zip(lows, highs, colors, strict=True)
    ]
    ticks = compute_time_ticks(data.timeline, view)
    return Chart(f"Total · {view.title.lower()}", bands, ticks, format_value_unit(data))


def _abbreviate_scale_name(name: str) -> str:
    span, _, unit = name.partition(" ")
    return span + {"points": "", "minutes": " min"}.get(unit, f" {unit[0]}")
