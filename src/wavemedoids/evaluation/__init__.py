"""Evaluation of a clustering: compactness, agreement with other labels, and the choice of k."""

from wavemedoids.evaluation.agreement import adequacy, adjusted_rand_index
from wavemedoids.evaluation.distortion import distortion
from wavemedoids.evaluation.k_selection import KSelectionResult, choose_k
from wavemedoids.evaluation.silhouette import silhouette
from wavemedoids.evaluation.stability import KScore

__all__ = [
    "KScore",
    "KSelectionResult",
    "adequacy",
    "adjusted_rand_index",
    "choose_k",
    "distortion",
    "silhouette",
]
