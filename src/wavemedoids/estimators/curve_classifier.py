"""The classification pipeline as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from wavemedoids.data import Curves, CurveSource
from wavemedoids.distances import MetricLike, MetricParams
from wavemedoids.distances.shapes import check_curve_array, has_curve_shape
from wavemedoids.estimators.curve_input import CurveInputMixin, open_array
from wavemedoids.estimators.validation import has_time_columns, resolve_random_state, validate_input
from wavemedoids.features import WaveletLike
from wavemedoids.parallel.context import ExecutionContext, open_context
from wavemedoids.pipeline.classification import ClassificationOptions, Classifier
from wavemedoids.pipeline.compatibility import convert_source
from wavemedoids.pipeline.extraction import DistributedCurves
from wavemedoids.pipeline.lengths import adapt_voting_model_to_lengths
from wavemedoids.pipeline.options import FEATURE_OPTIONS, FeatureOptions
from wavemedoids.preprocessing.alignment import align_to_model
from wavemedoids.utils.types import Array, Seed
from wavemedoids.utils.validation import resolve_seed


@dataclass(eq=False, repr=False)
class CurveClassifier(CurveInputMixin, ClassifierMixin, BaseEstimator):
    """Classify curves by a vote of the nearest training curves under a recipe.

    A curve is excluded if it has only zeros, has gaps that cannot be imputed, or is constant under
    a recipe that ignores size. It does not vote. A classifier must predict a class for it, so it
    gets the class frequencies of the training curves.

    Parameters
    ----------
    by : str, default="pattern"
        A recipe of `cluster_curves`. Under "pattern", curves are compared by the scores of a ridge
        regression from their `PatternFeatures` to the classes.
    n_neighbors : int, optional
        The number of neighbors that vote. Under ``by="pattern"`` the default is 5, or the size of
        the smallest class if that is less. Otherwise leave-one-out selects it from 1 to 15.
    weights : {"uniform", "distance"}, default="uniform"
        The weight of a vote: 1, or the inverse of the neighbor's distance.
    wavelet, transform_type, kind, period, points_per_day : optional
        The options of the recipe, as in `WaveMedoids`.
    metric, p, window, metric_params : optional
        The metric between features, as in `classify_curves`.
    scale_channels : bool, optional
        Whether a recipe that depends on size gives all channels equal weight; see `cluster_curves`.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input.
    resample : int, optional
        The length to which curves are first interpolated. Curves of unequal length require it,
        except under "raw" or "shape" with an elastic metric.
    random_state : int, Generator, RandomState or None, default=0
        The seed of the samples that a recipe is fitted on. None draws from NumPy's global state.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.
    n_neighbors_ : int
        The number of neighbors that vote.
    n_features_in_ : int
        The number of points of the longest training curve.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The column names, if the training data had string names.

    See Also
    --------
    classify_curves : The equivalent function, which also reads files.

    Examples
    --------
    >>> import numpy as np
    >>> import wavemedoids as wm
    >>> curves = np.sin(np.outer([0.2, 0.25, 2.0, 2.1, 0.22, 2.05], np.arange(64)))
    >>> classifier = wm.CurveClassifier().fit(curves[:4], ["slow", "slow", "fast", "fast"])
    >>> classifier.predict(curves[4:]).tolist()
    ['slow', 'fast']
    """

    by: str = "pattern"
    _: KW_ONLY
    n_neighbors: int | None = None
    weights: str = "uniform"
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
    channel_axis: int = 1
    resample: int | None = None
    random_state: Seed = 0
    n_threads: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the recipe, and store the features of the training curves.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves. NaN marks a missing value. `Curves`, and a frame whose columns are
            timestamps, keep their times.
        y : array-like of shape (n_curves,)
            The class of each curve.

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
        parameters = self.get_params(deep=False) | {"transform": self.transform_type}
        features = FeatureOptions(**{name: parameters[name] for name in FEATURE_OPTIONS})
        seed = resolve_seed(resolve_random_state(self.random_state))
        options = ClassificationOptions(features, self.n_neighbors, self.weights, seed)
        self._is_fitted_on_matrix = self.resample is None and not (
            has_curve_shape(X) or _has_times(X)
        )
        if self._is_fitted_on_matrix:
            X, y = self._validate_curves(X, y, reset=True, ensure_min_samples=2)
        else:
            y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        with open_context(None, self.n_threads) as context:
            source = self._open_curves(X, context)
            classifier = Classifier(source, options, context, codes)
        self._schema = source.schema
        if not self._is_fitted_on_matrix:
            validate_input(self, np.empty((0, source.schema.n_points)), skip_check_array=True)
        self.classes_, self.n_neighbors_ = classes, classifier.model.n_neighbors
        # The model orders its classes as text, and lacks those whose curves are all excluded.
        self._model = classifier.model
        self._class_indices = classifier.class_names.astype(np.intp)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Compute each class's fraction of the vote.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves. NaN marks a missing value. Under "raw" or "shape" with an elastic metric,
            the curves of a list may have any lengths.

        Returns
        -------
        ndarray of shape (n_curves, n_classes)
            The fractions, in the order of `classes_`.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or its curves differ in shape from the training curves.
        """
        check_is_fitted(self, "classes_")
        model, schema = self._model, self._schema
        is_elastic_list = isinstance(X, list) and model.elastic_features is not None
        if self._is_fitted_on_matrix and not (has_curve_shape(X) or is_elastic_list):
            X = self._validate_curves(X, reset=False)
        with open_context(None, self.n_threads) as context:
            source = self._open_curves(X, context)
            model = adapt_voting_model_to_lengths(model, schema, source.schema)
            source = convert_source(source, model.recipe, schema.unit, schema.channels)
            if not model.recipe.layout.has_lengths:
                source = align_to_model(source, schema.n_points, schema.grid, self.points_per_day)
            fractions = model.compute_probabilities(DistributedCurves(source, context))
        probabilities = np.zeros((len(fractions), len(self.classes_)))
        probabilities[:, self._class_indices] = fractions
        return probabilities

    def predict(self, X: ArrayLike) -> Array:
        """Predict the class of each curve. A tie goes to the class with the nearest neighbor.

        Parameters
        ----------
        X : array-like of shape (n_curves, n_points) or (n_curves, n_channels, n_points)
            The curves. NaN marks a missing value. Under "raw" or "shape" with an elastic metric,
            the curves of a list may have any lengths.

        Returns
        -------
        ndarray of shape (n_curves,)
            The predicted classes.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or its curves differ in shape from the training curves.
        """
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]

    def _open_curves(self, X: ArrayLike, context: ExecutionContext) -> CurveSource:
        """Open curves in the caller's shape, which the pipeline resamples and imputes."""
        values: Any = X
        if has_time_columns(X):
            values = values.reset_index(drop=True)  # Rows with equal ids stay separate curves.
        elif not isinstance(X, Curves):
            values = check_curve_array(X, "X", self.channel_axis).source
        return open_array(values, context, channel_axis=self.channel_axis, resample=self.resample)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _has_times(X: ArrayLike) -> bool:
    return isinstance(X, Curves) or has_time_columns(X)
