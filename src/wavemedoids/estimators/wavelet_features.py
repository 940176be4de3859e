"""Wavelet energies as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from wavemedoids.distances.shapes import check_curve_array, has_curve_shape
from wavemedoids.estimators.validation import validate_input
from wavemedoids.exceptions import InputError, Option, OptionError
from wavemedoids.features import WaveletLike, get_scale_names, wavelet_features
from wavemedoids.utils.types import Array


@dataclass(eq=False, repr=False)
class WaveletFeatures(TransformerMixin, BaseEstimator):
    """Transform each curve into its wavelet energy at each time scale [1]_.

    Parameters
    ----------
    wavelet : str or pywt.Wavelet, default="db3"
        An orthogonal wavelet: haar, or one of the db, sym and coif families.
    transform_type : {"dwt", "modwt"}, default="dwt"
        The discrete or the maximal overlap wavelet transform. It is the `transform` option of
        `wavelet_features`, a name that scikit-learn reserves.
    kind : {"energy", "norm", "relative", "log"}, default="norm"
        The energy, its square root, its fraction of the curve's total, or its natural logarithm.
    step : timedelta, optional
        The time between points, with which feature names use time units instead of points.
    channel_axis : {1, -1}, default=1
        The axis of the channels in a 3-D array; -1 is tslearn's order.
    resample : int, optional
        First interpolate each curve to this many points, which allows unequal lengths.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns of the training data, or of points in a curve.
    n_channels_ : int
        The number of channels of the training data.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The column names, if the training data had string names.

    See Also
    --------
    wavelet_features : The equivalent function.

    References
    ----------
    .. [1] A. Antoniadis, X. Brossat, J. Cugliari and J.-M. Poggi, "Clustering functional data
       using wavelets", International Journal of Wavelets, Multiresolution and Information
       Processing 11(1), 2013.

    Examples
    --------
    >>> from datetime import timedelta
    >>> import wavemedoids as wm
    >>> transformer = wm.WaveletFeatures("haar", kind="energy", step=timedelta(hours=1))
    >>> transformer.fit_transform([[1, 1, -1, -1], [1, -1, 1, -1]]).round(6)
    array([[4., 0.],
           [0., 4.]])
    >>> transformer.get_feature_names_out().tolist()
    ['4-8 hours', '2-4 hours']
    """

    wavelet: WaveletLike = "db3"
    _: KW_ONLY
    transform_type: str = "dwt"
    kind: str = "norm"
    step: timedelta | None = None
    channel_axis: int = 1
    resample: int | None = None
    n_threads: int | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Validate the curves and the parameters, and store the number of points.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves: finite values, with `n_points >= 2`.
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
        self._compute_features(X, reset=True)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit and transform in one pass over the curves.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves: finite values, with `n_points >= 2`.
        y : object, optional
            Ignored.

        Returns
        -------
        ndarray of shape (n_curves, n_channels * ceil(log2(n_points)))
            The scales from coarse to fine; float32 for float32 curves, otherwise float64.

        Raises
        ------
        OptionError
            If a parameter is invalid.
        ValueError
            If the data is invalid.
        """
        return self._compute_features(X, reset=True)

    def transform(self, X: ArrayLike) -> Array:
        """Compute the features of each curve.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves: finite values, with `n_points >= 2`.

        Returns
        -------
        ndarray of shape (n_curves, n_channels * ceil(log2(n_points)))
            The scales from coarse to fine; float32 for float32 curves, otherwise float64.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or its column count differs from that of the training data.
        """
        check_is_fitted(self)
        return self._compute_features(X, reset=False)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name each feature by its range of periods.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns. They are only validated.

        Returns
        -------
        ndarray of str objects
            Names such as "2-4 hours", or "4-8 points" if `step` is None.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `input_features` does not match the training data.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # for its validation
        names = get_scale_names(self.n_features_in_, self.step)
        if self.n_channels_ > 1:
            names = [f"channel {i}: {name}" for i in range(self.n_channels_) for name in names]
        return np.array(names, object)

    def _compute_features(self, X: ArrayLike, reset: bool) -> Array:
        step = self.step
        if step is not None and not (isinstance(step, timedelta) and step > timedelta(0)):
            raise OptionError(t"{Option('step')} must be a positive timedelta; got {step!r}.")
        # The kernel detects non-finite values in its single pass.
        if self.resample is None and not has_curve_shape(X):
            options = {"ensure_all_finite": False, "ensure_min_features": 2 if reset else 1}
            curves = validate_input(self, X, reset=reset, **options)
            n_channels = 1
        else:
            curves = check_curve_array(
                X, "X", self.channel_axis, self.resample
            ).get_equal_length_values()
            n_channels = curves.shape[1]
            validate_input(self, curves[:, 0], reset=reset, skip_check_array=True)
        if reset:
            self.n_channels_ = n_channels
        elif n_channels != self.n_channels_:
            raise InputError(f"X has {n_channels} channels, but the fit had {self.n_channels_}.")
        return wavelet_features(
            curves,
            self.wavelet,
            transform=self.transform_type,
            kind=self.kind,
            n_threads=self.n_threads,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
