"""The positions of the scatter plot's points."""

import numpy as np

from wavemedoids.pipeline.results import ScatterData
from wavemedoids.utils.types import Array

MARGIN_PERCENT = 4
# The axes cover the medoids and these quantiles of the sample, so that outliers do not set them.
RANGE_QUANTILES = (0.005, 0.995)


def compute_scatter_positions(scatter: ScatterData) -> tuple[Array, Array]:
    """Return the sample's and the medoids' percentages of the plot's width and height."""
    limits = np.vstack(
        [np.quantile(scatter.points, RANGE_QUANTILES, axis=0), scatter.medoid_points]
    )
    center = (limits.min(axis=0) + limits.max(axis=0)) / 2
    extent = np.ptp(limits, axis=0)
    factors = (100 - 2 * MARGIN_PERCENT) / np.where(extent > 0, extent, np.inf)
    sample, medoids = (
        (50 + (points - center) * factors).clip(0, 100).round(1)
        for points in (scatter.points, scatter.medoid_points)
    )
    return sample, medoids


def format_dots(positions: Array) -> str:
    """Return an SVG circle for each position. A template's loop would escape each number."""
    dots = '<circle cx="%.1f%%" cy="%.1f%%" r="3"/>' * len(positions)
    return dots % tuple(positions.ravel().tolist())
