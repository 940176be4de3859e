"""Tables whose columns are Arrow arrays, and stay typed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavemedoids.exceptions import InputError
from wavemedoids.readers.arrow_arrays import format_column, to_numpy
from wavemedoids.readers.cell_types import PADDING, clean_text, infer_decimal_mark
from wavemedoids.readers.number_cells import CellError, parse_numbers
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.table import (
    SAMPLE_ROWS,
    ColumnRequest,
    Location,
    ParseTask,
    Table,
    TableBatch,
)
from wavemedoids.utils.tuning import BATCH_VALUES
from wavemedoids.utils.types import Array

MIN_BATCH_ROWS = 1024  # Each column of a batch has a fixed cost.

type Columns = Mapping[int, pa.Array] | Sequence[pa.Array]


class TypedTable(Table):
    """The sampling and conversion that all tables of Arrow columns share."""

    def __init__(
        self, names: Sequence[str], read_head: Callable[[int], pa.Array], options: FormatOptions
    ) -> None:
        """`read_head` returns a column's first `SAMPLE_ROWS` cells."""
        self.width, self._read_head, self.decimal = len(names), read_head, options.decimal
        if not names or not len(read_head(0)):
            raise InputError("no rows of data.", path=self.name)
        is_unnamed = all(name == str(column) for column, name in enumerate(names))
        self.header = None if is_unnamed else [clean_text(name) for name in names]

    def get_sample(self, column: int) -> list[str]:
        """Return a column's first cells. A list stands for its first number."""
        cells = self._read_head(column)
        if is_list_type(cells.type):
            cells = pc.list_flatten(cells)[:1].cast(pa.float64())
        if pa.types.is_floating(cells.type):
            return ["" if cell is None else repr(cell) for cell in cells.to_pylist()]
        if pa.types.is_nested(cells.type):
            return [str(cell) for cell in cells.to_pylist()]
        if pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
        return [cell.strip(PADDING) for cell in format_column(cells).to_pylist()]

    def convert_columns(
        self, columns: Columns, first_row: int, request: ColumnRequest
    ) -> TableBatch:
        """Return the requested columns of the rows from `first_row` on."""
        locate_row = partial(self.locate_row, first_row)
        numbers = []
        for column in request.numbers:
            try:
                numbers.append(self._convert_numbers(columns[column], column, request.unit))
            except CellError as error:
                name = self.get_column_name(column)
                raise locate_row(error.index).create_error(t"{error}", name) from None
        keys = [columns[column] for column in request.keys]
        is_matrix = len(numbers) == 1 and numbers[0].ndim == 2  # from a column of lists
        return TableBatch(keys, numbers[0] if is_matrix else numbers, locate_row)

    def create_task(
        self, piece_index: int, read: Callable[[], TableBatch], rows: slice
    ) -> ParseTask:
        """Return the task that reads `rows`."""
        return ParseTask(
            piece_index, read, (rows.stop - rows.start) / (self.n_rows or np.inf), rows
        )

    def get_column_type(self, column: int) -> pa.DataType:
        """Return the type of a column's values."""
        column_type = self._read_head(column).type
        return column_type.value_type if pa.types.is_dictionary(column_type) else column_type

    def locate_row(self, first_row: int, row: int) -> Location:
        """Return the location of a row of the batch that starts at `first_row`."""
        return Location(self.name, row=first_row + row)

    def _convert_numbers(self, cells: pa.Array, column: int, unit: str | None) -> Array:
        if cells.type in (pa.float64(), pa.float32()):
            return to_numpy(cells)
        if is_list_type(cells.type):
            lengths = np.nan_to_num(to_numpy(pc.list_value_length(cells).cast(pa.float64())))
            numbers = self._convert_numbers(pc.list_flatten(cells), column, unit)
            matrix = np.full((len(cells), max(1, int(lengths.max()))), np.nan, numbers.dtype)
            matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = numbers
            return matrix
        if pa.types.is_integer(cells.type) or cells.type in (pa.bool_(), pa.float16(), pa.null()):
            return to_numpy(cells.cast(pa.float64(), safe=False))
        decimal = self.decimal or infer_decimal_mark(self.get_sample(column), ",") or "."
        return parse_numbers(cells, decimal, self.decimal is not None, unit)


class BatchTable(TypedTable):
    """A table of record batches that can be iterated repeatedly. Each batch is a piece."""

    def __init__(
        self,
        name: str,
        stem: str,
        format_name: str,
        iter_batches: Callable[[], Iterable[pa.RecordBatch]],
        options: FormatOptions,
    ) -> None:
        self.name, self.stem, self.format_name = name, stem, format_name
        self._iter_batches = iter_batches
        head = next(iter(iter_batches()), pa.record_batch([], names=[]))[:SAMPLE_ROWS]
        self.list_columns = find_list_columns(head.schema.types)
        super().__init__(head.schema.names, head.column, options)

    def iter_tasks(self, request: ColumnRequest) -> Iterator[ParseTask]:
        """Yield a task per batch."""
        first_row = 0
        for index, batch in enumerate(self._iter_batches()):
            if request.is_local_piece(index):
                convert = partial(self.convert_columns, batch.columns, first_row, request)
                yield self.create_task(index, convert, slice(first_row, first_row + len(batch)))
            first_row += len(batch)


def open_arrow_stream(source: Any, options: FormatOptions) -> BatchTable:
    """Read any object with `__arrow_c_stream__`. A stream can be consumed only once."""
    try:
        table = pa.RecordBatchReader.from_stream(source).read_all()
    except pa.ArrowInvalid as error:
        raise InputError(f"The Arrow stream is not a table ({error}).") from None
    n_rows = get_batch_row_count(table.num_columns)

    def iter_batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, len(table), n_rows):
            yield from table.slice(start, n_rows).combine_chunks().to_batches()

    result = BatchTable("the table", "0", "", iter_batches, options)
    result.n_rows = len(table)
    return result


def get_batch_row_count(n_columns: int) -> int:
    """Return the number of rows in a batch of typed columns."""
    return max(MIN_BATCH_ROWS, BATCH_VALUES // max(1, n_columns))


def is_list_type(column_type: pa.DataType) -> bool:
    """Return True if each cell of the type holds a list of numbers."""
    is_list = isinstance(column_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and any(
        is_kind(column_type.value_type) for is_kind in (pa.types.is_floating, pa.types.is_integer)
    )


def find_list_columns(types: Iterable[pa.DataType]) -> list[int]:
    """Return the indices of the types that hold a list of numbers per cell."""
    return [column for column, column_type in enumerate(types) if is_list_type(column_type)]
