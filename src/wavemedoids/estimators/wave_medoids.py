"""The whole clustering pipeline as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from wavemedoids.api import Assignment, cluster_curves
from wavemedoids.data import Curves
from wavemedoids.distances import MetricLike, MetricParams
from wavemedoids.distances.shapes import has_curve_shape
from wavemedoids.estimators.validation import (
    VALIDATION_OPTIONS,
    has_time_columns,
    resolve_random_state,
    validate_input,
)
from wavemedoids.features import WaveletLike
from wavemedoids.utils.types import Array, Seed


@dataclass(eq=False, repr=False)
class WaveMedoids(ClusterMixin, BaseEstimator):
    """Cluster curves by k-medoids on their wavelet features [1]_.

    Parameters
    ----------
    n_clusters : int or sequence of int, default=8
        The number of clusters, or candidates among which `choose_k` selects one.
    by : {"energy", "rhythm", "profile", "timing", "shape", "day-mix", "raw"}, default="energy"
        The recipe that maps curves to features; see `cluster_curves`.
    wavelet : str or pywt.Wavelet, optional
        An orthogonal wavelet, in place of the recipe's.
    transform_type : {"dwt", "modwt"}, optional
        The wavelet transform, in place of the recipe's. It is the `transform` option of
        `cluster_curves`, a name that scikit-learn reserves.
    kind : {"energy", "norm", "relative", "log"}, optional
        The kind of feature per scale, in place of the recipe's; see `wavelet_features`.
    period : {"day", "week"}, optional
        Whether "profile", "timing" and "shape" compare the mean day (the default) or the mean week.
    points_per_day : int, optional
        The number of points in a day, for the recipes that use the daily cycle.
    metric : str or callable, optional
        A metric of `pairwise_distances`; by default, "dtw" for `by="shape"` and "euclidean"
        otherwise.
    p : float, optional
        The exponent of `metric="minkowski"`, at least 1; by default, 2.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    metric_params : dict, optional
        Parameters of the metric, as in `pairwise_distances`.
    scale_channels : bool, optional
        Whether a recipe that depends on size gives all channels equal weight. By default it does,
        unless the channels share a known unit or, under "raw", spreads within a factor of 10.
    method : {"auto", "fasterpam", "pam", "subsample"}, default="auto"
        "fasterpam" and "pam" stop when no swap of a medoid with a row lowers the distortion.
        "subsample" clusters subsamples and merges their medoids, in time linear in the row count.
        "auto" selects "fasterpam" for small inputs, and "subsample" for large ones.
    n_init : int or "auto", default="auto"
        The number of initializations, of which the best is kept. "auto" makes one, followed by a
        bounded iterated local search, except for "pam".
    merge : {"medoids", "median", "mean"}, default="medoids"
        How to merge the subsamples: by weighted k-medoids on their medoids, or (Euclidean only) by
        matching their clusters and taking the median or the mean of the matched medoids.
    refine : bool, default=True
        Whether to improve the merged medoids against all rows.
    n_subsamples : int, optional
        The number of subsamples; by default, 8.
    subsample_size : int, optional
        The rows per subsample. The default depends on `n_clusters` and on the metric's cost.
    exclude_suspect : bool, default=False
        Whether to exclude the curves that `check_curves` flags.
    channel_axis : {1, -1}, default=1
        The axis of the channels in a 3-D array; -1 is tslearn's order.
    resample : int, optional
        First interpolate each curve to this many points, which allows unequal lengths under any
        recipe and metric.
    random_state : int, Generator or RandomState, optional
        The seed. It gives the same result on any number of threads. By default, it is drawn from
        NumPy's global random state.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_curves,)
        The cluster of each curve, numbered by decreasing size; -1 for an excluded curve.
    medoid_indices_ : ndarray of shape (n_clusters,)
        The row indices of the medoids.
    cluster_centers_ : ndarray of shape (n_clusters, n_points)
        The curves of the medoids, padded with NaN. Several channels add the axis `channel_axis`.
    inertia_ : float
        The sum of the distances from each curve's features to those of its medoid.
    model_ : Model
        The fitted model, which also assigns files and is saved without pickle.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The column names, if the training data had string names.

    See Also
    --------
    cluster_curves : The equivalent function, which also reads files and runs under MPI.

    References
    ----------
    .. [1] B. Auder and J. Cugliari, "Parallélisation de l'algorithme des k-médoïdes. Application
       au clustering de courbes", 2014.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> curves = np.sin(np.outer([0.2, 0.21, 0.22, 2.0, 2.1], np.arange(64)))
    >>> estimator = wm.WaveMedoids(2, random_state=0).fit(curves)
    >>> estimator.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> estimator.predict(curves[-1:]).tolist()
    [1]
    """

    n_clusters: int = 8
    _: KW_ONLY
    by: str = "energy"
    wavelet: WaveletLike | None = None
    transform_type: str | None = None
    kind: str | None = None
    period: str | None = None
    points_per_day: int | None = None
    metric: MetricLike | None = None
    p: float | None = None
    window: float | None = None
    metric_params: MetricParams = None
    scale_channels: bool | None = None
    method: str = "auto"
    n_init: int | str = "auto"
    merge: str = "medoids"
    refine: bool = True
    n_subsamples: int | None = None
    subsample_size: int | None = None
    exclude_suspect: bool = False
    channel_axis: int = 1
    resample: int | None = None
    random_state: Seed = None
    n_threads: int | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the curves.

        Parameters
        ----------
        X : array-like of shape (n_curves, [n_channels,] n_points), list of curves or Curves
            The curves. NaN marks a missing value.
        y : object, optional
            Ignored.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        OptionError
            If a parameter is invalid.
        ValueError
            If the data is invalid.
        """
        is_matrix = self._is_matrix(X)
        curves = self._validate_matrix(X, ensure_min_features=2) if is_matrix else X
        options = self.get_params(deep=False)
        options["random_state"] = resolve_random_state(self.random_state)
        result = cluster_curves(curves, transform=options.pop("transform_type"), **options)
        self.labels_ = result.labels
        self.medoid_indices_ = result.medoids
        self.cluster_centers_ = result.medoid_curves()
        if not is_matrix:
            centers = self.cluster_centers_.reshape(-1, result.model.n_points)
            validate_input(self, centers, skip_check_array=True)  # It sets n_features_in_.
        if self.cluster_centers_.ndim == 3:
            self.cluster_centers_ = np.moveaxis(self.cluster_centers_, 1, self.channel_axis)
        self.inertia_ = result.distortion
        self.model_ = result.model
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Assign each curve to its nearest medoid.

        Parameters
        ----------
        X : array-like of shape (n_curves, [n_channels,] n_points), list of curves or Curves
            The curves. NaN marks a missing value.

        Returns
        -------
        ndarray of shape (n_curves,)
            The cluster of each curve; -1 for an excluded curve.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or its column count differs from that of the training data.
        """
        return self._assign_curves(X).labels

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the negated distortion of `X`, so that higher is better.

        Parameters
        ----------
        X : array-like of shape (n_curves, [n_channels,] n_points), list of curves or Curves
            The curves. NaN marks a missing value.
        y : object, optional
            Ignored.

        Returns
        -------
        float
            Minus the sum of the distances from each curve's features to those of its medoid.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or its column count differs from that of the training data.
        """
        return -self._assign_curves(X).distortion

    def _assign_curves(self, X: ArrayLike) -> Assignment:
        check_is_fitted(self)
        model = self.model_
        is_elastic = model.recipe.supports_unequal_length and model.metric.supports_unequal_length
        has_any_length = model.recipe.layout.has_lengths or (is_elastic and isinstance(X, list))
        if self._is_matrix(X) and not has_any_length:
            X = self._validate_matrix(X, reset=False)
        return model.assign(X, n_threads=self.n_threads)

    def _validate_matrix(self, X: Any, reset: bool = True, **options: Any) -> Any:
        """Apply scikit-learn's checks. A frame whose columns are times keeps them."""
        if not has_time_columns(X):
            return validate_input(self, X, reset=reset, **options, **VALIDATION_OPTIONS)
        if reset:
            validate_input(self, X, skip_check_array=True)
        return X.reset_index(drop=True)  # Rows with equal ids stay separate curves.

    def _is_matrix(self, X: ArrayLike) -> bool:
        """Return True if scikit-learn's checks apply to `X`. `Curves` keep their times and unit."""
        return self.resample is None and not isinstance(X, Curves) and not has_curve_shape(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
