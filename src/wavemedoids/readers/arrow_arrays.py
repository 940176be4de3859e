"""Conversions between Arrow arrays, NumPy arrays and text.

They go through buffers, since pyarrow's own conversions import pandas, which takes 0.3 s.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.data.curves import TextArray
from wavemedoids.exceptions import InputError
from wavemedoids.readers.cell_types import PADDING, clean_text
from wavemedoids.utils.types import Array


def to_numpy(array: pa.Array) -> Array:
    """Return a read-only view of a numeric array. Nulls, which need floats, become NaN."""
    if array.null_count:
        array = pc.coalesce(array, from_numpy(np.array([np.nan]))[0].cast(array.type))
    return np.from_dlpack(array)


def from_numpy(values: Array) -> pa.Array:
    """Return a view of a numeric vector."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_strings(strings: Iterable[str]) -> pa.Array:
    """Return an Arrow array of strings."""
    encoded = [text.encode(errors="replace") for text in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    data = pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), data)


def repeat_strings(strings: Sequence[str], counts: Sequence[int] | Array) -> pa.Array:
    """Return a dictionary array with each string as many times as its count."""
    codes = np.repeat(np.arange(len(strings), dtype=np.int32), counts)
    return pa.DictionaryArray.from_arrays(from_numpy(codes), from_strings(strings))


def to_single_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array, with no copy if it has one chunk."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_mask(condition: pa.Array) -> Array:
    """Return a Boolean array with no nulls as a NumPy mask."""
    return to_numpy(condition.cast(pa.uint8())).view(bool)


def to_clean_strings(strings: pa.Array) -> list[str]:
    """Return `clean_text` of each string."""
    texts: list[str] = pc.utf8_trim(strings, PADDING).to_pylist()
    return texts if pc.all(pc.string_is_ascii(strings)).as_py() else list(map(clean_text, texts))


def to_text_array(strings: pa.Array) -> TextArray:
    """Return cleaned strings, as narrow as the longest one."""
    strings = pc.utf8_trim(strings, PADDING)
    lengths = to_numpy(pc.binary_length(strings))
    width = max(1, int(lengths.max(initial=0)))
    data = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[: lengths.sum()]
    if data.max(initial=0) >= 0x80:
        return np.array(to_clean_strings(strings), str)
    if len(data) == len(lengths) * width:
        return data.astype(np.uint32).view(f"U{width}")
    code_points = np.zeros((len(lengths), width), np.uint32)
    code_points[np.arange(width) < lengths[:, None]] = data
    return code_points.view(f"U{width}")[:, 0]


def format_cell(cell: Any) -> str:
    """Format a typed value as a text file would hold it."""
    if isinstance(cell, bytes):
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() else f"0x{cell.hex()}"
    if isinstance(cell, float):  # Integers become floats if one is missing.
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return "" if cell is None else cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def format_column(column: pa.Array) -> pa.Array:
    """Format a column of any scalar type as strings. Nulls become empty."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        raise InputError(f"a column of ids, classes or times holds {column.type}, not scalars.")
    is_string = column.type in (pa.string(), pa.large_string(), pa.string_view())
    if not is_string and not pa.types.is_integer(column.type):
        return from_strings(map(format_cell, column.to_pylist()))
    column = column.cast(pa.string())
    column.validate(full=True)
    return pc.coalesce(column, from_strings([""])[0]) if column.null_count else column
