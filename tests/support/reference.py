"""Naive, independent reference implementations."""

import math
from fractions import Fraction

import numpy as np
import pywt
from scipy.spatial.distance import cdist

# The keyword arguments of the metrics that SciPy also implements.
METRICS = [
    {"metric": "euclidean"},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "minkowski", "p": 1.5},
    {"metric": "minkowski", "p": 3},
    {"metric": "cosine"},
    {"metric": "correlation"},
]


def compute_dtw(X, Y, window=0.1):
    """Fill the cost matrix cell by cell, for all pairs at once."""
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    length = X.shape[1]
    radius = math.ceil(Fraction(window).limit_denominator(10**6) * length)
    previous_row = {-1: np.zeros((len(X), len(Y)))}
    for i in range(length):
        row = {}
        for j in range(max(0, i - radius), min(length, i + radius + 1)):
            predecessors = [
                cells[k]
                for cells, k in [(previous_row, j - 1), (previous_row, j), (row, j - 1)]
                if k in cells
            ]
            row[j] = (X[:, i, None] - Y[:, j]) ** 2 + np.min(predecessors, axis=0)
        previous_row = row
    return np.sqrt(previous_row[length - 1])


def compute_distances(X, Y, metric="euclidean", **parameters):
    if metric == "dtw":
        return compute_dtw(X, Y, **parameters)
    name = "cityblock" if metric == "manhattan" else metric
    return cdist(np.asarray(X, float), np.asarray(Y, float), name, **parameters)


def compute_wavelet_energies(curves, wavelet, transform="dwt"):
    """Return energies coarse to fine: the DWT by PyWavelets, the MODWT by circular convolution."""
    curves = np.asarray(curves, float)
    approximation = curves - curves.mean(axis=1, keepdims=True)
    levels = (curves.shape[1] - 1).bit_length()
    if transform == "dwt":
        approximation = np.pad(approximation, ((0, 0), (0, 2**levels - curves.shape[1])))
    filters = np.array(pywt.Wavelet(wavelet).filter_bank[:2]) / np.sqrt(2)
    energies = np.zeros((len(curves), levels))
    for level in range(levels):
        if transform == "dwt":
            approximation, details = pywt.dwt(approximation, wavelet, mode="periodization")
        else:
            shifted = [
                np.roll(approximation, tap * 2**level, axis=1) for tap in range(filters.shape[1])
            ]
            approximation, details = np.tensordot(filters, shifted, 1)
        energies[:, -1 - level] = (details**2).sum(axis=1)
    energies[:, 0] += (approximation**2).sum(axis=1)
    return energies


def compute_distortion(matrix, medoids, weights=None):
    nearest = matrix[:, list(medoids)].min(axis=1)
    return nearest.sum() if weights is None else nearest @ weights


def find_best_swap(matrix, medoids, weights=None, fixed=()):
    """Return (distortion, row, slot) of the best single swap, by exhaustive search."""
    weights = np.ones(len(matrix)) if weights is None else weights
    best = (np.inf, -1, -1)
    for slot, removed_medoid in enumerate(medoids):
        if removed_medoid not in fixed:
            remaining = np.delete(matrix[:, list(medoids)], slot, axis=1).min(
                axis=1, initial=np.inf
            )
            costs = weights @ np.minimum(matrix, remaining[:, None])
            costs[list(medoids)] = costs[weights == 0] = np.inf
            best = min(best, (costs.min(), costs.argmin(), slot))
    return best


def run_pam(matrix, k, weights=None):
    """Run Kaufman and Rousseeuw's BUILD and SWAP."""
    weights = np.ones(len(matrix)) if weights is None else weights
    medoids = []
    for _ in range(k):
        rows = [row for row in range(len(matrix)) if row not in medoids]
        medoids.append(
            min(rows, key=lambda row: compute_distortion(matrix, [*medoids, row], weights))
        )
    while True:
        cost, row, slot = find_best_swap(matrix, medoids, weights)
        if not cost < compute_distortion(matrix, medoids, weights) * (1 - 1e-12):
            return sorted(medoids)
        medoids[slot] = row


def impute_gaps(curve, max_gap, week):
    """Interpolate short gaps; fill long ones with the median at that time of week, if any."""
    observed, result = np.flatnonzero(~np.isnan(curve)), curve.copy()
    for point in np.flatnonzero(np.isnan(curve)) if len(observed) else ():
        before = observed[observed < point].max(initial=-1)
        after = observed[observed > point].min(initial=len(curve))
        same_time_of_week = curve[observed[observed % week == point % week]]
        if after - before - 1 <= max_gap:
            result[point] = np.interp(point, observed, curve[observed])
        elif len(same_time_of_week):
            result[point] = np.median(same_time_of_week)
    return result


def find_nearest(matrix, k, leave_out=False):
    """Return the k smallest values of each row and their columns, by a stable sort."""
    matrix = np.array(matrix)
    if leave_out:
        np.fill_diagonal(matrix, np.inf)
    columns = matrix.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, columns, axis=1), columns


def elect_classes(classes, weights=None):
    """Return the majority class of neighbors given nearest first. A tie goes to the nearest."""
    votes = {}
    for name, weight in zip(
        classes, np.ones(len(classes)) if weights is None else weights, strict=True
    ):
        votes[name] = votes.get(name, 0) + weight
    return max(votes, key=votes.get)


def compute_approximations(curves, max_points, points_per_day=None):
    """Return z-normalized means of 2^h points of the mean day or curve, padded symmetrically."""
    curves, day = np.asarray(curves, float), points_per_day or 0
    if 4 <= day <= curves.shape[1] / 2:
        curves = np.transpose([curves[:, slot::day].mean(axis=1) for slot in range(day)])
    span = 1
    while curves.shape[1] > span * max_points:
        span *= 2
    padded = np.pad(curves, ((0, 0), (0, -curves.shape[1] % span)), "symmetric")
    means = padded.reshape(len(curves), -1, span).mean(axis=2)
    return (means - means.mean(axis=1, keepdims=True)) / means.std(axis=1, keepdims=True)


def compute_silhouette(matrix, labels):
    scores = []
    for i, (costs, label) in enumerate(zip(matrix, labels, strict=True)):
        members = (labels == label) & (np.arange(len(labels)) != i)
        a = costs[members].mean() if members.any() else None
        b = min(costs[labels == other].mean() for other in set(labels) - {label})
        scores.append(0 if a is None or a == b else (b - a) / max(a, b))
    return np.mean(scores)
