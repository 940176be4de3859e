"""Formatting of CSV lines and parsing of labels, which would take longer than clustering."""

from cpython.conversion cimport PyOS_double_to_string
from cpython.mem cimport PyMem_Free
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcpy, strlen

import numpy as np

from buffers cimport (
    FLOAT32, INT32, INT64, UINT8, dtype_t, get_float_dtype, get_input_buffer,
    get_output_buffer,
)


cdef extern from "csv_lines/decimal.h" nogil:
    enum:
        MAX_NUMBER_BYTES, MAX_TILE_ROWS, LOOKAHEAD_CELLS, FLOAT32_DIGITS, EXTRA_DIGITS

    struct cell:
        char *bytes
        const char *text
        Py_ssize_t length

    struct cell_column:
        cell *cells
        Py_ssize_t n_rows, stride, value_stride

    void format_integers(cell_column, const void *, bint)
    void format_booleans(cell_column, const uint8_t *)
    bint format_floats(cell_column, const void *, bint)
    double load_float(const void *, Py_ssize_t, bint)
    char *join_cells(char *, const cell *, Py_ssize_t, Py_ssize_t)


cdef enum:
    TILE_CELLS = 384  # are formatted together, and stay in the L1 cache
    MIN_TILE_ROWS = 16  # fill the vectors of a column of a wide table
    MAX_ID_DIGITS = 18  # fit in int64
    MAX_LABEL_DIGITS = 9  # fit in int32
    MIN_LINE_BYTES = 5  # "0,0,\n"

cdef struct column_view:
    dtype_t dtype  # UINT8 for text and for booleans
    Py_ssize_t cells_per_row, itemsize
    const void *values
    const int64_t *offsets  # of the text of each row, and of the end; NULL unless text


cdef int format_with_python(
    cell_column column, const void *values, bint is_float32
) except -1 with gil:
    """Format the cells that `format_floats` has left with a negative length."""
    cdef Py_ssize_t i
    cdef cell *out
    cdef char *text
    cdef double value
    for i in range(column.n_rows):
        out = &column.cells[i * column.stride]
        if out.length >= 0:
            continue
        value = load_float(values, i * column.value_stride, is_float32)
        if is_float32:
            text = PyOS_double_to_string(value, c"g", FLOAT32_DIGITS + EXTRA_DIGITS, 0, NULL)
        else:
            text = PyOS_double_to_string(value, c"r", 0, 0, NULL)
        out.length = strlen(text)
        memcpy(out.bytes, text, out.length)
        PyMem_Free(text)
    return 0


cdef int format_column(column_view view, Py_ssize_t start, cell_column column) except -1 nogil:
    """Set the cells of `view` in a tile that begins at the row `start`."""
    cdef Py_ssize_t i
    cdef const char *values = <const char *>view.values
    if view.offsets:
        for i in range(start, start + column.n_rows):
            column.cells.text = values + view.offsets[i]
            column.cells.length = view.offsets[i + 1] - view.offsets[i]
            column.cells += column.stride
        return 0
    values += start * view.cells_per_row * view.itemsize
    for _ in range(view.cells_per_row):
        if view.dtype == UINT8:
            format_booleans(column, <const uint8_t *>values)
        elif view.dtype in (INT32, INT64):
            format_integers(column, values, view.dtype == INT32)
        elif not format_floats(column, values, view.dtype == FLOAT32):
            format_with_python(column, values, view.dtype == FLOAT32)
        column.cells += 1
        values += view.itemsize
    return 0


cdef Py_ssize_t parse_text_column(column, Py_ssize_t n_rows, column_view *view) except -1:
    text, offsets = column
    cdef Py_ssize_t row
    view.dtype, view.cells_per_row = UINT8, 1
    view.offsets = <const int64_t *>get_input_buffer(offsets, INT64, n_rows + 1)
    for row in range(n_rows):
        if not 0 <= view.offsets[row] <= view.offsets[row + 1]:
            raise ValueError(f"The offsets must be non-negative and ascending; row {row} is not.")
    view.values = get_input_buffer(text, UINT8, view.offsets[n_rows])
    return len(text) + n_rows


cdef Py_ssize_t parse_column(column, Py_ssize_t n_rows, column_view *view) except -1:
    """Validate a column and fill in `view`. Return an upper bound on its formatted bytes."""
    if isinstance(column, tuple):
        return parse_text_column(column, n_rows, view)
    if len(column) != n_rows:
        raise ValueError(f"Each column must have n_rows={n_rows} rows; got {len(column)}.")
    if column.dtype.kind == "i":
        view.dtype = INT32 if column.itemsize == sizeof(int32_t) else INT64
    elif column.dtype.kind == "b":
        view.dtype = UINT8
    else:
        view.dtype = get_float_dtype(column)
    view.cells_per_row, view.itemsize, view.offsets = column.shape[1], column.itemsize, NULL
    view.values = get_input_buffer(column, view.dtype, n_rows * view.cells_per_row)
    return n_rows * view.cells_per_row * (MAX_NUMBER_BYTES + 1)


def format_csv_lines(list columns, Py_ssize_t n_rows):
    """Return `n_rows` comma-separated lines as a uint8 array.

    A column is a C-contiguous matrix of bool, int32, int64, float32 or float64, which gives
    several cells per line. Or it is a tuple of uint8 text, which is not quoted here, and the int64
    offsets of its `n_rows` cells and of their end.
    """
    cdef Py_ssize_t i, n_columns = len(columns), n_cells = 0, max_bytes = 0
    view_memory = np.empty(n_columns * sizeof(column_view), np.uint8)
    cdef column_view *views = <column_view *>get_output_buffer(view_memory, UINT8, len(view_memory))
    for i in range(n_columns):
        max_bytes += parse_column(columns[i], n_rows, &views[i])
        n_cells += views[i].cells_per_row
    if max_bytes == 0:
        return np.empty(0, np.uint8)

    cdef Py_ssize_t tile_rows = max(TILE_CELLS // n_cells, MIN_TILE_ROWS), start = 0
    tile_rows = min(tile_rows, MAX_TILE_ROWS, n_rows)
    tile = np.zeros((tile_rows * n_cells + LOOKAHEAD_CELLS) * sizeof(cell), np.uint8)
    cdef cell *cells = <cell *>get_output_buffer(tile, UINT8, len(tile))
    lines = np.empty(max_bytes + MAX_NUMBER_BYTES, np.uint8)
    cdef char *first_line = <char *>get_output_buffer(lines, UINT8, len(lines))
    cdef char *out = first_line
    cdef cell_column column
    with nogil:
        while start < n_rows:
            column.cells, column.stride = cells, n_cells
            column.n_rows = min(tile_rows, n_rows - start)
            for i in range(n_columns):
                column.value_stride = views[i].cells_per_row
                format_column(views[i], start, column)
                column.cells += views[i].cells_per_row
            out = join_cells(out, cells, column.n_rows, n_cells)
            start += tile_rows
    return lines[:out - first_line]


cdef inline bint is_plain(int32_t code, bint is_first) noexcept nogil:
    """Return whether a character is printable ASCII that never needs quotes or an escape."""
    if is_first and code in (c" ", c"'", c"=", c"+", c"-", c"@"):
        return False
    return c" " <= code <= c"~" and code not in (c'"', c",", c";")


def encode_plain_text(cells):
    """Return a text column of `format_csv_lines`; None unless `cells` is a plain ASCII U vector."""
    if cells.dtype.kind != "U" or not cells.dtype.isnative:
        return None
    codes = np.ascontiguousarray(cells)[:, None].view(np.int32)
    cdef Py_ssize_t n_rows, width, row, i, length, end = 0
    n_rows, width = codes.shape
    text, offsets = np.empty(n_rows * width, np.uint8), np.zeros(n_rows + 1, np.int64)
    cdef const int32_t *row_codes = <const int32_t *>get_input_buffer(codes, INT32, n_rows * width)
    cdef char *text_data = <char *>get_output_buffer(text, UINT8, n_rows * width)
    cdef int64_t *offset_data = <int64_t *>get_output_buffer(offsets, INT64, n_rows + 1)
    cdef bint are_all_plain = True
    with nogil:
        for row in range(n_rows):
            length = width
            while length and row_codes[length - 1] == 0:
                length -= 1
            for i in range(length):
                are_all_plain &= is_plain(row_codes[i], i == 0)
                text_data[end + i] = <char>row_codes[i]
            end += length
            offset_data[row + 1] = end
            row_codes += width
    return (text[:end], offsets) if are_all_plain else None


cdef inline const char *parse_natural_cell(
    const char *text, int max_digits, int64_t *value
) noexcept nogil:
    """Parse digits without leading zeros, and a comma. Return the next cell, or NULL if invalid."""
    cdef int length = 0
    cdef int64_t result = 0
    while length < max_digits and c"0" <= text[length] <= c"9":
        result = 10 * result + (text[length] - c"0")
        length += 1
    value[0] = result
    if length == 0 or text[length] != c"," or (length > 1 and text[0] == c"0"):
        return NULL
    return text + length + 1


def parse_numbered_labels(bytes lines):
    """Return the ids, as a range, and the int32 labels of lines that start with "id,label,".

    Return None unless the ids are consecutive integers, no cell is quoted and the last line ends.
    """
    cdef const char *position = lines  # Its terminating NUL stops every scan of digits.
    cdef const char *end = position + len(lines)
    cdef Py_ssize_t n_rows = 0, max_rows = len(lines) // MIN_LINE_BYTES + 1
    labels = np.empty(max_rows, np.int32)
    cdef int32_t *label_data = <int32_t *>get_output_buffer(labels, INT32, max_rows)
    cdef int64_t first_id = 0, row_id, label
    cdef bint is_negative
    with nogil:
        parse_natural_cell(position, MAX_ID_DIGITS, &first_id)
        if memchr(position, c'"', end - position):
            position = NULL
        while position and position < end:
            position = parse_natural_cell(position, MAX_ID_DIGITS, &row_id)
            if not position or row_id != first_id + n_rows:
                position = NULL
                break
            is_negative = position[0] == c"-"
            position = parse_natural_cell(position + is_negative, MAX_LABEL_DIGITS, &label)
            if position:
                position = <const char *>memchr(position, c"\n", end - position)
            if position:
                label_data[n_rows] = -label if is_negative else label
                position, n_rows = position + 1, n_rows + 1
    if position != end:
        return None
    return range(first_id, first_id + n_rows), labels[:n_rows].copy()
