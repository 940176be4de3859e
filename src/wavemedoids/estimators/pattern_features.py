"""The pattern recipe's features as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from wavemedoids.estimators.curve_input import CurveInputMixin, open_array
from wavemedoids.estimators.validation import resolve_random_state
from wavemedoids.features import resolve_recipe
from wavemedoids.parallel.context import open_context
from wavemedoids.pipeline.extraction import DistributedCurves, fit_recipe
from wavemedoids.utils.types import Array, Seed
from wavemedoids.utils.validation import resolve_seed


@dataclass(eq=False, repr=False)
class PatternFeatures(CurveInputMixin, TransformerMixin, BaseEstimator):
    """Transform each curve into histograms of its Haar coefficients at each time scale.

    Each channel is z-normalized, and gives 227 features for each of its
    ``max(2, floor(log2(n_points)) - 1)`` scales. They are standardized, and weighted so that five
    kinds of statistics count equally; a feature that was constant in the fit is 0. The thresholds
    and the scaling are fitted on at most 1,500 curves. Curves of fewer than 8 points are too short
    for histograms, and their features are their standardized points.

    Parameters
    ----------
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input.
    resample : int, optional
        The length to which curves are first interpolated. Curves of unequal length require it.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the sample. None draws from NumPy's global state.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.

    Attributes
    ----------
    n_features_in_ : int
        The size of axis 1 of the training data.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The column names, if the training data had string names.

    See Also
    --------
    CurveClassifier : A classifier on these features.
    WaveMedoids : With ``by="pattern"``, clustering of an embedding of these features.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> curves = np.sin(np.outer([0.2, 0.25, 2.0, 2.1], np.arange(64)))
    >>> transformer = wm.PatternFeatures()
    >>> transformer.fit_transform(curves).shape
    (4, 1135)
    >>> transformer.get_feature_names_out()[10]
    'scale 1: slope above q50%'
    """

    _: KW_ONLY
    channel_axis: int = 1
    resample: int | None = None
    random_state: Seed = 0
    n_threads: int | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the thresholds and the scaling on a sample of the curves.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves: finite values, not all of them constant curves.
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
        X = self._validate_curves(X, reset=True, ensure_all_finite=True)
        seed = resolve_seed(resolve_random_state(self.random_state))
        with open_context(None, self.n_threads) as context:
            curves = DistributedCurves(open_array(X, context), context)
            self._recipe = fit_recipe(resolve_recipe("pattern"), curves, seed)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Compute the features of each curve.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves: finite values.

        Returns
        -------
        ndarray of shape (n_curves, n_features)
            The features; float32 for float32 curves, otherwise float64.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or its curves differ in shape from the training curves.
        """
        check_is_fitted(self, "_recipe")
        X = self._validate_curves(X, reset=False)  # The recipe rejects non-finite values.
        values = np.reshape(X, (-1, *self._curve_shape))
        return self._recipe.transform(values, self.n_threads)[0]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name each feature by its scale in points, its band and its statistic.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns. They are only validated.

        Returns
        -------
        ndarray of str objects
            Names such as "scale 4: slope above q80% in segment 3".

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `input_features` does not match the training data.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # for its validation
        n_channels, n_points = self._curve_shape
        return np.array(self._recipe.get_feature_names(n_points, None, n_channels), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
