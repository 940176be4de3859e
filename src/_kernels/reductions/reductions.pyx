"""Sums that are bitwise independent of how the rows are split among threads and ranks."""

from libc.stdint cimport int32_t, int64_t

import math

import numpy as np

from buffers cimport (
    FLOAT64, INT32, INT64, dtype_t, get_float_dtype, get_input_buffer, get_kernel_table,
    get_optional_buffer, get_output_buffer,
)


cdef extern from "reductions/kernels.h":
    struct kernels_t "reductions_kernels":
        void sum_columns(
            const void *, Py_ssize_t, Py_ssize_t, const double *, const void *, double, double *
        ) nogil
        void sum_by_label(
            const void *, Py_ssize_t, Py_ssize_t, const int32_t *, Py_ssize_t, double, double *,
            int64_t *,
        ) nogil
        Py_ssize_t count_negative_rows(const void *, Py_ssize_t, Py_ssize_t) nogil


cpdef double get_rounding_offset(double bound) except -1:
    """Return the number whose addition and subtraction rounds a term as `sum_columns` does."""
    # With 2^e > bound, offset + term stays in [2^(e+1), 2^(e+2)), where the spacing is constant.
    return math.ldexp(3, math.frexp(bound)[1]) if bound else 0


def sum_columns(values, weights, double bound, caps=None):
    """Return `weights @ np.minimum(values, caps[:, None])` in float64.

    `values` is a C-contiguous float matrix. `weights` is float64, or None for ones. `caps` has the
    dtype of `values`, or is None. Terms are rounded to a multiple of about `2**-51 * bound`, so
    every sum of magnitude at most `bound` is exact in any order. `bound=0` disables the rounding.
    """
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef Py_ssize_t n_rows, n_columns
    n_rows, n_columns = values.shape
    cdef double rounding_offset = get_rounding_offset(bound)
    sums = np.zeros(n_columns)
    cdef const void *value_data = get_input_buffer(values, dtype, n_rows * n_columns)
    cdef const double *weight_data = <const double *>get_optional_buffer(weights, FLOAT64, n_rows)
    cdef const void *cap_data = get_optional_buffer(caps, dtype, n_rows)
    cdef double *sum_data = <double *>get_output_buffer(sums, FLOAT64, n_columns)
    with nogil:
        kernels.sum_columns(
            value_data, n_rows, n_columns, weight_data, cap_data, rounding_offset, sum_data
        )
    return sums


def sum_by_label(values, labels, Py_ssize_t n_clusters, double bound=0):
    """Return the float64 sum of each cluster's rows of `values`, and each cluster's row count.

    `labels` is int32, and a row with the label -1 is ignored. `bound` is as in `sum_columns`.
    """
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef Py_ssize_t n_rows, n_columns
    n_rows, n_columns = values.shape
    cdef double rounding_offset = get_rounding_offset(bound)
    sums, counts = np.zeros((n_clusters, n_columns)), np.zeros(n_clusters, np.int64)
    cdef const void *value_data = get_input_buffer(values, dtype, n_rows * n_columns)
    cdef const int32_t *label_data = <const int32_t *>get_input_buffer(labels, INT32, n_rows)
    cdef double *sum_data = <double *>get_output_buffer(sums, FLOAT64, n_clusters * n_columns)
    cdef int64_t *count_data = <int64_t *>get_output_buffer(counts, INT64, n_clusters)
    with nogil:
        kernels.sum_by_label(
            value_data, n_rows, n_columns, label_data, n_clusters, rounding_offset, sum_data,
            count_data,
        )
    return sums, counts


def count_negative_rows(values):
    """Return the number of rows of a C-contiguous float matrix that have a negative value."""
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = <const kernels_t *>get_kernel_table(dtype)
    cdef Py_ssize_t n_rows, n_columns, count
    n_rows, n_columns = values.shape
    cdef const void *value_data = get_input_buffer(values, dtype, n_rows * n_columns)
    with nogil:
        count = kernels.count_negative_rows(value_data, n_rows, n_columns)
    return count
