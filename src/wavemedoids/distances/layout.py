"""How a curve with several channels, or with its own length, is stored in one row of a matrix."""

from dataclasses import dataclass

import numpy as np

from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import get_float_dtype


@dataclass(frozen=True)
class RowLayout:
    """The encoding of curves as rows. `Metric.bind_layout` tells a metric which one it compares.

    Without `has_lengths`, a row is the concatenation of the channels. With it, a row is the curve's
    length, then all channels of its first point, of its second, and so on, then zeros. Appending
    zeros to such a row does not change the curve.
    """

    n_channels: int = 1
    has_lengths: bool = False

    def get_point_count(self, n_features: int) -> int:
        """Return the maximum length of a curve in a row of `n_features` values."""
        return (n_features - self.has_lengths) // self.n_channels

    def pack_rows(self, values: Array, lengths: Array | None = None) -> Array:
        """Encode values of shape (n_curves, n_channels, n_points), up to their `lengths`."""
        n_curves, n_channels, n_points = values.shape
        if not self.has_lengths:
            return values.reshape(n_curves, n_channels * n_points)
        lengths = np.full(n_curves, n_points) if lengths is None else lengths
        rows = np.zeros((n_curves, 1 + n_channels * n_points), get_float_dtype(values.dtype))
        rows[:, 0] = lengths
        points = rows[:, 1:].reshape(n_curves, n_points, n_channels, copy=False)
        is_inside = np.arange(n_points) < lengths[:, None]
        np.copyto(points, values.transpose(0, 2, 1), where=is_inside[:, :, None])
        return rows

    def unpack_rows(self, rows: Array) -> tuple[Array, Array]:
        """Return the values, of shape (n_curves, n_channels, n_points), and the lengths."""
        n_curves, n_points = len(rows), self.get_point_count(rows.shape[1])
        if not self.has_lengths:
            return rows.reshape(n_curves, self.n_channels, n_points), np.full(n_curves, n_points)
        points = rows[:, 1:].reshape(n_curves, n_points, self.n_channels)
        return points.transpose(0, 2, 1), rows[:, 0].astype(np.int64)

    def pad_rows(self, rows: Array, n_features: int) -> Array:
        """Extend rows that store their lengths to `n_features` columns. Others are unchanged."""
        if not self.has_lengths or rows.shape[1] >= n_features:
            return rows
        return np.pad(rows, ((0, 0), (0, n_features - rows.shape[1])))


PLAIN_LAYOUT = RowLayout()  # one channel and equal lengths: a row is the curve itself
