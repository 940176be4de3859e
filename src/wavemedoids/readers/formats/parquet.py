"""Parquet files as tables, with the index that pandas stored and the keys of their partitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from wavemedoids.exceptions import InputError, WavemedoidsError
from wavemedoids.parallel.threads import run_tasks
from wavemedoids.readers.arrow_arrays import (
    from_numpy,
    repeat_strings,
    to_single_array,
)
from wavemedoids.readers.formats.typed import TypedTable, find_list_columns, get_batch_row_count
from wavemedoids.readers.input_file import InputFile
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.table import (
    MAX_JOINED_BYTES,
    SAMPLE_ROWS,
    ColumnRequest,
    JoinedFiles,
    ParseTask,
    TableBatch,
)
from wavemedoids.utils.tuning import BATCH_VALUES

MAX_TASK_VALUES = 4 * BATCH_VALUES  # A larger row group is streamed in batches.
READ_BUFFER_BYTES = 1 << 16  # per column, so that a large row group is not read whole


class ParquetTable(TypedTable):
    """A Parquet file. A piece is one row group, or several small ones."""

    format_name = "Parquet"

    def __init__(self, file: InputFile, options: FormatOptions) -> None:
        self.name, self.stem, self._partitions = file.name, file.stem, file.partitions
        with file.open() as stream, self._translate_errors():
            self._source = str(file.path) if file.path else pa.py_buffer(stream.read())
            self._metadata: Any = None
            reader = self._open_reader()
            self._metadata, schema = reader.metadata, reader.schema_arrow
            self.n_rows = self._metadata.num_rows
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            self._range: Any = next((each for each in index if _is_labeled_range(each)), None)
            index_names = [each for each in index if each in schema.names]
            self._stored_types = dict(zip(schema.names, schema.types, strict=True))
            # The stored name of each column. None stands for the range, which is not stored.
            self._names: list[str | None] = [None] * bool(self._range) + index_names
            self.n_index_columns = len(self._names)
            self._names += [key for key in self._partitions if key not in self._stored_types]
            self._names += [name for name in schema.names if name not in index_names]
            head = next(reader.iter_batches(SAMPLE_ROWS, use_threads=False), None)
            if head is None:
                raise InputError("no rows of data.", path=self.name)
            head.validate(full=True)
            names = [self._format_name(name) for name in self._names]
            types = (self._stored_types.get(name, pa.string()) for name in self._names)
            self.list_columns = find_list_columns(types)
            super().__init__(
                names, lambda c: self._get_column(c, head, slice(0, len(head))), options
            )

    def iter_tasks(self, request: ColumnRequest) -> Iterator[ParseTask]:
        """Yield a task per piece. Threads divide the columns of a large piece, batch by batch."""
        names = self._get_stored_names(request)
        keys = {self._names[column] for column in request.keys if request.has_repeated_keys}
        open_reader = partial(self._open_reader, [name for name in names if name in keys])

        def read_groups(groups: list[int], rows: slice) -> TableBatch:
            with self._translate_errors():
                table = open_reader().read_row_groups(groups, names, use_threads=False)
            return convert(dict(zip(table.column_names, table.columns, strict=True)), rows)

        def convert(stored: Any, rows: slice) -> TableBatch:
            requested = (*request.keys, *request.numbers)
            arrays = {column: self._get_column(column, stored, rows) for column in requested}
            return self.convert_columns(arrays, rows.start, request)

        for index, (groups, rows) in enumerate(self._iter_pieces(len(names))):
            if not request.is_local_piece(index):
                continue
            if (rows.stop - rows.start) * len(names) <= MAX_TASK_VALUES:
                yield self.create_task(index, partial(read_groups, groups, rows), rows)
                continue
            n_rows, n_readers = get_batch_row_count(len(names)), min(request.n_threads, len(names))
            with self._translate_errors():
                readers = [
                    open_reader().iter_batches(
                        n_rows, groups, names[i::n_readers], use_threads=False
                    )
                    for i in range(n_readers)
                ]
                for batch_rows, stored in _zip_batches(readers, rows):
                    yield self.create_task(index, partial(convert, stored, batch_rows), batch_rows)

    def join_files(self, files: Sequence[InputFile], request: ColumnRequest) -> JoinedFiles | None:
        """Join `files`. Reading them fails unless they have the same schema and partition keys."""
        return (
            None
            if self._range
            else JoinedFiles(len(files), partial(self._read_joined, files, request))
        )

    def _read_joined(self, files: Sequence[InputFile], request: ColumnRequest) -> TableBatch:
        names, tables, n_rows = self._get_stored_names(request), [], 0
        paths = [column.path for column in self._metadata.schema]
        partitions = [file.partitions for file in files]
        with self._translate_errors():
            indices = list(map(paths.index, names))
            for file, keys in zip(files, partitions, strict=True):
                reader = parquet.ParquetReader()
                reader.open(pa.BufferReader(file.read_bytes(MAX_JOINED_BYTES) or b""))
                metadata = reader.metadata
                n_rows += metadata.num_rows
                is_alike = (
                    metadata.schema.equals(self._metadata.schema)
                    and keys.keys() == self._partitions.keys()
                )
                if not is_alike or n_rows * len(names) > MAX_TASK_VALUES:
                    raise InputError("the joined files differ in their columns, or are too large.")
                tables.append(reader.read_all(indices, use_threads=False))
            table = pa.concat_tables(tables)
        row_counts, columns = list(map(len, tables)), {}
        for column in (*request.keys, *request.numbers):
            if (name := str(self._names[column])) in self._stored_types:
                columns[column] = to_single_array(table[name])
            else:
                columns[column] = repeat_strings([keys[name] for keys in partitions], row_counts)
        stems = repeat_strings([file.stem for file in files], row_counts)
        return replace(self.convert_columns(columns, 0, request), stems=stems)

    def _get_stored_names(self, request: ColumnRequest) -> list[str]:
        names = (self._names[column] for column in (*request.keys, *request.numbers))
        return [str(name) for name in dict.fromkeys(names) if name in self._stored_types]

    def _iter_pieces(self, n_columns: int) -> Iterator[tuple[list[int], slice]]:
        groups, start, stop = [], 0, 0
        for group in range(self._metadata.num_row_groups):
            groups.append(group)
            stop += self._metadata.row_group(group).num_rows
            is_last = group == self._metadata.num_row_groups - 1
            if stop > start and (is_last or 2 * (stop - start) >= get_batch_row_count(n_columns)):
                yield groups, slice(start, stop)
                groups, start = [], stop
        if stop != self.n_rows:
            raise InputError("damaged: its row counts disagree.", path=self.name)

    def _open_reader(self, dictionary_columns: Sequence[str] = ()) -> parquet.ParquetFile:
        return parquet.ParquetFile(
            self._source,
            metadata=self._metadata,
            read_dictionary=dictionary_columns,
            buffer_size=READ_BUFFER_BYTES,
            pre_buffer=False,
        )

    def _get_column(self, column: int, stored: Any, rows: slice) -> pa.Array:
        name, n_rows = self._names[column], rows.stop - rows.start
        if name is None:
            positions = np.arange(rows.start, rows.stop)
            return from_numpy(self._range["start"] + self._range["step"] * positions)
        if name not in self._stored_types:
            return repeat_strings([self._partitions[name]], [n_rows])
        if len(stored[name]) != n_rows:
            raise InputError("damaged: its row counts disagree.", path=self.name)
        return to_single_array(stored[name])

    def _format_name(self, name: str | None) -> str:
        if name is None:
            return str(self._range["name"] or "")
        return "" if name.startswith("__index_level_") else name

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except WavemedoidsError:
            raise
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"damaged, or not a Parquet file ({error}).", path=self.name) from None


def _is_labeled_range(index: Any) -> bool:
    """Return True for a RangeIndex that is not the default, which pandas stores as metadata."""
    if not isinstance(index, dict):
        return False
    return index["name"] is not None or (index["start"], index["step"]) != (0, 1)


def _zip_batches(
    readers: list[Iterator[pa.RecordBatch]], rows: slice
) -> Iterator[tuple[slice, dict[str, pa.Array]]]:
    """Advance readers of different columns on threads, and yield the rows that all have read."""
    start, pending = rows.start, [pa.record_batch([], names=[])] * len(readers)

    def advance(index: int) -> Any:
        return pending[index] if len(pending[index]) else next(readers[index], None)

    while start < rows.stop:
        batches = run_tasks(advance, len(readers), len(readers))
        if any(batch is None for batch in batches):
            raise pa.ArrowInvalid("a column ends early")
        n_rows = min(map(len, batches))
        stored = {
            name: column[:n_rows]
            for batch in batches
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        }
        yield slice(start, start + n_rows), stored
        start, pending = start + n_rows, [batch[n_rows:] for batch in batches]
