"""Conversion of a result's columns to Arrow. Unlike `pyarrow.array`, it does not import pandas."""

import numpy as np
import pyarrow as pa

from wavemedoids._kernels.csv_lines import encode_plain_text
from wavemedoids.readers.arrow_arrays import from_numpy, from_strings
from wavemedoids.utils.types import Array


def convert_column(values: Array) -> pa.Array:
    """Return a vector as Arrow numbers, Booleans, times or else strings. NaN becomes null."""
    kind, n_rows = values.dtype.kind, len(values)
    if kind == "b":
        return pa.Array.from_buffers(pa.bool_(), n_rows, [None, _pack_bits(values)])
    if kind == "M":
        return pa.array(values)
    if kind in "iuf":
        column = from_numpy(values)
        if kind == "f" and (is_missing := np.isnan(values)).any():
            buffers = [_pack_bits(~is_missing), column.buffers()[1]]
            return pa.Array.from_buffers(column.type, n_rows, buffers)
        return column
    if plain_text := encode_plain_text(values):
        text, offsets = plain_text
        buffers = [pa.py_buffer(offsets), pa.py_buffer(text)]
        return pa.LargeStringArray.from_buffers(n_rows, *buffers).cast(pa.string())
    return from_strings(map(str, values.tolist()))


def _pack_bits(mask: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
