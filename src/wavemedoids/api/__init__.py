"""The Python interface of the pipeline: `cluster_curves`, `load` and their result types."""

from wavemedoids.api.classification import ClassificationResult, classify_curves
from wavemedoids.api.clustering import Clustering
from wavemedoids.api.functions import cluster_curves, load
from wavemedoids.api.quality import check_curves
from wavemedoids.api.representative_days import select_representative_days
from wavemedoids.api.results import Assignment, Model

__all__ = [
    "Assignment",
    "ClassificationResult",
    "Clustering",
    "Model",
    "check_curves",
    "classify_curves",
    "cluster_curves",
    "load",
    "select_representative_days",
]
