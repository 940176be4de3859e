"""scikit-learn's conventions for data and seeds, which all estimators share."""

import re
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from wavemedoids.utils.memory import check_memory
from wavemedoids.utils.types import Seed
from wavemedoids.utils.validation import convert_to_float

ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")

# The index and the pipeline find non-finite values in their own pass, and name the row.
VALIDATION_OPTIONS = {"dtype": "numeric", "ensure_all_finite": False}
# The options of `validate_data` that, as the estimators set them, accept any matrix of floats.
FLOAT_MATRIX_OPTIONS = {"dtype", "accept_sparse", "allow_nd"}


def validate_input(estimator: BaseEstimator, *data: Any, **options: Any) -> Any:
    """Call `validate_data` on X, or X and y, with masked values as NaN: it drops a mask."""
    if len(data) == 1 and _is_valid_as_given(estimator, data[0], **options):
        estimator.n_features_in_ = data[0].shape[1]
        return data[0]
    return validate_data(estimator, *map(fill_masked_values, data), **options)


def _is_valid_as_given(
    estimator: BaseEstimator,
    X: Any,
    reset: bool = True,
    ensure_all_finite: bool = True,
    ensure_min_features: int = 1,
    **options: Any,
) -> bool:
    """Return True if `validate_data` would return `X`. It takes longer than a small job."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype not in (np.float32, np.float64):
        return False
    return (
        not ensure_all_finite
        and options.keys() <= FLOAT_MATRIX_OPTIONS
        and len(X) > 0
        and X.shape[1] >= ensure_min_features
        and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None))
        and not hasattr(estimator, "feature_names_in_")
    )


def fill_masked_values(values: Any) -> Any:
    """Return `values`, with NaN in place of the masked ones if there are any."""
    if not np.ma.is_masked(values):
        return values
    if values.dtype.kind in "biuf":
        return convert_to_float(values)
    return values.astype(object).filled(np.nan)


def has_time_columns(X: Any) -> bool:
    """Return True for a pandas frame whose column labels are equally spaced timestamps."""
    if not hasattr(X, "iloc") or X.ndim != 2 or X.shape[1] < 2:
        return False
    if not all(ISO_DATE_PATTERN.match(str(label)) for label in X.columns[[0, -1]]):
        return False
    import pandas as pd

    times = pd.to_datetime(X.columns, format="ISO8601", utc=True, errors="coerce")
    steps = (times[1:] - times[:-1]).unique()
    return bool(len(steps) == 1 and steps[0] > pd.Timedelta(0))


def convert_to_dense(X: Any) -> Any:
    """Return `X`, as an array if it is a sparse matrix."""
    if not sparse.issparse(X):
        return X
    check_memory(X.shape[0] * X.shape[1] * X.dtype.itemsize, "the sparse input as an array")
    return X.toarray()


def resolve_random_state(random_state: Seed) -> Seed:
    """Return `random_state`, or for None NumPy's global state, which `np.random.seed` sets."""
    return check_random_state(None) if random_state is None else random_state
