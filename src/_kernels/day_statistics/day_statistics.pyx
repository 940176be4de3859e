"""The statistics of each day of a curve, from which the quality rules are evaluated."""

import numpy as np

from buffers cimport (
    dtype_t, get_float_dtype, get_input_buffer, get_kernel_table, get_output_buffer,
)


cdef extern from "day_statistics/kernels.h":
    enum:
        N_STATISTICS
    struct kernels_t "day_statistics_kernels":
        void summarize_days(
            const void *, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, void *
        ) nogil


def summarize_days(values, Py_ssize_t day_length, Py_ssize_t offset):
    """Return the minima, maxima, sums, reading counts and fall counts, each (n_days, n_rows).

    `values` is a C-contiguous float matrix with NaN for missing readings. Its first day lacks the
    first `offset` of `day_length` points. A fall is a reading below its predecessor. A day without
    readings has the minimum inf and the maximum -inf.
    """
    if not 0 <= offset < day_length:
        raise ValueError(f"offset must be in [0, day_length={day_length}); got {offset}.")
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef Py_ssize_t n_rows, n_points
    n_rows, n_points = values.shape
    cdef Py_ssize_t n_days = (offset + n_points + day_length - 1) // day_length
    statistics = np.empty((N_STATISTICS, n_days, n_rows), values.dtype)
    cdef const void *value_data = get_input_buffer(values, dtype, n_rows * n_points)
    cdef void *statistic_data = get_output_buffer(statistics, dtype, statistics.size)
    with nogil:
        kernels.summarize_days(
            value_data, n_rows, n_points, day_length, offset, n_days, statistic_data
        )
    return statistics
