"""Parsing of the pieces of delimited text.

Each piece goes to the first parser that accepts it: a kernel for rows of many plain decimals; Arrow
with typed columns; Arrow on the cleaned text; or the `csv` module, which copes with the piece or
names its wrong line.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from wavemedoids._kernels.numeric_rows import parse_numeric_rows
from wavemedoids.exceptions import InputError
from wavemedoids.readers.arrow_arrays import from_numpy, from_strings, to_numpy, to_single_array
from wavemedoids.readers.cell_types import MISSING_MARKERS, PADDING, clean_text, infer_decimal_mark
from wavemedoids.readers.dictionaries import encode_text
from wavemedoids.readers.inference.dialect import (
    Row,
    is_footer_row,
    split_rows,
)
from wavemedoids.readers.number_cells import CellError, parse_numbers
from wavemedoids.readers.table import (
    ColumnRequest,
    Location,
    RowLocator,
    Table,
    TableBatch,
)
from wavemedoids.readers.text_pieces import (
    TextPiece,
    count_newlines,
    normalize_text,
)
from wavemedoids.utils.formatting import format_count, quote_text
from wavemedoids.utils.types import Array

type ParsedColumns = tuple[list[pa.Array], list[Array] | Array]  # keys and numbers
MIN_ROW_KERNEL_COLUMNS = 16
MIN_SPLIT_WIDTH = 512  # From here on Arrow's cost per column exceeds that of splitting lines.
MAX_DECIMAL_CELLS = 2000  # that are inspected for the decimal mark
_NULL_VALUES = sorted(
    {case(marker) for marker in MISSING_MARKERS for case in (str, str.upper, str.title)}
    | {
        f"{left}{word}{right}"
        for word in ("NaN", "Null", "")
        for left in ("", " ")
        for right in ("", " ")
    }
)
_NAIVE_ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())


class TextTable(Table):
    """A table of text, and the dialect in which its pieces are parsed."""

    separator: str
    locale_separator: str  # ";" if decimal commas are likely
    is_decimal_stated: bool

    def check_width(self, row: Row) -> list[str]:
        """Return the cells of a row, unless it is ragged."""
        if len(row.cells) < self.width or "".join(row.cells[self.width :]).strip(PADDING):
            expected = f"{'the header has' if self.header else 'other rows have'} {self.width}"
            message = f"{format_count(len(row.cells), 'cell')} where {expected}; ragged or cut off."
            raise InputError(message, path=self.name, line=row.line)
        return row.cells


class PieceParser:
    """Parses the requested columns from any piece of one table. It is safe on threads."""

    def __init__(self, table: TextTable, request: ColumnRequest) -> None:
        self._table, self._request = table, request
        self._decimal = table.decimal or ("," if table.locale_separator == ";" else ".")
        self._plain_parsers: list[Callable[[bytes], ParsedColumns]] = []
        if len(request.numbers) >= MIN_ROW_KERNEL_COLUMNS and self._decimal != table.separator:
            targets = np.full(table.width, -1, np.int32)  # See `parse_numeric_rows`.
            targets[list(request.keys)] = -2 - np.arange(len(request.keys))
            targets[request.numbers] = np.arange(len(request.numbers))
            if np.count_nonzero(targets != -1) == len(request.keys) + len(request.numbers):
                self._plain_parsers.append(partial(self._parse_with_kernel, targets))
        if table.width < MIN_SPLIT_WIDTH:
            conversion = self._create_conversion(is_typed=True)
            self._plain_parsers.append(partial(self._parse_typed, conversion))

    def parse_piece(self, piece: TextPiece) -> TableBatch:
        """Parse a piece in any form, or raise an error with its line."""
        name, separator = self._table.name, self._table.separator

        def locate_row(row: int) -> Location:
            return Location(name, next(islice(self._iter_piece_rows(piece), row, None)).line)

        data = piece.read()
        if separator == " ":
            data = collapse_blanks(data)
        if columns := self.parse_plain_text(data):
            return TableBatch(*columns, locate_row)
        data = normalize_text(data, name, piece.get_first_line)
        data = re.sub(rf"\n[\s{re.escape(separator)}]*\n".encode(), b"\n", b"\n" + data)[1:]
        with suppress(pa.ArrowInvalid, CellError):
            keys, cells = self._split_with_arrow(data)
            matrix = self._convert_cells(cells)
            if self._has_only_data_rows(data, keys, matrix):
                return TableBatch(keys, matrix, locate_row)
        return self._parse_rows(piece, locate_row)

    def parse_plain_text(self, data: bytes) -> ParsedColumns | None:
        """Parse UTF-8 rows of data that need no cleaning, or return None."""
        for parse in self._plain_parsers:
            with suppress(pa.ArrowInvalid):
                if self._has_only_data_rows(data, *(columns := parse(data))):
                    return columns
        return None

    def _create_conversion(self, is_typed: bool) -> arrow_csv.ConvertOptions:
        request = self._request
        key_type = _DICTIONARY_TYPE if request.has_repeated_keys else pa.string()
        types = dict.fromkeys(request.keys, key_type)
        types |= dict.fromkeys(request.numbers, pa.float64() if is_typed else pa.string())
        if is_typed and request.timestamp is not None:
            first_cell = self._table.get_sample(request.timestamp)[0]
            if _NAIVE_ISO_TIMESTAMP.fullmatch(first_cell):
                types[request.timestamp] = pa.timestamp("us")
        return arrow_csv.ConvertOptions(
            column_types={f"f{column}": column_type for column, column_type in types.items()},
            include_columns=[f"f{column}" for column in types],
            null_values=_NULL_VALUES,
            decimal_point=self._decimal,
            check_utf8=False,  # Checking the distinct keys is faster.
        )

    def _parse_with_kernel(self, targets: Array, data: bytes) -> ParsedColumns:
        if b'"' in data:
            raise pa.ArrowInvalid("quotes")
        data = data if data.endswith(b"\n") else data + b"\n"
        n_rows, n_keys = count_newlines(data), len(self._request.keys)
        numbers = np.empty((n_rows, len(self._request.numbers)))
        texts = np.empty((n_keys, len(data)), np.uint8)  # Untouched pages use no memory.
        offsets = np.empty((n_keys, n_rows + 1), np.int32)
        marks = ord(self._table.separator), ord(self._decimal)
        if not parse_numeric_rows(data, *marks, targets, numbers, texts, offsets):
            raise pa.ArrowInvalid("not plain decimals")
        buffers = (map(pa.py_buffer, pair) for pair in zip(offsets, texts, strict=True))
        return [pa.StringArray.from_buffers(n_rows, *pair) for pair in buffers], numbers

    def _parse_typed(self, conversion: arrow_csv.ConvertOptions, data: bytes) -> ParsedColumns:
        columns = self._parse_with_arrow(data, conversion)
        numbers = [to_numpy(columns[f"f{column}"]) for column in self._request.numbers]
        if any(np.isinf(column).any() for column in numbers):
            raise pa.ArrowInvalid("infinity")
        return [columns[f"f{column}"] for column in self._request.keys], numbers

    def _parse_with_arrow(
        self, data: bytes, conversion: arrow_csv.ConvertOptions
    ) -> dict[str, pa.Array]:
        names = [f"f{column}" for column in range(self._table.width)]
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self._table.separator, quote_char=b'"' in data and '"'
            ),
            conversion,
        )
        return dict(zip(table.column_names, map(to_single_array, table.columns), strict=True))

    def _split_with_arrow(self, data: bytes) -> tuple[list[pa.Array], pa.Array]:
        """Return the key columns, and the number cells row by row, all as text."""
        if self._table.width < MIN_SPLIT_WIDTH or b'"' in data:
            columns = self._parse_with_arrow(data, self._create_conversion(is_typed=False))
            cells = pa.concat_arrays(
                [from_strings([]), *(columns[f"f{c}"] for c in self._request.numbers)]
            )
            indices = np.arange(len(cells)).reshape(max(1, len(self._request.numbers)), -1).T
            return [columns[f"f{c}"] for c in self._request.keys], cells.take(
                from_numpy(indices.ravel())
            )
        lines = pc.split_pattern(from_strings([data.decode().removesuffix("\n")]), "\n").flatten()
        rows = pc.split_pattern(lines, self._table.separator)
        if (to_numpy(rows.value_lengths()) != self._table.width).any():
            raise pa.ArrowInvalid("ragged")
        starts, cells = np.arange(len(rows)) * self._table.width, rows.flatten()
        keys = [cells.take(from_numpy(starts + column)) for column in self._request.keys]
        return keys, cells.take(
            from_numpy(np.add.outer(starts, self._request.numbers).ravel().astype(int))
        )

    def _has_only_data_rows(
        self,
        data: bytes,
        keys: list[pa.Array],
        numbers: list[Array] | Array,
    ) -> bool:
        """Return False if Arrow may have read a header, an empty row or a stray quote."""
        texts = [key.dictionary if pa.types.is_dictionary(key.type) else key for key in keys]
        for column in texts:
            column.validate(full=column.type == pa.string())
        columns = numbers if isinstance(numbers, list) else numbers.T
        if b'"' in data:
            byte_values = np.frombuffer(data, np.uint8)
            n_lines, n_quotes = (np.count_nonzero(byte_values == byte) for byte in b'\n"')
            is_ragged = n_lines + (not data.endswith(b"\n")) != len(keys[0] if keys else columns[0])
            if is_ragged or n_quotes % 2 or f'{self._table.separator} "'.encode() in data:
                return False
        if not keys:
            return not (
                np.isnan(columns[0]).any() and np.isnan(np.asarray(columns)).all(axis=0).any()
            )
        if pa.types.is_timestamp(keys[0].type):
            return not keys[0].null_count
        suspects = from_strings(
            ["", " ", self._table.header[self._request.keys[0]] if self._table.header else ""]
        )
        return not pc.any(pc.is_in(texts[0], suspects)).as_py()

    def _parse_rows(self, piece: TextPiece, locate_row: RowLocator) -> TableBatch:
        all_rows = list(self._iter_piece_rows(piece))
        while all_rows and is_footer_row(all_rows[-1].cells, self._table.width):
            text = f"Left out the row {quote_text(all_rows.pop().cells[0])} below the data"
            self._request.log.record(text, is_notice=True)
        rows = list(map(self._table.check_width, all_rows))
        keys = [from_strings(row[column] for row in rows) for column in self._request.keys]
        try:
            cells = from_strings(row[column] for row in rows for column in self._request.numbers)
            return TableBatch(keys, self._convert_cells(cells), locate_row)
        except CellError as error:
            row, position = divmod(error.index, len(self._request.numbers))
            column = self._table.get_column_name(self._request.numbers[position])
            raise locate_row(row).create_error(t"{error}", column) from None

    def _convert_cells(self, cells: pa.Array) -> Array:
        """Parse the number cells of a piece, which settle the decimal mark if the head did not."""
        shape, decimal = (-1, max(1, len(self._request.numbers))), self._table.decimal
        if self._decimal == ".":
            with suppress(pa.ArrowInvalid):
                if not np.isinf(numbers := to_numpy(cells.cast(pa.float64()))).any():
                    return numbers.reshape(shape)
        if decimal is None:
            keys = pc.utf8_trim(encode_text(cells).keys, PADDING)
            marked = keys.filter(pc.match_substring_regex(keys, "[.,]"))
            sample = [
                *keys[:MAX_DECIMAL_CELLS].to_pylist(),
                *marked[:MAX_DECIMAL_CELLS].to_pylist(),
            ]
            try:
                decimal = infer_decimal_mark(set(sample), self._table.locale_separator)
            except InputError as error:
                self._request.log.ask(error, self._table.name)
        numbers = parse_numbers(
            cells, decimal or ".", self._table.is_decimal_stated, self._request.unit
        )
        return numbers.reshape(shape)

    def _iter_piece_rows(self, piece: TextPiece) -> Iterator[Row]:
        """Yield a piece's rows, without any header that was repeated where files were joined."""
        text = normalize_text(piece.read(), self._table.name, piece.get_first_line).decode()
        for row in split_rows(
            text, self._table.separator, piece.get_first_line(), self._table.name
        ):
            pairs = zip(row.cells, self._table.header or (), strict=False)
            if not self._table.header or any(clean_text(cell) != name for cell, name in pairs):
                yield row


def collapse_blanks(data: bytes) -> bytes:
    """Separate the cells of aligned columns by single spaces."""
    is_blank = np.frombuffer(data, np.uint8) <= ord(" ")
    if b"\t" in data or is_blank[:1].any() or (is_blank[1:] & is_blank[:-1]).any():
        return b"\n".join(filter(None, (b" ".join(line.split()) for line in data.splitlines())))
    return data
