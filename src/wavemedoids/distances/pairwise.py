"""Distances between all pairs of rows."""

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids._kernels.distances import PANEL_ROWS, find_first_out_of_range
from wavemedoids.distances.base import MAX_MAGNITUDE, Metric, convert_rows, validate_rows
from wavemedoids.distances.matrix import compute_distance_matrix
from wavemedoids.distances.mixed_precision import (
    compute_in_mixed_precision,
    should_use_mixed_precision,
)
from wavemedoids.distances.registry import MetricLike, MetricParams, resolve_metric
from wavemedoids.distances.shapes import CurvesLike, flatten_curves
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import get_float_dtype

# Against up to this many rows, the time goes into reading the other matrix, so it is read once.
MAX_SINGLE_PASS_ROWS = 8
CACHED_BATCH_VALUES = 2**19  # smaller batches lose more time in Python


def pairwise_distances(
    X: CurvesLike,
    Y: CurvesLike | None = None,
    *,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    n_threads: int | None = None,
) -> Array:
    """Compute the distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X : array-like of shape (n_rows_x, n_features)
        Rows of finite numbers. Curves may also have the shape (n_curves, n_channels, n_points), or
        be a list of arrays of unequal length, which requires an elastic metric or `resample`.
    Y : array-like of shape (n_rows_y, n_features), default=None
        The rows or curves to compare with. None means `X`.
    metric : str or callable, default="euclidean"
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine" or "correlation", as defined
        in SciPy; the elastic metrics "dtw" (dynamic time warping [1]_), "adtw" (amerced DTW) and
        "msm" (move-split-merge); "sbd" (shape-based distance); "wer" (wavelet extended R²);
        or a function that maps two rows to their distance, or two blocks of rows to the matrix of
        their distances. It receives a curve with channels as (n_channels, n_points).
    p : float, default=None
        The order of the norm for "minkowski", at least 1. None means 2.
    window : float, default=None
        The radius of the band of an elastic metric, as a fraction of the length. None means 0.1
        for "dtw", and no band for "adtw" and "msm".
    metric_params : dict, default=None
        Parameters of the metric, which override `p` and `window`: "c" for "msm" and "penalty" for
        "adtw", both 1 by default, and "radius", the band of an elastic metric in points. A
        function receives them as keyword arguments.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn. The shapes
        (n, 1, T) and (n, T, 1) always mean one channel.
    resample : int, default=None
        Interpolate each curve linearly to this number of points first.
    n_threads : int, default=None
        The number of threads, which never changes the result. None means all usable cores.

    Returns
    -------
    ndarray of shape (n_rows_x, n_rows_y)
        The distances. They are float32 with a relative error of at most 1e-4 if both inputs are
        float32, and otherwise float64 with a relative error of at most 1e-10.

    Raises
    ------
    InputError
        If `X` or `Y` has a value that is not finite, or a shape that the metric cannot compare.
    OptionError
        If an option is invalid, or a metric function returns invalid distances.
    ResourceError
        If the result exceeds the physical memory.

    References
    ----------
    .. [1] H. Sakoe and S. Chiba, "Dynamic programming algorithm optimization for spoken word
       recognition", IEEE Transactions on Acoustics, Speech, and Signal Processing 26(1), 1978.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.pairwise_distances([[0, 0], [3, 4]]).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    >>> wm.pairwise_distances([[0, 1, 0, 0]], [[0, 0, 1, 0]], metric="dtw", window=0.25).tolist()
    [[0.0]]
    """
    metric = resolve_metric(metric, metric_params, p=p, window=window)
    inputs = {"X": X} if Y is None or Y is X else {"X": X, "Y": Y}
    metric, matrices = flatten_curves(metric, inputs, channel_axis, resample)
    return compute_pairwise_distances(metric, matrices[0], matrices[-1], n_threads)


def compute_pairwise_distances(metric: Metric, X: Array, Y: Array, n_threads: int | None) -> Array:
    """Compute `pairwise_distances` for matrices of one width in the layout of `metric`."""
    dtype = np.promote_types(get_float_dtype(X.dtype), get_float_dtype(Y.dtype))
    n_few, n_many = sorted((len(X), len(Y)))
    if 0 < n_few <= MAX_SINGLE_PASS_ROWS:
        if metric.bounds_differences:
            return _compare_and_validate(metric, X, Y, n_threads, dtype)
        batch_size = max(PANEL_ROWS, CACHED_BATCH_VALUES // X.shape[1])
        if n_many > batch_size and metric.is_symmetric and not metric.is_expensive:
            return _compare_in_batches(metric, X, Y, n_threads, dtype, batch_size)
    x_rows = validate_rows(X, "X", dtype, n_threads)
    y_rows = x_rows if Y is X else validate_rows(Y, "Y", dtype, n_threads)
    return _compare_valid_rows(metric, x_rows, y_rows, n_threads)


def _compare_in_batches(
    metric: Metric, X: Array, Y: Array, n_threads: int | None, dtype: DTypeLike, batch_size: int
) -> Array:
    """Validate, transform and compare each batch of the longer matrix while it is in the cache."""
    out = allocate_output((len(X), len(Y)), dtype, "the distance matrix")
    (few, few_name), (many, many_name) = sorted([(X, "X"), (Y, "Y")], key=lambda pair: len(pair[0]))
    target = out if few is X else out.T
    few_rows = validate_rows(few, few_name, dtype, 1)
    batches = list(iter_slices(0, len(many), batch_size))

    def compare_batch(index: int) -> None:
        batch = batches[index]
        rows = validate_rows(many[batch], many_name, dtype, 1, batch.start)
        target[:, batch] = _compare_valid_rows(metric, few_rows, rows, 1)

    run_tasks(compare_batch, len(batches), n_threads if metric.is_thread_safe else 1)
    return out


def _compare_valid_rows(metric: Metric, X: Array, Y: Array, n_threads: int | None) -> Array:
    if not should_use_mixed_precision(metric, X):
        return _transform_and_compare(metric, X, Y, n_threads, X.dtype)

    def compute_exact(rows: slice, columns: Array) -> Array:
        return _transform_and_compare(metric, X[rows], Y[columns], n_threads)

    x_rounded = metric.transform_rows_to_float32(X, n_threads)
    y_rounded = x_rounded if Y is X else metric.transform_rows_to_float32(Y, n_threads)
    return compute_in_mixed_precision(metric, x_rounded, y_rounded, compute_exact, n_threads)


def _compare_and_validate(
    metric: Metric, X: Array, Y: Array, n_threads: int | None, dtype: DTypeLike
) -> Array:
    """Read the rows once: if one row and all distances are in range, then so are all rows."""
    x_rows = convert_rows(X, dtype, n_threads)
    y_rows = x_rows if Y is X else convert_rows(Y, dtype, n_threads)
    out = _transform_and_compare(metric, x_rows, y_rows, n_threads, dtype)
    # A value of X is at most two distances from one of this row. The rest is for rounding error.
    limit = MAX_MAGNITUDE[out.itemsize] / 4
    if any(
        find_first_out_of_range(values, -limit, limit) is not None for values in (x_rows[0], out)
    ):
        validate_rows(x_rows, "X", dtype, n_threads)
        validate_rows(y_rows, "Y", dtype, n_threads)
    return out


def _transform_and_compare(
    metric: Metric, X: Array, Y: Array, n_threads: int | None, dtype: DTypeLike | None = None
) -> Array:
    x_rows = metric.transform_rows(X, n_threads)
    y_rows = x_rows if Y is X else metric.transform_rows(Y, n_threads)
    # No product form: `nearest_neighbors` must equal a stable sort of this matrix, bit for bit.
    return compute_distance_matrix(metric, x_rows, y_rows, n_threads, dtype)
