"""Metrics, and distances between all pairs of rows."""

from wavemedoids.distances.base import KernelSpec, Metric, Pruning
from wavemedoids.distances.kd_leaves import KDLeaves
from wavemedoids.distances.layout import RowLayout
from wavemedoids.distances.matrix import compute_distance_matrix
from wavemedoids.distances.metrics.callable import CallableMetric
from wavemedoids.distances.metrics.elastic import ADTWMetric, DTWMetric, ElasticMetric
from wavemedoids.distances.pairwise import pairwise_distances
from wavemedoids.distances.precomputed import PRECOMPUTED, check_distance_matrix
from wavemedoids.distances.registry import METRICS, MetricLike, MetricParams, resolve_metric
from wavemedoids.distances.shapes import CurvesLike, flatten_curves
from wavemedoids.distances.warping_path import compute_warping_path

__all__ = [
    "METRICS",
    "PRECOMPUTED",
    "ADTWMetric",
    "CallableMetric",
    "CurvesLike",
    "DTWMetric",
    "ElasticMetric",
    "KDLeaves",
    "KernelSpec",
    "Metric",
    "MetricLike",
    "MetricParams",
    "Pruning",
    "RowLayout",
    "check_distance_matrix",
    "compute_distance_matrix",
    "compute_warping_path",
    "flatten_curves",
    "pairwise_distances",
    "resolve_metric",
]
