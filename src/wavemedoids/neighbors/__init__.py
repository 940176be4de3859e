"""Exact nearest neighbor search, the vote among neighbors, and leave-one-out evaluation."""

from wavemedoids.neighbors.index import NeighborIndex, nearest_neighbors
from wavemedoids.neighbors.leave_one_out import leave_one_out_accuracy
from wavemedoids.neighbors.radius import radius_neighbors

__all__ = ["NeighborIndex", "leave_one_out_accuracy", "nearest_neighbors", "radius_neighbors"]
