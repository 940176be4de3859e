"""Validation of the caller's arrays, lists of curves and `Curves`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from wavemedoids.data import Curves
from wavemedoids.data.curves import get_text_fields
from wavemedoids.data.source import fill_padding
from wavemedoids.data.units import normalize_unit
from wavemedoids.distances.shapes import check_curve_array
from wavemedoids.exceptions import InputError


def wrap_curves(source: Any, channel_axis: int | None) -> Curves:
    """Return valid `Curves`. An array-like that slices by rows, as in h5py, is not loaded."""
    curves = source if isinstance(source, Curves) else Curves(source)
    values, lengths = curves.values, curves.lengths
    shape = getattr(values, "shape", ())
    is_dense = len(shape) in (2, 3) and 0 not in shape and not hasattr(values, "toarray")
    if not (is_dense and is_numeric(getattr(values, "dtype", None))):
        array = check_curve_array(values, "the input", channel_axis or 1)
        values = array.source
        if isinstance(values, list) and array.lengths is not None:
            values, lengths = fill_padding(array.values, array.lengths, np.nan), array.lengths
        elif isinstance(values, list):
            values = array.values
    n_curves, n_points = values.shape[0], values.shape[-1]
    texts: dict[str, Any] = {}
    for name, items in get_text_fields(curves).items():
        is_typed = name != "labels" and np.asarray(items).dtype.kind in "iufT"
        texts[name] = np.asarray(items, None if is_typed else str)
        if texts[name].shape != (n_curves,):
            raise InputError(f"There are {n_curves} curves, but {texts[name].size} {name}.")
    if lengths is not None:
        lengths = np.asarray(lengths)
        is_valid = lengths.shape == (n_curves,) and lengths.dtype.kind in "iu"
        if not (is_valid and 1 <= lengths.min() <= lengths.max() <= n_points):
            raise InputError(f"lengths must be {n_curves} integers from 1 to {n_points}.")
    bits = curves.imputed_bits
    if bits is not None and bits.shape != (*values.shape[:-1], math.ceil(n_points / 8)):
        bits = None  # The caller replaced the values.
    unit = curves.unit and normalize_unit(curves.unit)
    return replace(
        curves, values=values, lengths=lengths, imputed_bits=bits, unit=unit, set_aside={}, **texts
    )


def is_numeric(dtype: object) -> bool:
    """Return True for a NumPy dtype of real numbers."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
