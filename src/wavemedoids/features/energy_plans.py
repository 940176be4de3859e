"""The algorithms for wavelet energies, and the selection of one by the length of the curves."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavemedoids._kernels import wavelets as kernels
from wavemedoids.exceptions import InputError, Option
from wavemedoids.features.plan import BLOCK_BYTES, TransformPlan
from wavemedoids.features.scale_names import count_scales
from wavemedoids.features.wavelet_filters import Taps, build_filter_pair
from wavemedoids.utils.types import Array

CONSTANT_LOG_ENERGY = math.log(np.finfo(np.float64).tiny)
HAAR_TAPS = 2
MAX_UNFOLDED_POINTS = 2**18  # beyond this, the matrix of gains would take tens of megabytes
MIN_FOLDED_POINTS = 2**10  # folding stops at this length
FFT_VECTOR_BYTES = 16  # SciPy transforms one row in each lane of a vector
MAX_VECTORIZED_ROW_BYTES = 2**21  # longer rows are faster one at a time
MIN_GAIN = 1e-20  # smaller gains are set to 0, since subnormal products are slow
FFT_SECONDS_PER_POINT = 2e-9
FILTER_SECONDS_PER_BYTE_AND_TAP = 5e-12
OVERHEAD_POINTS, OVERHEAD_TAPS = 16, 4  # the fixed costs of filtering, in equivalent units


class FeatureOverflowError(InputError):
    """The features of row `row` overflow or underflow the dtype named `dtype`."""

    def __init__(self, row: int, kind: str, dtype: str) -> None:
        self.row, self.kind, self.dtype = row, kind, dtype
        super().__init__(
            t"The {kind} of row {row} is out of the range of {dtype}. Rescale the curves, "
            t"or use {Option('kind', 'log')} or {Option('kind', 'relative')}."
        )


@dataclass(frozen=True, eq=False)
class EnergyPlan(TransformPlan):
    """The post-processing that all algorithms for energies have in common."""

    kind: str

    def apply_logarithm(self, features: Array, states: Array) -> None:
        """Finish `kind="log"`, for which the kernels return floored energies."""
        if self.kind == "log":
            np.log(features, out=features)
            features[states != kernels.ROW_OK] = CONSTANT_LOG_ENERGY

    def restore_scale(self, features: Array, exponents: Array, curve_indices: Array) -> None:
        """Scale the features back, or raise FeatureOverflowError if they do not fit."""
        has_energy = features.any(axis=1)
        if self.kind == "log":
            features += exponents * math.log(4)
        elif self.kind != "relative":
            np.ldexp(features, 2 * exponents if self.kind == "energy" else exponents, out=features)
        maxima = features.max(axis=1)
        is_out_of_range = np.isinf(maxima)
        if self.kind == "energy":
            is_out_of_range |= has_energy & (maxima < np.finfo(features.dtype).tiny)
        if is_out_of_range.any():
            row = int(curve_indices[is_out_of_range][0])
            raise FeatureOverflowError(row, self.kind, features.dtype.name)


@dataclass(frozen=True, eq=False)
class FilterBankPlan(EnergyPlan):
    """Filters level by level. `weights` holds the low-pass and the high-pass filter."""

    is_decimated: bool

    def run_kernel(self, rows: Array, features: Array, states: Array) -> None:
        """Compute the energies of the DWT if `is_decimated`, otherwise of the MODWT."""
        kernels.compute_energies(rows, self.weights, self.is_decimated, self.kind, features, states)
        self.apply_logarithm(features, states)


@dataclass(frozen=True, eq=False)
class DFTPlan(EnergyPlan):
    """Computes MODWT energies of short curves. `weights` holds each scale's gains."""

    basis: Array

    def run_kernel(self, rows: Array, features: Array, states: Array) -> None:
        """Compute the energies with a matrix product."""
        kernels.compute_dft_energies(rows, self.basis, self.weights, self.kind, features, states)
        self.apply_logarithm(features, states)


@dataclass(frozen=True, eq=False)
class FFTPlan(EnergyPlan):
    """Computes MODWT energies from SciPy's FFT. `weights` holds each scale's gains.

    It omits the finest scales of a long curve, which spectrum.h computes from `low_pass_gains`.
    """

    copies_rows = True

    low_pass_gains: Array

    def get_block_size(self, row_bytes: int) -> int:
        """Return a multiple of the rows that one FFT call is padded to."""
        if row_bytes > MAX_VECTORIZED_ROW_BYTES:
            return 1
        n_rows = BLOCK_BYTES // row_bytes // kernels.MAX_LANES * kernels.MAX_LANES
        return n_rows or FFT_VECTOR_BYTES // self.weights.itemsize

    def run_kernel(self, rows: Array, features: Array, states: Array) -> None:
        """Compute the energies with one FFT per row."""
        from scipy.fft import rfft

        # SciPy transforms rows in SIMD vectors and the remainder one by one, which may round
        # differently. Pad the block, so that all rows of one length take the same path.
        multiple = min(kernels.MAX_LANES, self.get_block_size(rows[0].nbytes))
        padded = np.empty((math.ceil(len(rows) / multiple) * multiple, rows.shape[1]), rows.dtype)
        padded[len(rows) :] = 0
        # A large DC offset would cause cancellation error in the FFT.
        kernels.subtract_first_sample(rows, padded[: len(rows)])
        spectra = rfft(padded, workers=1)[: len(rows)].view(rows.dtype)
        kernels.compute_spectral_energies(
            spectra, self.weights, self.low_pass_gains, self.kind, features, states
        )
        self.apply_logarithm(features, states)


@functools.lru_cache(8)
def build_energy_plan(
    taps: Taps, transform: str, kind: str, n_points: int, dtype: np.dtype[Any]
) -> EnergyPlan:
    """Return the fastest plan for the low-pass filter `taps`, and rows of `n_points`."""
    n_scales = count_scales(n_points)
    filters = build_filter_pair(taps)
    n_bytes = (n_points + OVERHEAD_POINTS) * dtype.itemsize
    seconds = n_bytes * (len(taps) + OVERHEAD_TAPS) * FILTER_SECONDS_PER_BYTE_AND_TAP
    if transform == "dwt":
        return FilterBankPlan(filters.astype(dtype), n_scales, seconds, kind, is_decimated=True)
    filters /= math.sqrt(2)
    lengths = _get_folded_lengths(n_points)
    # One Fourier transform is faster than filtering at every level, except with Haar.
    if len(taps) == HAAR_TAPS or lengths[-1] > MAX_UNFOLDED_POINTS:
        seconds *= n_scales / 2
        return FilterBankPlan(filters.astype(dtype), n_scales, seconds, kind, is_decimated=False)
    gains = _compute_squared_gains(filters, lengths[-1]).astype(dtype)
    seconds = n_points * FFT_SECONDS_PER_POINT
    if n_points <= kernels.MAX_DFT_POINTS:
        gains = _pad_columns(gains[:, 1:], kernels.DFT_FREQUENCY_MULTIPLE)
        basis = _compute_dft_basis(n_points, gains.shape[1]).astype(dtype, order="C")
        return DFTPlan(gains, n_scales, seconds, kind, basis)
    low_pass = np.abs(np.fft.rfft(filters[0], n_points)) ** 2
    low_pass = np.where(low_pass < MIN_GAIN, 0, low_pass).astype(dtype)
    low_pass_gains = np.concatenate([low_pass[:: n_points // length] for length in lengths])
    return FFTPlan(_pad_columns(gains, kernels.MAX_LANES), n_scales, seconds, kind, low_pass_gains)


def _get_folded_lengths(n_points: int) -> list[int]:
    """Return `n_points`, and the length after each fold of the spectrum."""
    lengths = [n_points]
    while lengths[-1] % 2 == 0 and lengths[-1] > MIN_FOLDED_POINTS:
        lengths.append(lengths[-1] // 2)
    return lengths


def _compute_squared_gains(filters: Array, n_points: int) -> Array:
    """Return the weight of each squared coefficient of a real FFT in each scale's energy."""
    periodized = [np.bincount(np.arange(len(taps)) % n_points, taps, n_points) for taps in filters]
    low_pass, high_pass = np.abs(np.fft.fft(periodized)) ** 2
    frequencies = np.arange(n_points // 2 + 1)
    # Each coefficient also stands for its conjugate, except at the Nyquist frequency.
    remaining_gain = np.where(2 * frequencies == n_points, 1, 2) / n_points
    gains = np.empty((count_scales(n_points), len(frequencies)))
    for scale_gains in gains[:0:-1]:
        scale_gains[:] = remaining_gain * high_pass[frequencies]
        remaining_gain = remaining_gain * low_pass[frequencies]
        frequencies = 2 * frequencies % n_points
    gains[0] = remaining_gain
    return np.where(gains < MIN_GAIN / n_points, 0, gains)


def _compute_dft_basis(n_points: int, n_frequencies: int) -> Array:
    """Return `basis` of `struct dft_weights`, for the frequencies from 1 on."""
    points = np.arange(n_points // 2 + 1)
    angles = np.outer(points, np.arange(1, n_frequencies + 1)) % n_points * (2 * np.pi / n_points)
    basis = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    basis[2 * points % n_points == 0] /= 2  # These points are their own mirror images.
    return basis.reshape(len(points), -1, 2 * kernels.DFT_FREQUENCY_MULTIPLE).swapaxes(0, 1)


def _pad_columns(matrix: Array, multiple: int) -> Array:
    return np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % multiple)])
