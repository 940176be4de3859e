"""The objective that k-medoids minimizes."""

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.distances import (
    CurvesLike,
    MetricLike,
    MetricParams,
    flatten_curves,
    resolve_metric,
)
from wavemedoids.medoids import assign_to_nearest
from wavemedoids.utils.validation import check_sample_weight


def distortion(
    X: CurvesLike,
    centers: CurvesLike,
    *,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    window: float | None = None,
    metric_params: MetricParams = None,
    channel_axis: int = 1,
    resample: int | None = None,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Compute the sum of each row's distance, not squared, to its nearest center.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows.
        Curves may have channels or unequal lengths, as in `pairwise_distances`.
    centers : array-like of shape (n_centers, n_features)
        The centers, which need not be rows of `X`.
    metric : str or callable, default="euclidean"
        A metric of `pairwise_distances`. For a precomputed matrix `D`, the distortion is
        ``D[:, medoids].min(axis=1).sum()``.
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
    sample_weight : array-like of shape (n_rows,), optional
        Non-negative factors of the rows' distances; 1 by default.
    n_threads : int, optional
        By default all usable cores. It does not change the result.

    Returns
    -------
    float
        The weighted sum.

    Raises
    ------
    OptionError
        If `metric` or one of its parameters is invalid.
    InputError
        If `X`, `centers` or `sample_weight` has an invalid shape or value.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> wm.distortion([[0], [1], [10], [13]], [[0], [10]])
    4.0
    """
    metric = resolve_metric(metric, metric_params, p=p, window=window)
    metric, (X, centers) = flatten_curves(
        metric, {"X": X, "centers": centers}, channel_axis, resample
    )
    weights = 1 if sample_weight is None else check_sample_weight(sample_weight, len(X))
    _, distances = assign_to_nearest(X, centers, metric, n_threads)
    return float((distances * weights).sum(dtype=np.float64))
