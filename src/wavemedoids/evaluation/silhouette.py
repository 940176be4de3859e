"""The exact silhouette, in memory linear in the rows."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids._kernels.distances import PANEL_ROWS
from wavemedoids.distances import (
    CurvesLike,
    Metric,
    MetricLike,
    MetricParams,
    check_distance_matrix,
    compute_distance_matrix,
    flatten_curves,
)
from wavemedoids.distances.mixed_precision import (
    compute_in_mixed_precision,
    should_use_mixed_precision,
)
from wavemedoids.distances.registry import resolve_metric_or_precomputed
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.labels import encode_labels
from wavemedoids.utils.types import Array, Seed
from wavemedoids.utils.validation import check_integer, resolve_seed

# The block size determines the summation order, so it depends on the metric's nominal cost.
MAX_BLOCK_COST, MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 0.02, 64, 768
MIN_DIVIDED_BLOCK_SECONDS = 0.008
BAND_VALUES = 2**18  # in a band of full rows of the distance matrix


def silhouette(
    X: CurvesLike,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> float:
    """Compute the mean silhouette coefficient [1]_ of all rows.

    A row's coefficient is (b - a) / max(a, b), where a is its mean distance to the other rows of
    its cluster, and b its mean distance to the nearest other cluster. It is 0 in a cluster of one
    row. Time is quadratic in `n_rows`, and memory is linear.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows. With `metric="precomputed"`, a square matrix of distances.
        Curves may have channels or unequal lengths, as in `pairwise_distances`.
    labels : array-like of shape (n_rows,)
        Numbers or text. -1 is an ordinary label, so remove excluded rows first.
    metric : str or callable, default="euclidean"
        A metric of `pairwise_distances`, or "precomputed".
    p : float, optional
        The exponent of `metric="minkowski"`: at least 1, and 2 by default.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    metric_params : dict, optional
        Parameters of the metric, as in `pairwise_distances`.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn.
    resample : int, optional
        Interpolate each curve linearly to this number of points before it is compared.
    sample_size : int, optional
        Use only this many random rows, at least 3. By default all rows are used.
    random_state : int, Generator or RandomState, optional
        The seed of that sample.
    n_threads : int, optional
        By default all usable cores. It does not change the result.

    Returns
    -------
    float
        The mean coefficient, in [-1, 1].

    Raises
    ------
    OptionError
        If an option is invalid.
    InputError
        If `X` or `labels` is invalid, or the number of clusters is not in [2, n_rows - 1].

    References
    ----------
    .. [1] P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of
       cluster analysis", Journal of Computational and Applied Mathematics 20, 1987.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> round(wm.silhouette([[0], [1], [10], [11]], ["a", "a", "b", "b"]), 2)
    0.9
    """
    metric = resolve_metric_or_precomputed(metric, metric_params, p=p, window=window)
    metric, (X,) = flatten_curves(metric, {"X": X}, channel_axis, resample)
    codes, indices = encode_labels(labels)[1], np.arange(len(X))
    if len(codes) != len(X):
        raise InputError(f"labels has length {len(codes):,}, but X has {len(X):,} rows.")
    if sample_size is not None and check_integer("sample_size", sample_size, minimum=3) < len(X):
        rng = np.random.default_rng(resolve_seed(random_state))
        indices = np.sort(rng.choice(len(X), sample_size, replace=False))
    if not 2 <= (n_clusters := np.count_nonzero(np.bincount(codes[indices]))) < len(indices):
        raise InputError(
            "The silhouette requires at least 2 clusters, and fewer clusters than rows; "
            f"got {n_clusters:,} among the {len(indices):,} rows used."
        )
    if isinstance(metric, str):
        rows, is_mixed = check_distance_matrix(X, n_threads), False
    else:
        rows = metric.prepare_rows(X, n_threads=n_threads)
        is_mixed = should_use_mixed_precision(metric, X)
    values = compute_silhouettes(
        metric, rows, indices, codes[indices], n_threads, is_mixed=is_mixed
    )
    return float(values.mean())


def compute_silhouettes(
    metric: Metric | str,
    rows: Array,
    indices: Array,
    labels: Array,
    n_threads: int | None,
    *,
    is_mixed: bool = False,
) -> Array:
    """Return the coefficients among `indices`. `rows` are prepared, or a precomputed matrix.

    `is_mixed` is the result of `should_use_mixed_precision` for the input.
    """
    (classes, codes), values = encode_labels(labels), np.zeros(len(indices))
    if isinstance(metric, Metric) and not metric.is_thread_safe:
        n_threads = 1
    if len(classes) > 1:
        order = codes.argsort(kind="stable")
        accumulator = SilhouetteAccumulator(codes[order])
        if isinstance(metric, Metric) and metric.is_symmetric:
            _add_upper_triangle(accumulator, metric, rows[indices[order]], is_mixed, n_threads)
        else:
            _add_full_rows(accumulator, metric, rows, indices[order], n_threads)
        values[order] = accumulator.compute_coefficients()
    return values


class SilhouetteAccumulator:
    """Mean distances to clusters, for rows sorted by cluster. Add each row's columns in order."""

    def __init__(self, codes: Array) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.stops = self.sizes.cumsum()
        self.starts = self.stops - self.sizes
        self.intra_sums, self.nearest_means = np.zeros(len(codes)), np.full(len(codes), np.inf)
        self.partial_sums = np.zeros(len(codes))  # over a cluster that continues in the next block

    def get_clusters(self, columns: slice) -> Array:
        """Return the clusters that overlap `columns`."""
        return np.arange(self.codes[columns.start], self.codes[columns.stop - 1] + 1)

    def get_offsets(self, columns: slice) -> Array:
        """Return the offset within `columns` at which each of those clusters starts."""
        return np.maximum(self.starts[self.get_clusters(columns)] - columns.start, 0)

    def add_sums(self, rows: slice, columns: slice, sums: Array) -> None:
        """Add `sums[c, i]`: the distances from row i to the c-th cluster within `columns`."""
        clusters, sums = self.get_clusters(columns), sums.astype(np.float64)
        sums[0] += self.partial_sums[rows]
        self.partial_sums[rows] = 0
        if self.stops[clusters[-1]] > columns.stop:
            self.partial_sums[rows], clusters, sums = sums[-1], clusters[:-1], sums[:-1]
        if len(clusters):
            own_clusters = self.codes[rows] - clusters[0]
            members = np.flatnonzero((own_clusters >= 0) & (own_clusters < len(clusters)))
            self.intra_sums[rows][members] = sums[own_clusters[members], members]
            sums[own_clusters[members], members] = np.inf
            sums /= self.sizes[clusters, None]
            self.nearest_means[rows] = np.minimum(self.nearest_means[rows], sums.min(axis=0))

    def compute_coefficients(self) -> Array:
        """Return each row's silhouette, once all columns are added."""
        n_others = self.sizes[self.codes] - 1
        a, b = self.intra_sums / np.maximum(n_others, 1), self.nearest_means
        scale = np.maximum(a, b)
        return np.divide(b - a, scale, out=np.zeros(len(a)), where=(n_others > 0) & (scale > 0))


def _add_upper_triangle(
    accumulator: SilhouetteAccumulator,
    metric: Metric,
    rows: Array,
    is_mixed: bool,
    n_threads: int | None,
) -> None:
    """Compute the blocks on and above the diagonal, and add each to its rows and its columns."""
    size = math.isqrt(int(MAX_BLOCK_COST / metric.estimate_pair_cost(rows.shape[1])))
    size = min(max(size, MIN_BLOCK_ROWS), MAX_BLOCK_ROWS) // PANEL_ROWS * PANEL_ROWS
    # A band may have too few blocks to balance the threads, so they divide each slow block instead.
    block_seconds = size**2 * metric.estimate_pair_seconds(rows.shape[1])
    is_divisible = metric.get_kernel_spec(rows.shape[1]) is not None
    band_threads = 1 if is_divisible and block_seconds > MIN_DIVIDED_BLOCK_SECONDS else n_threads

    rounded = rows.astype(np.float32) if is_mixed else rows

    def compute_block(band: slice, columns: slice) -> Array:
        X = rounded[band]
        Y = X if columns == band else rounded[columns]
        if not is_mixed:
            return compute_distance_matrix(metric, X, Y, n_threads, allow_products=True)

        def compute_exact(i: slice, j: Array) -> Array:
            return compute_distance_matrix(metric, rows[band][i], rows[columns][j], n_threads)

        return compute_in_mixed_precision(metric, X, Y, compute_exact, n_threads)

    def add_band(band: slice) -> None:
        columns = list(iter_slices(band.start, len(rows), size))

        def sum_block(index: int) -> Array:
            block = compute_block(band, columns[index])
            if index:
                offsets = [*accumulator.get_offsets(band), None]
                sums = [block[start:stop].sum(axis=0) for start, stop in pairwise(offsets)]
                accumulator.add_sums(columns[index], band, np.array(sums))
            return np.add.reduceat(block, accumulator.get_offsets(columns[index]), axis=1).T

        for index, sums in enumerate(run_tasks(sum_block, len(columns), band_threads)):
            accumulator.add_sums(band, columns[index], sums)

    for band in iter_slices(0, len(rows), size):
        add_band(band)


def _add_full_rows(
    accumulator: SilhouetteAccumulator,
    metric: Metric | str,
    rows: Array,
    order: Array,
    n_threads: int | None,
) -> None:
    """Add bands of full rows, for a precomputed matrix or a metric that may be asymmetric."""
    columns = slice(0, len(order))
    Y, min_rows = (rows, 1) if isinstance(metric, str) else (rows[order], MIN_BLOCK_ROWS)
    bands = list(iter_slices(0, len(order), max(min_rows, BAND_VALUES // len(rows))))
    offsets = accumulator.get_offsets(columns)

    def add_band(index: int) -> None:
        X = rows[order[bands[index]]]
        if isinstance(metric, str):
            block = X.take(order, axis=1)
        else:
            block = compute_distance_matrix(metric, X, Y, 1)
        np.fill_diagonal(block[:, bands[index]], 0)
        accumulator.add_sums(bands[index], columns, np.add.reduceat(block, offsets, axis=1).T)

    run_tasks(add_band, len(bands), n_threads)
