"""Curves with channels or unequal lengths, in the estimators that otherwise take a matrix."""

from typing import Any

from wavemedoids.distances import Metric
from wavemedoids.distances.shapes import CurveArray, check_curve_array, has_curve_shape
from wavemedoids.estimators.validation import convert_to_dense


def check_training_curves(estimator: Any, X: Any) -> CurveArray | None:
    """Return `X` as curves, or None if it is a matrix that needs no resampling."""
    if estimator.resample is None and not has_curve_shape(X):
        return None
    return _check_curves(estimator, X)


def check_query_curves(
    estimator: Any, X: Any, metric: object, is_fitted_on_curves: bool
) -> CurveArray | None:
    """Return `X` as curves, or None if scikit-learn's checks of a matrix apply to it."""
    if isinstance(metric, str):
        return None
    if is_fitted_on_curves:
        return _check_curves(estimator, X)
    if isinstance(metric, Metric) and metric.supports_unequal_length:
        curves = _check_curves(estimator, X)
        if curves.values.shape[2] != estimator.n_features_in_:
            return curves
    return check_training_curves(estimator, X)


def _check_curves(estimator: Any, X: Any) -> CurveArray:
    return check_curve_array(convert_to_dense(X), "X", estimator.channel_axis, estimator.resample)
