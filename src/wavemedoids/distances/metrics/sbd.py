"""The shape-based distance of k-Shape, by FFT; see sbd.h."""

import functools
import math

import numpy as np

from wavemedoids.distances.base import KernelMetric, KernelSpec
from wavemedoids.distances.metrics.angular import compute_unit_rows
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array

MIN_FFT_SIZE = 4
TRANSFORM_SECONDS_PER_VALUE = 1e-8


class SBDMetric(KernelMetric):
    """1 - the maximum cross-correlation of z-normalized curves over all shifts.

    The result is the mean over the channels. As under "correlation", a constant curve is at
    distance 0 from constant curves, and 1 from all others.
    """

    name = kernel_kind = "sbd"
    is_expensive = True
    cost_per_feature = 1e-10  # times the binary logarithm of the FFT's size

    def transform_rows(self, rows: Array, n_threads: int | None) -> Array:
        """Return the spectra in float64, since float32 cannot resolve a correlation near 1."""
        n_points = self.layout.get_point_count(rows.shape[1])
        curves = rows.reshape(-1, n_points)
        size = max(MIN_FFT_SIZE, 1 << (2 * n_points - 2).bit_length())
        spectra = allocate_output((len(curves), size // 2 + 1), np.complex128, "the spectra")
        key_weights = np.cos(np.arange(n_points) ** 2.0)  # Distinct curves get distinct keys.

        def transform_range(start: int, stop: int) -> None:
            unit_curves = compute_unit_rows(curves[start:stop], subtract_mean=True)
            batch = spectra[start:stop]
            np.fft.rfft(unit_curves[:, :-1], size, norm="ortho", out=batch)
            batch.imag[:, 0] = (unit_curves[:, :-1] * key_weights).sum(axis=1)
            batch.imag[:, -1] = unit_curves[:, -1]

        run_ranges(transform_range, len(curves), size * TRANSFORM_SECONDS_PER_VALUE, n_threads)
        return spectra.view(np.float64).reshape(len(rows), self.layout.n_channels * (size + 2))

    def get_kernel_spec(self, n_features: int) -> KernelSpec:
        """Return the arguments of the C kernel."""
        n_channels = self.layout.n_channels
        twiddles = _compute_twiddles(n_features // n_channels - 2)
        return KernelSpec(self.kernel_kind, n_features, n_channels=n_channels, twiddles=twiddles)

    def estimate_pair_cost(self, n_features: int) -> float:
        """Return the cost of one inverse FFT per channel."""
        n_levels = math.log2(MIN_FFT_SIZE + n_features / self.layout.n_channels)
        return super().estimate_pair_cost(n_features) * n_levels


@functools.lru_cache(maxsize=4)
def _compute_twiddles(size: int) -> Array:
    """Return the cosine and the sine of each multiple of 2 pi / size."""
    return np.exp(2j * np.pi * np.arange(size) / size).view(np.float64)
