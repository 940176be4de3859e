"""Draw images/concepts.png from simulated households: python docs/draw_concepts.py."""

import warnings
from pathlib import Path

import numpy as np
import pywt
from matplotlib.figure import Figure

import wavemedoids as wm
from wavemedoids.datasets import GRID, POINTS_PER_DAY, simulate_households

N_CURVES, N_POINTS, N_CLUSTERS = 300, 256, 3
WAVELET = "db3"
COLORS = np.array(["#0072b2", "#d55e00", "#009e73"])
PLOTTED_SCALES = ("16-32 hours", "4-8 hours")
DAYS = np.arange(N_POINTS) / POINTS_PER_DAY


def draw_scales(axes, curve, scale_names):
    _, *components = pywt.mra(
        curve, WAVELET, level=len(scale_names), transform="dwt", mode="periodization"
    )
    spacing = 2 * np.abs(components).max()
    for row, component in enumerate(components):
        axes.plot(DAYS, row - component / spacing, color="black", linewidth=0.9)
    axes.set_yticks(range(len(scale_names)), scale_names)
    axes.set(title="2. Its scales", xlabel="day", ylim=(len(scale_names) - 0.4, -0.6))


def draw_clusters(axes, points, clustering, curve_index):
    axes.scatter(*points.T, s=9, c=COLORS[clustering.labels], alpha=0.6, linewidths=0)
    medoid_points = points[clustering.medoids].T
    axes.scatter(*medoid_points, s=220, c=COLORS, marker="*", edgecolors="black", label="medoid")
    axes.scatter(*points[curve_index], s=45, c="black", label="the curve")
    axes.legend(frameon=False, loc="upper left")
    x_label, y_label = (f"feature {name}" for name in PLOTTED_SCALES)
    axes.set(title="4. Clusters of all curves", xlabel=x_label, ylabel=y_label)


def main():
    # PyWavelets warns about a transform to full depth, which the features use.
    warnings.filterwarnings("ignore", "Level value")
    curves = wm.read_curves(simulate_households(N_CURVES, N_POINTS)).values
    curves = curves[np.ptp(curves, axis=1) > 0]
    transformer = wm.WaveletFeatures(WAVELET, step=GRID.step)
    features = transformer.fit_transform(curves)
    scale_names = list(transformer.get_feature_names_out())
    clustering = wm.kmedoids(features, N_CLUSTERS, random_state=0)
    curve_index = np.argsort(features.sum(axis=1))[len(curves) * 9 // 10]

    figure = Figure(figsize=(11, 5), layout="constrained")
    panels = figure.subplot_mosaic(
        [["curve", ".", "clusters"], ["scales", "features", "clusters"]],
        width_ratios=[3, 1.2, 3.2],
        height_ratios=[1, 3],
    )
    panels["curve"].plot(DAYS, curves[curve_index], color="black", linewidth=0.9)
    panels["curve"].set(title="1. A curve", ylabel="kWh")
    draw_scales(panels["scales"], curves[curve_index], scale_names)
    panels["features"].barh(range(len(scale_names)), features[curve_index], color="dimgray")
    panels["features"].set(
        title="3. Its features",
        xlabel="root of energy",
        yticks=[],
        ylim=panels["scales"].get_ylim(),
    )
    columns = [scale_names.index(name) for name in PLOTTED_SCALES]
    draw_clusters(panels["clusters"], features[:, columns], clustering, curve_index)
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).parent / "images/concepts.png", dpi=110)


if __name__ == "__main__":
    main()
