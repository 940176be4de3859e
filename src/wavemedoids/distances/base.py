"""The interface of a metric."""

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids._kernels import distances as kernel
from wavemedoids.distances.layout import PLAIN_LAYOUT, RowLayout
from wavemedoids.exceptions import InputError, Option
from wavemedoids.parallel.threads import check_interrupted, run_ranges, run_tasks
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_finite, convert_to_float, get_float_dtype

MAX_MAGNITUDE = {4: 1e30, 8: 1e290}  # by itemsize; sums of distances must not overflow
UNEQUAL_LENGTH_METRICS = ("dtw", "adtw", "msm")  # for error messages
CHECK_SECONDS_PER_VALUE = 5e-11
CONVERSION_SECONDS_PER_VALUE = 1e-9
CONVERSION_BATCH_VALUES, MIN_CONVERSION_ROWS = 2**15, 16
PAIR_OVERHEAD_FEATURES = 6  # the fixed cost of a pair, in units of the cost of one feature
MAX_BLOCK_VALUES = 2**21  # in X[:, None] - Y, which many implementations of compute_block allocate
MIN_BLOCK_SIZE, MAX_BLOCK_SIZE = 8, 512


class Pruning(enum.Flag):
    """The lower bounds that hold for a metric's prepared rows. All need a kernel spec."""

    NONE = 0
    BOUNDING_BOX = enum.auto()  # the distance to a box bounds the distances to the rows in it
    EUCLIDEAN_PROJECTION = enum.auto()  # the distance increases with the Euclidean distance
    LB_KEOGH = enum.auto()  # the envelope bound of DTW


class KernelSpec(NamedTuple):
    """The fields of `struct metric` in metric.h. `kind` is a name from metrics.def."""

    kind: str
    n_features: int
    p: float = 2.0
    radius: int = 0
    window: float = 0.0
    penalty: float = 0.0
    n_channels: int = 1
    has_lengths: bool = False
    twiddles: Array | None = None
    check_interrupted: Callable[[], None] = check_interrupted


@dataclass(frozen=True)
class Metric(ABC):
    """A distance between rows.

    A subclass is a frozen dataclass whose fields are the metric's parameters, with defaults,
    validated in `__post_init__`. It must define `name` and `compute_block`. The default
    capabilities are valid for any metric; declaring others enables faster algorithms.
    """

    name: ClassVar[str]
    pruning: ClassVar[Pruning] = Pruning.NONE
    is_expensive: ClassVar[bool] = True  # storing a distance is cheaper than recomputing it
    is_symmetric: ClassVar[bool] = False
    is_thread_safe: ClassVar[bool] = False  # compute_block may run on several threads at once
    is_euclidean: ClassVar[bool] = False  # rows may be averaged
    # A distance is at least each absolute difference of its two rows, or NaN if one of them is NaN.
    bounds_differences: ClassVar[bool] = False
    supports_unequal_length: ClassVar[bool] = False  # it reads rows with `layout.has_lengths`
    cost_per_feature: ClassVar[float] = 1e-9  # see estimate_pair_cost
    # Distances of at least this value stay accurate if prepared rows are rounded to float32.
    min_float32_distance: ClassVar[float] = math.inf

    # Not a parameter. A metric that ignores it compares the concatenated channels.
    layout: RowLayout = field(default=PLAIN_LAYOUT, kw_only=True, repr=False)

    @classmethod
    def get_parameter_names(cls) -> list[str]:
        """Return the keys that `metric_params` may have."""
        return list(_find_parameter_names(cls))

    @abstractmethod
    def compute_block(self, X: Array, Y: Array, out: Array) -> None:
        """Set `out[i, j]` to the distance from the prepared row `X[i]` to `Y[j]`."""

    def compute_matrix(self, X: Array, Y: Array, out: Array, n_threads: int | None) -> None:
        """Fill `out` for any number of prepared rows, if the metric has no C kernel."""
        size = self.get_block_size(X.shape[1])
        row_slices = list(iter_slices(0, len(X), size))
        column_slices = list(iter_slices(0, len(Y), size))

        def compute_block(index: int) -> None:
            row_index, column_index = divmod(index, len(column_slices))
            rows, columns = row_slices[row_index], column_slices[column_index]
            self.compute_block(X[rows], Y[columns], out[rows, columns])

        n_blocks = len(row_slices) * len(column_slices)
        run_tasks(compute_block, n_blocks, n_threads if self.is_thread_safe else 1)

    def get_block_size(self, n_features: int) -> int:
        """Return the maximum number of rows of `X` and of `Y` in a `compute_block` call."""
        return max(MIN_BLOCK_SIZE, min(MAX_BLOCK_SIZE, math.isqrt(MAX_BLOCK_VALUES // n_features)))

    def bind_layout(self, layout: RowLayout) -> Self:
        """Return this metric for rows in `layout`, or raise InputError if it cannot read them."""
        self.check_layout(layout)
        return self if layout == self.layout else replace(self, layout=layout)

    def check_layout(self, layout: RowLayout, context: str = "") -> None:
        """Reject a layout that this metric cannot read. The message starts with `context`."""
        if layout.has_lengths and not self.supports_unequal_length:
            names = ", ".join(UNEQUAL_LENGTH_METRICS)
            raise InputError(
                t"{context}{Option('metric', self.name)} requires curves of equal length. Pass "
                t"{Option('resample')}, or a metric for unequal lengths: {names}."
            )

    def prepare_rows(
        self,
        matrix: Array,
        name: str = "X",
        dtype: DTypeLike | None = None,
        n_threads: int | None = 1,
    ) -> Array:
        """Validate the values of `matrix`, convert them to `dtype`, and apply `transform_rows`."""
        return self.transform_rows(validate_rows(matrix, name, dtype, n_threads), n_threads)

    def transform_rows(self, rows: Array, n_threads: int | None) -> Array:
        """Map each row to the form that `compute_block` compares, without modifying `rows`.

        The result is a C-contiguous matrix of any width, in the dtype of `rows` or in float64.
        """
        return rows

    def transform_rows_to_float32(self, rows: Array, n_threads: int | None) -> Array:
        """Return the result of `transform_rows`, rounded; see `min_float32_distance`."""
        return self.transform_rows(rows, n_threads).astype(np.float32)

    def get_parameters(self) -> dict[str, Any]:
        """Return the JSON values from which `resolve_metric` rebuilds this metric."""
        return {name: getattr(self, name) for name in self.get_parameter_names()}

    def simplify(self) -> Metric:
        """Return an equivalent metric that is faster to compute, or this one."""
        return self

    def get_pruning(self, n_features: int) -> Pruning:
        """Return the lower bounds that hold for prepared rows of this width."""
        return self.pruning

    def get_kernel_spec(self, n_features: int) -> KernelSpec | None:
        """Return the arguments of the C kernel, or None if there is only `compute_block`."""
        return None

    def estimate_pair_cost(self, n_features: int) -> float:
        """Return the nominal seconds per pair that select algorithms. Changes alter labels."""
        return self.cost_per_feature * (n_features + PAIR_OVERHEAD_FEATURES)

    def estimate_pair_seconds(self, n_features: int) -> float:
        """Return the seconds per pair that size tasks. An override never changes a result."""
        return self.estimate_pair_cost(n_features)


def validate_rows(
    matrix: Array, name: str, dtype: DTypeLike | None, n_threads: int | None, first_row: int = 0
) -> Array:
    """Return `matrix` as floats, after rejecting values that are not finite or are too large.

    Errors count the rows from `first_row`.
    """
    rows = convert_rows(matrix, dtype, n_threads)
    limit = MAX_MAGNITUDE[rows.itemsize]

    def check_rows(start: int, stop: int) -> None:
        check_finite(rows[start:stop], name, first_row=first_row + start, max_magnitude=limit)

    run_ranges(check_rows, len(rows), rows.shape[1] * CHECK_SECONDS_PER_VALUE, n_threads)
    return rows


def convert_rows(matrix: Array, dtype: DTypeLike | None, n_threads: int | None) -> Array:
    """Return `convert_to_float(matrix, dtype)`, from batches whose strided reads stay cached."""
    if matrix.size <= CONVERSION_BATCH_VALUES or matrix.flags.c_contiguous:
        return convert_to_float(matrix, dtype)
    rows: Array = np.empty(matrix.shape, dtype or get_float_dtype(matrix.dtype))
    batch_size = max(MIN_CONVERSION_ROWS, CONVERSION_BATCH_VALUES // matrix.shape[1])

    def convert_range(start: int, stop: int) -> None:
        for batch in iter_slices(start, stop, batch_size):
            rows[batch] = convert_to_float(matrix[batch], rows.dtype)

    run_ranges(convert_range, len(rows), rows.shape[1] * CONVERSION_SECONDS_PER_VALUE, n_threads)
    return rows


@cache
def _find_parameter_names(metric_type: type[Metric]) -> tuple[str, ...]:
    return tuple(each.name for each in fields(metric_type) if each.name != "layout")


class KernelMetric(Metric):
    """A metric with an entry in metrics.def, which the C kernels evaluate directly."""

    kernel_kind: ClassVar[str]
    is_expensive = False
    is_symmetric = True
    is_thread_safe = True
    cost_per_feature = 2e-11

    def get_kernel_spec(self, n_features: int) -> KernelSpec:
        """Return the arguments of the C kernel."""
        return KernelSpec(self.kernel_kind, n_features)

    def compute_block(self, X: Array, Y: Array, out: Array) -> None:
        """Compute the distances with the C kernel."""
        block = np.empty(out.shape, X.dtype)  # the kernel needs a contiguous output
        kernel.compute_block(self.get_kernel_spec(X.shape[1]), X, Y, (0, len(X), 0, len(Y)), block)
        out[:] = block
