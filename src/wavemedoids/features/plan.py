"""Running a wavelet kernel over curves of any layout and magnitude, in blocks and on threads."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from wavemedoids._kernels.wavelets import MAX_LANES, ROW_NEEDS_RESCALING, ROW_OK, transpose_rows
from wavemedoids.exceptions import NonFiniteError
from wavemedoids.features.base import FeatureStep
from wavemedoids.features.wavelet_filters import get_wavelet_name
from wavemedoids.parallel.threads import run_ranges
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import get_float_dtype

BLOCK_BYTES = 2**19  # a copied block of rows stays in the L2 cache


@dataclass(frozen=True, eq=False)
class TransformPlan(ABC):
    """A kernel with its precomputed `weights`, for rows of one length and dtype."""

    copies_rows: ClassVar[bool] = False

    weights: Array
    n_features: int
    seconds_per_row: float

    @abstractmethod
    def run_kernel(self, rows: Array, features: Array, states: Array) -> None:
        """Write the features and the `ROW_*` state of each row."""

    def restore_scale(self, features: Array, exponents: Array, curve_indices: Array) -> None:  # noqa: B027
        """Correct, in place, the features of rows that were divided by `2**exponents`."""

    def get_block_size(self, row_bytes: int) -> int:
        """Return the number of rows to copy at a time."""
        return max(1, BLOCK_BYTES // row_bytes)

    def run(self, rows: Array, n_threads: int | None, n_channels: int = 1) -> tuple[Array, Array]:
        """Return the features of each row, and a mask of the constant rows.

        Errors give the index of the curve, which consists of `n_channels` consecutive rows.
        """
        dtype = self.weights.dtype
        features = allocate_output((len(rows), self.n_features), dtype, "the feature matrix")
        states = np.empty(len(rows), np.uint8)
        is_native = _has_native_rows(rows, dtype)
        block_size = self.get_block_size(rows.shape[1] * dtype.itemsize)
        rows_per_call = max(1, len(rows)) if is_native and not self.copies_rows else block_size

        def transform_range(start: int, stop: int) -> None:
            for block in iter_slices(start, stop, rows_per_call):
                values = rows[block] if is_native else _copy_rows(rows[block], dtype)
                self.run_kernel(values, features[block], states[block])
                if ROW_NEEDS_RESCALING not in states[block].tobytes():  # faster than max()
                    continue
                failed_rows = block.start + np.flatnonzero(states[block] == ROW_NEEDS_RESCALING)
                for batch in iter_slices(0, len(failed_rows), block_size):
                    indices = failed_rows[batch]
                    features[indices], states[indices] = self._recompute_with_rescaling(
                        np.array(rows[indices], dtype, order="C"), indices // n_channels
                    )

        multiple = min(block_size, MAX_LANES)
        run_ranges(transform_range, len(rows), self.seconds_per_row, n_threads, multiple)
        return features, states.view(bool)  # only ROW_OK = 0 and ROW_CONSTANT = 1 remain

    def _recompute_with_rescaling(self, rows: Array, curve_indices: Array) -> tuple[Array, Array]:
        """Transform rows whose squares underflow or overflow, after exact scaling to about 1."""
        magnitudes = np.abs(rows).max(axis=1)
        if not np.isfinite(magnitudes).all():
            raise NonFiniteError(int(curve_indices[~np.isfinite(magnitudes)][0]), "curves")
        exponents = np.frexp(magnitudes)[1][:, None]
        features = np.empty((len(rows), self.n_features), rows.dtype)
        states = np.empty(len(rows), np.uint8)
        with np.errstate(over="ignore", under="ignore"):
            self.run_kernel(np.ldexp(rows, -exponents), features, states)
            is_constant = states != ROW_OK
            exponents[is_constant] = 0
            self.restore_scale(features, exponents, curve_indices)
        return features, is_constant


def _has_native_rows(matrix: Array, dtype: np.dtype[Any]) -> bool:
    """Return True if a kernel for `dtype` can read the rows in place."""
    return matrix.dtype == dtype and matrix.strides[1] == dtype.itemsize and matrix.flags.aligned


def _copy_rows(rows: Array, dtype: np.dtype[Any]) -> Array:
    """Return a C-contiguous copy. The kernel is faster than NumPy on column-major input."""
    if len(rows) == 1 or not _has_native_rows(rows.T, dtype):
        return np.array(rows, dtype, order="C")
    copy = np.empty(rows.shape, dtype)
    transpose_rows(rows.T, copy)
    return copy


@dataclass(frozen=True)
class WaveletStep(FeatureStep):
    """A step whose kernel also finds the non-finite and the constant curves, in the same pass."""

    wavelet: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "wavelet", get_wavelet_name(self.wavelet))

    @abstractmethod
    def get_plan(self, n_points: int, dtype: np.dtype[Any]) -> TransformPlan:
        """Return the plan for rows of `n_points` values of a float `dtype`."""

    def transform(self, values: Array, n_threads: int | None) -> Array:
        """Return the features of each channel."""
        return self.transform_curves(values, n_threads)[0]

    def transform_curves(self, values: Array, n_threads: int | None) -> tuple[Array, Array]:
        """Return the features of each channel, and a mask of the constant curves."""
        n_curves, n_channels, n_points = values.shape
        plan = self.get_plan(n_points, get_float_dtype(values.dtype))
        features, is_constant = plan.run(values.reshape(-1, n_points), n_threads, n_channels)
        if n_channels > 1:
            is_constant = is_constant.reshape(n_curves, n_channels).all(axis=1)
        return features.reshape(n_curves, n_channels, plan.n_features), is_constant
