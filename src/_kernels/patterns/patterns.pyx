"""Histograms of undecimated Haar coefficients, and the batch-independent steps that embed them.

Curves are float32 or float64. All other floats are float32, and all arrays are C-contiguous.
"""

import numpy as np

from libc.stdint cimport int64_t

from buffers cimport (
    FLOAT32, INT64, dtype_t, get_float_dtype, get_input_buffer, get_kernel_table,
    get_output_buffer,
)


cdef extern from "patterns/kernels.h":
    enum:
        N_BANDS
        N_THRESHOLDS
        N_SEGMENTS
        N_SIGN_WORDS
        N_CURVE_FRACTIONS
        N_SEGMENT_FRACTIONS
        N_EXTREMES
        FEATURES_PER_SCALE
        MAX_NEAREST_LANDMARKS
        COLUMN_MULTIPLE

    struct rows_t "channel_rows":
        const void *values
        Py_ssize_t n_rows, n_points, stride
        int n_scales

    struct matrix_t "matrix":
        const float *values
        Py_ssize_t n_rows, n_columns

    struct graph_t "neighbor_graph":
        const float *weights
        const int64_t *indices
        Py_ssize_t n_rows
        int count

    struct kernels_t "patterns_kernels":
        int sample_bands(rows_t, const int64_t *, Py_ssize_t, float *) nogil
        int compute_histograms(rows_t, const float *, float, float *, Py_ssize_t) nogil
        int multiply_rows(matrix_t, matrix_t, float *) nogil
        int find_nearest_landmarks(matrix_t, matrix_t, int, float *, int64_t *) nogil
        void sum_neighbors(graph_t, matrix_t, bint, float *) nogil


TABLE_COLUMN_MULTIPLE = COLUMN_MULTIPLE
SEGMENT_COUNT = N_SEGMENTS
BLOCK_SIZES = (N_CURVE_FRACTIONS, N_SEGMENT_FRACTIONS, N_EXTREMES, N_SIGN_WORDS, N_SIGN_WORDS)


def count_scales(n_points):
    """Return the number of scales of a curve: max(2, floor(log2(n_points)) - 1)."""
    return max(2, int(n_points).bit_length() - 2)


cdef const kernels_t *get_kernels(dtype_t dtype) except NULL:
    return <const kernels_t *>get_kernel_table(dtype)


cdef rows_t parse_channel(values, Py_ssize_t channel, dtype_t dtype) except *:
    cdef Py_ssize_t n_rows, n_channels, n_points
    n_rows, n_channels, n_points = values.shape
    if n_points < 1 or not 0 <= channel < n_channels:
        raise ValueError(f"values of shape {values.shape} has no points in channel {channel}.")
    cdef const char *data = <const char *>get_input_buffer(
        values, dtype, n_rows * n_channels * n_points
    )
    cdef Py_ssize_t offset = channel * n_points * values.itemsize if n_rows else 0
    return rows_t(data + offset, n_rows, n_points, n_channels * n_points, count_scales(n_points))


cdef matrix_t parse_matrix(values) except *:
    cdef Py_ssize_t n_rows, n_columns
    n_rows, n_columns = values.shape
    cdef const void *data = get_input_buffer(values, FLOAT32, n_rows * n_columns)
    return matrix_t(<const float *>data, n_rows, n_columns)


cdef const int64_t *parse_indices(indices, Py_ssize_t count, Py_ssize_t limit) except? NULL:
    cdef const int64_t *data = <const int64_t *>get_input_buffer(indices, INT64, count)
    cdef Py_ssize_t i
    for i in range(count):
        if not 0 <= data[i] < limit:
            raise IndexError(f"Index {data[i]} is outside [0, {limit}).")
    return data


cdef int check_status(int status) except -1:
    if status:
        raise MemoryError("Cannot allocate the workspace of a pattern kernel.")
    return 0


def sample_bands(values, Py_ssize_t channel, points):
    """Return the coefficients at the int64 `points` of one channel of the 3-D `values`.

    The result has shape (n_scales, N_BANDS, n_curves * len(points)).
    """
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef rows_t rows = parse_channel(values, channel, dtype)
    cdef Py_ssize_t n_sampled = len(points)
    cdef const int64_t *point_data = parse_indices(points, n_sampled, rows.n_points)
    out = np.empty((rows.n_scales, N_BANDS, rows.n_rows * n_sampled), np.float32)
    cdef float *out_data = <float *>get_output_buffer(out, FLOAT32, out.size)
    cdef int status
    with nogil:
        status = kernels.sample_bands(rows, point_data, n_sampled, out_data)
    check_status(status)
    return out


def compute_histograms(values, Py_ssize_t channel, thresholds, float sign_threshold, out):
    """Fill `out[:, channel]` with the features of `values[:, channel]`.

    `thresholds` has shape (n_scales, N_BANDS, N_THRESHOLDS), and `out` has shape
    (n_curves, n_channels, n_scales * sum(BLOCK_SIZES)).
    """
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef rows_t rows = parse_channel(values, channel, dtype)
    cdef const float *threshold_data = <const float *>get_input_buffer(
        thresholds, FLOAT32, rows.n_scales * N_BANDS * N_THRESHOLDS
    )
    cdef Py_ssize_t n_features = rows.n_scales * FEATURES_PER_SCALE
    cdef Py_ssize_t stride = values.shape[1] * n_features
    cdef float *out_data = <float *>get_output_buffer(out, FLOAT32, rows.n_rows * stride)
    cdef Py_ssize_t offset = channel * n_features if rows.n_rows else 0
    cdef int status
    with nogil:
        status = kernels.compute_histograms(
            rows, threshold_data, sign_threshold, out_data + offset, stride
        )
    check_status(status)


def multiply_rows(rows, weights, out):
    """Set `out` to `rows @ weights`."""
    cdef const kernels_t *kernels = get_kernels(FLOAT32)
    cdef matrix_t left = parse_matrix(rows), right = parse_matrix(weights)
    if not 0 < left.n_columns == right.n_rows:
        raise ValueError(f"Cannot multiply the shapes {rows.shape} and {weights.shape}.")
    cdef float *out_data = <float *>get_output_buffer(out, FLOAT32, left.n_rows * right.n_columns)
    cdef int status
    with nogil:
        status = kernels.multiply_rows(left, right, out_data)
    check_status(status)


def find_nearest_landmarks(rows, landmarks, squared_distances, indices):
    """Fill the two (n_rows, count) outputs with each row's nearest landmarks, nearest first."""
    cdef const kernels_t *kernels = get_kernels(FLOAT32)
    cdef matrix_t queries = parse_matrix(rows), table = parse_matrix(landmarks)
    cdef Py_ssize_t count = indices.shape[1], size = queries.n_rows * count
    if queries.n_columns != table.n_columns:
        raise ValueError(f"Cannot compare the shapes {rows.shape} and {landmarks.shape}.")
    if not 0 < count <= table.n_rows or count > MAX_NEAREST_LANDMARKS:
        raise ValueError(f"Cannot find {count} nearest of {table.n_rows} landmarks.")
    cdef float *distance_data = <float *>get_output_buffer(squared_distances, FLOAT32, size)
    cdef int64_t *index_data = <int64_t *>get_output_buffer(indices, INT64, size)
    cdef int status
    with nogil:
        status = kernels.find_nearest_landmarks(queries, table, count, distance_data, index_data)
    check_status(status)


def sum_neighbors(weights, indices, table, out, bint adds_transpose=False):
    """Add `W @ table` to `out`, where row i of W has `weights[i]` in the columns `indices[i]`.

    `adds_transpose` also adds `W.T @ table`. The width of `table` must be a multiple of
    TABLE_COLUMN_MULTIPLE.
    """
    cdef const kernels_t *kernels = get_kernels(FLOAT32)
    cdef matrix_t edges = parse_matrix(weights), rows = parse_matrix(table)
    if rows.n_columns % COLUMN_MULTIPLE or (adds_transpose and edges.n_rows != rows.n_rows):
        raise ValueError(f"Cannot combine the shapes {weights.shape} and {table.shape}.")
    cdef const int64_t *index_data = parse_indices(indices, weights.size, rows.n_rows)
    cdef graph_t graph = graph_t(edges.values, index_data, edges.n_rows, edges.n_columns)
    cdef float *out_data = <float *>get_output_buffer(out, FLOAT32, edges.n_rows * rows.n_columns)
    with nogil:
        kernels.sum_neighbors(graph, rows, adds_transpose, out_data)
