"""scikit-learn estimators that predict from the exact nearest neighbors."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from wavemedoids.estimators.neighbor_search import KNeighborsBase
from wavemedoids.exceptions import NonFiniteError
from wavemedoids.neighbors import voting
from wavemedoids.utils.labels import encode_labels
from wavemedoids.utils.types import Array


class KNeighborsClassifier(ClassifierMixin, KNeighborsBase):
    """Classify by a vote of the exact nearest neighbors [1]_.

    A drop-in replacement for scikit-learn's class. Among equidistant rows, the lower index is
    nearer. A tied vote goes to the tied class with the nearest member, so renaming the classes
    never changes a prediction.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbors per query.
    weights : {"uniform", "distance"} or callable, default="uniform"
        The weight of each neighbor. "distance" is 1 / distance; if some neighbors are at distance
        0, only they count. A callable maps an array of distances to weights of the same shape.
    metric : str or callable, default="minkowski"
        A metric of `pairwise_distances` or of scikit-learn, "precomputed", or a function of two
        rows or of two blocks of rows. scikit-learn searches under its own metrics and in large
        sparse input, and then decides the order of equidistant rows.
    p : float, default=2
        The exponent of `metric="minkowski"`. Other metrics ignore it.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn.
    resample : int, optional
        Interpolate each curve linearly to this number of points before it is compared.
    metric_params : dict, optional
        Keywords for a callable metric, or parameters of a named one. They override `p` and
        `window`.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.
    n_jobs : int, optional
        scikit-learn's name for `n_threads`, which takes precedence. -1 is all usable cores, and -2
        is all but one.
    algorithm : str, default="auto"
        Applies only where scikit-learn searches. Every algorithm is exact.
    leaf_size : int, default=30
        Applies only where scikit-learn searches.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one per output
        The sorted class labels.
    outputs_2d_ : bool
        Whether `y` had several columns.
    effective_metric_ : str or callable
        The canonical name of the metric, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        The parameters of that metric.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The column names, if the training data had string names.

    See Also
    --------
    nearest_neighbors : The search alone, as a function.
    leave_one_out_accuracy : The accuracy for each number of neighbors, from one search.

    References
    ----------
    .. [1] T. Cover and P. Hart, "Nearest neighbor pattern classification", IEEE Transactions on
       Information Theory 13(1), 21-27, 1967.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> X, y = [[0], [1], [2], [10], [11]], ["low", "low", "low", "high", "high"]
    >>> classifier = wm.KNeighborsClassifier(3).fit(X, y)
    >>> classifier.predict([[0.5], [9]]).tolist()
    ['low', 'high']
    >>> classifier.predict_proba([[9]]).round(2)
    array([[0.67, 0.33]])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Build the index of the training rows, and store their classes.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, or with `metric="precomputed"` their square distance matrix.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The class labels.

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
        labels = self._fit_index(X, y)
        if labels.shape[1:] == (1,):
            labels = column_or_1d(labels, warn=True)
        if labels.dtype.kind == "f":  # Reject continuous targets.
            check_classification_targets(labels)
        self.outputs_2d_ = labels.ndim == 2
        self._outputs = [encode_labels(column, "y") for column in labels.reshape(len(labels), -1).T]
        classes_per_output = [classes for classes, _ in self._outputs]
        self.classes_: Any = classes_per_output if self.outputs_2d_ else classes_per_output[0]
        return self

    def predict(self, X: ArrayLike | None) -> Array:
        """Predict the class of each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features) or None
            The queries, or with `metric="precomputed"` their distances to the training rows. None
            queries each training row, excluding it from its own neighbors.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The class labels: always the argmax of `predict_proba`.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or there are fewer training rows than `n_neighbors`.
        """
        indices, weights = self._find_weighted_neighbors(X)
        columns = [
            classes[voting.predict_for_each_k(codes.take(indices), weights, len(classes))[:, -1]]
            for classes, codes in self._outputs
        ]
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Compute each class's fraction of the vote.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features) or None
            The queries, or with `metric="precomputed"` their distances to the training rows. None
            queries each training row, excluding it from its own neighbors.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or a list with one per output
            The fractions in the order of `classes_`. In a tie, the predicted class has 1 ulp more.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or there are fewer training rows than `n_neighbors`.
        """
        indices, weights = self._find_weighted_neighbors(X)
        fractions = [
            voting.compute_vote_fractions(codes[indices], weights, len(classes))
            for classes, codes in self._outputs
        ]
        return fractions if self.outputs_2d_ else fractions[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsRegressor(RegressorMixin, KNeighborsBase):
    """Predict the weighted mean of the targets of the exact nearest neighbors.

    A drop-in replacement for scikit-learn's class. Among equidistant rows, the lower index is
    nearer.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbors per query.
    weights : {"uniform", "distance"} or callable, default="uniform"
        The weight of each neighbor. "distance" is 1 / distance; if some neighbors are at distance
        0, only they count. A callable maps an array of distances to weights of the same shape.
    metric : str or callable, default="minkowski"
        A metric of `pairwise_distances` or of scikit-learn, "precomputed", or a function of two
        rows or of two blocks of rows. scikit-learn searches under its own metrics and in large
        sparse input, and then decides the order of equidistant rows.
    p : float, default=2
        The exponent of `metric="minkowski"`. Other metrics ignore it.
    window : float, optional
        The band radius of an elastic metric, as a fraction of the length; for "dtw", 0.1.
    channel_axis : {1, -1}, default=1
        The axis of the channels in 3-D input: 1 as in aeon, or -1 as in tslearn.
    resample : int, optional
        Interpolate each curve linearly to this number of points before it is compared.
    metric_params : dict, optional
        Keywords for a callable metric, or parameters of a named one. They override `p` and
        `window`.
    n_threads : int, optional
        The number of threads; by default, all usable cores. The result does not depend on it.
    n_jobs : int, optional
        scikit-learn's name for `n_threads`, which takes precedence. -1 is all usable cores, and -2
        is all but one.
    algorithm : str, default="auto"
        Applies only where scikit-learn searches. Every algorithm is exact.
    leaf_size : int, default=30
        Applies only where scikit-learn searches.

    Attributes
    ----------
    effective_metric_ : str or callable
        The canonical name of the metric, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        The parameters of that metric.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        The column names, if the training data had string names.

    See Also
    --------
    nearest_neighbors : The search alone, as a function.

    Examples
    --------
    >>> import wavemedoids as wm
    >>> regressor = wm.KNeighborsRegressor(2).fit([[0], [1], [10]], [1.0, 2.0, 9.0])
    >>> regressor.predict([[0.4]])
    array([1.5])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Build the index of the training rows, and store their targets.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The training rows, or with `metric="precomputed"` their square distance matrix.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The finite target values.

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
        targets = self._fit_index(X, y)
        self._targets = targets.astype(targets.dtype if targets.dtype.kind == "f" else np.float64)
        invalid_indices = np.argwhere(~np.isfinite(self._targets))
        if len(invalid_indices):
            raise NonFiniteError(int(invalid_indices[0, 0]), "y")
        return self

    def predict(self, X: ArrayLike | None) -> Array:
        """Predict the target of each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features) or None
            The queries, or with `metric="precomputed"` their distances to the training rows. None
            queries each training row, excluding it from its own neighbors.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The weighted mean of the neighbors' targets.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If `X` is invalid, or there are fewer training rows than `n_neighbors`.
        """
        indices, weights = self._find_weighted_neighbors(X)
        if weights is None:
            return self._targets[indices].mean(axis=1)
        fractions = weights / weights.sum(axis=1, keepdims=True)
        return np.einsum("qk,qk...->q...", fractions, self._targets[indices])
