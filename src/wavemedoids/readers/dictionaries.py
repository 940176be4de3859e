"""Dictionary encoding of Arrow columns, and the merging of the dictionaries of batches."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids._kernels import pivot as kernel
from wavemedoids.exceptions import InputError
from wavemedoids.readers.arrow_arrays import format_column, from_numpy, from_strings, to_numpy
from wavemedoids.readers.context import Loader, ReadContext
from wavemedoids.utils.types import Array

MIN_PENDING_KEYS = 1 << 18  # that are merged at once
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class EncodedColumn(NamedTuple):
    """A column as `keys[codes]`. Keys are strings, or milliseconds since 1970."""

    codes: Array
    keys: pa.Array


def encode_text(column: pa.Array) -> EncodedColumn:
    """Dictionary-encode a column, and format only its distinct values."""
    if pa.types.is_dictionary(column.type) and column.null_count:
        column = format_column(column)
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode(null_encoding="encode")
    codes = to_numpy(column.indices).astype(np.int32, copy=False)
    if len(codes) and codes.view(np.uint32).max() >= len(column.dictionary):
        raise InputError("damaged: a dictionary index is out of range.")
    return EncodedColumn(codes, format_column(column.dictionary))


def encode_timestamps(column: pa.TimestampArray) -> EncodedColumn:
    """Encode timestamps with no nulls. Regular ones need no hashing, and may leave keys unused."""
    ticks, codes = column.view(pa.int64()), np.empty(len(column), np.int32)
    if progression := kernel.encode_ticks(to_numpy(ticks), codes, 2 * len(column)):
        first, step, n_keys = progression
        keys = first + step * np.arange(n_keys)
    else:
        encoded = ticks.dictionary_encode()
        codes, keys = to_numpy(encoded.indices), to_numpy(encoded.dictionary)
    ticks_per_key = NANOSECONDS["ms"] // NANOSECONDS[column.type.unit]
    keys = (keys + ticks_per_key // 2) // ticks_per_key if ticks_per_key else keys * 1000
    return EncodedColumn(codes, from_numpy(keys))


def join_columns(columns: Sequence[EncodedColumn], separator: str) -> EncodedColumn:
    """Encode the rows of several text columns, with their keys joined by `separator`."""
    codes, keys = columns[0]
    for other in columns[1:]:
        pairs = np.arange(len(keys))
        if len(other.keys) > 1:
            encoded = from_numpy(
                codes * np.int64(len(other.keys)) + other.codes
            ).dictionary_encode()
            codes, pairs = to_numpy(encoded.indices), to_numpy(encoded.dictionary)
        keys = _join_keys(keys, other.keys, pairs, separator)
    return EncodedColumn(codes, keys)


def cross_with_names(column: EncodedColumn, names: pa.Array, separator: str) -> EncodedColumn:
    """Encode each row's key joined with each of `names`, as a matrix of codes."""
    codes = column.codes[:, None] * len(names) + np.arange(len(names), dtype=np.int32)
    pairs = np.arange(len(column.keys) * len(names))
    return EncodedColumn(codes, _join_keys(column.keys, names, pairs, separator))


def _join_keys(left: pa.Array, right: pa.Array, pairs: Array, separator: str) -> pa.Array:
    left_indices, right_indices = map(from_numpy, np.divmod(pairs, len(right)))
    parts = left.take(left_indices), right.take(right_indices), from_strings([separator])[0]
    return pc.binary_join_element_wise(*parts)


class KeyTable[Format: Hashable]:
    """Merges the dictionaries of all batches into one per format, in amortized linear time."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self.keys: dict[Format, pa.Array] = {}
        self._pending = defaultdict[Format, dict[int, pa.Array]](dict)
        self._n_pending = self._n_batches = 0
        self._mappings: dict[int, tuple[Format, Loader[Array]]] = {}
        self._global_indices: dict[Format, Array] = {}

    def add_batch(self, key_format: Format, keys: pa.Array) -> None:
        """Add the dictionary of the next batch."""
        self._pending[key_format][self._n_batches] = keys
        self._n_pending, self._n_batches = self._n_pending + len(keys), self._n_batches + 1
        if self._n_pending > max(MIN_PENDING_KEYS, len(self.keys.get(key_format, ()))):
            self._merge_pending()

    def merge_ranks(self) -> None:
        """Assign consecutive indices to the keys of all ranks and formats. Collective."""
        self._merge_pending()
        local_keys, offset = self.keys, 0
        tables = self._context.communicator.allgather(local_keys)
        self.keys = {}
        for key_format in sorted({each for table in tables for each in table}, key=repr):
            parts = {i: table[key_format] for i, table in enumerate(tables) if key_format in table}
            self.keys[key_format], indices = _merge_dictionaries(parts)
            if key_format in local_keys:
                self._global_indices[key_format] = offset + indices[self._context.communicator.rank]
            offset += len(self.keys[key_format])

    def get_indices(self, batch_index: int) -> Array:
        """Return the global index of each key of a batch, after `merge_ranks`."""
        key_format, load_mapping = self._mappings[batch_index]
        return self._global_indices[key_format][load_mapping()]

    def _merge_pending(self) -> None:
        for key_format, batches in self._pending.items():
            known = {-1: self.keys[key_format]} if key_format in self.keys else {}
            self.keys[key_format], indices = _merge_dictionaries(known | batches)
            for index in batches:
                self._mappings[index] = key_format, self._context.store_batch(indices[index].copy())
        self._pending.clear()
        self._n_pending = 0


def _merge_dictionaries(parts: dict[int, pa.Array]) -> tuple[pa.Array, dict[int, Array]]:
    """Return the distinct keys in order of appearance, and each part's indices among them."""
    encoded = pa.concat_arrays(list(parts.values())).dictionary_encode()
    stops = np.cumsum([len(keys) for keys in parts.values()])
    indices = np.split(to_numpy(encoded.indices), stops[:-1])
    return encoded.dictionary, dict(zip(parts, indices, strict=True))
