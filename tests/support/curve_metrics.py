"""Plain loops for the metrics of curves. A curve is 1-D, or has shape (n_channels, n_points)."""

import math
from fractions import Fraction

import numpy as np


def get_band(n, m, window=None, radius=None):
    """Return the cells (i, j) of the band, in row-major order."""
    if radius is None:
        radius = math.ceil(Fraction(str(window)) * max(n, m))
    lower, upper = radius + max(n - m, 0), radius + max(m - n, 0)
    return [(i, j) for i in range(n) for j in range(m) if -lower <= j - i <= upper]


def compute_adtw(x, y, penalty=1.0, window=1, radius=None):
    x, y = np.atleast_2d(x).astype(float), np.atleast_2d(y).astype(float)
    squares = ((x[:, :, None] - y[:, None, :]) ** 2).sum(axis=0).tolist()
    costs = {(-1, -1): 0.0}
    for i, j in get_band(x.shape[1], y.shape[1], window, radius):
        costs[i, j] = squares[i][j] + min(
            costs.get((i - 1, j - 1), math.inf),
            costs.get((i - 1, j), math.inf) + penalty,
            costs.get((i, j - 1), math.inf) + penalty,
        )
    return math.sqrt(costs[x.shape[1] - 1, y.shape[1] - 1])


def compute_dtw(x, y, window=0.1, radius=None):
    return compute_adtw(x, y, 0, window, radius)


def compute_split_cost(point, a, b, c):
    return c if min(a, b) <= point <= max(a, b) else c + min(abs(point - a), abs(point - b))


def compute_msm(x, y, c=1.0, window=1, radius=None):
    total = 0
    for a, b in zip(np.atleast_2d(x).tolist(), np.atleast_2d(y).tolist(), strict=True):
        costs = {(-1, -1): 0.0}
        for i, j in get_band(len(a), len(b), window, radius):
            costs[i, j] = min(
                costs.get((i - 1, j - 1), math.inf) + abs(a[i] - b[j]),
                costs.get((i - 1, j), math.inf) + compute_split_cost(a[i], a[i - 1], b[j], c),
                costs.get((i, j - 1), math.inf) + compute_split_cost(b[j], b[j - 1], a[i], c),
            )
        total += costs[len(a) - 1, len(b) - 1]
    return total


def center_channels(curve):
    channels = np.atleast_2d(curve).astype(float)
    return channels - channels.mean(axis=1, keepdims=True)


def compute_sbd(x, y):
    pairs = zip(center_channels(x), center_channels(y), strict=True)
    return np.mean(
        [1 - np.correlate(a, b, "full").max() / np.sqrt((a @ a) * (b @ b)) for a, b in pairs]
    )


def compute_scalogram(curve):
    n = len(curve)
    frequencies, spectrum, rows = 2 * np.pi * np.arange(n) / n, np.fft.fft(curve), []
    for j in range(4 * max(1, math.floor(math.log2(n)) - 1)):
        scale = 2 * 2 ** (j / 4)
        response = math.sqrt(scale) * np.exp(-((scale * frequencies - 2 * np.pi) ** 2) / 2)
        rows.append(np.abs(np.fft.ifft(spectrum * response)))
    return rows


def compute_wer(x, y):
    distances = []
    for a, b in zip(center_channels(x), center_channels(y), strict=True):
        scales = list(zip(compute_scalogram(a), compute_scalogram(b), strict=True))
        wer_squared = sum((u @ v) ** 2 for u, v in scales) / sum(
            (u @ u) * (v @ v) for u, v in scales
        )
        distances.append(math.sqrt(max(0, 1 - wer_squared)))
    return np.mean(distances)


FUNCTIONS = {
    "dtw": compute_dtw,
    "adtw": compute_adtw,
    "msm": compute_msm,
    "sbd": compute_sbd,
    "wer": compute_wer,
}


def compute_matrix(X, Y, metric, **parameters):
    return np.array([[FUNCTIONS[metric](x, y, **parameters) for y in Y] for x in X])
