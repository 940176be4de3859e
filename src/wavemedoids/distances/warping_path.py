"""The optimal alignment of two curves under an elastic metric."""

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances.base import MAX_MAGNITUDE
from wavemedoids.distances.metrics.elastic import ElasticMetric, MSMMetric
from wavemedoids.distances.registry import METRICS, MetricParams, resolve_metric
from wavemedoids.distances.shapes import check_curve_array
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.utils.memory import allocate_output
from wavemedoids.utils.types import Array
from wavemedoids.utils.validation import check_choice, check_finite, convert_to_float

STEPS = ((1, 1), (1, 0), (0, 1))  # in the order of `ElasticMetric.compute_step_costs`


def compute_warping_path(
    a: ArrayLike,
    b: ArrayLike,
    *,
    metric: str = "dtw",
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
) -> Array:
    """Find the alignment of two curves whose cost `pairwise_distances` reports.

    Time and memory are proportional to the number of cells in the band, at one byte per cell.

    Parameters
    ----------
    a, b : array-like of shape (n_points,) or (n_channels, n_points)
        The curves. Their lengths may differ.
    metric : {"dtw", "adtw", "msm"}, default="dtw"
        The elastic metric. "msm" aligns each channel separately, so it takes only one.
    window : float, optional
        The band radius, as a fraction of the longer curve: 0.1 for "dtw" and otherwise 1.
    metric_params : dict, optional
        Parameters of the metric, as in `pairwise_distances`.
    channel_axis : {1, -1}, default=1
        -1 reads 2-D curves as (n_points, n_channels), as tslearn does.

    Returns
    -------
    ndarray of shape (n_steps, 2)
        The pairs ``(i, j)`` that match point i of `a` with point j of `b`, from ``(0, 0)`` to the
        last points. Of equally good steps, the diagonal one is taken.

    Raises
    ------
    InputError
        If a curve has an invalid shape or value, or the numbers of channels differ.
    OptionError
        If an option is invalid.
    ResourceError
        If the band does not fit in memory.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.compute_warping_path([0, 5, 0, 0], [0, 0, 5, 0]).tolist()
    [[0, 0], [0, 1], [1, 2], [2, 3], [3, 3]]
    """
    names = [name for name, each in METRICS.items() if issubclass(each, ElasticMetric)]
    check_choice("metric", metric, names)
    elastic_metric = resolve_metric(metric, metric_params, window=window)
    assert isinstance(elastic_metric, ElasticMetric)
    x, y = _check_curve(a, "a", channel_axis), _check_curve(b, "b", channel_axis)
    if len(x) != len(y):
        raise InputError(f"a has n_channels={len(x)}, but b has n_channels={len(y)}.")
    if len(x) > 1 and isinstance(elastic_metric, MSMMetric):
        raise OptionError(
            t"{Option('metric', metric)} has one path per channel; got {len(x)} channels. Pass "
            t"one channel, or use dtw or adtw, which warp the channels together."
        )
    return _find_path(elastic_metric, x, y)


def _check_curve(curve: ArrayLike, name: str, channel_axis: int) -> Array:
    """Return one curve in float64, with shape (n_channels, n_points)."""
    values = np.asanyarray(curve)
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"{name} must be a curve of 1 or 2 dimensions; got shape {values.shape}.")
    values = convert_to_float(
        check_curve_array(values[None], name, channel_axis).values[0], np.float64
    )
    check_finite(values, name, max_magnitude=MAX_MAGNITUDE[4])  # Squares must not overflow.
    return values


def _find_path(metric: ElasticMetric, x: Array, y: Array) -> Array:
    """Fill the band by antidiagonals, whose cells are independent, and follow the steps back."""
    n, m = x.shape[1], y.shape[1]
    radius = metric.get_radius(max(n, m))
    lower, upper = radius + max(n - m, 0), radius + max(m - n, 0)

    def get_rows(antidiagonal: int) -> range:
        first = max(0, antidiagonal - m + 1, (antidiagonal - upper + 1) // 2)
        return range(first, min(n - 1, antidiagonal, (antidiagonal + lower) // 2) + 1)

    shape = (n + m - 1, min(n, m, (lower + upper) // 2 + 1))
    steps = allocate_output(shape, np.uint8, "the band of the warping path")
    # Entry i + 1 is the cost of row i on an antidiagonal. Entries next to the band are infinite.
    before_last, last, current = np.full((3, n + 2), np.inf)
    before_last[0] = 0
    for antidiagonal in range(len(steps)):
        rows = get_rows(antidiagonal)
        i = np.arange(rows.start, rows.stop)
        j = antidiagonal - i
        costs = np.array(metric.compute_step_costs(x[:, i], x[:, i - 1], y[:, j], y[:, j - 1]))
        costs += before_last[i], last[i], last[i + 1]
        steps[antidiagonal, : len(i)], current[i + 1] = costs.argmin(axis=0), costs.min(axis=0)
        current[rows.start] = current[rows.stop + 1] = np.inf
        before_last, last, current = last, current, before_last

    path = [(n - 1, m - 1)]
    while path[-1] != (0, 0):
        row, column = path[-1]
        row_step, column_step = STEPS[steps[row + column, row - get_rows(row + column).start]]
        path.append((row - row_step, column - column_step))
    return np.array(path[::-1])
