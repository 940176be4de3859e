"""Storage for arrays that may not fit in memory.

Scratch files are unlinked once open, so the system frees them however the process ends.
"""

import math
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from wavemedoids.exceptions import ResourceError
from wavemedoids.parallel.communicator import Communicator
from wavemedoids.utils.batching import iter_row_batches, iter_slices
from wavemedoids.utils.disk import check_scratch_space
from wavemedoids.utils.memory import allocate_output, check_memory
from wavemedoids.utils.types import Array

SPILL_THRESHOLD_BYTES = 8 << 20
SEGMENT_BYTES = 128 << 20
MAX_UNUSED_SEGMENT_RATIO = 8  # a smaller array is copied out of its segment
ALIGNMENT_BYTES = 64


class FileRegion(NamedTuple):
    """The location of an array in a scratch file."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def map_array(self, file: IO[bytes], mode: Any) -> Any:
        """Return the array, memory-mapped from `file`."""
        if 0 in self.shape:  # An empty range cannot be mapped.
            return np.empty(self.shape, self.dtype)
        return np.memmap(file, self.dtype, mode, self.offset, self.shape)


class ArrayStore:
    """An allocator of arrays: appended to `file` and mapped, or in memory without one."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self._mapped_arrays = WeakValueDictionary[int, Any]() if file else {}

    @property
    def has_file(self) -> bool:
        """Whether the arrays use disk space rather than memory."""
        return self._file is not None

    def allocate_array(
        self, shape: tuple[int, ...], dtype: DTypeLike, fill_value: float | None = None
    ) -> Array:
        """Return an array. A mapped one has its disk space reserved, so a full disk raises here."""
        if self._file is not None:
            region = FileRegion(self._seek_to_end(self._file), shape, np.dtype(dtype))
            _reserve_file_space(self._file, region)
            array = self._map_region(self._file, region)
        else:
            array = allocate_output(shape, dtype, "an array")
        if fill_value is not None:
            array.fill(fill_value)
        return array

    def concatenate_batches(self, batches: Iterable[Array], expected_rows: int = 0) -> Array:
        """Concatenate one or more batches of rows, holding one at a time.

        In memory, up to `expected_rows` rows are copied only once.
        """
        if self._file is None:
            return _concatenate_in_memory(batches, expected_rows)
        offset = self._seek_to_end(self._file)
        n_rows = 0
        for batch in batches:
            with translate_scratch_errors():
                self._file.write(np.ascontiguousarray(batch).data)
                self._file.flush()
            n_rows += len(batch)
        region = FileRegion(offset, (n_rows, *batch.shape[1:]), batch.dtype)
        return self._map_region(self._file, region)

    def get_region(self, array: Any) -> FileRegion:
        """Return the location of `array` in the file, copying it there if necessary."""
        if id(array) not in self._mapped_arrays:
            batches = iter_row_batches(0, array.shape[0], math.prod(array.shape[1:]))
            array = self.concatenate_batches(np.asarray(array[rows]) for rows in batches)
        return FileRegion(getattr(array, "offset", 0), array.shape, array.dtype)

    def map_region(self, region: FileRegion) -> Array:
        """Return a writable array that this or another process allocated in the file."""
        assert self._file is not None
        return self._map_region(self._file, region)

    @staticmethod
    def _seek_to_end(file: IO[bytes]) -> int:
        end = file.seek(0, os.SEEK_END)
        return file.seek(end + -end % ALIGNMENT_BYTES)

    def _map_region(self, file: IO[bytes], region: FileRegion) -> Array:
        array = region.map_array(file, "r+")
        self._mapped_arrays[id(array)] = array
        return array


class SpillingArrayStore(ArrayStore):
    """A store that maps each large array from its own scratch file, which lives as long as it."""

    def allocate_array(
        self, shape: tuple[int, ...], dtype: DTypeLike, fill_value: float | None = None
    ) -> Array:
        """Return an array, which is in memory up to `SPILL_THRESHOLD_BYTES`."""
        if math.prod(shape) * np.dtype(dtype).itemsize <= SPILL_THRESHOLD_BYTES:
            return super().allocate_array(shape, dtype, fill_value)
        with translate_scratch_errors(), tempfile.TemporaryFile() as file:
            return np.asarray(ArrayStore(file).allocate_array(shape, dtype, fill_value))


class SpillBuffer[T]:
    """An append-only list that moves to disk as it grows, and can be iterated repeatedly."""

    def __enter__(self) -> Self:
        self._file = tempfile.SpooledTemporaryFile(SPILL_THRESHOLD_BYTES)
        self._length = 0
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._length))

    def append(self, item: T) -> None:
        """Add an item."""
        with translate_scratch_errors():
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()
        self._length += 1


def open_node_scratch_file(communicator: Communicator) -> IO[bytes]:
    """Open one scratch file per node, shared by that node's ranks. Collective."""
    if communicator.size == 1:
        return tempfile.TemporaryFile()
    with ExitStack() as stack:

        def create_file() -> str:
            return stack.enter_context(tempfile.NamedTemporaryFile()).name

        file = open(communicator.run_on_each_node(create_file), "r+b")  # noqa: SIM115
        communicator.check_errors()  # All ranks open the file before it is unlinked.
    return file


def _reserve_file_space(file: IO[bytes], region: FileRegion) -> None:
    """Allocate the blocks of `region`: a mapped write to a full disk would raise SIGBUS."""
    n_bytes = math.prod(region.shape) * region.dtype.itemsize
    check_scratch_space(n_bytes, f"an array of shape {region.shape}")
    with translate_scratch_errors():
        if n_bytes and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), region.offset, n_bytes)
            return
        for part in iter_slices(0, n_bytes, SPILL_THRESHOLD_BYTES):
            file.write(bytes(part.stop - part.start))
        file.flush()


def _concatenate_in_memory(batches: Iterable[Array], expected_rows: int) -> Array:
    """Copy the batches into large segments, whose untouched pages use no memory."""
    segments: list[Array] = []
    row_counts: list[int] = []
    for batch in batches:
        row_shape = batch.shape[1:]
        if not segments or row_counts[-1] + len(batch) > len(segments[-1]):
            row_bytes = math.prod(row_shape) * batch.itemsize
            n_rows = max(len(batch), SEGMENT_BYTES // row_bytes)
            if not segments and expected_rows > n_rows:
                with suppress(ResourceError):  # The estimate may be far too high.
                    check_memory(expected_rows * row_bytes, "the curves")
                    n_rows = expected_rows
            segments.append(np.empty((n_rows, *row_shape), batch.dtype))
            row_counts.append(0)
        segments[-1][row_counts[-1] : row_counts[-1] + len(batch)] = batch
        row_counts[-1] += len(batch)
    if len(segments) == 1 and MAX_UNUSED_SEGMENT_RATIO * row_counts[0] > len(segments[0]):
        return segments[0][: row_counts[0]]
    result = allocate_output((sum(row_counts), *row_shape), batch.dtype, "the curves")
    for stop, n_rows in zip(np.cumsum(row_counts), row_counts, strict=True):
        result[stop - n_rows : stop] = segments.pop(0)[:n_rows]
    return result


@contextmanager
def translate_scratch_errors() -> Iterator[None]:
    """Turn a failed write to a scratch file into a `ResourceError` that names the remedy."""
    try:
        yield
    except OSError as error:
        raise ResourceError(
            f"Cannot write a scratch file in {tempfile.gettempdir()} ({error.strerror}). "
            "Set TMPDIR to a directory with more free space."
        ) from None
