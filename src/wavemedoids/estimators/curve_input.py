"""The input of the estimators that fit a recipe: curves of one shape, with any channels."""

from typing import Any

import numpy as np

from wavemedoids.data import CurveSource
from wavemedoids.distances.shapes import check_curve_array, has_curve_shape
from wavemedoids.estimators.validation import validate_input
from wavemedoids.exceptions import InputError
from wavemedoids.parallel.context import ExecutionContext
from wavemedoids.readers import ReadOptions, open_curves


class CurveInputMixin:
    """Validation for an estimator with the parameters `channel_axis` and `resample`."""

    channel_axis: int
    resample: int | None

    def _validate_curves(self, X: Any, *y: Any, reset: bool, **options: Any) -> Any:
        """Return `X`, with any channels before the points, or the tuple (X, y)."""
        if self.resample is not None or has_curve_shape(X):
            X = check_curve_array(
                X, "X", self.channel_axis, self.resample
            ).get_equal_length_values()
            X = X[:, 0] if X.shape[1] == 1 else X
        options = {"ensure_all_finite": False, "ensure_min_features": 2 if reset else 1} | options
        validated = validate_input(self, X, *y, reset=reset, allow_nd=True, **options)
        values = validated[0] if y else validated
        shape = (int(np.prod(values.shape[1:-1])), values.shape[-1])
        if reset:
            self._curve_shape = shape
        elif shape != self._curve_shape:
            raise InputError(
                f"X must have the (n_channels, n_points) of the training curves, "
                f"{self._curve_shape}; got {shape}."
            )
        return validated


def open_array(values: Any, context: ExecutionContext, **reading: Any) -> CurveSource:
    """Return validated curves as the input of the pipeline."""
    return open_curves(values, ReadOptions.from_keywords(**reading), context)
