"""k-medoids: the swap searches, the subsampling scheme, and the assignment of rows."""

from wavemedoids.medoids.api import KMedoidsResult, fit_kmedoids, kmedoids
from wavemedoids.medoids.assignment import assign_to_nearest
from wavemedoids.medoids.options import KMedoidsOptions

__all__ = ["KMedoidsOptions", "KMedoidsResult", "assign_to_nearest", "fit_kmedoids", "kmedoids"]
