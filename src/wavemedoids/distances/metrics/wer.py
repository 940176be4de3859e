"""The wavelet extended R² dissimilarity of Antoniadis, Brossat, Cugliari and Poggi.

With `A_x(s, t)` the modulus of the Morlet transform, and `C_xy(s) = sum_t A_x(s, t) A_y(s, t)`:

    d = sqrt(1 - sum_s C_xy(s)^2 / sum_s C_xx(s) C_yy(s))

So `d^2` is the mean over the scales, with weights `C_xx C_yy`, of the squared sine of the angle
between `A_x(s, .)` and `A_y(s, .)`. The C kernel keeps that accurate for small angles and, unlike a
BLAS product, gives a pair the same bits in any block and on any number of threads.
"""

from functools import partial

import numpy as np

from wavemedoids._kernels.scalograms import PRODUCT_BLOCK_ROWS, accumulate_scale
from wavemedoids.distances.base import Metric
from wavemedoids.distances.metrics.angular import compute_unit_rows
from wavemedoids.distances.scalogram import MorletFilter, Scalograms, get_scales
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

MAX_BLOCK_VALUES, MAX_BLOCK_ROWS = 12 * 2**20, 1024  # of one scale of a block of curves


class WERMetric(Metric):
    """The wavelet extended R² dissimilarity, which compares the moduli of Morlet transforms.

    The result is the mean over the channels. A constant curve is at distance 0 from constant
    curves, and 1 from all others. The triangle inequality does not hold.
    """

    name = "wer"
    is_symmetric = True
    is_thread_safe = True
    cost_per_feature = 2e-11  # for each scale

    def transform_rows(self, rows: Array, n_threads: int | None) -> Array:
        """Center each channel and scale it to norm 1. Scalograms are too large to store."""
        n_points = self.layout.get_point_count(rows.shape[1])
        unit_curves = compute_unit_rows(rows.reshape(-1, n_points), subtract_mean=True)
        return unit_curves[:, :-1].astype(rows.dtype, order="C").reshape(rows.shape)

    def get_block_size(self, n_features: int) -> int:
        """Return as many rows as memory allows, since each block computes their scalograms."""
        return max(1, min(MAX_BLOCK_ROWS, MAX_BLOCK_VALUES // n_features))

    def compute_block(self, X: Array, Y: Array, out: Array) -> None:
        """Compute the distances on one thread."""
        self.compute_matrix(X, Y, out, 1)

    def compute_matrix(self, X: Array, Y: Array, out: Array, n_threads: int | None) -> None:
        """Compute one block at a time, with the threads inside it."""
        size = self.get_block_size(X.shape[1])
        for rows in iter_slices(0, len(X), size):
            x_channels = self.layout.unpack_rows(X[rows])[0].transpose(1, 0, 2)
            for columns in iter_slices(rows.start if X is Y else 0, len(Y), size):
                y_channels = self.layout.unpack_rows(Y[columns])[0].transpose(1, 0, 2)
                is_diagonal = X is Y and rows == columns
                total = sum(
                    _compute_channel_distances(x, x if is_diagonal else y, n_threads)
                    for x, y in zip(x_channels, y_channels, strict=True)
                )
                out[rows, columns] = total / self.layout.n_channels
                if X is Y and not is_diagonal:
                    out[columns, rows] = out[rows, columns].T

    def estimate_pair_cost(self, n_features: int) -> float:
        """Return the cost of one product per scale."""
        n_scales = len(get_scales(self.layout.get_point_count(n_features)))
        return super().estimate_pair_cost(n_features) * n_scales


def _compute_channel_distances(X: Array, Y: Array, n_threads: int | None) -> Array:
    """Return the distances between centered curves of one channel, one scale at a time."""
    x_scalograms = Scalograms(X, n_threads)
    y_scalograms = x_scalograms if Y is X else Scalograms(Y, n_threads)
    sums, weights = np.zeros((2, len(X), len(Y)))
    moduli = x_scalograms.moduli, y_scalograms.moduli
    accumulate_rows = partial(accumulate_scale, *moduli, sums, weights)
    seconds_per_row = Y.size * WERMetric.cost_per_feature
    for scale in get_scales(X.shape[1]):
        morlet_filter = MorletFilter(float(scale), X.shape[1], X.dtype)
        x_scalograms.compute_scale(morlet_filter)
        if Y is not X:
            y_scalograms.compute_scale(morlet_filter)
        run_ranges(accumulate_rows, len(X), seconds_per_row, n_threads, PRODUCT_BLOCK_ROWS)
    squares = (X.any(axis=1)[:, None] | Y.any(axis=1)).astype(np.float64)
    np.divide(sums, weights, out=squares, where=weights > 0)
    if Y is X:
        squares = np.triu(squares, 1)
        squares += squares.T
    return np.sqrt(squares.clip(0, 1))
