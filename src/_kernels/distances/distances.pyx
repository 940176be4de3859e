"""Pairwise distances, and the memory layouts that the distance kernels read.

Arrays must be C-contiguous, and the float arrays of a call must have one dtype.
"""

from buffers cimport (
    FLOAT32, FLOAT64, allocate_aligned, dtype_t, get_float_dtype, get_input_buffer,
    get_kernel_table, get_optional_buffer, get_output_buffer, list_instruction_sets,
)
from metric cimport (
    EUCLIDEAN, FEATURE_BLOCK, HALF_SQUARED, PANEL, check_distance_status, count_panels, kd_leaves_t,
    metric_t, parse_kd_leaves, parse_kernel_spec,
)

import numpy as np


cdef extern from "distances/kernels.h":
    enum store_mode_t "store_mode":
        DIRECT, TRANSPOSED, SYMMETRIC

    struct output_matrix_t "output_matrix":
        void *values
        Py_ssize_t stride
        int itemsize
        store_mode_t store_mode

    struct block_t "block":
        Py_ssize_t top, bottom, left, right

    struct block_operands_t "block_operands":
        const void *rows
        const void *columns
        const void *row_norms

    struct kernels_t "distances_kernels":
        Py_ssize_t find_first_out_of_range(const void *, Py_ssize_t, double, double) nogil
        void normalize_rows(const void *, int, Py_ssize_t, Py_ssize_t, bint, void *, void *) nogil
        void compute_squared_norms(const void *, Py_ssize_t, Py_ssize_t, void *) nogil
        void pack_panels(const void *, Py_ssize_t, Py_ssize_t, void *) nogil
        Py_ssize_t split_leaves(
            const void *, Py_ssize_t, const kd_leaves_t *, Py_ssize_t, Py_ssize_t
        ) nogil
        void build_leaves(
            const void *, Py_ssize_t, const kd_leaves_t *, Py_ssize_t, Py_ssize_t
        ) nogil
        Py_ssize_t get_workspace_size(const metric_t *, const block_operands_t *, block_t) nogil
        void compute_block(
            const metric_t *, const block_operands_t *, block_t, const output_matrix_t *, void *
        ) nogil


PANEL_ROWS = PANEL
FEATURE_BLOCK_SIZE = FEATURE_BLOCK
cdef dict STORE_MODES = {"direct": DIRECT, "transposed": TRANSPOSED, "symmetric": SYMMETRIC}


cdef const kernels_t *get_kernels(dtype_t dtype) except NULL:
    return <const kernels_t *>get_kernel_table(dtype)


cdef int check_range(Py_ssize_t start, Py_ssize_t stop, Py_ssize_t size) except -1:
    if not 0 <= start <= stop <= size:
        raise ValueError(f"The range [{start}, {stop}) is not within [0, {size}).")
    return 0


def get_instruction_sets():
    """Return the instruction sets that this processor supports, fastest first."""
    return list_instruction_sets()


def find_first_out_of_range(values, double low, double high):
    """Return the flat index of the first value that is NaN or outside [low, high], or None."""
    cdef dtype_t dtype = get_float_dtype(values)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_values = values.size, index
    cdef const void *value_data = get_input_buffer(values, dtype, n_values)
    with nogil:
        index = kernels.find_first_out_of_range(value_data, n_values, low, high)
    return index if index < n_values else None


def normalize_rows(rows, bint subtract_mean, out):
    """Compute unit vectors in float64, and store them in `out`, of either float dtype.

    `out` has one more column, which is set to 1 for zero vectors, else 0.
    """
    cdef const kernels_t *kernels = get_kernels(FLOAT64)
    cdef Py_ssize_t n_rows, n_features
    n_rows, n_features = rows.shape
    check_range(0, 1, n_features)
    cdef int itemsize = rows.itemsize
    cdef dtype_t out_dtype = get_float_dtype(out)
    cdef const void *row_data = get_input_buffer(rows, get_float_dtype(rows), n_rows * n_features)
    cdef void *out_data = get_output_buffer(out, out_dtype, n_rows * (n_features + 1))
    cdef void *float64_row = NULL
    if out_dtype == FLOAT32:
        workspace = allocate_aligned((n_features + 1,), np.dtype(np.float64))
        float64_row = get_output_buffer(workspace, FLOAT64, n_features + 1)
    with nogil:
        kernels.normalize_rows(
            row_data, itemsize, n_rows, n_features, subtract_mean, out_data, float64_row
        )


def compute_squared_norms(rows, out):
    """Fill `out` with the norms that `compute_block` needs for the product form."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_rows, n_features
    n_rows, n_features = rows.shape
    cdef const void *row_data = get_input_buffer(rows, dtype, n_rows * n_features)
    cdef void *norm_data = get_output_buffer(out, dtype, n_rows)
    with nogil:
        kernels.compute_squared_norms(row_data, n_rows, n_features, norm_data)


cpdef allocate_panels(Py_ssize_t n_rows, Py_ssize_t n_features, dtype):
    """Return uninitialized panels for `n_rows` rows."""
    return allocate_aligned((count_panels(n_rows), n_features, PANEL), dtype)


def pack_panels(rows):
    """Return the rows in panels, of shape (n_panels, n_features, PANEL_ROWS)."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_rows, n_features
    n_rows, n_features = rows.shape
    panels = allocate_panels(n_rows, n_features, rows.dtype)
    cdef const void *row_data = get_input_buffer(rows, dtype, n_rows * n_features)
    cdef void *panel_data = get_output_buffer(panels, dtype, n_rows * n_features)
    with nogil:
        kernels.pack_panels(row_data, n_rows, n_features, panel_data)
    return panels


def split_leaves(rows, leaf_arrays, Py_ssize_t start, Py_ssize_t stop):
    """Partition the rows of leaves [start, stop), and return the right subtree's first leaf."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_features = rows.shape[1], middle
    cdef kd_leaves_t leaves = parse_kd_leaves(leaf_arrays, dtype, n_features)
    cdef const void *row_data = get_input_buffer(rows, dtype, leaves.n_rows * n_features)
    check_range(start, stop, leaves.n_leaves)
    if stop - start < 2:
        raise ValueError(f"A split requires at least 2 leaves; got {stop - start}.")
    with nogil:
        middle = kernels.split_leaves(row_data, n_features, &leaves, start, stop)
    return middle


def build_leaves(rows, leaf_arrays, Py_ssize_t start, Py_ssize_t stop):
    """Order the rows of leaves [start, stop), and fill their rows, panels and bounding boxes."""
    cdef dtype_t dtype = get_float_dtype(rows)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_features = rows.shape[1]
    cdef kd_leaves_t leaves = parse_kd_leaves(leaf_arrays, dtype, n_features)
    cdef const void *row_data = get_input_buffer(rows, dtype, leaves.n_rows * n_features)
    check_range(start, stop, leaves.n_leaves)
    if start < stop:
        with nogil:
            kernels.build_leaves(row_data, n_features, &leaves, start, stop)


cdef output_matrix_t parse_output_matrix(
    out, dtype_t row_dtype, Py_ssize_t n_x, Py_ssize_t n_y, store_mode_t store_mode
) except *:
    shape = (n_y, n_x) if store_mode == TRANSPOSED else (n_x, n_y)
    if out.shape != shape or (store_mode == SYMMETRIC and n_x != n_y):
        raise ValueError(f"out has shape {out.shape}, but X has {n_x} rows and Y has {n_y}.")
    cdef int itemsize = out.itemsize
    cdef dtype_t dtype = FLOAT32 if itemsize == sizeof(float) else row_dtype
    return output_matrix_t(get_output_buffer(out, dtype, n_x * n_y), shape[1], itemsize, store_mode)


def compute_block(spec, X, Y, block, out, store_mode="direct", x_norms=None):
    """Store the distances from `X[top:bottom]` to `Y[left:right]` in the full matrix `out`.

    `block` is `(top, bottom, left, right)`. `out` has the dtype of the rows, or float32.
    `x_norms`, the result of `compute_squared_norms` for `X`, selects the product form.
    """
    cdef metric_t metric = parse_kernel_spec(spec)
    cdef dtype_t dtype = get_float_dtype(X)
    cdef const kernels_t *kernels = get_kernels(dtype)
    cdef Py_ssize_t n_x = len(X), n_y = len(Y), n_features = metric.n_features
    cdef output_matrix_t matrix = parse_output_matrix(out, dtype, n_x, n_y, STORE_MODES[store_mode])
    cdef block_t bounds
    bounds.top, bounds.bottom, bounds.left, bounds.right = block
    check_range(bounds.top, bounds.bottom, n_x)
    check_range(bounds.left, bounds.right, n_y)
    if bounds.left % PANEL:
        raise ValueError(f"left must be a multiple of {PANEL}; got {bounds.left}.")

    cdef block_operands_t operands = block_operands_t(
        get_input_buffer(X, dtype, n_x * n_features),
        get_input_buffer(Y, dtype, n_y * n_features),
        get_optional_buffer(x_norms, dtype, n_x),
    )
    if operands.row_norms and (metric.kind not in (EUCLIDEAN, HALF_SQUARED) or n_features < PANEL):
        raise ValueError(f"x_norms requires a sum of at least {PANEL} squares; got {spec}.")
    cdef Py_ssize_t workspace_size = kernels.get_workspace_size(&metric, &operands, bounds)
    workspace = allocate_aligned((workspace_size,), X.dtype)
    cdef void *workspace_data = get_output_buffer(workspace, dtype, workspace_size)
    with nogil:
        kernels.compute_block(&metric, &operands, bounds, &matrix, workspace_data)
    check_distance_status()
