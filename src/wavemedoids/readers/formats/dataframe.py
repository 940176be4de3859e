"""pandas DataFrames as tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import no_default

from wavemedoids.readers.arrow_arrays import format_cell, from_strings, to_single_array
from wavemedoids.readers.formats.typed import TypedTable, is_list_type
from wavemedoids.readers.options import FormatOptions
from wavemedoids.readers.table import SAMPLE_ROWS, ColumnRequest, ParseTask, TableBatch
from wavemedoids.utils.batching import iter_row_batches


class FrameTable(TypedTable):
    """A DataFrame or a Series. An index other than 0, 1, 2... gives its first columns."""

    name, stem, format_name = "the DataFrame", "0", ""

    def __init__(self, frame: Any, options: FormatOptions) -> None:
        self._frame = frame = frame.to_frame() if frame.ndim == 1 else frame
        self.n_rows, index = len(frame), frame.index
        if any(index.names) or not index.equals(pd.RangeIndex(len(index))):
            self.n_index_columns = index.nlevels
        labels = [*index.names[: self.n_index_columns], *frame.columns]
        labels = [label[-1] if isinstance(label, tuple) else label for label in labels]  # unstacked
        names = list(map(format_cell, labels))
        self.integer_names = frozenset(c for c, x in enumerate(labels) if isinstance(x, Integral))
        read_head = partial(self._get_column, frame.iloc[:SAMPLE_ROWS])
        objects = self.n_index_columns + np.flatnonzero([t.kind == "O" for t in frame.dtypes])
        self.list_columns = [c for c in objects.tolist() if is_list_type(read_head(c).type)]
        super().__init__(names, read_head, options)

    def iter_tasks(self, request: ColumnRequest) -> Iterator[ParseTask]:
        """Yield a task per range of rows."""
        positions = np.array(request.numbers, int) - self.n_index_columns
        dtypes = set(self._frame.dtypes.iloc[positions[positions >= 0]])
        is_matrix = dtypes and positions.min() >= 0 and all(t.kind in "biuf" for t in dtypes)
        dtype = np.float32 if dtypes == {np.dtype(np.float32)} else np.float64
        # Passing NaN makes pandas copy a block of floats, and scan it.
        na_value = no_default if all(isinstance(t, np.dtype) for t in dtypes) else np.nan
        column_request = replace(request, numbers=()) if is_matrix else request

        def read_rows(frame: pd.DataFrame, first_row: int) -> TableBatch:
            columns = {
                c: self._get_column(frame, c) for c in (*request.keys, *column_request.numbers)
            }
            batch = self.convert_columns(columns, first_row, column_request)
            if not is_matrix:
                return batch
            # Converting a block is faster than converting its columns.
            matrix = frame.iloc[:, positions].to_numpy(dtype, na_value=na_value)
            is_tall = len(matrix) > matrix.shape[1] and matrix[:, 0].flags.c_contiguous
            return replace(batch, numbers=list(matrix.T) if is_tall else matrix)

        for index, rows in enumerate(iter_row_batches(0, len(self._frame), self.width)):
            if request.is_local_piece(index):
                yield self.create_task(
                    index, partial(read_rows, self._frame.iloc[rows], rows.start), rows
                )

    def _get_column(self, frame: pd.DataFrame, column: int) -> pa.Array:
        if column < self.n_index_columns:
            cells = frame.index.get_level_values(column)
        else:
            cells = frame.iloc[:, column - self.n_index_columns]
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = pd.PeriodIndex(cells).to_timestamp()
        try:
            if not isinstance(cells.dtype, pd.IntervalDtype):
                return to_single_array(pa.array(cells, from_pandas=True))
        except pa.ArrowException, OverflowError, TypeError:  # mixed or unknown types
            pass
        return from_strings("" if pd.isna(cell) is True else format_cell(cell) for cell in cells)
