"""The search for all rows within a distance."""

from functools import partial
from numbers import Real

import numpy as np

from wavemedoids.distances import CurvesLike, MetricLike, MetricParams, Pruning
from wavemedoids.distances.registry import resolve_metric_or_precomputed
from wavemedoids.exceptions import Option, OptionError
from wavemedoids.neighbors.index import NeighborIndex, build_index
from wavemedoids.neighbors.query import INDEX_BYTES
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.memory import check_memory
from wavemedoids.utils.types import Array

INITIAL_NEIGHBOR_COUNT, NEIGHBOR_COUNT_FACTOR = 16, 8
# A sample of the queries estimates a neighbor count that is enough for most of the others.
SAMPLE_SIZE, MIN_SAMPLE_STRIDE, SAMPLE_QUANTILE, COUNT_MARGIN = 32, 16, 0.9, 1.5
NEIGHBOR_BATCH_SIZE = 2**20  # neighbors found at a time, before filtering by the radius


def radius_neighbors(
    X: CurvesLike,
    queries: CurvesLike | None = None,
    radius: float = 1.0,
    *,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    n_threads: int | None = None,
) -> tuple[list[Array], list[Array]]:
    """Find all rows within a distance of each query.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows to search. With ``metric="precomputed"``, their square distance matrix.
        Curves may have channels or unequal lengths, as in `pairwise_distances`.
    queries : array-like of shape (n_queries, n_features), optional
        By default, each row of `X`, which is then excluded from its own neighbors. With
        ``metric="precomputed"``, the distances from each query to the rows.
    radius : float, default=1.0
        The largest distance of a neighbor, inclusive.
    metric : str or callable, default="euclidean"
        A metric of `pairwise_distances`, or "precomputed".
    p : float, optional
        The exponent of "minkowski": at least 1, and 2 by default.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    metric_params : dict, optional
        Parameters of the metric, as in `pairwise_distances`.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn.
    resample : int, optional
        Interpolate each curve linearly to this number of points before it is compared.
    n_threads : int, optional
        The number of threads; all usable cores by default. It does not affect the result.

    Returns
    -------
    distances : list of ndarray
        For each query, the distances of its neighbors in ascending order. It may be empty.
    indices : list of ndarray
        For each query, the row indices of those neighbors. Ties are broken by the lower index.

    Raises
    ------
    InputError
        If `X` or `queries` has a value that is not finite, or a shape that the metric cannot take.
    OptionError
        If an option is invalid.
    ResourceError
        If the result does not fit in memory.

    See Also
    --------
    nearest_neighbors : A fixed number of neighbors.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> distances, indices = wm.radius_neighbors([[0], [3], [4]], [[4], [9]], radius=1)
    >>> [row.tolist() for row in indices]
    [[2, 1], []]
    """
    if not isinstance(radius, Real) or not float(radius) >= 0:
        raise OptionError(t"{Option('radius')} must be a number >= 0; got {radius!r}.")
    search_metric = resolve_metric_or_precomputed(metric, metric_params, p=p, window=window)
    index, query_matrix = build_index(X, queries, search_metric, channel_axis, resample, n_threads)
    with np.errstate(over="ignore"):  # The comparison is in the dtype of the distances.
        search = partial(_search_radius, index, query_matrix, index.dtype.type(radius), n_threads)
    query_indices = np.arange(len(index.rows if query_matrix is None else query_matrix))
    count, stride = _get_initial_count(index), len(query_indices) // SAMPLE_SIZE
    if stride >= MIN_SAMPLE_STRIDE and count < len(index.rows):
        sizes = sorted(map(len, search(query_indices[::stride], count)[1]))
        count = max(count, int(COUNT_MARGIN * sizes[int(SAMPLE_QUANTILE * len(sizes))]))
    return search(query_indices, count)


def _search_radius(
    index: NeighborIndex,
    queries: Array | None,
    radius: float,
    n_threads: int | None,
    query_indices: Array,
    count: int,
) -> tuple[list[Array], list[Array]]:
    """Search for `count` neighbors, and again for more where the last one is within `radius`."""
    pending, max_count = np.arange(len(query_indices)), len(index.rows) - (queries is None)
    distances = [np.empty(0, index.dtype)] * len(pending)
    indices = [np.empty(0, np.int64)] * len(pending)
    n_bytes = 0
    with np.errstate(over="ignore", under="ignore"):
        # Unused results get this distance. It exceeds `radius` even if subnormals are flushed to 0.
        max_distance = float(max(np.nextafter(radius, np.inf), np.finfo(index.dtype).tiny))
    while len(pending) and (count := min(count, max_count)):
        is_complete = np.empty(len(pending), bool)
        for batch in iter_slices(0, len(pending), 1 + NEIGHBOR_BATCH_SIZE // count):
            selection = query_indices[pending[batch]]
            if queries is None:
                found = index.search_self(selection, count, n_threads, None, max_distance)
            else:
                found = index.search(queries[selection], count, n_threads, max_distance)
            is_within = found[0] <= radius
            is_complete[batch] = ~is_within[:, -1] | (count == max_count)
            is_within[~is_complete[batch]] = False
            offsets = [0, *np.count_nonzero(is_within, axis=1).cumsum().tolist()]
            n_bytes += offsets[-1] * (index.dtype.itemsize + INDEX_BYTES)
            check_memory(n_bytes, f"the neighbors within radius={radius:g}")
            for results, matrix in zip((distances, indices), found, strict=True):
                values = matrix[is_within]
                for position, query in enumerate(pending[batch].tolist()):
                    results[query] = values[offsets[position] : offsets[position + 1]]
        pending, count = pending[~is_complete], count * NEIGHBOR_COUNT_FACTOR
    return distances, indices


def _get_initial_count(index: NeighborIndex) -> int:
    """Return all rows if a repeated search would recompute expensive distances without pruning."""
    metric, n_rows = index.metric, len(index.rows)
    if isinstance(metric, str) or not metric.is_expensive:
        return INITIAL_NEIGHBOR_COUNT
    can_prune = metric.get_pruning(index.rows.shape[1]) != Pruning.NONE
    return INITIAL_NEIGHBOR_COUNT if can_prune else n_rows
