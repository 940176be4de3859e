"""Array-likes that read their rows on request, and the detection of an input that changed."""

import math
import mmap
import os
import weakref
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from wavemedoids._kernels.file_reads import read_runs
from wavemedoids.exceptions import InputError
from wavemedoids.utils.batching import iter_slices
from wavemedoids.utils.types import Array

type Rows = slice | Array

MAX_CHECKSUM_VALUES = 2**24  # A larger array in memory is sampled, as any file is.
CHECKSUM_SAMPLE_VALUES, CHECKSUM_RUN_VALUES = 2**19, 2**13
CHECKSUM_BLOCK_WORDS = 251


class FileArray:
    """An array in a file, which is checked for changes after every read.

    Rows are copied with `pread`: a memory map would raise SIGBUS if the file were truncated.
    """

    def __init__(
        self, path: Path, offset: int, shape: tuple[int, ...], dtype: Any, is_fortran: bool = False
    ) -> None:
        self.path = path.absolute()
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.is_fortran, self._offset = is_fortran, offset
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._version = get_file_version(self._descriptor)

    def __getitem__(self, rows: Rows) -> Array:
        n_rows, *row_shape = self.shape
        row_size = math.prod(row_shape)
        itemsize = self.dtype.itemsize
        if not isinstance(rows, slice):
            offsets = self._offset + rows * (row_size * itemsize)
            values = self._read_runs(offsets, row_size).reshape(len(rows), *row_shape)
        elif self.is_fortran:
            start, stop, _ = rows.indices(n_rows)
            offsets = self._offset + (start + n_rows * np.arange(row_size)) * itemsize
            values = self._read_runs(offsets, stop - start).reshape(*row_shape[::-1], -1).T
        else:
            start, stop, _ = rows.indices(n_rows)
            offsets = np.array([self._offset + start * row_size * itemsize])
            values = self._read_runs(offsets, (stop - start) * row_size).reshape(-1, *row_shape)
        self.check_unchanged()
        return values

    def check_unchanged(self) -> None:
        """Raise InputError if the file was written to or replaced. Removing it changes no data."""
        version = get_file_version(self.path) or get_file_version(self._descriptor)
        if version != self._version:
            raise create_change_error(self.path)

    def _read_runs(self, offsets: Array, run_length: int) -> Array:
        """Read `run_length` consecutive values at each byte offset."""
        runs = np.empty((len(offsets), run_length), self.dtype)
        if not read_runs(self._descriptor, offsets.astype(np.int64), runs.view(np.uint8)):
            raise create_change_error(self.path)
        return runs


class RowView:
    """The array-like whose rows are `transform(base[rows], rows)`, each of `row_shape`."""

    def __init__(
        self, base: Any, row_shape: tuple[int, ...], transform: Callable[[Array, Rows], Array]
    ) -> None:
        self.base, self._transform = base, transform
        self.shape, self.dtype = (base.shape[0], *row_shape), base.dtype

    def __getitem__(self, rows: Rows) -> Array:
        return self._transform(read_rows(self.base, rows), rows)


def read_rows(values: Any, rows: Rows) -> Array:
    """Return a slice of rows, or rows by index, of an array-like that may support only slices."""
    if isinstance(values, np.memmap):
        _check_mapping(values)
    if isinstance(rows, slice) or isinstance(values, np.ndarray | FileArray | RowView):
        return np.asanyarray(values[rows])
    parts = [values[0:0], *(values[row : row + 1] for row in rows.tolist())]
    return np.ma.concatenate(parts) if np.ma.isMaskedArray(parts[0]) else np.concatenate(parts)


def is_cheap_to_sample(values: Any) -> bool:
    """Return False for a caller's array-like, such as a dataset of h5py: a row may cost a chunk."""
    return isinstance(_get_base(values), np.ndarray | FileArray)


def compute_checksum(values: Any) -> int:
    """Return a checksum of an array, or of runs of its rows if it is large; 0 for array-likes."""
    n_rows = values.shape[0]
    row_size = math.prod(values.shape[1:])
    base = _get_base(values)
    if not is_cheap_to_sample(values):
        return 0
    is_in_memory = isinstance(base, np.ndarray) and not isinstance(base, np.memmap)
    runs: Iterable[slice] = iter_slices(0, n_rows, max(1, CHECKSUM_SAMPLE_VALUES // row_size))
    if n_rows * row_size > (MAX_CHECKSUM_VALUES if is_in_memory else CHECKSUM_SAMPLE_VALUES):
        run_length = max(1, CHECKSUM_RUN_VALUES // row_size)
        n_runs = max(2, CHECKSUM_SAMPLE_VALUES // (run_length * row_size))
        starts = np.linspace(0, n_rows - run_length, n_runs, dtype=int).tolist()
        runs = [slice(start, start + run_length) for start in starts]
    checksum = 0
    for rows in runs:
        data = np.ascontiguousarray(np.ma.filled(read_rows(values, rows), 0)).ravel().view(np.uint8)
        # Summing blocks of words first is several times faster than a CRC of all bytes.
        n_bytes = len(data) - len(data) % (8 * CHECKSUM_BLOCK_WORDS)
        sums = data[:n_bytes].view(np.uint64).reshape(-1, CHECKSUM_BLOCK_WORDS).sum(axis=1)
        checksum = zlib.crc32(data[n_bytes:].data, zlib.crc32(sums.data, checksum))
    return checksum


def get_file_version(file: str | Path | int) -> tuple[int, int, int] | None:
    """Return values that differ after a file is written to or replaced, or None without a file."""
    try:
        status = os.stat(file)
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def create_change_error(path: str | Path | None = None) -> InputError:
    """Return the error for an input whose content is not what an earlier read returned."""
    message = "The input changed after it was opened. Run again, and save the result before "
    return InputError(f"{message}changing the input.", path=path)


def _get_base(values: Any) -> Any:
    return _get_base(values.base) if isinstance(values, RowView) else values


def _check_mapping(values: np.memmap[Any, Any]) -> None:
    """Reject a caller's memory map whose file is now shorter than the map."""
    base: Any = values
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, mmap.mmap) and base.size() < len(base):
        raise create_change_error(values.filename)
