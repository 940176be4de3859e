"""Loops over the readings of a table: encoding of times, summaries, pivoting and transposition.

A batch of readings is a matrix of values with a series code and a time code for each. The codes
may be broadcast views. `rows` maps series codes to rows of the grid, and `points` maps time codes
to its columns. Readings with a negative row, a negative point or a NaN value are not stored.

Dtypes and shapes are checked. The caller guarantees that codes, rows and points are in range.
"""

from cython cimport floating
from libc.math cimport isinf, isnan
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t, uintptr_t

import numpy as np

ctypedef fused code_t:
    uint16_t
    int32_t

cdef enum:  # the columns of `spans`
    FIRST_POINT, LAST_POINT, N_READINGS, N_OFF_GRID, FIRST_INDEX, N_SPAN_COLUMNS

cdef enum:
    TRANSPOSE_ROWS = 64  # rows of the output that stay in the cache while columns are copied


cdef int check_length(str name, Py_ssize_t length, Py_ssize_t expected_length) except -1:
    if length != expected_length:
        raise ValueError(f"{name} must have length {expected_length}; got {length}.")
    return 0


cdef int check_codes(
    const code_t[:, :] series_codes, const code_t[:, :] time_codes, const double[:, ::1] values
) except -1:
    for axis in range(2):
        check_length("series_codes", series_codes.shape[axis], values.shape[axis])
        check_length("time_codes", time_codes.shape[axis], values.shape[axis])
    return 0


cdef inline uint64_t compute_gcd(uint64_t a, uint64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


def encode_ticks(const int64_t[::1] ticks, int32_t[::1] codes, int32_t max_keys):
    """Write codes such that `ticks == first + step * codes`, and return `(first, step, n_keys)`.

    Return None if that needs more than `max_keys` codes. `ticks` must not be empty.
    """
    cdef Py_ssize_t i
    cdef uint64_t step = 0, interval, previous_interval = 0, span
    cdef double scale
    check_length("codes", codes.shape[0], max(1, ticks.shape[0]))
    check_length("ticks", ticks.shape[0], codes.shape[0])
    cdef int64_t first = ticks[0], last = ticks[0]
    with nogil:
        for i in range(1, ticks.shape[0]):
            first, last = min(first, ticks[i]), max(last, ticks[i])
            interval = <uint64_t>max(ticks[i], ticks[i - 1]) - <uint64_t>min(ticks[i], ticks[i - 1])
            if interval != previous_interval and interval:
                step, previous_interval = compute_gcd(interval, step), interval
    step, span = max(step, 1), <uint64_t>last - <uint64_t>first
    if span >> 63 or span // step >= <uint64_t>max_keys:
        return None
    scale = 1.0 / step
    with nogil:
        for i in range(ticks.shape[0]):
            codes[i] = <int32_t>((ticks[i] - first) * scale + 0.5)
    return first, step, span // step + 1


def summarize_readings(
    const code_t[:, :] series_codes, const code_t[:, :] time_codes, const double[:, ::1] values,
    const int64_t[::1] rows, const int64_t[::1] points, int64_t off_grid, int64_t[:, ::1] spans,
    int64_t[:, ::1] time_counts,
):
    """Update the span of each series, and each time's counts of readings and of missing values.

    A span is the first and last point, the number of readings, the number whose point equals
    `off_grid`, and the first flat index in `values`. Series with a negative row are skipped.
    """
    cdef Py_ssize_t i, j
    cdef int64_t point
    cdef int64_t *span
    cdef bint is_missing
    check_codes(series_codes, time_codes, values)
    check_length("spans", spans.shape[0], rows.shape[0])
    check_length("Each row of spans", spans.shape[1], N_SPAN_COLUMNS)
    check_length("time_counts", time_counts.shape[0], points.shape[0])
    check_length("Each row of time_counts", time_counts.shape[1], 2)
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                if rows[series_codes[i, j]] < 0:
                    continue
                span, point = &spans[series_codes[i, j], 0], points[time_codes[i, j]]
                if i * values.shape[1] + j < span[FIRST_INDEX]:
                    span[FIRST_INDEX] = i * values.shape[1] + j
                is_missing = isnan(values[i, j]) != 0
                time_counts[time_codes[i, j], is_missing] += 1
                if is_missing:
                    continue
                if point >= 0:
                    span[FIRST_POINT] = min(span[FIRST_POINT], point)
                    span[LAST_POINT] = max(span[LAST_POINT], point)
                    span[N_READINGS] += 1
                elif point == off_grid:
                    span[N_OFF_GRID] += 1


def scatter_readings(
    const code_t[:, :] series_codes, const code_t[:, :] time_codes, const double[:, ::1] values,
    const int64_t[::1] rows, const int64_t[::1] points, const double[::1] scales,
    floating[:, ::1] grid,
):
    """Store each reading, times the scale of its series, in `grid`. Duplicates overwrite."""
    cdef Py_ssize_t i, j
    cdef int64_t row, point
    check_codes(series_codes, time_codes, values)
    check_length("scales", scales.shape[0], rows.shape[0])
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                row, point = rows[series_codes[i, j]], points[time_codes[i, j]]
                if row >= 0 and point >= 0 and not isnan(values[i, j]):
                    grid[row, point] = <floating>(values[i, j] * scales[series_codes[i, j]])


def stack_columns(list columns, floating[:, ::1] out):
    """Copy contiguous vectors into the columns of `out`. Return True if a value is infinite."""
    cdef Py_ssize_t block, i, j, stop, n_rows = out.shape[0], n_columns = out.shape[1]
    cdef const floating[::1] column
    cdef const floating *source
    cdef bint has_infinity = False
    cdef uintptr_t[::1] addresses = np.empty(n_columns, np.uintp)
    check_length("columns", len(columns), n_columns)
    for j in range(n_columns):
        column = columns[j]
        check_length("Each column", column.shape[0], n_rows)
        addresses[j] = <uintptr_t>&column[0] if n_rows else 0
    with nogil:
        for block in range((n_rows + TRANSPOSE_ROWS - 1) // TRANSPOSE_ROWS):
            stop = min(n_rows, (block + 1) * TRANSPOSE_ROWS)
            for j in range(n_columns):
                source = <const floating *>addresses[j]
                for i in range(block * TRANSPOSE_ROWS, stop):
                    out[i, j] = source[i]
                    has_infinity |= isinf(source[i]) != 0
    return has_infinity
