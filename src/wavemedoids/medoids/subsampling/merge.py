"""The paper's merges: match the subsamples' medoids, average them, and select the nearest rows."""

import numpy as np

from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids.distances import compute_distance_matrix
from wavemedoids.medoids.defaults import MATCHING_ROUNDS, WEISZFELD_STEPS
from wavemedoids.medoids.problem import KMedoidsProblem
from wavemedoids.utils.types import Array

MAX_MATRIX_VALUES = 2**22
RELATIVE_DISTANCE_FLOOR, ABSOLUTE_DISTANCE_FLOOR = 1e-9, 1e-300  # prevent division by zero


def merge_by_averaging(problem: KMedoidsProblem, medoid_sets: list[Array]) -> Array:
    """Merge sets of `n_clusters` row indices into one such set."""
    rows = problem.data.gather_rows(problem.data.rows, np.concatenate(medoid_sets))
    centers = problem.data.communicator.run_on_root(
        lambda: _average_matched_rows(problem, np.split(rows, len(medoid_sets)))
    )
    center_by_row: dict[int, int] = {}  # Two centers never share a row.
    while unmatched := sorted(set(range(len(centers))) - set(center_by_row.values())):
        nearest = _find_nearest_rows(problem, centers[unmatched], np.fromiter(center_by_row, int))
        for center, row in zip(unmatched, nearest, strict=True):
            center_by_row.setdefault(row, center)
    return np.array(list(center_by_row))


def compute_spatial_medians(points: Array) -> Array:
    """Return the geometric median of each `points[:, j]`, by Weiszfeld's algorithm."""
    medians = points.mean(axis=0)
    for _ in range(WEISZFELD_STEPS):
        distances = np.hypot.reduce(np.abs(points - medians), axis=2, keepdims=True)
        floor = np.maximum(RELATIVE_DISTANCE_FLOOR * distances.max(axis=0), ABSOLUTE_DISTANCE_FLOOR)
        weights = floor / np.maximum(distances, floor)
        medians = (weights * points).sum(axis=0) / weights.sum(axis=0)
    return medians


def _average_matched_rows(problem: KMedoidsProblem, row_sets: list[Array]) -> Array:
    from scipy.optimize import linear_sum_assignment

    centers, is_median = row_sets[0], problem.options.merge == "median"
    for _ in range(MATCHING_ROUNDS):  # Match to the first subsample, then to the averages.
        points = np.empty((len(row_sets), *centers.shape))
        for index, rows in enumerate(row_sets):
            costs = compute_distance_matrix(problem.metric, centers, rows, 1)
            points[index] = rows[linear_sum_assignment(costs)[1]]
        averages = compute_spatial_medians(points) if is_median else points.mean(axis=0)
        centers = averages.astype(centers.dtype)
    return centers


def _find_nearest_rows(problem: KMedoidsProblem, centers: Array, excluded: Array) -> list[int]:
    """Return each center's nearest row (the first on ties) that has weight and is not excluded."""
    data, metric, best = problem.data, problem.metric, [(np.inf, -1)] * len(centers)
    is_excluded = np.zeros(len(data.rows), bool) if data.weights is None else data.weights == 0
    is_excluded[excluded[data.is_local(excluded)] - data.start] = True
    for batch in data.iter_local_slices(max(PANEL_ROWS, MAX_MATRIX_VALUES // max(centers.shape))):
        costs = compute_distance_matrix(metric, centers, data.rows[batch], problem.n_threads)
        costs[:, is_excluded[batch]] = np.inf
        rows = costs.argmin(axis=1) + data.start + batch.start
        pairs = zip(costs.min(axis=1).tolist(), rows.tolist(), strict=True)
        best = list(map(min, best, pairs, strict=True))
    gathered = data.communicator.gather(best)
    return data.communicator.broadcast([min(pairs)[1] for pairs in zip(*gathered, strict=True)])
