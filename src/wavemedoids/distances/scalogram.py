"""The modulus of the circular Morlet transform, one scale at a time.

A scale occupies a narrow band of frequencies, and shifting that band does not change the modulus.
So a coarse scale takes a short inverse FFT, and is then interpolated with a Gaussian kernel whose
response is divided out beforehand. The interpolation error is below the rounding error.
"""

import math

import numpy as np

from wavemedoids._kernels import scalograms as kernel
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

CENTER_FREQUENCY = 2 * math.pi  # w0; at scale s, the wavelet has a period of s points
MIN_SCALE, SCALES_PER_OCTAVE = 2, 4
SUPPORT_RADIUS = {4: 5.8, 8: 8.3}  # by itemsize; a Gaussian is below the rounding error beyond it
KERNEL_WIDTH = 1 / 3  # the largest deviation of the interpolation kernel, over that of the wavelet
MIN_GRID_SIZE, MIN_GRID_STEP = 64, 2
SECONDS_PER_VALUE = 1e-8
BATCH_VALUES = 2**17  # the temporary arrays stay in the cache
BATCH_MULTIPLE = 4  # the kernel and the FFT process this many curves at once


def get_scales(n_points: int) -> Array:
    """Return the scales of floor(log2(n_points)) - 1 octaves, and of at least one."""
    n_octaves = max(1, n_points.bit_length() - 2)
    return MIN_SCALE * 2 ** (np.arange(SCALES_PER_OCTAVE * n_octaves) / SCALES_PER_OCTAVE)


class MorletFilter:
    """One scale of the transform of curves of `n_points`."""

    def __init__(self, scale: float, n_points: int, dtype: np.dtype[np.floating]) -> None:
        from scipy.fft import next_fast_len

        self.scale, self.n_points, radius = scale, n_points, SUPPORT_RADIUS[dtype.itemsize]
        center, half_width = n_points / scale, radius * n_points / scale / (2 * math.pi)
        first = max(0, math.ceil(center - half_width))
        self.band = slice(first, min(n_points, math.floor(center + half_width) + 1))
        bins = np.arange(self.band.start, self.band.stop)
        exponents = -((scale * 2 * np.pi * bins / n_points - CENTER_FREQUENCY) ** 2) / 2

        # With this deviation, in grid steps, the aliases of the band are negligible.
        deviation = radius / (2 * math.pi * math.sqrt(1 - KERNEL_WIDTH**2))
        min_size = max(MIN_GRID_SIZE, math.ceil(deviation * center / KERNEL_WIDTH))
        self.grid_size = next_fast_len(min_size, real=True)
        self.is_interpolated = self.grid_size * MIN_GRID_STEP <= n_points
        if self.is_interpolated:
            self.grid_bins = bins - round(center)
            exponents += (deviation * 2 * np.pi * self.grid_bins / self.grid_size) ** 2 / 2
            self._create_taps(deviation, radius * deviation, dtype)
        self.response = np.exp(exponents).astype(dtype)

    def compute_moduli(self, spectra: Array, moduli: tuple[Array, Array]) -> None:
        """Fill and normalize `moduli`, a result of `allocate_moduli`."""
        from scipy.fft import ifft

        band = spectra[:, self.band] * self.response
        if self.is_interpolated:
            grids = np.zeros((len(band), self.grid_size), band.dtype)
            grids[:, self.grid_bins] = band
            grids = ifft(grids, norm="forward", overwrite_x=True).take(self.grid_indices, axis=1)
            kernel.interpolate_moduli(self.starts, self.taps, grids.view(self.taps.dtype), moduli)
        else:
            np.abs(ifft(band, self.n_points, norm="forward"), out=moduli[0][:, : self.n_points])
        kernel.normalize_moduli(moduli, self.n_points, self.scale)

    def _create_taps(
        self, deviation: float, half_width: float, dtype: np.dtype[np.floating]
    ) -> None:
        """Set the arrays of `struct interpolation`, for a grid that wraps around."""
        size = kernel.POINT_BLOCK_SIZE
        points = np.arange(self.n_points + -self.n_points % size).reshape(-1, 1, size)
        positions = points * (self.grid_size / self.n_points)
        starts = np.ceil(positions[:, :, :1] - half_width).astype(np.int64)
        n_taps = math.floor(2 * half_width + (size - 1) * self.grid_size / self.n_points) + 1
        offsets = (positions - starts).astype(dtype) - np.arange(n_taps, dtype=dtype)[:, None]
        self.taps = np.exp(offsets**2 / (-2 * deviation**2)) / (deviation * math.sqrt(2 * math.pi))
        self.starts = starts.ravel() - starts.min()
        self.grid_indices = np.arange(starts.min(), starts.max() + n_taps) % self.grid_size


class Scalograms:
    """The spectra of some curves, and the `moduli` of the scale that was computed last."""

    def __init__(self, curves: Array, n_threads: int | None) -> None:
        from scipy.fft import fft

        self.moduli = kernel.allocate_moduli(len(curves), curves.shape[1], curves.dtype)
        self.spectra = np.empty(curves.shape, np.result_type(curves, np.complex64))
        self.n_threads = n_threads

        def transform_range(start: int, stop: int) -> None:
            self.spectra[start:stop] = fft(curves[start:stop].astype(np.float64))

        run_ranges(transform_range, len(curves), curves.shape[1] * SECONDS_PER_VALUE, n_threads)

    def compute_scale(self, morlet_filter: MorletFilter) -> None:
        """Replace `moduli`."""
        (n_curves, n_points), (rows, moments) = self.spectra.shape, self.moduli
        batch_size = max(1, BATCH_VALUES // n_points // BATCH_MULTIPLE) * BATCH_MULTIPLE

        def transform_range(start: int, stop: int) -> None:
            for batch in iter_slices(start, stop, batch_size):
                morlet_filter.compute_moduli(self.spectra[batch], (rows[batch], moments[batch]))

        seconds = n_points * SECONDS_PER_VALUE
        run_ranges(transform_range, n_curves, seconds, self.n_threads, batch_size)
