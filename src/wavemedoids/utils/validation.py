"""Validation and conversion of the caller's arguments."""

import secrets
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wavemedoids._kernels.distances import find_first_out_of_range
from wavemedoids.exceptions import InputError, NonFiniteError, Option, OptionError
from wavemedoids.utils.types import Array, Seed


def get_float_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype to compute in: float32 for float32, otherwise float64."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64)


def check_matrix(X: ArrayLike, name: str = "X", *, allow_empty: bool = False) -> Array:
    """Return `X` as a 2-D array of real numbers. An ndarray keeps its dtype and is not copied."""
    if hasattr(X, "toarray"):
        raise InputError(f"{name} is a sparse matrix; pass {name}.toarray().")
    try:
        matrix = convert_to_float(X) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
        if matrix.dtype.kind in "OSU":
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must contain numbers in rows of equal length: {error}") from None
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must contain real numbers; got dtype {matrix.dtype}.")
    if matrix.ndim != 2:
        message = f"{name} must have 2 dimensions; got shape {matrix.shape}."
        if matrix.ndim == 1:
            message += " Use reshape(1, -1) for one row, or reshape(-1, 1) for one column."
        raise InputError(message)
    if matrix.shape[1] == 0 or (len(matrix) == 0 and not allow_empty):
        raise InputError(f"{name} has no {'columns' if len(matrix) else 'rows'}.")
    return matrix


def convert_to_float(values: Any, dtype: DTypeLike | None = None) -> Array:
    """Return an aligned, C-contiguous array of native floats, copying only if necessary.

    Masked values become NaN, and values that overflow `dtype` become infinite.
    """
    dtype = dtype or get_float_dtype(values.dtype)
    if type(values) is not np.ndarray or values.dtype != dtype:
        with np.errstate(over="ignore"):
            if isinstance(values, np.ma.MaskedArray):
                values = np.ma.filled(values.astype(dtype), np.nan)
            values = np.asarray(values, dtype, order="C")
    values = np.ascontiguousarray(values)
    return values if values.flags.aligned else values.copy()


def check_finite(
    matrix: Array, name: str, *, first_row: int = 0, max_magnitude: float | None = None
) -> None:
    """Reject NaN, infinity and values above `max_magnitude` in a result of `convert_to_float`.

    Errors count the rows from `first_row`.
    """
    limit = max_magnitude or float(np.finfo(matrix.dtype).max)
    index = find_first_out_of_range(matrix, -limit, limit)
    if index is None:
        return
    row, value = first_row + index // matrix[0].size, matrix.flat[index]
    if not np.isfinite(value):
        raise NonFiniteError(row, name)
    raise InputError(
        f"Row {row} of {name} contains {value:g}; the limit in {matrix.dtype} is {limit:g}."
    )


def check_sample_weight(sample_weight: ArrayLike, n_rows: int) -> Array:
    """Return `n_rows` finite, non-negative float64 weights."""
    weights = np.ascontiguousarray(sample_weight, np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    invalid_rows = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(invalid_rows):
        row = invalid_rows[0]
        raise InputError(f"sample_weight must be finite and >= 0; row {row} has {weights[row]}.")
    return weights


def check_integer(name: str, value: object, minimum: int = 1) -> int:
    """Return the option `name` as an int of at least `minimum`."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < minimum:
        raise OptionError(t"{Option(name)} must be an integer >= {minimum}; got {value!r}.")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Reject a value of the option `name` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise OptionError(t"{Option(name)} must be one of {', '.join(choices)}; got {value!r}.")


def resolve_seed(random_state: Seed) -> int:
    """Return the integer that determines all random choices; a new one for None."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, int | np.integer) or not hasattr(random_state, "bytes"):
        return check_integer("random_state", random_state, minimum=0)
    return int.from_bytes(random_state.bytes(4))
