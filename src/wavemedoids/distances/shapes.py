"""Conversion of the caller's curves, in any supported shape, to rows that a metric compares."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances.base import UNEQUAL_LENGTH_METRICS, Metric
from wavemedoids.distances.layout import PLAIN_LAYOUT, RowLayout
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.utils.batching import iter_row_batches
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_integer, check_matrix, get_float_dtype

type CurvesLike = ArrayLike | Sequence[ArrayLike]

CHANNELS_FIRST_AXES, CHANNELS_LAST_AXES = (1, -2), (2, -1)


class CurveShape(NamedTuple):
    """The channel count and the range of lengths of the argument `name`."""

    name: str
    n_channels: int
    min_length: int
    max_length: int


class CurveArray(NamedTuple):
    """The validated argument `name`.

    `values` has the shape (n_curves, n_channels, n_points), and is padded with zeros past
    `lengths`, which is None if they are equal. `source` has the caller's shape.
    """

    name: str
    values: Array
    lengths: Array | None
    source: Array | list[Array]

    def get_shape(self) -> CurveShape:
        """Return what determines the layout."""
        _, n_channels, n_points = self.values.shape
        min_length = n_points if self.lengths is None else int(self.lengths.min())
        return CurveShape(self.name, n_channels, min_length, n_points)

    def get_equal_length_values(self) -> Array:
        """Return `values`, for features that exist only for curves of one length."""
        if self.lengths is not None:
            n_points = self.values.shape[2]
            raise InputError(
                t"The rows of {self.name} have unequal lengths, from {self.lengths.min()} to "
                t"{n_points} points. Pass {Option('resample', n_points)} to interpolate them to "
                t"one length, or compare them as they are by {', '.join(UNEQUAL_LENGTH_METRICS)}."
            )
        return self.values

    def get_layout(self) -> RowLayout:
        """Return the layout that these curves need by themselves."""
        return RowLayout(self.values.shape[1], has_lengths=self.lengths is not None)

    def pack_rows(self) -> Array:
        """Return the curves as rows in `get_layout()`."""
        return self.get_layout().pack_rows(self.values, self.lengths)

    def take_source(self, indices: Array) -> Array | list[Array]:
        """Return copies of some curves in the caller's shape, as floats."""
        dtype = get_float_dtype(self.values.dtype)
        if isinstance(self.source, list):
            return [np.array(self.source[index], dtype) for index in indices]
        return np.asarray(self.source[indices], dtype)


def flatten_curves[M: (Metric, Metric | str)](
    metric: M,
    inputs: dict[str, CurvesLike],
    channel_axis: int = 1,
    resample: int | None = None,
    may_be_empty: str | None = None,
) -> tuple[M, list[Array]]:
    """Return `metric` bound to the common layout of the named `inputs`, and a matrix for each.

    The input named `may_be_empty` may have no curves.
    """
    matrices: list[Any] = list(inputs.values())
    if are_plain_matrices(matrices, channel_axis, resample):
        return metric, matrices
    arrays = [
        check_curve_array(X, name, channel_axis, resample, allow_empty=name == may_be_empty)
        for name, X in inputs.items()
    ]
    return pack_curves(metric, arrays)


def pack_curves[M: (Metric, Metric | str)](
    metric: M, arrays: list[CurveArray], allgather: Callable[[Any], list[Any]] | None = None
) -> tuple[M, list[Array]]:
    """Return the result of `flatten_curves` for validated curves.

    With `allgather`, a metric for unequal lengths gets one layout and width on all ranks.
    """
    if isinstance(metric, str):
        return metric, [_get_distance_matrix(array) for array in arrays]
    if metric.layout != PLAIN_LAYOUT:  # Internal callers pass a bound metric with its rows.
        n_features = max(array.values.shape[2] for array in arrays)
        return metric, [metric.layout.pad_rows(array.values[:, 0], n_features) for array in arrays]
    shapes = [array.get_shape() for array in arrays if len(array.values)]
    if allgather is not None and metric.supports_unequal_length:
        shapes = [shape for local_shapes in allgather(shapes) for shape in local_shapes]
    shapes = shapes or [arrays[0].get_shape()]
    layout = select_layout(metric, shapes)
    n_points = max(shape.max_length for shape in shapes)
    n_features = layout.has_lengths + layout.n_channels * n_points
    matrices = [
        layout.pad_rows(layout.pack_rows(array.values, array.lengths), n_features)
        if len(array.values)
        else np.empty((0, n_features), array.values.dtype)
        for array in arrays
    ]
    return metric.bind_layout(layout), matrices


def are_plain_matrices(inputs: Sequence[Any], channel_axis: int, resample: int | None) -> bool:
    """Return True for non-empty float matrices of one width, which need no check or conversion."""
    if resample is not None or channel_axis != 1:
        return False
    for X in inputs:
        is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0
        if not is_matrix or X.shape[1] != inputs[0].shape[1]:
            return False
    return True


def check_curve_array(
    X: CurvesLike,
    name: str = "X",
    channel_axis: int = 1,
    resample: int | None = None,
    *,
    allow_empty: bool = False,
) -> CurveArray:
    """Validate a matrix, a 3-D array or a list of curves of unequal length, except for NaN.

    With the channels last, NaN at the end of all channels of a curve is padding, as in tslearn.
    """
    if channel_axis not in CHANNELS_FIRST_AXES + CHANNELS_LAST_AXES:
        raise OptionError(
            t"{Option('channel_axis')} must be 1 for (n_curves, n_channels, n_points) or -1 for "
            t"(n_curves, n_points, n_channels); got {channel_axis!r}."
        )
    is_channels_last, lengths = channel_axis in CHANNELS_LAST_AXES, None
    source: Any = _convert_sequence(X)
    if isinstance(source, list):
        values, all_lengths = _stack_curves(source, name, is_channels_last)
        lengths = all_lengths if np.ptp(all_lengths) else None
    elif getattr(source, "ndim", None) == 3:
        n_curves, height, width = source.shape
        matrix = source.reshape(n_curves, height * width)
        matrix = check_matrix(matrix, name, allow_empty=allow_empty)
        source = values = matrix.reshape(n_curves, height, width)
        if width == 1 or (is_channels_last and height > 1):
            values, lengths = _remove_padding(values.transpose(0, 2, 1))
    elif getattr(source, "ndim", 0) > 3:
        raise InputError(f"{name} must have 2 dimensions, or 3 with channels; got {source.shape}.")
    else:
        source = check_matrix(source, name, allow_empty=allow_empty)
        values = source[:, None]
    if resample is not None:
        n_points = check_integer("resample", resample, minimum=2)
        values, lengths = resample_values(values, lengths, n_points), None
    return CurveArray(name, values, lengths, source)


def has_curve_shape(X: Any) -> bool:
    """Return True for valid input other than a matrix: a 3-D array or a list of unequal curves."""
    source = _convert_sequence(X)
    return isinstance(source, list) or getattr(source, "ndim", None) == 3


def resample_values(values: Array, lengths: Array | None, n_points: int) -> Array:
    """Interpolate (n_curves, n_channels, *) values linearly at `n_points` equidistant points.

    A curve that contains NaN or infinity becomes NaN, even if no point falls next to that value.
    """
    n_curves, n_channels, width = values.shape
    last_points = np.full(n_curves, width - 1) if lengths is None else lengths - 1
    shape, dtype = (n_curves, n_channels, n_points), get_float_dtype(values.dtype)
    result = allocate_output(shape, dtype, "the resampled curves")
    for rows in iter_row_batches(0, n_curves, n_channels * max(width, n_points)):
        batch = values[rows].astype(np.float64)
        batch[~np.isfinite(batch).all(axis=(1, 2))] = np.nan
        positions = np.arange(n_points) * last_points[rows, None, None] / (n_points - 1)
        left = np.take_along_axis(batch, np.floor(positions).astype(np.intp), axis=2)
        right = np.take_along_axis(batch, np.ceil(positions).astype(np.intp), axis=2)
        result[rows] = left + (right - left) * (positions % 1)
    return result


def _remove_padding(values: Array) -> tuple[Array, Array | None]:
    """Return values and lengths without the NaN that tslearn appends to all channels of a curve."""
    if not np.isnan(values[:, :, -1]).all(axis=1).any():
        return values, None
    n_padded = np.isnan(values).all(axis=1)[:, ::-1].argmin(axis=1)  # 0 for a curve of only NaN
    lengths = values.shape[2] - n_padded
    is_inside = np.arange(lengths.max()) < lengths[:, None, None]
    values = np.where(is_inside, values[:, :, : lengths.max()], 0)
    return values, lengths if np.ptp(lengths) else None


def _convert_sequence(X: Any) -> Any:
    """Return a list of arrays if the items of `X` differ in shape, otherwise an array or `X`."""
    if type(X) is np.ndarray and X.ndim > 1:
        return X
    if getattr(X, "ndim", None) == 1 and getattr(X, "dtype", None) == np.object_:
        X = list(X)
    if not isinstance(X, list | tuple):
        return np.asanyarray(X) if getattr(X, "ndim", None) == 3 else X
    try:
        has_masks = len(X) > 0 and isinstance(X[0], np.ma.MaskedArray)
        return np.ma.stack(X) if has_masks else np.asarray(X)
    except ValueError:
        try:
            return [np.asanyarray(curve) for curve in X]
        except ValueError:
            return tuple(X)  # check_matrix reports the error.


def _stack_curves(curves: list[Array], name: str, is_channels_last: bool) -> tuple[Array, Array]:
    """Return curves of unequal length as a zero-padded array, and their lengths."""
    matrices = []
    for index, curve in enumerate(curves):
        if curve.ndim not in (1, 2) or curve.size == 0:
            raise InputError(
                f"Curve {index} of {name} must have the shape (n_points,) or "
                f"(n_channels, n_points), with at least one point; got {curve.shape}."
            )
        matrices.append(check_matrix(np.atleast_2d(curve), f"Curve {index} of {name}"))
    if all(1 in matrix.shape for matrix in matrices):
        matrices = [matrix.reshape(1, -1) for matrix in matrices]
    elif is_channels_last:
        matrices = [matrix.T for matrix in matrices]
    n_channels = len(matrices[0])
    for index, matrix in enumerate(matrices):
        if len(matrix) != n_channels:
            option = Option("channel_axis", 1 if is_channels_last else -1)
            raise InputError(
                t"Curve {index} of {name} has {len(matrix)} channels, but curve 0 has "
                t"{n_channels}. If the channels are on the other axis, pass {option}."
            )
    lengths = np.array([matrix.shape[1] for matrix in matrices])
    dtype = np.result_type(*{get_float_dtype(matrix.dtype) for matrix in matrices})
    shape = (len(matrices), n_channels, int(lengths.max()))
    values = allocate_output(shape, dtype, f"{name}, padded to its longest curve")
    values.fill(0)
    for target, matrix in zip(values, matrices, strict=True):
        target[:, : matrix.shape[1]] = matrix
    return values, lengths


def select_layout(metric: Metric, shapes: list[CurveShape]) -> RowLayout:
    """Return the layout for all `shapes`, or raise InputError if `metric` cannot compare them."""
    first = shapes[0]
    for shape in shapes:
        if shape.n_channels != first.n_channels:
            raise InputError(
                f"{first.name} has n_channels={first.n_channels}, "
                f"but {shape.name} has n_channels={shape.n_channels}."
            )
    shortest = min(shapes, key=lambda shape: shape.min_length)
    longest = max(shapes, key=lambda shape: shape.max_length)
    layout = RowLayout(first.n_channels, shortest.min_length != longest.max_length)
    if layout.has_lengths and not metric.supports_unequal_length:
        cause = f"{longest.name} has curves of {shortest.min_length} to {longest.max_length} points"
        if all(shape.min_length == shape.max_length for shape in shapes):
            other = longest if first.max_length == shortest.min_length else shortest
            noun = "columns" if first.n_channels == 1 else "points"
            cause = f"{first.name} has {first.max_length} {noun}, but "
            cause += f"{other.name} has {other.max_length}"
        metric.check_layout(layout, f"{cause}. ")
    return layout


def _get_distance_matrix(array: CurveArray) -> Array:
    if isinstance(array.source, list) or array.source.shape != array.values.shape[::2]:
        raise InputError(
            t"With {Option('metric', 'precomputed')}, {array.name} must be a matrix of 2 "
            t"dimensions, and {Option('resample')} must be None."
        )
    return array.source
