"""Encoding and counting of class and cluster labels."""

import numpy as np
from numpy.typing import ArrayLike

from wavemedoids.exceptions import InputError
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.tuning import ROW_BATCH_SIZE
from wavemedoids.utils.types import Array


def encode_labels(labels: ArrayLike, name: str = "labels") -> tuple[Array, Array]:
    """Return the sorted distinct labels, and each row's index among them."""
    values = np.asarray(labels)
    if values.ndim != 1:
        raise InputError(f"{name} must have one label per row; got shape {values.shape}.")
    if values.dtype.kind == "i" and len(values):
        minimum = int(values.min())
        if int(values.max()) - minimum < len(values):  # Counting is much faster than sorting.
            offsets = values.astype(np.intp) - minimum
            is_present = np.bincount(offsets) > 0
            classes = (is_present.nonzero()[0] + minimum).astype(values.dtype)
            return classes, (is_present.cumsum() - 1)[offsets]
    try:
        is_missing = values != values
        if values.dtype == object:
            is_missing |= values == None  # noqa: E711 (an elementwise comparison)
        if is_missing.any():
            row = is_missing.argmax()
            raise InputError(f"Row {row} of {name} has no label; got {values[row]}.")
        return np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError(f"{name} must be all numbers or all text, with none missing.") from None


def compute_contingency_matrix(codes_a: Array, codes_b: Array, shape: tuple[int, int]) -> Array:
    """Return the matrix whose entry (i, j) counts the rows with the codes i and j."""
    cell_indices = codes_a.astype(np.intp, copy=False) * shape[1] + codes_b
    return np.bincount(cell_indices, minlength=shape[0] * shape[1]).reshape(shape)


def count_labels(labels: Array, n_clusters: int) -> Array:
    """Return the size of each cluster, ignoring the label -1."""
    counts = np.zeros(n_clusters + 1, np.int64)
    for rows in iter_slices(0, len(labels), ROW_BATCH_SIZE):  # Bound the int64 temporary.
        counts += np.bincount(labels[rows].astype(np.intp) + 1, minlength=n_clusters + 1)
    return counts[1:]
